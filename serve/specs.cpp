// Values, and the checks of them.
#include "serve/specs.h"

#include <algorithm>
#include <set>

#include "runtime/join.h"
#include "serve/refusal.h"

namespace wick::serve {
namespace {

const TensorSpec& find(const std::vector<TensorSpec>& specs, const std::string& name, const char* kind) {
  for (const TensorSpec& spec : specs) {
    if (spec.name == name) return spec;
  }
  reject("unexpected inference ", kind, " ", quote(name), ": the model has ",
         join(specs, ", ", [](const TensorSpec& spec) { return quote(spec.name); }));
}

bool fits(const TensorSpec& spec, const Shape& shape) {
  return std::equal(shape.begin(), shape.end(), spec.shape.begin(), spec.shape.end(),
                    [](int64_t size, int64_t wanted) { return size >= 0 && (wanted == -1 || size == wanted); });
}

bool has_datatype(const Value& value, const TensorSpec& spec) {
  return value.is_text() ? spec.is_text : !spec.is_text && value.tensor().dtype() == spec.dtype;
}

void check_specs(const std::vector<TensorSpec>& specs, bool batched) {
  std::set<std::string> names;
  for (const TensorSpec& spec : specs) {
    if (spec.name.empty() || !names.insert(spec.name).second)
      fail("Deployable", "the name ", quote(spec.name), " is empty or comes twice");
    if (std::any_of(spec.shape.begin(), spec.shape.end(), [](int64_t size) { return size < -1; })) {
      fail("Deployable", quote(spec.name), " cannot have the shape ", spec.shape);
    }
    if (batched && (spec.shape.empty() || spec.shape[0] != -1)) {
      fail("Deployable", "with a max_batch_size, the shape of ", quote(spec.name), " must start with -1");
    }
  }
}

}  // namespace

Value::Value(Tensor numbers) : numbers_(std::move(numbers)) {
  if (!numbers_.defined()) fail("Value", "the tensor is undefined");
}

Value::Value(std::vector<std::string> strings) : strings_(std::move(strings)), shape_(std::ssize(strings_)) {}

Value::Value(std::vector<std::string> strings, const Shape& shape) : strings_(std::move(strings)), shape_(shape) {
  if (shape.numel() != std::ssize(strings_)) fail("Value", strings_.size(), " strings do not fill the shape ", shape);
}

const Tensor& Value::tensor() const {
  if (is_text()) fail("Value", "it holds strings, not numbers");
  return numbers_;
}

const std::vector<std::string>& Value::strings() const {
  if (!is_text()) fail("Value", "it holds numbers, not strings");
  return strings_;
}

Signature::Signature(const Deployable& model)
    : inputs(model.inputs()), outputs(model.outputs()), max_batch_size(model.max_batch_size()) {
  if (outputs.empty() || max_batch_size < 0) fail("Deployable", "it needs an output, and a max_batch_size from 0 on");
  check_specs(inputs, max_batch_size > 0);
  check_specs(outputs, max_batch_size > 0);
}

const TensorSpec& Signature::input(const std::string& name) const { return find(inputs, name, "input"); }

const TensorSpec& Signature::output(const std::string& name) const { return find(outputs, name, "output"); }

void Signature::check_shape(const TensorSpec& spec, const Shape& shape) const {
  if (!fits(spec, shape))
    reject("unexpected shape for input ", quote(spec.name), ": expected ", spec.shape, ", got ", shape);
  if (max_batch_size > 0 && (shape[0] < 1 || shape[0] > max_batch_size)) {
    reject("the batch size must be from 1 to ", max_batch_size, ", but that of ", quote(spec.name), " is ", shape[0]);
  }
  if (spec.is_text && shape.numel() > most_strings)
    reject("the input ", quote(spec.name), " may have ", most_strings, " strings, not ", shape.numel());
}

void Signature::check_inputs(const Values& values) const {
  for (const auto& [name, value] : values) {
    const TensorSpec& spec = input(name);
    if (!has_datatype(value, spec)) reject("the input ", quote(name), " must be ", datatype_of(spec));
    check_shape(spec, value.sizes());
    if (max_batch_size > 0 && value.sizes()[0] != rows_of(values)) reject("the inputs differ in their batch size");
  }
  for (const TensorSpec& spec : inputs) {
    if (!spec.optional && !values.contains(spec.name)) reject("the input ", quote(spec.name), " is missing");
  }
}

Values Signature::checked_outputs(const Values& values, int64_t rows) const {
  Values checked;
  for (const TensorSpec& spec : outputs) {
    const auto found = values.find(spec.name);
    if (found == values.end()) fail("the model", "it gave no output ", quote(spec.name));
    const Value& value = found->second;
    if (!has_datatype(value, spec) || !fits(spec, value.sizes()) || (max_batch_size > 0 && value.sizes()[0] != rows)) {
      fail("the model", "its output ", quote(spec.name), " of shape ", value.sizes(), " is not the ", datatype_of(spec),
           " ", spec.shape, " of its spec", max_batch_size > 0 ? concat(" with ", rows, " rows") : "");
    }
    // A copy, since the model may write to its own tensor again while this one is being sent.
    checked.emplace(spec.name, value.is_text() ? value : value.tensor().detach().cpu().clone(MemoryFormat::Contiguous));
  }
  return checked;
}

int64_t Signature::rows_of(const Values& values) const {
  return max_batch_size == 0 || values.empty() || values.begin()->second.sizes().empty()
             ? 1
             : values.begin()->second.sizes()[0];
}

const char* datatype_of(const TensorSpec& spec) {
  constexpr const char* kNames[] = {"BOOL", "UINT8", "INT8", "INT32", "INT64", "FP16", "BF16", "FP32", "FP64"};
  return spec.is_text ? "BYTES" : kNames[static_cast<int>(spec.dtype)];
}

}  // namespace wick::serve
