// Checks the Inflector: its predictions, its folder, and its presets.
#include <cmath>

#include "runtime/join.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data/morphological_dataset.h"
#include "wick/json.h"
#include "wick/models/inflector.h"
#include "wick/optim.h"
#include "wick/random.h"
#include "wick/safetensors.h"
#include "wick/system.h"
#include "wick/train/inflection.h"

namespace wick::test {
namespace {

using models::Inflector;
using Texts = std::vector<std::string>;

data::Corpus corpus_of(const std::string& rows) {
  const TempDir folder;
  return data::read_corpus(folder.write("words.tsv", rows));
}

const data::Corpus& words() {
  static const data::Corpus corpus = corpus_of("go on\twent on\tV;PST\nöl\töle\tN;PL\nöl\töl\tN;SG\ngo\tgoes\tV;SG\n");
  return corpus;
}

// A tiny model that has learned the four words by heart.
Inflector& trained() {
  static Inflector model = [] {
    manual_seed(1);
    Inflector fresh(data::build_vocabularies(words()), {.embed_dim = 16,
                                                        .num_heads = 2,
                                                        .dim_feedforward = 32,
                                                        .encoder_layers = 1,
                                                        .decoder_layers = 1,
                                                        .dropout = 0});
    const data::MorphologicalDataset dataset(words(), fresh.vocabularies().source, fresh.vocabularies().target);
    const data::PackedBatch batch =
        data::collate_packed({dataset.get(0), dataset.get(1), dataset.get(2), dataset.get(3)});
    optim::Adam optimizer(fresh.network().parameters(), {.lr = 0.01});
    for (int step = 0; step < 100; ++step) {
      optimizer.zero_grad();
      fresh.network().loss(batch).backward();
      optimizer.step();
    }
    return fresh;
  }();
  return model;
}

TEST_CASE("predictions are text, in the order of the queries") {
  data::Corpus many = words();
  for (int i = 0; i < 6; ++i) {
    const std::vector<data::Example> copy = many.examples;
    for (const data::Example& example : copy) many.examples.push_back(example);
  }
  for (const int64_t beam : {1, 3}) {
    const std::vector<models::Inflection> results = trained().predict(many, {.beam_size = beam});
    REQUIRE(results.size() == 256);
    for (size_t i = 0; i < results.size(); ++i) CHECK(results[i].form == Texts{"went on", "öle", "öl", "goes"}[i % 4]);
  }
  CHECK(trained().predict("o\u0308l", "PL;N").form == "öle");
  CHECK_FALSE(trained().predict("go on", "V;PST", {.max_length = 3}).finished);
  CHECK(trained().predict(data::Corpus()).empty());
}

TEST_CASE("accuracy counts exact matches only") {
  CHECK(trained().evaluate(words()).value() == 1);
  // Right, a prefix of the prediction, longer than it, and with an unknown character.
  const data::Corpus near = corpus_of("go\tgoes\tV;SG\ngo\tgoe\tV;SG\ngo\tgoess\tV;SG\ngo\tgoeß\tV;SG\n");
  for (const int64_t beam : {1, 2}) {
    const models::Accuracy accuracy = trained().evaluate(near, {.beam_size = beam});
    CHECK(accuracy.correct == 1);
    CHECK(accuracy.examples == 4);
    CHECK(accuracy.notes.size() == 1);
  }
  CHECK(trained().evaluate(corpus_of("go\tgoe\tV;SG\n")).correct == 0);
}

TEST_CASE("unseen characters and tags are reported, and unusable queries refused") {
  const models::Inflection result = trained().predict("gzoz", "V;FUT");
  CHECK(result.unknown_characters == Texts{"z"});
  CHECK(result.unknown_tags == Texts{"FUT"});
  check_throws([] { trained().predict(std::string(200, 'o'), "V"); }, "the limit is 128");
  check_throws([] { trained().predict({.format = data::Format::kTokens}); }, "cannot read .src and .tgt");
}

TEST_CASE("a saved model loads with the same weights, and stores tied ones once") {
  const TempDir parent;
  trained().save(parent.path("new/model"));
  Inflector loaded = Inflector::load(parent.path("new/model"));
  CHECK(loaded.network().options() == trained().network().options());
  CHECK(loaded.vocabularies().source == trained().vocabularies().source);
  CHECK(loaded.predict("go", "V;SG").log_probability == trained().predict("go", "V;SG").log_probability);
  int64_t stored = 0;
  for (const auto& entry : safetensors::list(parent.path("new/model/model.safetensors")).tensors) {
    stored += entry.second.shape.numel();
  }
  CHECK(stored == loaded.network().count_nb_params());
}

TEST_CASE("an inflector's config has the keys of format version 1") {
  const TempDir folder;
  trained().save(folder.path());
  CHECK(join(Json::read(folder.path("config.json")).fields(), " ", [](const Json& field) { return field.name(); }) ==
        "data_format decoder_layers dim_feedforward dropout embed_dim encoder_layers format_version label_smoothing "
        "model_type num_heads source_characters source_tags target_characters target_tags tie_target_embedding");
}

TEST_CASE("a damaged, absurd or newer config is a clear error before any large allocation") {
  const TempDir folder;
  trained().save(folder.path());
  const std::string config = read_file(folder.path("config.json"));
  const auto refused = [&](const std::string& from, const std::string& to, const char* part) {
    std::string changed = config;
    folder.write("config.json", changed.replace(changed.find(from), from.size(), to));
    check_throws([&] { Inflector::load(folder.path()); }, part);
  };
  reset_peak_memory_stats();
  const int64_t before = memory_stats().peak_allocated;
  const std::string width = "\"embed_dim\": 16";
  refused("\"format_version\": 1", "\"format_version\": 3", "config.json: format version 3 comes from a newer wick");
  refused("tag_transformer", "gpt2", "the model_type is \"gpt2\"");
  refused(width, "\"embed_dim\": 100000", "weights, but model.safetensors holds");
  refused(width, "\"embed_dim\": 1e30", "\"embed_dim\" must be a whole number from 1");
  refused(width, "\"embed_dim\": \"16\"", "not \"16\"");
  refused(width, "\"embed_dim\": 8", "model.safetensors: ");
  refused(width, "\"width\": 16", "the field \"embed_dim\" is missing");
  refused(width, width + ", " + width, "comes twice");
  refused(width, width + ",", "not valid JSON");
  refused("\"num_heads\": 2", "\"num_heads\": 3", "config.json: ");
  refused("\"encoder_layers\": 1", "\"encoder_layers\": 1000", "it describes over");
  refused("\"g\"", "\"e\"", "config.json: ");
  refused("\"g\"", "7", "must be made of strings");
  refused(config, std::string(100000, '['), "nested");
  refused(config, "[]", "must be an object");
  CHECK(memory_stats().peak_allocated - before < 1 << 20);
}

TEST_CASE("a config that was saved again with a BOM and decomposed accents still works") {
  const TempDir folder;
  trained().save(folder.path());
  std::string config = read_file(folder.path("config.json"));
  while (config.find("ö") != std::string::npos) config.replace(config.find("ö"), 2, "o\u0308");
  folder.write("config.json", "\xEF\xBB\xBF" + config);
  const models::Inflection result = Inflector::load(folder.path()).predict("öl", "N;PL");
  CHECK(result.form == "öle");
  CHECK(result.unknown_characters.empty());
}

TEST_CASE("a missing folder, a file and weights that are not finite are clear errors") {
  const TempDir folder;
  check_throws([&] { Inflector::load(folder.path("absent")); }, "cannot open the model folder");
  check_throws([&] { Inflector::load(folder.path()); }, "it has no config.json");
  trained().save(folder.path());
  check_throws([&] { Inflector::load(folder.path("config.json")); }, "not a file");
  const NamedTensors weights = safetensors::load(folder.path("model.safetensors")).tensors;
  weights.begin()->second.fill_(std::nan(""));
  safetensors::save(folder.path("model.safetensors"), weights);
  check_throws([&] { Inflector::load(folder.path()); }, "is not finite");
}

TEST_CASE("the presets have the published shapes and the paper's recipe") {
  models::TagTransformerOptions base = train::inflection_preset("base").model;
  base.src_vocab_size = base.tgt_vocab_size = 1000;
  CHECK(models::TagTransformer(base).count_nb_params() == 4'200'936);
  const train::InflectionPreset paper = train::inflection_preset("paper");
  CHECK(paper.model.encoder_layers == 4);
  CHECK_FALSE(paper.model.tie_target_embedding);
  CHECK(paper.recipe.batch_size.value_or(0) == 400);
  CHECK(paper.recipe.warmup.value_or(0) * static_cast<double>(paper.recipe.max_steps.value_or(0)) == 4000);
  check_throws([] { train::inflection_preset("huge"); }, "only small, base, paper");
}

}  // namespace
}  // namespace wick::test
