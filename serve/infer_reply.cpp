// Writes the reply to an infer request. Numbers go straight into the text, with no tree between.
#include <charconv>
#include <cmath>

#include "runtime/join.h"
#include "runtime/tensor_impl.h"
#include "runtime/utf8.h"
#include "serve/infer_messages.h"
#include "serve/refusal.h"
#include "wick/json.h"

namespace wick::serve {
namespace {

std::string quoted(const std::string& text) { return Json(text).compact(); }

// Python's json module and Triton's clients read these three words, though JSON itself lacks them.
void append_float(std::string& text, double value, DType dtype) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  char digits[32];
  char* end = std::end(digits);
  end = (dtype == kFloat32 ? std::to_chars(digits, end, static_cast<float>(value)) : std::to_chars(digits, end, value))
            .ptr;
  text.append(digits, end);
  if (std::string_view(digits, end).find_first_of(".e") == std::string_view::npos) text += ".0";
}

void append_data(std::string& text, const Value& value, const TensorSpec& spec) {
  const kernels::Input numbers = value.is_text() ? kernels::Input() : input(value.tensor());
  for (int64_t i = 0, count = value.sizes().numel(); i < count; ++i) {
    if (i > 0) text += ',';
    if (value.is_text()) {
      if (!is_utf8(value.strings()[i]))
        reject("the output ", quote(spec.name), " is not UTF-8, so it must be asked for as binary data");
      text += quoted(value.strings()[i]);
    } else if (is_floating_point(spec.dtype)) {
      append_float(text, numbers[i], spec.dtype);
    } else {
      text += spec.dtype != kBool ? concat(numbers.integer(i)) : numbers.integer(i) != 0 ? "true" : "false";
    }
  }
}

void append_bytes(std::string& bytes, const Value& value) {
  if (!value.is_text()) {
    bytes += std::string_view(static_cast<const char*>(value.tensor().data_ptr()), value.tensor().nbytes());
    return;
  }
  for (const std::string& string : value.strings()) {
    const auto length = static_cast<uint32_t>(string.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(string);
  }
}

// What the client must hear of, whichever outputs it asked for. Empty, or a field with its comma.
std::string parameters_of(const InferRequest& request, const Values& outputs) {
  std::map<std::string, std::string> fields;
  if (!request.ignored.empty()) fields["ignored"] = join(request.ignored, ", ");
  if (const auto found = outputs.find("warning"); found != outputs.end() && found->second.is_text()) {
    std::vector<std::string> warnings = found->second.strings();
    std::erase(warnings, "");
    if (!warnings.empty()) fields["warning"] = join(warnings, "; ");
  }
  return fields.empty() ? "" : concat("\"parameters\":", Json(fields).compact(), ",");
}

}  // namespace

InferReply write_infer_reply(const std::string& model, const InferRequest& request, const Values& outputs) {
  std::string json =
      concat("{", request.id ? concat("\"id\":", quoted(*request.id), ",") : "", "\"model_name\":", quoted(model),
             R"(,"model_version":"1",)", parameters_of(request, outputs), "\"outputs\":[");
  std::string binary;
  bool any_binary = false;
  for (const auto& [spec, is_binary] : request.outputs) {
    const Value& value = outputs.at(spec->name);
    json += concat(json.ends_with('[') ? "" : ",", "{\"name\":", quoted(spec->name), R"(,"datatype":")",
                   datatype_of(*spec), R"(","shape":)", value.sizes());
    any_binary = any_binary || is_binary;
    if (is_binary) {
      const size_t before = binary.size();
      append_bytes(binary, value);
      json += concat(R"(,"parameters":{"binary_data_size":)", binary.size() - before, "}}");
    } else {
      append_data(json += ",\"data\":[", value, *spec);
      json += "]}";
    }
  }
  json += "]}";
  const std::optional<size_t> json_bytes = any_binary ? std::optional(json.size()) : std::nullopt;
  return {std::move(json += binary), json_bytes};
}

}  // namespace wick::serve
