// With few examples none is held out, and a setting that has no effect is named.
#include "tests/support/tiny_language_model.h"
#include "tests/train/stripes.h"
#include "tests/train/toy_task.h"
#include "wick/models/generation.h"
#include "wick/models/peft.h"
#include "wick/train/images.h"
#include "wick/train/lora.h"

namespace wick::test {
namespace {

// A folder for a run, and what the run says.
struct Told {
  train::FitOptions options(const train::Recipe& recipe) {
    return {.out = out.path(), .recipe = recipe, .on_note = [this](const std::string& note) { notes += note + '\n'; }};
  }
  bool says(const std::string& part) const { return notes.find(part) != std::string::npos; }

  TempDir out;
  std::string notes;
};

data::Documents facts(int count) {
  data::Documents documents;
  for (int i = 0; i < count; ++i)
    documents.items.push_back({concat(i), std::string(1, static_cast<char>('a' + i % 26))});
  return documents;
}

TEST_CASE("few examples: an adapter learns all of ten facts") {
  const TempDir base;
  tiny_model("llama").save(base.path());
  Told run;
  train::fit_lora(facts(10), {}, run.options({.max_steps = 60, .batch_size = 10, .lr = 0.02}),
                  {.model = base.path(), .targets = {"all-linear"}});
  const models::LanguageModel model = models::LanguageModel::load(base.path());
  models::load_adapter(model.adapters(), "a", run.out.path());
  for (const data::Document& fact : facts(10).items)
    CHECK(models::generate(model, {fact.prompt.value_or("")}, {.max_tokens = 3})[0].text == fact.text);
}

TEST_CASE("few examples: only from a thousand on is the end of a text held out") {
  const TempDir base;
  tiny_model("llama").save(base.path());
  for (const auto& [count, trained] : {std::pair(8, 8), {999, 999}, {1000, 968}}) {
    Told run;
    train::fit_lora(facts(count), {}, run.options({.max_steps = 1}), {.model = base.path()});
    CHECK(read_file(run.out.path("checkpoint.json")).find(concat(R"("train_data": ")", trained, " examples")) !=
          std::string::npos);
  }
}

TEST_CASE("few examples: every picture of a small class is trained on") {
  const TempDir folder;
  Stripes().write_class(folder.path("many"), 0, 100);
  Stripes().write_class(folder.path("one"), 1, 1);
  Stripes().write_class(folder.path("some"), 1, 20);
  const auto images = data::ImageDataset::from_folder(folder.path());
  const auto trained_on = [](const data::ImageDataset& dataset, const train::ImageOptions& options = {}) {
    Told run;
    train::FitOptions fit = run.options({.epochs = 1, .batch_size = 1});
    fit.should_stop = [&] { return run.says("with augmentation"); };
    const int64_t steps = train::fit_images(dataset, {}, fit, options).total_steps;
    fit.resume = true;
    run.notes.clear();
    CHECK(train::fit_images(dataset, {}, fit).total_steps == steps);
    return steps;
  };
  CHECK(trained_on(images) == 90 + 1 + 20);
  CHECK(trained_on(images, {.holdout = 0.1}) == 90 + 1 + 18);
  CHECK(trained_on(images.subset({0, 100})) == 2);
}

TEST_CASE("a setting that has no effect is named") {
  Told run;
  SUBCASE("beta2 with SGD") {
    fit_toy(run.options({.optimizer = "sgd", .beta2 = 0.5}));
    CHECK(run.says("beta2 has no effect"));
  }
  SUBCASE("more steps than the epochs have") {
    fit_toy(run.options({.epochs = 1, .max_steps = 100}));
    CHECK(run.says("max_steps has no effect"));
  }
  SUBCASE("a window for pairs") {
    const TempDir base;
    tiny_model("llama").save(base.path());
    train::fit_lora(facts(2), {}, run.options({.max_steps = 1}), {.model = base.path(), .window = 8});
    CHECK(run.says("window has no effect"));
  }
  SUBCASE("crops of tiny images") {
    const TempDir folder;
    train::fit_images(data::ImageDataset::from_folder(Stripes().write_folder(folder.path(), 2)), {},
                      run.options({.max_steps = 1}), {.augment = "crop"});
    CHECK(run.says("cropping has no effect"));
  }
  SUBCASE("and no other") {
    fit_toy(run.options({.epochs = 2, .max_steps = 8, .beta2 = 0.5}));
    CHECK(run.notes.empty());
  }
}

}  // namespace
}  // namespace wick::test
