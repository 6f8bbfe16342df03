// `wick predict` with an image classifier: the likeliest classes of each image.
#include "cli/commands.h"
#include "cli/output.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "wick/data/image.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

constexpr int64_t kDefaultTop = 5;

// A photograph can take more memory than the model.
std::vector<models::ClassProbability> classify(models::ImageClassifier& model, const std::string& path, int64_t top) {
  if (path == "-") return model.predict(data::decode_image(read_file("/dev/stdin"), "standard input"), top);
  try {
    return model.predict(data::read_image(path), top);
  } catch (const OutOfMemory&) {
    const data::ImageTransform& input = model.config().transform;
    auto classes = model.predict(data::read_thumbnail(path, std::max(input.height, input.width) * 3 / 2), top);
    print_note(concat("to fit in memory, ", printable(path), " was decoded at a smaller size"));
    return classes;
  }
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
    const std::vector<models::ClassProbability> top = classify(model, path, arguments.top.value_or(kDefaultTop));
    if (arguments.json) {
      predictions.push_back(to_json(path, top));
    } else {
      print(to_text(path, top));
    }
  }
  if (arguments.json) {
    print(Json::object({{"predictions", Json::array(predictions)}}).line());
  } else if (model.config().classes.empty() && model.config().descriptions.empty()) {
    print_note("this model has no class names: --labels FILE supplies them, one on each line");
  }
}

}  // namespace wick::cli
