// Reads the tensors of an infer request, from JSON or from binary data.
#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "runtime/tensor_impl.h"
#include "serve/infer_messages.h"
#include "serve/refusal.h"
#include "serve/request_scan.h"
#include "wick/factories.h"

namespace wick::serve {
namespace {

// A string costs this many numbers of the limit on elements, since it takes that much more memory.
constexpr int64_t kStringCost = 16;
constexpr int64_t kLongestWord = 64;  // of a string among numbers, such as "NaN"
constexpr std::align_val_t kAlignment{64};

// The "parameters" of a request, an input or an output, of which only the `known` ones may ask for anything.
Json parameters_of(const Json& object, std::initializer_list<std::string_view> known) {
  static constexpr std::string_view kExtensions[] = {
      "shared_memory_region", "shared_memory_byte_size", "shared_memory_offset", "classification",
      "sequence_id",          "sequence_start",          "sequence_end"};
  Json parameters = object["parameters"].value_or(Json::object({}));
  for (const std::string_view name : kExtensions) {
    const Json value = parameters[name];
    if (value.is_set() && value != 0.0) refuse(kNotImplemented, "this server has no extension for ", quote(name));
  }
  allow_only(parameters, known, [](const Json& field) { return std::ranges::count(kExtensions, field.name()) > 0; });
  return parameters;
}

// Like the body, it does not count against the memory limit. Requests that wait would take that from those that run.
Tensor input_tensor(const Shape& shape, DType dtype) {
  const auto free = [](void* data) { ::operator delete(data, kAlignment); };
  std::unique_ptr<void, decltype(free)> memory(::operator new(shape.numel() * element_size(dtype), kAlignment), free);
  Tensor numbers = from_blob(memory.get(), shape, free, dtype);
  std::ignore = memory.release();
  return numbers;
}

// Takes the elements of the shape from the budget.
Shape read_shape(const Json& input, const TensorSpec& spec, int64_t& budget) {
  const std::vector<Json> sizes = input["shape"].items();
  if (sizes.size() != spec.shape.size()) {
    reject("unexpected shape for input ", quote(spec.name), ": expected ", spec.shape, ", got ", sizes.size(),
           " dimensions");
  }
  Shape shape;
  int64_t cost = spec.is_text ? kStringCost : 1;
  for (const Json& size : sizes) {
    shape.push_back(size.integer(0, INT32_MAX));
    if (__builtin_mul_overflow(cost, std::max<int64_t>(shape.back(), 1), &cost) || cost > budget) {
      refuse(kTooLarge, "with the input ", quote(spec.name), " the request has too many elements");
    }
  }
  budget -= cost;
  return shape;
}

// Nested data must follow the shape, or a transposed array would pass.
void for_each_element(Bulk& data, const TensorSpec& spec, const Shape& shape, size_t dim,
                      const std::function<void()>& take) {
  const bool is_flat = dim == 0 && !data.starts_with_array();
  const auto misfit = [&] {
    reject("the nested data of input ", quote(spec.name), " does not have its shape ", shape);
  };
  if (!is_flat && dim >= shape.size()) misfit();
  const int64_t count = is_flat || dim + 1 == shape.size()
                            ? data.for_each(take)
                            : data.for_each([&] { for_each_element(data, spec, shape, dim + 1, take); });
  if (is_flat && count != shape.numel())
    reject("the input ", quote(spec.name), " has ", count, " values, but its shape ", shape, " needs ", shape.numel());
  if (!is_flat && count != shape[dim]) misfit();
}

// The data must have been found to fit the shape.
Value from_json(Bulk data, const TensorSpec& spec, const Shape& shape) {
  if (spec.is_text) {
    std::vector<std::string> strings;
    strings.reserve(shape.numel());
    for_each_element(data, spec, shape, 0, [&] { strings.emplace_back(data.take(spec.name).text()); });
    return {std::move(strings), shape};
  }
  const Tensor numbers = input_tensor(shape, spec.dtype);
  const kernels::Output out = output(numbers);
  const int64_t highest = spec.dtype == kInt64   ? INT64_MAX
                          : spec.dtype == kInt32 ? INT32_MAX
                          : spec.dtype == kInt8  ? INT8_MAX
                                                 : UINT8_MAX;
  int64_t i = 0;
  for_each_element(data, spec, shape, 0, [&] {
    if (is_floating_point(spec.dtype)) {
      out.set(i, data.take_number(spec.name));
    } else if (spec.dtype == kBool) {
      out.set_integer(i, static_cast<int64_t>(data.take_flag(spec.name)));
    } else {
      out.set_integer(i, data.take_integer(spec.name, spec.dtype == kUInt8 ? 0 : -highest - 1, highest));
    }
    ++i;
  });
  return numbers;
}

// Each string is its length in 32 bits, and then its bytes.
Value strings_from(std::string_view bytes, const TensorSpec& spec, const Shape& shape) {
  std::vector<std::string> strings;
  for (uint32_t length = 0; std::ssize(strings) < shape.numel() && bytes.size() >= sizeof length;) {
    std::memcpy(&length, bytes.data(), sizeof length);
    if (length > bytes.size() - sizeof length) break;
    if (length > spec.max_string_bytes)
      reject("a string of ", length, " bytes is too long for ", quote(spec.name), ", which takes ",
             spec.max_string_bytes);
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
  const Tensor numbers = input_tensor(shape, spec.dtype);
  std::copy(bytes.begin(), bytes.end(), static_cast<char*>(numbers.data_ptr()));
  return numbers;
}

// An input whose data has not been read yet.
struct Input {
  const TensorSpec* spec;
  Shape shape;
  std::optional<Bulk> data{};
  std::string_view bytes{};  // if there is no data
};

// Takes its bytes, if it has any, off the front of `binary`.
Input find_input(const Json& input, std::string_view json, std::string_view& binary, const Signature& signature,
                 int64_t& budget) {
  const TensorSpec& spec = signature.input(std::string(input["name"].text()));
  allow_only(input, {"name", "datatype", "shape", "data", "parameters"});
  if (const std::string_view datatype = input["datatype"].text(); datatype != datatype_of(spec)) {
    reject("unexpected datatype ", quote(datatype), " for input ", quote(spec.name), ": expected ", datatype_of(spec));
  }
  Input found{&spec, read_shape(input, spec, budget)};
  signature.check_shape(spec, found.shape);

  const Json parameters = parameters_of(input, {"binary_data_size"});
  const Json size = parameters["binary_data_size"];
  if (size.is_null()) {
    if (!spec.is_text && element_size(spec.dtype) == 2)
      reject(datatype_of(spec), " input ", quote(spec.name), " must be sent as binary data");
    Bulk data = found.data.emplace(json, input["data"], spec.is_text ? spec.max_string_bytes : kLongestWord);
    for_each_element(data, spec, found.shape, 0, [&data] { data.skip(); });
    return found;
  }
  const auto bytes = static_cast<size_t>(size.integer(0, INT64_MAX));
  if (input.has("data")) reject("the input ", quote(spec.name), " has both data and a binary_data_size");
  if (bytes > binary.size())
    reject("the input ", quote(spec.name), " needs ", bytes, " bytes of binary data, but ", binary.size(), " are left");
  found.bytes = binary.substr(0, bytes);
  binary.remove_prefix(bytes);
  return found;
}

std::vector<InferRequest::Output> read_outputs(const Json& root, const Signature& signature, bool all_binary) {
  std::vector<InferRequest::Output> outputs;
  const std::vector<Json> listed = root["outputs"].value_or(Json::array({})).items();
  for (const Json& output : listed) {
    const TensorSpec& spec = signature.output(std::string(output["name"].text()));
    if (std::any_of(outputs.begin(), outputs.end(), [&](const auto& one) { return one.spec == &spec; }))
      reject("the output ", quote(spec.name), " comes twice");
    allow_only(output, {"name", "parameters"});
    const Json own = parameters_of(output, {"binary_data"});
    outputs.push_back({&spec, own["binary_data"].boolean(all_binary)});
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
  const Json root = parse_object(json, std::max(most_elements / 4, kFewestValues), "data");
  allow_only(root, {"id", "model_name", "parameters", "inputs", "outputs"});
  InferRequest request;
  if (root.has("id")) request.id = root["id"].text();
  if (root.has("model_name")) request.model_name = root["model_name"].text();
  for (const TensorSpec& spec : signature.inputs) {
    if (root.has("parameters") && !root["parameters"][spec.name].is_missing())
      reject(quote(spec.name), " is an input of this model, not a parameter");
  }
  const Json parameters = parameters_of(root, {"binary_data_output", "priority", "timeout"});
  for (const char* name : {"priority", "timeout"}) {
    if (parameters.has(name) && parameters[name] != 0.0) request.ignored.emplace_back(name);
  }

  std::map<std::string, Input> inputs;
  for (const Json& input : root["inputs"].items()) {
    const Input found = find_input(input, json, binary, signature, most_elements);
    if (!inputs.emplace(found.spec->name, found).second) reject("the input ", quote(found.spec->name), " comes twice");
  }
  if (!binary.empty()) reject(binary.size(), " bytes of binary data belong to no input");
  for (const TensorSpec& spec : signature.inputs) {
    if (!spec.optional && !inputs.contains(spec.name)) reject("the input ", quote(spec.name), " is missing");
  }
  request.outputs = read_outputs(root, signature, parameters["binary_data_output"].boolean(false));

  for (const auto& [name, input] : inputs) {
    request.inputs.emplace(name, input.data ? from_json(*input.data, *input.spec, input.shape)
                                            : from_bytes(input.bytes, *input.spec, input.shape));
  }
  signature.check_inputs(request.inputs);
  return request;
}

bool asks_only_for_ready(std::string_view json) {
  const Json root = parse_object(json.empty() ? "{}" : json);
  allow_only(root, {"ready"});
  return root["ready"].boolean(false);
}

}  // namespace wick::serve
