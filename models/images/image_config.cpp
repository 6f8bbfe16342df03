// Turns the fields of config.json into an ImageClassifierConfig, and back.
#include "models/images/image_config.h"

#include <array>
#include <utility>

#include "formats/folder.h"
#include "runtime/join.h"

namespace wick::models {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int64_t kMostClasses = 1 << 20;
constexpr int64_t kLongestSide = 1 << 14;

constexpr std::array kArchitectures{"resnet18", "resnet34", "resnet50", "resnet101", "resnet152", kSmallCnn};
constexpr std::pair<const char*, data::Interpolation> kInterpolations[] = {{"bilinear", data::Interpolation::kBilinear},
                                                                           {"bicubic", data::Interpolation::kBicubic}};
constexpr std::pair<const char*, data::CropMode> kCropModes[] = {{"center", data::CropMode::kCenter},
                                                                 {"squash", data::CropMode::kSquash}};

constexpr std::array kPools{"avg", "fast", "fastavg"};  // three names for the mean

// timm's arguments that change the network, each with the JSON of a value that leaves it the plain one.
constexpr std::pair<std::string_view, std::string_view> kPlainArguments[] = {{"act_layer", "\"relu\""},
                                                                             {"avg_down", "false"},
                                                                             {"base_width", "64"},
                                                                             {"block_args", "{}"},
                                                                             {"block_reduce_first", "1"},
                                                                             {"cardinality", "1"},
                                                                             {"channels", "[64,128,256,512]"},
                                                                             {"down_kernel_size", "1"},
                                                                             {"features_only", "false"},
                                                                             {"norm_layer", "\"batchnorm\""},
                                                                             {"norm_layer", "\"batchnorm2d\""},
                                                                             {"output_stride", "32"},
                                                                             {"replace_stem_pool", "false"},
                                                                             {"stem_type", "\"\""}};
// These have no part in predicting. Other `layers` would not fit the weights, and only a deep stem has a width.
constexpr std::string_view kIdleArguments[] = {"device",     "drop_block_rate", "drop_path_rate", "drop_rate",
                                               "dtype",      "exportable",      "layers",         "no_jit",
                                               "pretrained", "scriptable",      "stem_width",     "zero_init_last"};

const char* name_of(const char* choice) { return choice; }

template <class Enum>
const char* name_of(const std::pair<const char*, Enum>& choice) {
  return choice.first;
}

// The choice that has this name.
template <class Choices>
auto choose(const std::string& where, const char* what, std::string_view name, const Choices& choices) {
  for (const auto& choice : choices) {
    if (name == name_of(choice)) return choice;
  }
  fail(where, "the ", what, " ", quote(name), " is not supported, only ",
       join(choices, ", ", [](const auto& choice) { return name_of(choice); }));
}

template <class Enum, class Choices>
const char* name_among(const Choices& choices, Enum value) {
  for (const auto& [name, named] : choices) {
    if (named == value) return name;
  }
  fail("save", "config.json has no name for the option ", static_cast<int>(value));
}

void check_model_type(const std::string& where, const Json& file) {
  if (!file.has("model_type")) return;
  const std::string_view type = file["model_type"].text();
  if (type != kImageClassifierType) {
    fail(where, "the model_type ", quote(type), " is not supported: an image model must come from `wick train images`",
         ", or be one of timm's ResNets, such as timm/resnet18.a1_in1k");
  }
  file.check_version(kFormatVersion);
}

// A field that is left out has timm's default.
data::ImageTransform read_transform(const std::string& where, const Json& fields) {
  data::ImageTransform transform{.crop_pct = 0.875,
                                 .interpolation = data::Interpolation::kBicubic,
                                 .mean = {0.485, 0.456, 0.406},
                                 .std = {0.229, 0.224, 0.225}};
  const std::vector<int64_t> size = fields["input_size"].integers(1, kLongestSide);
  if (size.size() != 3) fail(where, "\"input_size\" must be [channels, height, width]");
  transform.channels = size[0];
  transform.height = size[1];
  transform.width = size[2];
  if (fields.has("crop_pct")) transform.crop_pct = fields["crop_pct"].real(0.1, 1);
  if (fields.has("crop_mode")) {
    transform.crop_mode = choose(where, "crop_mode", fields["crop_mode"].text(), kCropModes).second;
  }
  if (fields.has("interpolation")) {
    transform.interpolation = choose(where, "interpolation", fields["interpolation"].text(), kInterpolations).second;
  }
  if (fields.has("mean")) transform.mean = fields["mean"].reals();
  if (fields.has("std")) transform.std = fields["std"].reals();
  return transform;
}

// Most of timm's options change the computation and leave the weights' shapes alone, so loading would not notice them.
void check_network_options(const std::string& where, const Json& file, const ImageClassifierConfig& config) {
  if (file.has("global_pool")) choose(where, "global_pool", file["global_pool"].text(), kPools);
  if (!file.has("model_args")) return;
  for (const Json& argument : file["model_args"].fields()) {
    const std::string_view name = argument.name();
    if (argument.is_null() || is_among(name, kIdleArguments)) continue;
    const std::string value = argument.compact();
    const auto is_this = [&](const auto& plain) { return plain.first == name && plain.second == value; };
    if (name == "global_pool") {
      choose(where, "global_pool", argument.text(), kPools);
    } else if (name == "in_chans") {
      argument.integer(config.transform.channels, config.transform.channels);
    } else if (name == "num_classes") {
      argument.integer(config.num_classes, config.num_classes);
    } else if (std::none_of(std::begin(kPlainArguments), std::end(kPlainArguments), is_this)) {
      fail(where, "the entry ", quote(name), " of \"model_args\" is not supported with the value ",
           value.substr(0, 100));
    }
  }
}

// The names are a list, or an object by index in which some may be missing. Older files call them "labels".
std::vector<std::string> read_classes(const std::string& where, const Json& file, int64_t count) {
  const char* field = file.has("label_names") ? "label_names" : "labels";
  if (!file.has(field)) return {};
  if (!file[field].is(JsonKind::kObject)) return file[field].texts();
  std::map<std::string, std::string> names = file[field].named_texts();
  std::vector<std::string> classes;
  for (int64_t index = 0; index < count; ++index) {
    auto entry = names.extract(concat(index));
    classes.push_back(entry ? std::move(entry.mapped()) : concat(index));
  }
  if (!names.empty()) fail(where, quote(field), " has the key ", quote(names.begin()->first), ", which is no class");
  return classes;
}

Json to_json(const std::vector<double>& values) { return Json::array(std::vector<Json>(values.begin(), values.end())); }

}  // namespace

void check(const ImageClassifierConfig& config) {
  constexpr const char* kWhere = "ImageClassifier";
  choose(kWhere, "architecture", config.architecture, kArchitectures);
  if (config.num_classes < 1 || config.num_classes > kMostClasses) {
    fail(kWhere, "there must be from 1 to ", kMostClasses, " classes, not ", config.num_classes);
  }
  if (!config.classes.empty() && std::ssize(config.classes) != config.num_classes) {
    fail(kWhere, "there are ", config.classes.size(), " names for ", config.num_classes, " classes");
  }
  config.transform.check();
}

ImageClassifierConfig read_image_config(const std::string& path) {
  const std::string where = printable(path);
  const Json file = Json::read(path);
  check_model_type(where, file);
  ImageClassifierConfig config;
  config.architecture = choose(where, "architecture", file["architecture"].text(), kArchitectures);
  // Older files have no "pretrained_cfg", and keep its fields at the top.
  const Json pretrained = file.has("pretrained_cfg") ? file["pretrained_cfg"] : file;
  const auto holder_of = [&](const char* field) -> const Json& { return file.has(field) ? file : pretrained; };
  config.num_classes = holder_of("num_classes")["num_classes"].integer(1, kMostClasses);
  config.classes = read_classes(where, holder_of("label_names"), config.num_classes);
  if (const Json& holder = holder_of("label_descriptions"); holder.has("label_descriptions")) {
    config.descriptions = holder["label_descriptions"].named_texts();
  }
  config.transform = read_transform(where, pretrained);
  check_network_options(where, file, config);
  blaming(path, [&] { check(config); });
  return config;
}

Json to_json(const ImageClassifierConfig& config) {
  const data::ImageTransform& transform = config.transform;
  std::vector<std::pair<std::string, Json>> fields = {
      {"model_type", kImageClassifierType},
      {"format_version", kFormatVersion},
      {"architecture", config.architecture},
      {"num_classes", config.num_classes},
      {"pretrained_cfg", Json::object({
                             {"input_size", Json::array({transform.channels, transform.height, transform.width})},
                             {"crop_pct", transform.crop_pct},
                             {"crop_mode", name_among(kCropModes, transform.crop_mode)},
                             {"interpolation", name_among(kInterpolations, transform.interpolation)},
                             {"mean", to_json(transform.mean)},
                             {"std", to_json(transform.std)},
                         })},
  };
  if (!config.classes.empty()) fields.emplace_back("label_names", config.classes);
  if (!config.descriptions.empty()) fields.emplace_back("label_descriptions", config.descriptions);
  return Json::object(fields);
}

}  // namespace wick::models
