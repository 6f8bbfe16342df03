// Compares whole models with Transformers, PEFT and timm, whose results tests/fixtures/make_references.py recorded.
// It goes through files and the public API alone, so it holds however the models are written.
#include "tests/support/recorded_case.h"
#include "wick/models/image_classifier.h"
#include "wick/models/language_model.h"
#include "wick/models/peft.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using models::LanguageModel;

constexpr double kImageLogitError = 2e-4;

// Packed, from a cache, and after saving.
void check_family(std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    CAPTURE(name);
    const RecordedCase recorded(name);
    const LanguageModel model = LanguageModel::load(recorded.folder.path());
    const NoGradGuard no_grad;
    recorded.check_logits(model);
    check_close(recorded.loss(model), recorded.expected.at("loss"), 0, kLogitError);
    recorded.check_cached_logits(model, 1, 1);
    recorded.check_cached_logits(model, 9, 6);

    const TempDir again;
    model.save(again.path());
    recorded.check_logits(LanguageModel::load(again.path()));
  }
}

// Replaces a text in the case's config.
void edit_config(const RecordedCase& recorded, const std::string& from, const std::string& to) {
  std::string config = read_file(recorded.folder.path("config.json"));
  recorded.folder.write("config.json", config.replace(config.find(from), from.size(), to));
}

TEST_CASE("references: GPT-2 and Llama give Transformers' logits and loss, at once and from a cache") {
  check_family({"gpt2", "gpt2-untied", "llama", "llama-untied", "llama-older-fields", "llama-dynamic"});
}

TEST_CASE("references: Mistral gives Transformers' logits past its window") {
  check_family({"mistral", "mistral-layer-types"});
}

TEST_CASE("references: Qwen gives Transformers' logits past its window, and with YaRN") {
  check_family({"qwen2", "qwen2-older-fields", "qwen3"});
  // Its config has 32 positions, which YaRN stretches by 4.
  CHECK(LanguageModel::load(RecordedCase("qwen2-older-fields").folder.path()).config().context == 128);
}

TEST_CASE("references: Gemma 3 gives Transformers' logits past its window") {
  check_family({"gemma3", "gemma3-older-fields"});
}

TEST_CASE("references: Gemma 3 with a vision tower runs its text model, and is not saved without the rest") {
  const RecordedCase recorded("gemma3-vision");
  const LanguageModel model = LanguageModel::load(recorded.folder.path());
  recorded.check_logits(model);
  check_throws([&] { model.save(recorded.folder.path()); }, "without its vision tower");
}

TEST_CASE("references: each family runs on weights of 16 and 8 bits, close to Transformers' logits") {
  for (const std::string name : {"mistral", "qwen2", "qwen3", "gemma3"}) {
    const RecordedCase recorded(name);
    const Tensor expected = recorded.expected.at("logits");
    for (const auto& [dtype, share] : {std::pair(kFloat16, 0.003), std::pair(kInt8, 0.05)}) {
      const Tensor error = recorded.logits(LanguageModel::load(recorded.folder.path(), {dtype})) - expected;
      const auto found = sqrt(sum(error * error) / sum(expected * expected)).item<double>();
      const bool is_close = found > share / 50 && found < share;  // or else the weights were not converted
      CHECK_MESSAGE(is_close, name, ": ", found);
    }
  }
}

TEST_CASE("references: what a family lacks, or a config that is at odds with itself, is refused by name") {
  const std::string refused[][4] = {
      {"qwen2", "\"full_attention\"", "\"chunked_attention\"", "but not \"chunked_attention\""},
      {"qwen2", "\"full_attention\",", "", "1 layer_types for 2 layers"},
      {"qwen2", "\"use_sliding_window\": true", "\"use_sliding_window\": false", "use_sliding_window is off"},
      {"qwen3", "\"yarn\"", "\"longrope\"", "longrope"},
      {"mistral", "\"rope_type\"", "\"partial_rotary_factor\": 0.5, \"rope_type\"", "partial_rotary_factor"},
      {"mistral", "\"sliding_window\": 5", "\"sliding_window\": 0", "sliding_window"},
      {"gemma3", "\"sliding_window\": 5", "\"sliding_window\": null", "sliding_window"},
      {"gemma3", "bidirectional_attention\": false", "bidirectional_attention\": true", "use_bidirectional_attention"}};
  for (const auto& [name, from, to, message] : refused) {
    const RecordedCase recorded(name);
    edit_config(recorded, from, to);
    check_throws([&] { LanguageModel::load(recorded.folder.path()); }, message);
  }
}

TEST_CASE("references: a small fault in any weight or setting of a language model would be seen") {
  for (const std::string name : {"gpt2", "llama-untied"}) {
    const RecordedCase recorded(name);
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
                                   {"llama-untied", "\"factor\": 3.0", "\"factor\": 3.1"},
                                   {"mistral", "\"sliding_window\": 5", "\"sliding_window\": 6"},
                                   {"mistral", "\"sliding_window\": 5", "\"sliding_window\": null"},
                                   {"qwen2-older-fields", "\"max_window_layers\": 1", "\"max_window_layers\": 0"},
                                   {"qwen2-older-fields", "\"factor\": 4.0", "\"factor\": 4.1"},
                                   {"gemma3", "softcapping\": 6.0", "softcapping\": 6.1"},
                                   {"gemma3-older-fields", "base_freq\": 50.0", "base_freq\": 51.0"}};
  for (const auto& fault : faults) {
    CAPTURE(fault[1]);
    const RecordedCase recorded(fault[0]);
    edit_config(recorded, fault[1], fault[2]);
    CHECK(recorded.is_missed_by(LanguageModel::load(recorded.folder.path())));
  }
}

TEST_CASE("references: adapters give PEFT's logits and gradients, and the same logits when merged") {
  for (const auto& names : {std::pair("lora-gpt2", "gpt2"), std::pair("lora-llama", "llama-untied"),
                            std::pair("lora-qwen2", "qwen2"), std::pair("lora-gemma3", "gemma3")}) {
    CAPTURE(std::string(names.first));
    const RecordedCase recorded(names.first);
    const RecordedCase base(names.second);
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
  const RecordedCase recorded(name);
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
