// `wick predict` with an image classifier: the likeliest classes of each image.
#include "cli/commands.h"
#include "cli/output.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "wick/data/image.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

constexpr int64_t kDefaultTop = 5;

Tensor read_input(const std::string& path) {
  return path == "-" ? data::decode_image(read_file("/dev/stdin"), "standard input") : data::read_image(path);
}

std::string right_aligned(const std::string& text, size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
}

std::string to_text(const std::string& path, const std::vector<models::ClassProbability>& top) {
  std::string text = as_text(path) + '\n';
  for (const auto& [index, probability, label] : top) {
    const std::string number = concat("class ", index);
    text += concat(right_aligned(percent(probability), 8), "  ",
                   label.empty() ? number : concat(as_text(label), " (", number, ")"), '\n');
  }
  return text;
}

Json to_json(const std::string& path, const std::vector<models::ClassProbability>& top) {
  std::vector<Json> entries;
  entries.reserve(top.size());
  for (const auto& [index, probability, label] : top) {
    entries.push_back(Json::object(
        {{"index", index}, {"probability", probability}, {"label", label.empty() ? nullptr : Json(label)}}));
  }
  return Json::object({{"file", path}, {"top", Json::array(entries)}});
}

}  // namespace

void predict(models::ImageClassifier& model, const Arguments& arguments) {
  std::vector<Json> predictions;
  for (const std::string& path : arguments.inputs) {
    const std::vector<models::ClassProbability> top =
        model.predict(read_input(path), arguments.top.value_or(kDefaultTop));
    if (arguments.json) {
      predictions.push_back(to_json(path, top));
    } else {
      print(to_text(path, top));
    }
  }
  if (arguments.json) {
    print(Json::object({{"predictions", Json::array(predictions)}}).line());
  } else if (model.config().classes.empty()) {
    print_note("this model has no class names: --labels FILE supplies them, one on each line");
  }
}

}  // namespace wick::cli
