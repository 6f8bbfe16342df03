// Checks ViT and LoRA on convolutions against what tests/fixtures/make_image_references.py recorded, a network of a
// user's own, and where ImageNet's names come from.
#include "runtime/autograd/recomputation.h"
#include "tests/models/mock_hub.h"
#include "tests/support/recorded_case.h"
#include "wick/models/image_classifier.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

using models::ImageClassifier;

constexpr const char* kRecords = "tests/fixtures/image_references/";

struct Vit : RecordedCase {
  Vit() : RecordedCase("../image_references/vit") {
    std::filesystem::copy(concat(kRecords, "vit/preprocessor_config.json"), folder.path());
  }
  ImageClassifier load(const models::ImageModelOptions& options = {}) const {
    return ImageClassifier::load(folder.path(), options);
  }
  void check_predictions(ImageClassifier model, double error) const {
    check_close(model.network()(images), expected.at("logits"), 0, error);
    for (const auto& found : model.predict(draw("photo", {3, 31, 26}, 128, 127).to(kUInt8))) {
      CHECK(std::abs(found.probability - expected.at("probabilities")[found.index].item<double>()) < error);
      CHECK(found.label == std::vector{"ant", "bee", "crème"}[found.index]);
    }
  }
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = read_file(folder.path(file));
    folder.write(file, text.replace(text.find(from), from.size(), to));
  }

  Tensor images = draw("images", {2, 3, 12, 20}, 0, 2);
};

TEST_CASE("vit: it gives Transformers' logits, probabilities and gradients, also once saved") {
  const Vit vit;
  const uint64_t draws = default_generator().state().counter;
  ImageClassifier model = vit.load();
  CHECK(default_generator().state().counter == draws);
  for (const bool checkpointed : {false, true}) {
    const CheckpointedBlocks blocks(checkpointed);
    const Tensor loss = sum(square(model.network()(vit.images)));
    check_close(autograd::grad({loss}, {model.network().parameters()[0]})[0], vit.expected.at("gradient"), 1e-4, 1e-5);
  }
  const TempDir again;
  model.save(again.path());
  model.save(again.path());  // its own files give way
  CHECK(again.names() == std::vector<std::string>{"config.json", "model.safetensors", "preprocessor_config.json"});
  vit.check_predictions(ImageClassifier::load(again.path()), kLogitError);
  check_throws([&] { model.network()(zeros({1, 3, 20, 12})); }, "expected a batch of images [3, 12, 20]");
  check_throws([&] { model.resize_input(16, 20); }, "keeps the size of its input");
  vit.check_predictions(std::move(model), kLogitError);

  vit.edit("config.json", "0.01", "0.011");
  CHECK(mismatch(vit.load().network()(vit.images), vit.expected.at("logits"), 0, kLogitError) != "");
}

TEST_CASE("vit: its matrices can be 16 or 8 bits") {
  const Vit vit;
  for (const auto& [dtype, error] : {std::pair(kFloat16, 5e-3), std::pair(kInt8, 5e-2)}) {
    ImageClassifier model = vit.load({.weights = dtype});
    CHECK(model.network().state_dict().at("vit.encoder.layer.1.output.dense.weight").dtype() ==
          (dtype == kInt8 ? kUInt8 : dtype));
    const TempDir again;
    model.save(again.path());
    vit.check_predictions(std::move(model), error);
    vit.check_predictions(ImageClassifier::load(again.path()), error);
    ImageClassifier renewed = vit.load({.weights = dtype, .classes = {"a", "b"}});
    check_close(renewed.network()(vit.images), zeros({2, 2}), 0, 0);
  }
}

TEST_CASE("vit: a checkpoint of the body alone takes new classes, and predicts nothing without") {
  const Vit vit;
  const Tensor features = vit.load().network().features(vit.images);
  NamedTensors body = {{"pooler.dense.bias", zeros(32)}};
  for (const auto& [name, values] : vit.weights) {
    if (name.starts_with("vit.")) body[name.substr(4)] = values;
  }
  safetensors::save(vit.folder.path("model.safetensors"), body);
  check_throws([&] { vit.load(); }, "the model has no head");
  ImageClassifier model = vit.load({.classes = {"a", "b"}});
  check_close(model.network().features(vit.images), features, 0, 0);
  check_close(model.network()(vit.images), zeros({2, 2}), 0, 0);
  check_throws([&] { vit.load({.classes = {"a", "b", "a"}}); }, "more than one is named \"a\"");
  body["encoder.layer.2.output.dense.bias"] = zeros(32);
  safetensors::save(vit.folder.path("model.safetensors"), body);
  check_throws([&] { vit.load({.classes = {"a", "b"}}); }, "has no such weight");
}

TEST_CASE("vit: settings that wick would not follow are refused by name") {
  const std::string cases[][4] = {
      {"preprocessor_config.json", "ViTImageProcessor", "CLIPImageProcessor", "CLIPImageProcessor"},
      {"preprocessor_config.json", "{", R"({"do_center_crop": true,)", "do_center_crop"},
      {"preprocessor_config.json", "\"height\"", "\"shortest_edge\"", "\"size\""},
      {"preprocessor_config.json", "\"resample\": 3", "\"resample\": 1", "resample"},
      {"preprocessor_config.json", "\"height\": 12", "\"height\": 16", "the image_size is not [16, 20]"},
      {"config.json", "{", R"({"problem_type": "multi_label_classification",)", "problem_type"},
      {"config.json", "\"gelu\"", "\"mish\"", "hidden_act"}};
  for (const auto& row : cases) {
    const Vit vit;
    vit.edit(row[0], row[1], row[2]);
    check_throws([&] { vit.load(); }, row[3]);
  }
}

TEST_CASE("vit: an adapter under Transformers 5's names is the same as under the checkpoint's") {
  const Vit vit;
  const std::pair<std::string, std::string> names[] = {{"attention.attention.query", "attention.q_proj"},
                                                       {"attention.attention.key", "attention.k_proj"},
                                                       {"attention.attention.value", "attention.v_proj"},
                                                       {"attention.output.dense", "attention.o_proj"},
                                                       {"intermediate.dense", "mlp.fc1"},
                                                       {"output.dense", "mlp.fc2"}};
  nn::LoraConfig config{.r = 2, .lora_alpha = 3};
  NamedTensors ours;
  NamedTensors theirs;
  for (const auto& [old, renamed] : names) {
    const std::string path = config.target_modules.emplace_back("vit.encoder.layer.1." + old);
    const Shape shape = vit.weights.at(path + ".weight").sizes();
    for (const auto& [end, sizes] :
         {std::pair(".lora_A.weight", Shape{2, shape[1]}), std::pair(".lora_B.weight", Shape{shape[0], 2})}) {
      ours[concat("base_model.model.", path, end)] = theirs[concat("base_model.model.vit.layers.1.", renamed, end)] =
          draw(path + end, sizes, 0, 0.3);
    }
  }
  ImageClassifier expected = vit.load();
  nn::Adapters own(expected.network());
  own.add("a", config, ours);

  const TempDir folder;
  safetensors::save(folder.path("adapter_model.safetensors"), theirs);
  const std::string fields = R"({"peft_type": "LORA", "r": 2, "lora_alpha": 3, "layers_to_transform": 1,
                                 "target_modules": ["q_proj", "k_proj", "v_proj", "o_proj", "fc1", "fc2"])";
  folder.write("adapter_config.json", fields + "}");
  ImageClassifier model = vit.load();
  nn::Adapters adapters(model.network());
  models::load_adapter(adapters, "a", folder.path());
  check_close(model.network()(vit.images), expected.network()(vit.images), 0, 0);
  CHECK(mismatch(model.network()(vit.images), vit.expected.at("logits"), 0, kLogitError) != "");

  folder.write("adapter_config.json", fields + R"(, "alpha_pattern": {"q_proj": 9}})");
  check_throws([&] { models::load_adapter(adapters, "b", folder.path()); }, "alpha_pattern");
}

TEST_CASE("vit: timm's gives timm's logits, and is never held twice") {
  const RecordedCase recorded("../image_references/timm-vit");
  const int64_t before = memory_stats().allocated;
  reset_peak_memory_stats();
  ImageClassifier model = ImageClassifier::load(recorded.folder.path());
  const auto size = static_cast<int64_t>(std::filesystem::file_size(recorded.folder.path("model.safetensors")));
  CHECK(memory_stats().peak_allocated - before < size * 115 / 100);
  const NoGradGuard no_grad;
  check_close(model.network()(draw("images", {2, 3, 32, 32}, 0, 2)), recorded.expected.at("logits"), 0, 2e-4);
  check_throws([] { ImageClassifier({.architecture = "vit_base_patch16_clip_224", .num_classes = 2}); },
               "vit_base_patch16_clip_224");
}

TEST_CASE("LoRA on convolutions gives PEFT's results and gradients, and the same when merged") {
  const NamedTensors expected = safetensors::load(concat(kRecords, "conv-lora/results.safetensors")).tensors;
  nn::Sequential network(nn::Conv2d(3, 40, {3, 2}, {.stride = 2, .padding = 1}),
                         nn::Conv2d(40, 2, 3, {.padding = 2, .dilation = 2, .bias = false, .padding_mode = "reflect"}));
  CHECK(network.load_state_dict(expected, false).missing_keys.empty());
  NamedTensors matrices = expected;
  std::erase_if(matrices, [](const auto& entry) { return !entry.first.starts_with("base_model."); });
  const Tensor images = draw("images", {2, 3, 9, 8}, 0, 2);
  const Tensor bare = network(images);

  nn::Adapters adapters(network);
  adapters.add("new", {.r = 2, .target_modules = {"0", "1"}});
  check_close(network(images), bare, 0, 0);
  adapters.add("a", {.r = 2, .lora_alpha = 3, .target_modules = {"0", "1"}}, matrices);
  adapters.activate("a");
  check_close(network(images), expected.at("logits"), 0, kLogitError);
  const std::vector<Tensor> gradients = autograd::grad({mean(square(network(images)))}, adapters.parameters("a"));
  const char* const names[] = {"0.lora_A", "0.lora_B", "1.lora_A", "1.lora_B"};
  for (size_t i = 0; i < std::size(names); ++i)
    check_close(gradients.at(i), expected.at(concat("gradient.base_model.model.", names[i], ".weight")), 0,
                kLogitError);
  adapters.merge("a");
  CHECK(network.parameters().size() == 3);
  check_close(network(images), expected.at("logits"), 0, kLogitError);

  nn::Sequential grouped(nn::Conv2d(4, 4, 3, {.groups = 2}));
  check_throws([&] { nn::Adapters(grouped).add("a", {.target_modules = {"0"}}); }, "a Conv2d of one group");
}

// A network that wick does not ship, with a field of its own.
struct MeanColour : models::ImageNetwork {
  MeanColour(const models::Scope& at, const models::Config& config) : gain(config.positive("gain", 1)) {
    const models::ImageShape shape = models::ImageShape::of(config);
    head = at.linear("out.scores", shape.channels, shape.num_classes);
  }
  Tensor features(const Tensor& images) override { return mean(images, {2, 3}) * gain; }
  double gain;
};
const models::Architectures kOwn = {models::Architecture::of<MeanColour>("mean_colour", "MeanColour")};

TEST_CASE("a user's image network is made, saved, loaded and given new classes through its row") {
  ImageClassifier model({.architecture = "mean_colour", .num_classes = 4, .fields = Json::object({{"gain", 3}})}, kOwn);
  CHECK(model.head_name() == "out.scores");
  const TempDir folder;
  model.save(folder.path());
  const Tensor images = ones({1, 3, 2, 2});
  check_close(ImageClassifier::load(folder.path(), {}, kOwn).network()(images), model.network()(images), 0, 0);
  ImageClassifier other = ImageClassifier::load(folder.path(), {.classes = {"x", "y"}}, kOwn);
  check_close(other.network().features(images), full({1, 3}, 3.0));
  CHECK(other.predict(zeros({3, 4, 4}, kUInt8)).size() == 2);
  check_throws([&] { ImageClassifier::load(folder.path()); },
               "\"mean_colour\" is not among those that classify images");
}

struct ImageNet : MockHub {
  // Whatever it sees, it names class 7.
  std::string publish(const std::string& tag, int classes = 1000) const {
    std::string folder = published("timm/net");
    safetensors::save(folder + "/model.safetensors", {{"out.scores.weight", zeros({classes, 3})},
                                                      {"out.scores.bias", (arange(classes) == 7).to(kFloat32)}});
    write_file(folder + "/config.json",
               concat(R"({"architecture": "mean_colour", "num_classes": )", classes,
                      R"(, "pretrained_cfg": {"input_size": [3, 4, 4], "tag": ")", tag, "\"}}"));
    return folder;
  }
  void publish_names(int count) const {
    std::map<std::string, std::string> names;
    for (int i = 0; i < count; ++i) names[concat(i)] = concat("thing ", i);
    write_file(published("google/vit-base-patch16-224") + "/config.json", Json::object({{"id2label", names}}).line());
  }
  ImageClassifier load(const std::string& model) {
    hub::Repository repository = open(model);
    return ImageClassifier::load(repository, {}, kOwn);
  }
  std::string label(const std::string& model) { return load(model).predict(zeros({3, 4, 4}, kUInt8))[0].label; }
};

TEST_CASE_FIXTURE(ImageNet, "ImageNet's names are downloaded once, never for a folder, and are saved") {
  const std::string folder = publish("a1_in1k");
  publish_names(1000);
  CHECK(label(folder).empty());
  CHECK(server.count() == 0);
  CHECK(label("timm/net") == "thing 7");
  const int requests = server.count("google");
  CHECK(label("timm/net") == "thing 7");
  CHECK(label(folder) == "thing 7");
  CHECK(server.count("google") == requests);

  const TempDir saved;
  load(folder).save(saved.path());
  set("HF_HUB_CACHE", saved.path("empty"));
  CHECK(label(saved.path()) == "thing 7");
}

TEST_CASE_FIXTURE(ImageNet, "ImageNet's names are for no other classes, and a model runs without them") {
  publish("a1_in1k");
  CHECK(label("timm/net").empty());
  CHECK(notes.find("going on without ImageNet's names") != std::string::npos);
  SUBCASE("another list") {
    publish_names(999);
    CHECK(label("timm/net").empty());
  }
  SUBCASE("offline") {
    publish_names(1000);
    set("HF_HUB_OFFLINE", "1");
    CHECK(label("timm/net").empty());
  }
  SUBCASE("other classes") {
    publish_names(1000);
    CHECK(label("timm/net") == "thing 7");
    CHECK(label(publish("in12k")).empty());
    CHECK(label(publish("a1_in1k", 10)).empty());
  }
}

}  // namespace
}  // namespace wick::test
