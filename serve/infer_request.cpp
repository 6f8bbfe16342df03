// Reads the tensors of an infer request, from JSON or from binary data.
#include <algorithm>
#include <cstring>

#include "runtime/tensor_impl.h"
#include "serve/infer_messages.h"
#include "serve/refusal.h"
#include "serve/request_json.h"
#include "wick/factories.h"

namespace wick::serve {
namespace {

// A string costs this many numbers of the limit on elements, since it takes that much more memory.
constexpr int64_t kStringCost = 16;

void refuse_extensions(const Node& parameters) {
  for (const char* name : {"shared_memory_region", "classification", "sequence_id"}) {
    const Node& value = field(parameters, name);
    if (!value.is_null() && value != 0) refuse(kNotImplemented, "this server has no extension for ", quote(name));
  }
}

// Takes the elements of the shape from the budget.
Shape read_shape(const Node& input, const TensorSpec& spec, int64_t& budget) {
  const Node& sizes = as_array(field(input, "shape"), "shape");
  if (sizes.size() != spec.shape.size()) {
    reject("unexpected shape for input ", quote(spec.name), ": expected ", spec.shape, ", got ", sizes.size(),
           " dimensions");
  }
  Shape shape;
  int64_t cost = spec.is_text ? kStringCost : 1;
  for (const Node& size : sizes) {
    shape.push_back(as_integer(size, "shape", 0, INT32_MAX));
    if (__builtin_mul_overflow(cost, std::max<int64_t>(shape.back(), 1), &cost) || cost > budget) {
      refuse(kTooLarge, "with the input ", quote(spec.name), " the request has too many elements");
    }
  }
  budget -= cost;
  return shape;
}

// Nested data must follow the shape, or a transposed array would pass.
void flatten(const Node& array, const Shape& shape, size_t dim, const TensorSpec& spec,
             std::vector<const Node*>& elements) {
  const bool is_flat = dim == 0 && (array.empty() || !array[0].is_array());
  if (!is_flat && (dim >= shape.size() || std::ssize(array) != shape[dim])) {
    reject("the nested data of input ", quote(spec.name), " does not have its shape ", shape);
  }
  for (const Node& item : array) {
    if (is_flat || dim + 1 == shape.size()) {
      elements.push_back(&item);
    } else {
      flatten(as_array(item, "data"), shape, dim + 1, spec, elements);
    }
  }
}

Value from_json(const Node& data, const TensorSpec& spec, const Shape& shape) {
  if (!spec.is_text && element_size(spec.dtype) == 2)
    reject(datatype_of(spec), " input ", quote(spec.name), " must be sent as binary data");
  std::vector<const Node*> elements;
  flatten(as_array(data, "data"), shape, 0, spec, elements);
  if (std::ssize(elements) != shape.numel()) {
    reject("the input ", quote(spec.name), " has ", elements.size(), " values, but its shape ", shape, " needs ",
           shape.numel());
  }
  if (spec.is_text) {
    std::vector<std::string> strings;
    strings.reserve(elements.size());
    for (const Node* element : elements) strings.push_back(as_text(*element, spec.name));
    return {std::move(strings), shape};
  }
  const Tensor numbers = empty(shape, spec.dtype);
  const kernels::Output out = output(numbers);
  const int64_t highest = spec.dtype == kInt64   ? INT64_MAX
                          : spec.dtype == kInt32 ? INT32_MAX
                          : spec.dtype == kInt8  ? INT8_MAX
                                                 : UINT8_MAX;
  for (int64_t i = 0; i < shape.numel(); ++i) {
    const Node& element = *elements[i];
    if (is_floating_point(spec.dtype)) {
      out.set(i, as_number(element, spec.name));
    } else if (spec.dtype == kBool) {
      out.set_integer(
          i, element.is_boolean() ? static_cast<int64_t>(element.get<bool>()) : as_integer(element, spec.name, 0, 1));
    } else {
      out.set_integer(i, as_integer(element, spec.name, spec.dtype == kUInt8 ? 0 : -highest - 1, highest));
    }
  }
  return numbers;
}

// Each string is its length in 32 bits, and then its bytes.
Value strings_from(std::string_view bytes, const TensorSpec& spec, const Shape& shape) {
  std::vector<std::string> strings;
  for (uint32_t length = 0; std::ssize(strings) < shape.numel() && bytes.size() >= sizeof length;) {
    std::memcpy(&length, bytes.data(), sizeof length);
    if (length > bytes.size() - sizeof length) break;
    strings.emplace_back(bytes.substr(sizeof length, length));
    bytes.remove_prefix(sizeof length + length);
  }
  if (std::ssize(strings) != shape.numel() || !bytes.empty()) {
    reject("the binary data of input ", quote(spec.name), " is not ", shape.numel(), " strings");
  }
  return {std::move(strings), shape};
}

Value from_bytes(std::string_view bytes, const TensorSpec& spec, const Shape& shape) {
  if (spec.is_text) return strings_from(bytes, spec, shape);
  if (const int64_t wanted = shape.numel() * element_size(spec.dtype); std::ssize(bytes) != wanted) {
    reject("the input ", quote(spec.name), " has ", bytes.size(), " bytes, but its shape ", shape, " needs ", wanted);
  }
  if (spec.dtype == kBool && std::any_of(bytes.begin(), bytes.end(), [](char byte) { return (byte & ~1) != 0; })) {
    reject("a BOOL of input ", quote(spec.name), " is neither 0 nor 1");
  }
  const Tensor numbers = empty(shape, spec.dtype);
  std::copy(bytes.begin(), bytes.end(), static_cast<char*>(numbers.data_ptr()));
  return numbers;
}

// Takes its bytes, if it has any, off the front of `binary`.
void read_input(const Node& input, std::string_view& binary, const Signature& signature, int64_t& budget,
                Values& values) {
  const TensorSpec& spec = signature.input(as_text(field(as_object(input, "inputs"), "name"), "name"));
  if (values.contains(spec.name)) reject("the input ", quote(spec.name), " comes twice");
  if (const std::string datatype = as_text(field(input, "datatype"), "datatype"); datatype != datatype_of(spec)) {
    reject("unexpected datatype ", quote(datatype), " for input ", quote(spec.name), ": expected ", datatype_of(spec));
  }
  const Shape shape = read_shape(input, spec, budget);
  signature.check_shape(spec, shape);
  const Node& parameters = as_object(field(input, "parameters"), "parameters");
  refuse_extensions(parameters);

  const Node& size = field(parameters, "binary_data_size");
  if (size.is_null()) {
    values.emplace(spec.name, from_json(field(input, "data"), spec, shape));
    return;
  }
  const auto bytes = static_cast<size_t>(as_integer(size, "binary_data_size", 0, INT64_MAX));
  if (!field(input, "data").is_null()) reject("the input ", quote(spec.name), " has both data and a binary_data_size");
  if (bytes > binary.size())
    reject("the input ", quote(spec.name), " needs ", bytes, " bytes of binary data, but ", binary.size(), " are left");
  values.emplace(spec.name, from_bytes(binary.substr(0, bytes), spec, shape));
  binary.remove_prefix(bytes);
}

std::vector<InferRequest::Output> read_outputs(const Node& root, const Signature& signature) {
  const Node& parameters = as_object(field(root, "parameters"), "parameters");
  refuse_extensions(parameters);
  for (const TensorSpec& spec : signature.inputs) {
    if (parameters.contains(spec.name)) reject(quote(spec.name), " is an input of this model, not a parameter");
  }
  const bool all_binary = as_flag(field(parameters, "binary_data_output"), "binary_data_output", false);
  std::vector<InferRequest::Output> outputs;
  const Node& listed = field(root, "outputs");
  for (const Node& output : listed.is_null() ? listed : as_array(listed, "outputs")) {
    const TensorSpec& spec = signature.output(as_text(field(as_object(output, "outputs"), "name"), "name"));
    if (std::any_of(outputs.begin(), outputs.end(), [&](const auto& one) { return one.spec == &spec; }))
      reject("the output ", quote(spec.name), " comes twice");
    const Node& own = as_object(field(output, "parameters"), "parameters");
    refuse_extensions(own);
    outputs.push_back({&spec, as_flag(field(own, "binary_data"), "binary_data", all_binary)});
  }
  if (listed.empty()) {
    for (const TensorSpec& spec : signature.outputs) outputs.push_back({&spec, all_binary});
  }
  for (const auto& [spec, is_binary] : outputs) {
    if (!is_binary && !spec->is_text && element_size(spec->dtype) == 2)
      reject(datatype_of(*spec), " output ", quote(spec->name), " must be asked for as binary data");
  }
  return outputs;
}

}  // namespace

InferRequest read_infer_request(std::string_view json, std::string_view binary, const Signature& signature,
                                int64_t most_elements) {
  constexpr int64_t kFewestValues = 1024;  // room for the fields, however low the limit
  const Node root = parse_object(json, std::max(most_elements / 4, kFewestValues));
  InferRequest request;
  if (!field(root, "id").is_null()) request.id = as_text(field(root, "id"), "id");
  for (const Node& input : as_array(field(root, "inputs"), "inputs"))
    read_input(input, binary, signature, most_elements, request.inputs);
  if (!binary.empty()) reject(binary.size(), " bytes of binary data belong to no input");
  signature.check_inputs(request.inputs);
  request.outputs = read_outputs(root, signature);
  return request;
}

}  // namespace wick::serve
