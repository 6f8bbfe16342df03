// Compares whole models with Transformers, PEFT and timm, whose results tests/fixtures/make_references.py recorded.
// It goes through files and the public API alone, so it holds however the models are written.
#include <filesystem>
#include <sstream>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/image_classifier.h"
#include "wick/models/language_model.h"
#include "wick/models/peft.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using models::LanguageModel;

// The results are float64's, and their largest values are from 2 to 20.
constexpr double kLogitError = 2e-5;
constexpr double kImageLogitError = 2e-4;

constexpr const char* kLanguageCases[] = {"gpt2",         "gpt2-untied",        "llama",
                                          "llama-untied", "llama-older-fields", "llama-dynamic"};

// The same values as draw() in the script gives.
Tensor draw(const std::string& name, const Shape& shape, double centre, double spread) {
  uint64_t state = 0xCBF29CE484222325;
  for (const char byte : name) state = (state ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  const Tensor drawn = empty(shape);
  for (float *value = drawn.data_ptr<float>(), *end = value + drawn.numel(); value != end; ++value) {
    uint64_t x = state += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    *value = static_cast<float>(centre + spread * (static_cast<double>(x >> 40) / 0x1p23 - 1));
  }
  return drawn;
}

// A recorded case, as the folder that its library loaded.
struct Case {
  explicit Case(const std::string& name) {
    const std::string recorded = "tests/fixtures/references/" + name + "/";
    std::istringstream lines(read_file(recorded + "weights.txt"));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string weight;
      double centre = 0;
      double spread = 0;
      words >> weight >> centre >> spread;
      Shape shape;
      for (int64_t size = 0; words >> size;) shape.push_back(size);
      weights[weight] = draw(weight, shape, centre, spread).to(weight.ends_with("_tracked") ? kInt64 : kFloat32);
    }
    const std::string prefix = name.starts_with("lora") ? "adapter_" : "";
    std::filesystem::copy(recorded + prefix + "config.json", folder.path());
    safetensors::save(folder.path(prefix + "model.safetensors"), weights);
    expected = safetensors::load(recorded + "results.safetensors").tensors;
  }

  std::vector<int64_t> tokens(int64_t row) const { return expected.at("tokens")[row].to_vector<int64_t>(); }
  Tensor logits(const LanguageModel& model) const {
    return model.logits({{tokens(0), tokens(1)}}).detach().view(expected.at("logits").sizes());
  }
  Tensor loss(const LanguageModel& model) const { return model.loss({{tokens(0)}, {tokens(1)}}); }
  void check_logits(const LanguageModel& model) const {
    check_close(logits(model), expected.at("logits"), 0, kLogitError);
  }
  bool is_missed_by(const LanguageModel& model) const {
    return !mismatch(logits(model), expected.at("logits"), 0, kLogitError).empty();
  }

  TempDir folder;
  NamedTensors weights;
  NamedTensors expected;
};

TEST_CASE("references: GPT-2 and Llama give Transformers' logits and loss, at once and from a cache") {
  for (const std::string name : kLanguageCases) {
    CAPTURE(name);
    const Case recorded(name);
    const LanguageModel model = LanguageModel::load(recorded.folder.path());
    const NoGradGuard no_grad;
    recorded.check_logits(model);
    check_close(recorded.loss(model), recorded.expected.at("loss"), 0, kLogitError);

    models::SequenceCache cache;
    for (const int64_t token : recorded.tokens(1)) {
      const Tensor expected = recorded.expected.at("logits")[1][cache.length()];
      check_close(model.next_logits({.sequences = {{token}}, .caches = {&cache}})[0], expected, 0, kLogitError);
    }

    const TempDir again;
    model.save(again.path());
    recorded.check_logits(LanguageModel::load(again.path()));
  }
}

TEST_CASE("references: a small fault in any weight or setting of a language model would be seen") {
  for (const std::string name : {"gpt2", "llama-untied"}) {
    const Case recorded(name);
    for (const auto& entry : recorded.weights) {
      CAPTURE(entry.first);
      NamedTensors faulty = recorded.weights;
      faulty[entry.first] = entry.second * 1.02;
      safetensors::save(recorded.folder.path("model.safetensors"), faulty);
      CHECK(recorded.is_missed_by(LanguageModel::load(recorded.folder.path())));
    }
  }
  const std::string faults[][3] = {{"gpt2", "gelu_new", "gelu"},
                                   {"gpt2", "1e-05", "1e-06"},
                                   {"llama", "1e-06", "1e-05"},
                                   {"llama", "500.0", "510.0"},
                                   {"llama", "\"factor\": 8.0", "\"factor\": 7.0"},
                                   {"llama", "\"high_freq_factor\": 4.0", "\"high_freq_factor\": 4.1"},
                                   {"llama-untied", "\"factor\": 3.0", "\"factor\": 3.1"}};
  for (const auto& fault : faults) {
    CAPTURE(fault[1]);
    const Case recorded(fault[0]);
    std::string config = read_file(recorded.folder.path("config.json"));
    recorded.folder.write("config.json", config.replace(config.find(fault[1]), fault[1].size(), fault[2]));
    CHECK(recorded.is_missed_by(LanguageModel::load(recorded.folder.path())));
  }
}

TEST_CASE("references: adapters give PEFT's logits and gradients, and the same logits when merged") {
  for (const auto& names : {std::pair("lora-gpt2", "gpt2"), std::pair("lora-llama", "llama-untied")}) {
    CAPTURE(std::string(names.first));
    const Case recorded(names.first);
    const Case base(names.second);
    const LanguageModel model = LanguageModel::load(base.folder.path());
    CHECK(recorded.is_missed_by(model));
    models::load_adapter(model.adapters(), "a", recorded.folder.path());
    recorded.check_logits(model);
    model.adapters().merge("a");
    recorded.check_logits(model);
    model.adapters().unmerge();

    // A step of size 1 moves each matrix by its gradient.
    optim::SGD optimizer(model.adapters().parameters("a"), {.lr = 1});
    const Tensor loss = recorded.loss(model);
    check_close(loss, recorded.expected.at("loss"), 0, kLogitError);
    loss.backward();
    optimizer.step();
    const TempDir trained;
    model.save_adapter("a", trained.path());
    const NamedTensors after = safetensors::load(trained.path("adapter_model.safetensors")).tensors;
    CHECK(after.size() == recorded.weights.size());
    for (const auto& entry : recorded.weights) {
      CAPTURE(entry.first);
      check_close(entry.second - after.at(entry.first), recorded.expected.at("gradient." + entry.first), 0, 2e-6);
    }
  }
}

void check_resnet(const std::string& name) {
  const Case recorded(name);
  models::ImageClassifier model = models::ImageClassifier::load(recorded.folder.path());
  nn::Layer& network = model.network();
  const NoGradGuard no_grad;
  const Tensor images = draw("images", {4, 3, 72, 56}, 0, 2);
  check_close(network(images), recorded.expected.at("logits"), 0, kImageLogitError);

  // The weights hide no fault, even in the first norm, which is the furthest from the logits.
  const Tensor bias = network.state_dict().at("bn1.bias");
  bias.mul_(1.1);
  CHECK(mismatch(network(images), recorded.expected.at("logits"), 0, kImageLogitError) != "");
  bias.copy_(recorded.weights.at("bn1.bias"));

  network.train();
  check_close(network(images), recorded.expected.at("training_logits"), 0, kImageLogitError);
  for (const char* statistic : {"bn1.running_mean", "layer4.1.bn2.running_var"})
    check_close(network.state_dict().at(statistic), recorded.expected.at(statistic), 0, 1e-4);
}

TEST_CASE("references: ResNet-18 gives timm's logits and batch statistics") { check_resnet("resnet18"); }

TEST_CASE("references: ResNet-50 gives timm's logits and batch statistics") { check_resnet("resnet50"); }

}  // namespace
}  // namespace wick::test
