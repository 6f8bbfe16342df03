// Opens what each release has saved.
#include <cmath>
#include <filesystem>

#include "tests/compatibility/probes.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/peft.h"
#include "wick/nn/compact.h"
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

const std::string kInt8Files = "tests/compatibility/int8";

TEST_CASE("a run that 0.1 checkpointed with int8 weights resumes, and still knows its base") {
  const Tensor expected = safetensors::load(kInt8Files + "/expected.safetensors").tensors.at("resumed");
  const data::Documents text = data::read_documents("tests/compatibility/v0.1/data/text.txt");
  const auto resume = [&](const std::string& base, std::optional<WeightType> weights) {
    const TempDir out;
    train::FitOptions options = resuming(kInt8Files + "/adapter", out, {.epochs = 2, .max_steps = 100});
    options.on_progress = [](const train::Progress& progress) { CHECK(progress.step > 3); };
    return train::fit_lora(text, {}, options, {.model = base, .weights = weights});
  };
  for (const std::optional<WeightType> weights : {std::optional<WeightType>(), {kInt8}}) {
    const train::Progress end = resume(kInt8Files + "/base", weights);
    CHECK(end.step == expected[0].item<int64_t>());
    // The losses on both sets, which differ a little since the inputs of the products are now rounded to 8 bits too.
    check_close(tensor({end.loss, std::log(end.best_score.value())}), stack({expected[1], log(expected[2])}), 5e-3, 0);
  }
  check_throws([&] { resume(kInt8Files + "/base", kQ4_0); }, "weights was int8 and is now q4_0");
  const TempDir other;
  fs::copy(kInt8Files + "/base", other.path());
  const NamedTensors weights = safetensors::load(other.path("model.safetensors")).tensors;
  weights.at("transformer.h.0.mlp.c_fc.weight").neg_();
  safetensors::save(other.path("model.safetensors"), weights);
  check_throws([&] { resume(other.path(), {}); }, "base was weights");
}

TEST_CASE("the int8 state of 0.1's compact layers loads as Q8_0") {
  struct Tied : nn::Module {
    explicit Tied(const CompactMatrix& shared)
        : table(add("table", nn::CompactEmbedding(shared))),
          inner(add("inner", nn::CompactLinear(compact(zeros({64, 64}), shared.type()), zeros(64)))),
          head(add("head", nn::CompactLinear(shared))) {}
    nn::Slot<nn::Layer> table, inner, head;
  };
  NamedTensors state = safetensors::load(kInt8Files + "/state.safetensors").tensors;
  const NamedTensors expected = safetensors::load(kInt8Files + "/expected.safetensors").tensors;
  Tied model(compact(zeros({40, 64}), kInt8));
  model.load_state_dict(state);
  const Tensor rows = model.table(tensor({0, 17, 39}));
  check_close(rows, expected.at("rows"), 0x1p-11, 0);  // the rounding of a scale to float16
  const Tensor& logits = expected.at("logits");
  check_close(model.head(model.inner(rows)), logits, 0, 0.02 * amax(abs(logits)).item<double>());

  check_throws(
      [&] {
        Tied(compact(zeros({40, 64}), kQ4_0)).load_state_dict(state);
      },
      "is int8 but the model needs q4_0");
  state["inner.weight_scales"] = ones({64, 3});
  check_throws([&] { model.load_state_dict(state); }, "not those of an int8 matrix");
}

}  // namespace
}  // namespace wick::test
