// Checks inflectors that copy spans: their edit scripts, their probabilities, their folders and their training.
#include <cmath>
#include <random>

#include "models/inflection/edit_script.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "tests/train/toy_task.h"
#include "train/stem_noise.h"
#include "wick/autograd.h"
#include "wick/json.h"
#include "wick/models/inflector.h"
#include "wick/modes.h"
#include "wick/random.h"
#include "wick/train/inflection.h"

namespace wick::test {
namespace {

using Ids = std::vector<int64_t>;
using models::Inflector;

constexpr int64_t kBytes = 128;
const models::EditScripts kScripts(kBytes);

Ids ids_of(const std::string& text) { return {text.begin(), text.end()}; }

// The script with each span in brackets.
std::string shown(const std::string& lemma, const std::string& form) {
  const Ids steps = kScripts.script(ids_of(lemma), ids_of(form));
  std::string text;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i] < kBytes) {
      text += static_cast<char>(steps[i]);
    } else {
      text += "[" + lemma.substr(steps[i] - kBytes, steps[i + 1] - steps[i] + 1) + "]";
      ++i;
    }
  }
  return text;
}

TEST_CASE("scripts copy stems in any order, and write out what is shared by chance") {
  CHECK(shown("walk", "walked") == "[walk]ed");
  CHECK(shown("sagen", "sagten") == "[sag]ten");
  CHECK(shown("springen", "gesprungen") == "ge[spr]u[ngen]");
  CHECK(shown("ankommen", "kam an") == "kam [an]");
  CHECK(shown("aufmachen", "macht auf") == "[mach]t [auf]");
  CHECK(shown("go", "went") == "went");
  CHECK(shown("", "").empty());
}

TEST_CASE("an unknown letter that is written alone is the first that no span has copied") {
  const Ids source = {data::kUnk, 'a', 'b', data::kUnk};
  CHECK(kScripts.apply(source, {{data::kUnk, kBytes, kBytes + 1, 's'}}, 9).copied_from == Ids{3, 0, 1, -1});
  check_throws([] { kScripts.check(Ids{kBytes}); }, "not in the vocabulary");
}

TEST_CASE("any script writes its form, and is no longer than it") {
  std::mt19937 engine(0);
  const auto word = [&] {
    Ids ids(engine() % 12);
    for (int64_t& id : ids) id = static_cast<int64_t>(data::kUnk + engine() % 3);
    return ids;
  };
  for (int i = 0; i < 2000; ++i) {
    const Ids lemma = word();
    const Ids form = word();
    const Ids steps = kScripts.script(lemma, form);
    REQUIRE(steps.size() <= form.size());
    const models::Hypothesis whole = kScripts.apply(lemma, {steps, 0, true}, std::ssize(form) + 1);
    REQUIRE((whole.finished && whole.tokens == form));
    const models::Hypothesis cut = kScripts.apply(lemma, {steps, 0, true}, std::ssize(form) / 2);
    REQUIRE((!cut.finished && cut.tokens == Ids(form.begin(), form.begin() + std::ssize(form) / 2)));
  }
}

// A made-up language: a suffix for the plural, and for the past a prefix and another last letter.
data::Corpus language(int words, unsigned seed) {
  std::mt19937 engine(seed);
  std::string rows;
  for (int i = 0; i < words; ++i) {
    std::string stem(3 + engine() % 7, ' ');
    for (char& letter : stem) letter = "bdklmr"[engine() % 6];
    rows += stem + "a\t" + (i % 2 == 0 ? stem + "aso\tPL\n" : "e" + stem + "u\tPST\n");
  }
  const TempDir folder;
  return data::read_corpus(folder.write("words.tsv", rows));
}

const TempDir& trained_folder() {
  static const TempDir folder;
  [[maybe_unused]] static const train::Progress end =
      train::fit_inflection(language(400, 1), language(10, 2),
                            {.out = folder.path(), .recipe = {.max_steps = 100, .batch_size = 8}, .report = false});
  return folder;
}

TEST_CASE("the default recipe learns to inflect new words, with letters and tags that it has never seen") {
  Inflector model = Inflector::load(trained_folder().path());
  for (const int64_t beam : {1, 4, 200})
    CHECK(model.evaluate(language(beam == 200 ? 2 : 40, 3), {.beam_size = beam}).value() >= 0.95);
  const models::Inflection strange = model.predict("bdklñmrbda", "NEW;PST");
  CHECK(strange.form == "ebdklñmrbdu");
  CHECK(strange.unknown_characters == std::vector<std::string>{"ñ"});
  CHECK(strange.unknown_tags == std::vector<std::string>{"NEW"});
  CHECK(strange.log_probability == model.predict("bdklñmrbda", "PST").log_probability);
  const TempDir folder;
  const auto correct = [&](const std::string& row) {
    return model.evaluate(data::read_corpus(folder.write("a.tsv", row))).correct;
  };
  CHECK(correct("bdklñmrbda\tebdklñmrbdu\tPST\n") == 1);
  CHECK(correct("bdklñmrbda\tebdklßmrbdu\tPST\n") == 0);

  const models::Inflection cut = model.predict("bdklmra", "PL", {.max_length = 4});
  CHECK((cut.form == "bdkl" && !cut.finished));

  const models::Alignment alignment = model.align(data::parse_query("bdklma", "PST", model.format()));
  REQUIRE(alignment.form == "ebdklmu");
  check_close(alignment.attention.sum(1), ones(8));
  check_close(alignment.attention.narrow(0, 1, 5).narrow(1, 2, 5), eye(5));
}

TEST_CASE("decoding step by step finds the probability that the loss gives the whole script") {
  Inflector model = Inflector::load(trained_folder().path());
  models::TagTransformerOptions options = model.network().options();
  options.label_smoothing = 0;
  models::TagTransformer network(options);
  network.load_state_dict(model.network().state_dict());
  network.eval();
  const data::MorphologicalDataset words(language(3, 3), model.vocabularies().source, model.vocabularies().target);
  const data::PackedBatch batch = data::collate_packed({words.get(0), words.get(1), words.get(2)});
  double sum = 0;
  for (const models::Hypothesis& decoded : network.decode(batch.source)) sum += decoded.log_probability;
  CHECK(network.loss(batch, Reduction::kSum).item<double>() == doctest::Approx(-sum).epsilon(1e-4));
  check_close(network.loss(batch, Reduction::kNone).mean(), network.loss(batch));
  check_throws([&] { network.logits(batch.source, batch.target); }, "copies spans");
}

TEST_CASE("the loss of a model that copies has the gradients that finite differences give") {
  const data::Corpus corpus = language(2, 4);
  manual_seed(0);
  Inflector model(data::build_vocabularies(corpus), {.embed_dim = 8,
                                                     .num_heads = 2,
                                                     .dim_feedforward = 8,
                                                     .encoder_layers = 1,
                                                     .decoder_layers = 1,
                                                     .dropout = 0,
                                                     .copy_spans = true});
  model.network().to(kFloat64);
  const data::MorphologicalDataset words(corpus, model.vocabularies().source, model.vocabularies().target);
  const data::PackedBatch batch = data::collate_packed({words.get(0), words.get(1)});
  model.network().loss(batch).backward();
  const NoGradGuard no_grad;
  for (const auto& [name, parameter] : model.network().named_parameters()) {
    if (!name.starts_with("copier.") && !name.starts_with("encoder.norm")) continue;
    const Tensor direction = randn(parameter.sizes(), kFloat64);
    const auto after = [&, weight = parameter](double step) {
      weight.add_(direction, step);
      return model.network().loss(batch).item<double>();
    };
    const double above = after(1e-6);
    CHECK((above - after(-2e-6)) / 2e-6 ==
          doctest::Approx((parameter.grad() * direction).sum().item<double>()).epsilon(1e-4));
    after(1e-6);
  }
}

TEST_CASE("a model that copies has format version 2, and needs the same characters on both sides") {
  const std::string config = read_file(trained_folder().path("config.json"));
  CHECK(Json::read(trained_folder().path("config.json"))["format_version"].integer(1, 9) == 2);
  const TempDir folder;
  Inflector::load(trained_folder().path()).save(folder.path());
  CHECK(read_file(folder.path("config.json")) == config);
  folder.write("config.json", std::string(config).replace(config.find("\"b\""), 3, "\"c\""));
  check_throws([&] { Inflector::load(folder.path()); }, "both sides must have the same characters");
  check_throws(
      [] {
        Inflector({data::Vocabulary({"a"}), data::Vocabulary({"b"})}, {.copy_spans = true});
      },
      "same characters");
}

TEST_CASE("stem noise changes only the inside of what is copied, and the same on both sides") {
  const data::Corpus corpus = language(200, 5);
  const data::Vocabularies both = data::build_vocabularies(corpus);
  const data::MorphologicalDataset words(corpus, both.source, both.target);
  int64_t changed = 0;
  for (int64_t i = 0; i < words.size(); ++i) {
    const data::SequencePair plain = words.get(i);
    data::SequencePair noisy = train::with_stem_noise(words, i, both.target.size(), 9);
    CHECK(noisy.source == train::with_stem_noise(words, i, both.target.size(), 9).source);
    changed += noisy.source == plain.source ? 0 : 1;
    const int64_t shift = i % 2 == 0 ? 1 : 0;  // the source has a tag in front, and the past a prefix
    for (int64_t j = 5; j < std::ssize(plain.source) - 4; ++j) {
      CHECK(noisy.source[j] == noisy.target[j - shift]);
      noisy.source[j] = noisy.target[j - shift] = plain.source[j];
    }
    CHECK((noisy.source == plain.source && noisy.target == plain.target));
  }
  CHECK(changed > 10);
}

TEST_CASE("the preset's weight decay is for AdamW alone, and shrinks on large data") {
  const auto decay = [](int words, const std::optional<std::string>& optimizer) {
    const TempDir out;
    const train::Recipe recipe = {.max_steps = 1, .batch_size = 2, .optimizer = optimizer};
    train::fit_inflection(language(words, 7), language(1, 8), {.out = out.path(), .recipe = recipe, .report = false});
    return std::string(Json::read(out.path("checkpoint.json"))["recipe"]["weight_decay"].text());
  };
  CHECK(decay(4, {}) == "0.3");
  CHECK(decay(4, "adam") == "0");
  CHECK(decay(20000, "adamw") == "0.15");
}

TEST_CASE("a run resumes with the model and the average that it began with, whatever the preset has") {
  const data::Corpus corpus = language(8, 6);
  for (const bool copies : {true, false}) {
    const TempDir straight;
    const TempDir broken;
    const train::Recipe recipe = {.max_steps = 4, .batch_size = 4, .average = copies ? 0.5 : 0};
    train::fit_inflection(corpus, corpus, {.out = straight.path(), .recipe = recipe, .report = false},
                          {.copy_spans = copies});
    train::fit_inflection(corpus, corpus, stopping_at(1, {.out = broken.path(), .recipe = recipe, .report = false}),
                          {.copy_spans = copies});
    const train::FitOptions resume = {.out = broken.path(), .resume = true, .report = false};
    check_throws([&] { train::fit_inflection(corpus, corpus, resume, {.copy_spans = !copies}); }, "copy");
    train::fit_inflection(corpus, corpus, resume);
    CHECK(same_files(broken, straight));
  }
}

}  // namespace
}  // namespace wick::test
