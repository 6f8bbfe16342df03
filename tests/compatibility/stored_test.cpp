// Opens what each release has saved.
#include <filesystem>

#include "tests/compatibility/probes.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/peft.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;

void for_each_release(const std::function<void(const std::string& release, const NamedTensors& expected)>& check) {
  int releases = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("tests/compatibility")) {
    const fs::path& folder = entry.path();
    if (!folder.filename().string().starts_with('v')) continue;
    INFO(folder.string());
    check(folder, safetensors::load(folder / "expected.safetensors").tensors);
    ++releases;
  }
  CHECK(releases > 0);
}

// Another instruction set rounds in another way.
void check_same(const Tensor& actual, const Tensor& expected) { check_close(actual, expected, 1e-4, 1e-4); }

// The options that continue a copy of a stored run.
train::FitOptions resuming(const std::string& run, const TempDir& copy, const train::Recipe& recipe = {}) {
  fs::copy(run, copy.path());
  return {.out = copy.path(), .recipe = recipe, .resume = true};
}

TEST_CASE("stored models and adapters give what they gave") {
  for_each_release([](const std::string& release, const NamedTensors& expected) {
    models::Inflector inflector = models::Inflector::load(release + "/inflector");
    check_same(probe(inflector, release), expected.at("inflector"));
    models::ImageClassifier classifier = models::ImageClassifier::load(release + "/classifier");
    check_same(probe(classifier), expected.at("classifier"));
    CHECK(classifier.config().classes == std::vector<std::string>{"lamp", "wick", "flame"});

    const models::LanguageModel base = models::LanguageModel::load(release + "/base");
    check_same(probe(base), expected.at("base"));
    models::load_adapter(base.adapters(), "stored", release + "/adapter");
    check_same(probe(base), expected.at("adapter"));
    CHECK(!allclose(expected.at("adapter"), expected.at("base"), 1e-2, 1e-2));
  });
}

TEST_CASE("a stored checkpoint resumes to the weights of an unbroken run") {
  for_each_release([](const std::string& release, const NamedTensors& expected) {
    const TempDir out;
    train::FitOptions options = resuming(release + "/adapter", out, {.epochs = 2, .max_steps = 100});
    std::vector<int64_t> steps;
    options.on_progress = [&](const train::Progress& progress) { steps.push_back(progress.step); };
    run_lora(release, options);
    CHECK(steps.at(0) == 4);
    int compared = 0;
    for (const auto& [name, values] : safetensors::load(out.path("checkpoint.safetensors")).tensors) {
      if (!name.starts_with("model.")) continue;
      check_same(values, expected.at("resumed." + name));
      ++compared;
    }
    CHECK(compared == 4);
  });
}

TEST_CASE("a stored checkpoint keeps its loss scale") {
  for_each_release([](const std::string& release, const NamedTensors& expected) {
    const TempDir out;
    const train::Progress stored = run_lora(release, resuming(release + "/adapter_fp16", out));
    CHECK(stored.step == 3);
    check_same(tensor({stored.loss_scale, static_cast<double>(stored.skipped_steps)}), expected.at("adapter_fp16"));
  });
}

TEST_CASE("stored runs still know their data and their settings") {
  for_each_release([](const std::string& release, const NamedTensors& /*expected*/) {
    for (const auto& [name, run] : kLargeRuns) {
      const TempDir out;
      CHECK(run(release, resuming(release + name, out)).total_steps == 1);
    }
  });
}

}  // namespace
}  // namespace wick::test
