// Training adapters: that they learn the right thing, and that nothing but the recipe changes what.
#include "wick/train/lora.h"

#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/generation.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

struct Run {
  explicit Run(const char* type) { tiny_model(type).save(folder.path("base")); }

  NamedTensors fit(const std::string& out, const train::Recipe& recipe, train::LoraOptions lora = {}) const {
    lora.model = folder.path("base");
    train::fit_lora(pairs, {}, {.out = folder.path(out), .recipe = recipe, .resume = true}, lora);
    return safetensors::load(folder.path(out + "/adapter_model.safetensors")).tensors;
  }

  TempDir folder;
  data::Documents pairs{.items = {{"cat:", "meow"}, {"dog:", "woof woof"}, {"a big cow:", "m"}}};
};

TEST_CASE("fit_lora: an adapter learns completions and where they end, over any base") {
  const Run run("llama");
  for (const DType weights : {kFloat32, kBFloat16, kInt8}) {
    const std::string out = to_string(weights);
    run.fit(out, {.max_steps = 80, .lr = 0.02, .precision = weights == kInt8 ? kFloat16 : kFloat32},
            {.weights = weights, .targets = {"all-linear"}});
    const models::LanguageModel model = models::LanguageModel::load(run.folder.path("base"), {weights});
    models::load_adapter(model.adapters(), "a", run.folder.path(out));
    const auto completions = models::generate(model, {"dog:", "cat:"});
    CHECK(completions[0].text == "woof woof");
    CHECK(completions[1].text == "meow");
  }
}

TEST_CASE("fit_lora: checkpointing and resuming change no bit") {
  const Run run("gpt2");
  const NamedTensors unbroken =
      run.fit("unbroken", {.epochs = 3, .batch_size = 2}, {.weights = kInt8, .rank = 2, .dropout = 0.1});
  run.fit("broken", {.epochs = 3, .max_steps = 3, .batch_size = 2}, {.weights = kInt8, .rank = 2, .dropout = 0.1});
  check_throws([&] { run.fit("broken", {}, {.rank = 3}); }, "rank was 2 and is now 3");
  for (const auto& [name, values] : run.fit("broken", {.max_steps = 6}, {.checkpointing = true}))
    CHECK(equal(values, unbroken.at(name)));

  run.fit("broken", {});
  CHECK(read_file(run.folder.path("broken/checkpoint.json")).find(R"("checkpointing": "yes")") != std::string::npos);
  check_throws([&] { run.fit("base", {}); }, "holds a model");
  tiny_model("llama").save(run.folder.path("base"));
  check_throws([&] { run.fit("broken", {}); }, "base was weights");
  check_throws([&] { run.fit("other", {}, {.targets = {"q_proj", "vproj"}}); }, "no module \"vproj\"");
}

TEST_CASE("fit_lora: accumulating weighs each token alike") {
  const Run run("llama");
  train::Recipe recipe{.max_steps = 3, .batch_size = 3, .optimizer = "sgd", .lr = 0.1};
  const NamedTensors whole = run.fit("whole", recipe);
  recipe.batch_size = 1;
  recipe.accumulate = 3;
  for (const auto& [name, values] : run.fit("parts", recipe)) {
    CHECK(amax(abs(values)).item<double>() > 1e-3);
    check_close(values, whole.at(name));
  }
}

}  // namespace
}  // namespace wick::test
