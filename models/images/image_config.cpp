// Turns timm's and Transformers' config files into an ImageClassifierConfig, and back.
#include "models/images/image_config.h"

#include <utility>

#include "formats/folder.h"
#include "runtime/join.h"

namespace wick::models {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int64_t kMostClasses = 1 << 20;
constexpr int64_t kLongestSide = 1 << 14;

constexpr std::pair<const char*, data::Interpolation> kInterpolations[] = {{"bilinear", data::Interpolation::kBilinear},
                                                                           {"bicubic", data::Interpolation::kBicubic}};
constexpr std::pair<const char*, data::CropMode> kCropModes[] = {{"center", data::CropMode::kCenter},
                                                                 {"squash", data::CropMode::kSquash}};

// What an ImageClassifierConfig has members for, in either layout, and so leaves out of its other fields.
constexpr std::string_view kOwnFields[] = {
    "architecture", "architectures", "crop_mode",  "crop_pct",           "dtype",       "format_version", "id2label",
    "input_size",   "interpolation", "label2id",   "label_descriptions", "label_names", "labels",         "mean",
    "model_args",   "num_classes",   "num_labels", "pretrained_cfg",     "std",         "torch_dtype",    kTaskField};

using Fields = std::vector<std::pair<std::string, Json>>;

// The choice that has this name.
template <class Choices>
auto choose(const std::string& where, const char* what, std::string_view name, const Choices& choices) {
  for (const auto& choice : choices) {
    if (name == choice.first) return choice;
  }
  fail(where, "the ", what, " ", quote(name), " is not supported, only ",
       join(choices, ", ", [](const auto& choice) { return choice.first; }));
}

template <class Enum, class Choices>
const char* name_among(const Choices& choices, Enum value) {
  for (const auto& [name, named] : choices) {
    if (named == value) return name;
  }
  fail("save", "config.json has no name for the option ", static_cast<int>(value));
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

// Pillow's numbers for its filters.
constexpr int64_t kBilinear = 2;
constexpr int64_t kBicubic = 3;

std::vector<double> per_channel(const Json& field) {
  return field.is(JsonKind::kArray) ? field.reals() : std::vector{field.is_null() ? 0.5 : field.real()};
}

// A field that is left out has the default of Transformers' ViTImageProcessor.
data::ImageTransform read_preprocessor(const Config& file, int64_t channels) {
  for (const char* name : {"image_processor_type", "feature_extractor_type"}) {
    if (!file.has(name)) continue;
    const std::string_view type = file[name].text();
    if (!type.starts_with("ViTImageProcessor") && type != "ViTFeatureExtractor")
      file[name].refuse("it has ViTImageProcessor");
  }
  if (!file.flag("do_resize", true)) file["do_resize"].refuse();
  file.refuse_if_set("do_center_crop");
  file.refuse_if_set("do_pad");

  data::ImageTransform transform{.channels = channels, .crop_mode = data::CropMode::kSquash};
  if (const Json size = file["size"]; size.is(JsonKind::kNumber)) {
    transform.height = transform.width = size.integer(1, kLongestSide);
  } else if (!size.is_null()) {
    if (!size.is(JsonKind::kObject) || !size.has("height")) size.refuse("it has a number, or a height and a width");
    transform.height = size["height"].integer(1, kLongestSide);
    transform.width = size["width"].integer(1, kLongestSide);
  }
  if (file.has("resample") && file["resample"].integer(kBilinear, kBicubic) == kBicubic)
    transform.interpolation = data::Interpolation::kBicubic;
  if (file.flag("do_normalize", true)) {
    transform.mean = per_channel(file["image_mean"]);
    transform.std = per_channel(file["image_std"]);
  }
  // An ImageTransform always divides by 255, so its statistics take up any other factor.
  const double factor = 255 * (file.flag("do_rescale", true) ? file.positive("rescale_factor", 1.0 / 255) : 1);
  for (double& value : transform.mean) value /= factor;
  for (double& value : transform.std) value /= factor;
  blaming(file.json().where(), [&] { transform.check(); });
  return transform;
}

// The names are a list, or an object by index in which some may be missing.
std::vector<std::string> read_classes(const Json& file, const char* field, int64_t count) {
  if (!file.has(field)) return {};
  if (!file[field].is(JsonKind::kObject)) return file[field].texts();
  std::map<std::string, std::string> names = file[field].named_texts();
  std::vector<std::string> classes;
  for (int64_t index = 0; index < count; ++index) {
    auto entry = names.extract(concat(index));
    classes.push_back(entry ? std::move(entry.mapped()) : concat(index));
  }
  if (!names.empty())
    fail(file.where(), quote(field), " has the key ", quote(names.begin()->first), ", which is no class");
  return classes;
}

Json to_json(const std::vector<double>& values) { return Json::array(std::vector<Json>(values.begin(), values.end())); }

// timm's arguments may repeat the shape, which new classes or another size of input would then contradict.
Json without_shape(const Json& arguments, const ImageClassifierConfig& config) {
  const int64_t channels = config.transform.channels;
  if (arguments.has("in_chans")) arguments["in_chans"].integer(channels, channels);
  if (arguments.has("num_classes")) arguments["num_classes"].integer(config.num_classes, config.num_classes);
  return arguments.with_fields({}, {"num_classes"});
}

ImageClassifierConfig read_timms(const Json& file) {
  ImageClassifierConfig config{.architecture = std::string(file["architecture"].text())};
  // Older files have no "pretrained_cfg", and keep its fields at the top. They call the names "labels".
  const Json pretrained = file.has("pretrained_cfg") ? file["pretrained_cfg"] : file;
  const auto holder_of = [&](const char* field) -> const Json& { return file.has(field) ? file : pretrained; };
  config.num_classes = holder_of("num_classes")["num_classes"].integer(1, kMostClasses);
  const Json& named = holder_of("label_names");
  config.classes = read_classes(named, named.has("label_names") ? "label_names" : "labels", config.num_classes);
  if (const Json& holder = holder_of("label_descriptions"); holder.has("label_descriptions")) {
    config.descriptions = holder["label_descriptions"].named_texts();
  }
  config.transform = read_transform(file.where(), pretrained);
  return config;
}

ImageClassifierConfig read_transformers(const Json& file, hub::Repository& repository) {
  if (file.has("problem_type") && file["problem_type"] != "single_label_classification")
    file["problem_type"].refuse("it has single_label_classification");
  const Config fields(file);
  ImageClassifierConfig config{.architecture = std::string(file["model_type"].text())};
  config.num_classes = file.has("id2label") ? std::ssize(file["id2label"].fields()) : fields.size("num_labels", 2);
  config.classes = read_classes(file, "id2label", config.num_classes);

  const std::optional<std::string> path = repository.optional_file(kPreprocessorFile);
  if (!path && repository.options().on_note)
    repository.options().on_note(concat("the model has no ", kPreprocessorFile, ", so images are prepared as for ViT"));
  const Json preprocessor =
      path ? Json::read(*path) : Json::parse(Json::object({{"size", file["image_size"]}}).compact(), file.where());
  config.transform = read_preprocessor(Config(preprocessor), fields.size("num_channels", 3));
  return config;
}

}  // namespace

void check(const ImageClassifierConfig& config) {
  constexpr const char* kWhere = "ImageClassifier";
  if (config.num_classes < 1 || config.num_classes > kMostClasses) {
    fail(kWhere, "there must be from 1 to ", kMostClasses, " classes, not ", config.num_classes);
  }
  if (!config.classes.empty() && std::ssize(config.classes) != config.num_classes) {
    fail(kWhere, "there are ", config.classes.size(), " names for ", config.num_classes, " classes");
  }
  config.transform.check();
}

void check_format(const Json& file) {
  if (file["model_type"] == kImageClassifierType || file.has(kTaskField)) file.check_version(kFormatVersion);
}

ImageClassifierConfig read_image_config(const Json& file, hub::Repository& repository) {
  const bool is_timms = file["model_type"] == kImageClassifierType || !file.has("model_type");
  ImageClassifierConfig config = is_timms ? read_timms(file) : read_transformers(file, repository);
  blaming(file.where(), [&] { check(config); });

  config.fields = file.with_fields({}, {std::begin(kOwnFields), std::end(kOwnFields)});
  if (is_timms) config.fields = config.fields.with_fields({}, {"model_type"});
  if (file.has("model_args"))
    config.fields = config.fields.with_fields({{"model_args", without_shape(file["model_args"], config)}});
  return config;
}

Json fields_for_row(const ImageClassifierConfig& config, const std::string& where) {
  const data::ImageTransform& input = config.transform;
  const Json fields =
      config.fields.with_fields({{"architecture", config.architecture},
                                 {"num_classes", config.num_classes},
                                 {"input_size", Json::array({input.channels, input.height, input.width})}});
  return Json::parse(fields.compact(), where);
}

Json timm_config(const ImageClassifierConfig& config) {
  const data::ImageTransform& transform = config.transform;
  const Json pretrained = Json::object({
      {"input_size", Json::array({transform.channels, transform.height, transform.width})},
      {"crop_pct", transform.crop_pct},
      {"crop_mode", name_among(kCropModes, transform.crop_mode)},
      {"interpolation", name_among(kInterpolations, transform.interpolation)},
      {"mean", to_json(transform.mean)},
      {"std", to_json(transform.std)},
  });
  Fields fields = {{"model_type", kImageClassifierType},
                   {"format_version", kFormatVersion},
                   {"architecture", config.architecture},
                   {"num_classes", config.num_classes},
                   {"pretrained_cfg", pretrained}};
  if (!config.classes.empty()) fields.emplace_back("label_names", config.classes);
  if (!config.descriptions.empty()) fields.emplace_back("label_descriptions", config.descriptions);
  return config.fields.with_fields(fields);
}

Json transformers_config(const ImageClassifierConfig& config, const std::string& class_name) {
  Fields names;
  Fields numbers;
  for (int64_t index = 0; index < config.num_classes; ++index) {
    const std::string name = config.classes.empty() ? concat(index) : config.classes[index];
    names.emplace_back(concat(index), name);
    numbers.emplace_back(name, index);
  }
  // Whatever the matrices are, the other weights are float32.
  return config.fields.with_fields({{kTaskField, kImageClassifierType},
                                    {"format_version", kFormatVersion},
                                    {"architectures", std::vector{class_name}},
                                    {"dtype", "float32"},
                                    {"num_channels", config.transform.channels},
                                    {"id2label", Json::object(names)},
                                    {"label2id", Json::object(numbers)}});
}

Json preprocessor_config(const data::ImageTransform& transform) {
  if (transform.crop_mode != data::CropMode::kSquash || transform.crop_pct != 1)
    fail("save", kPreprocessorFile, " can only say that images are squashed to their size, with no crop");
  const auto for_each_channel = [&](const std::vector<double>& values) {
    return to_json(values.size() == 1 ? std::vector(transform.channels, values[0]) : values);
  };
  return Json::object({{"image_processor_type", "ViTImageProcessor"},
                       {"size", Json::object({{"height", transform.height}, {"width", transform.width}})},
                       {"resample", transform.interpolation == data::Interpolation::kBicubic ? kBicubic : kBilinear},
                       {"image_mean", for_each_channel(transform.mean)},
                       {"image_std", for_each_channel(transform.std)}});
}

}  // namespace wick::models
