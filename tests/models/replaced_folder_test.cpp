// Replaces a folder between any two files of a load, which must give the old model or the new one.
#include "runtime/fail.h"
#include "tests/support/encoders.h"
#include "tests/support/every_moment.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

// `save` writes version 1 or 2 of a model, and `load` tells the version of each part that it got.
void check_one_version(const std::function<void(const std::string&, int)>& save,
                       const std::function<std::vector<double>(const std::string&)>& load) {
  const TempDir folder;
  const auto read = [&] {
    const std::vector<double> parts = load(folder.path());
    if (parts != std::vector(parts.size(), 1.0) && parts != std::vector(parts.size(), 2.0)) throw Error("a mixture");
  };
  before_every_open([&] { save(folder.path(), 1); }, read, [&] { save(folder.path(), 2); });
}

void mark(const std::vector<Tensor>& weights, int version) { weights.back().detach().fill_(version); }
double mark_of(const std::vector<Tensor>& weights) { return weights.back().flatten()[0].item<double>(); }

void mark_adapter(nn::Adapters& adapters, const std::string& target, int version) {
  adapters.add("default", {.r = 2, .lora_alpha = static_cast<double>(version), .target_modules = {target}});
  mark(adapters.parameters("default"), version);
}

TEST_CASE("a folder that is replaced during a load gives one image classifier") {
  check_one_version(
      [](const std::string& folder, int version) {
        models::ImageClassifier model(
            {.num_classes = 2, .classes = {concat(version), "x"}, .transform = {.height = 8, .width = 8}});
        mark(model.network().parameters(), version);
        model.save(folder);
      },
      [](const std::string& folder) {
        auto model = models::ImageClassifier::load(folder);
        return std::vector{std::stod(model.config().classes[0]), mark_of(model.network().parameters())};
      });
}

TEST_CASE("a folder that is replaced during a load gives one inflector") {
  check_one_version(
      [](const std::string& folder, int version) {
        models::Inflector model(
            {data::Vocabulary({"a"}, {"N"}), data::Vocabulary({concat(version)})},
            {.embed_dim = 8, .num_heads = 2, .dim_feedforward = 8, .encoder_layers = 1, .decoder_layers = 1});
        mark(model.network().parameters(), version);
        model.save(folder);
      },
      [](const std::string& folder) {
        auto model = models::Inflector::load(folder);
        return std::vector{std::stod(model.vocabularies().target.characters()[0]),
                           mark_of(model.network().parameters())};
      });
}

TEST_CASE("a folder that is replaced during a load gives one adapter") {
  const models::LanguageModel base = tiny_model("llama");
  check_one_version(
      [](const std::string& folder, int version) {
        const models::LanguageModel model = tiny_model("llama");
        mark_adapter(model.adapters(), "q_proj", version);
        models::save_adapter(model.adapters(), "default", folder);
      },
      [&](const std::string& folder) {
        models::load_adapter(base.adapters(), "new", folder);
        return std::vector{base.adapters().config("new").lora_alpha, mark_of(base.adapters().parameters("new"))};
      });
}

TEST_CASE("a folder that is replaced during a load gives an encoder's adapter its own base") {
  const TempDir bases;
  for (const int version : {1, 2})
    tiny_encoder("embedder", {.max_length = 10 * version}).save(bases.path(concat(version)));
  const models::TextEncoder model = tiny_encoder("embedder");
  mark_adapter(model.adapters(), "query", 1);
  check_one_version(
      [&](const std::string& folder, int version) {
        mark(model.adapters().parameters("default"), version);
        models::save_adapter(model.adapters(), "default", folder, {.name = bases.path(concat(version))});
      },
      [](const std::string& folder) {
        const auto loaded = models::TextEncoder::load(folder);
        return std::vector{static_cast<double>(*loaded.config().max_length) / 10,
                           mark_of(loaded.adapters().parameters("default"))};
      });
}

}  // namespace
}  // namespace wick::test
