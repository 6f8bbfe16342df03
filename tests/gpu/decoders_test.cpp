// Decoders with a sliding window on a GPU.
#include "tests/gpu/gpu.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/generation.h"

namespace wick::test {
namespace {

TEST_CASE("Gemma 3 learns and generates past its window on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  const TempDir folder;
  tiny_model("gemma3_text", {{"num_hidden_layers", 1}, {"sliding_window", 2}, {"final_logit_softcapping", 5}})
      .save(folder.path());
  const auto results = [&folder](Device device) {
    const auto model = models::LanguageModel::load(folder.path(), {.device = device});
    const Tensor loss = model.loss({{bytes_of("words")}});
    Tensors all = autograd::grad({loss}, model.network().parameters());
    all.insert(all.end(), {loss, tensor(models::generate(model, {"abc"}, {.max_tokens = 2})[0].tokens)});
    return all;
  };
  const Tensors expected = results(kCPU);
  const Tensors actual = results(kCUDA);
  for (size_t i = 0; i < actual.size(); ++i) check_close(actual[i], expected[i], 1e-4, 1e-4);
}

}  // namespace
}  // namespace wick::test
