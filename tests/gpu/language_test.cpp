// Compact matrices, language models and adapters on a GPU.
#include "tests/gpu/gpu.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/generation.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

TEST_CASE("products with compact matrices agree with the CPU on every rung") {
  NEEDS_GPUS(1);
  manual_seed(1);
  for (const DType dtype : {kFloat16, kInt8}) {
    for (const Shape& shape : {Shape{3, 9, 64}, Shape{1, 3, 1056}, Shape{7, 70, 32}}) {
      const CompactMatrix weight = compact(randn({shape[1], shape[2]}).to(kCUDA), dtype);
      const Function product = [&](const Tensors& x) {
        return x[0].is_cuda() ? compact_linear(x[0], weight, x[1])
                              : linear(x[0], widen(weight).to(x[0].options()), x[1]);
      };
      check_on_gpu(product, {randn({shape[0], shape[2]}), randn(shape[1])}, kFloat32, {"", "cuda_shared", "cuda"});
    }
  }
}

TEST_CASE("a language model with adapters generates and learns on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  for (const auto& [type, weights] : {std::pair("gpt2", kFloat32), std::pair("llama", kInt8)}) {
    const TempDir folder;
    const models::LanguageModel original = tiny_model(type, {{"num_hidden_layers", 1}});
    original.save(folder.path());
    add_random_adapter(original.adapters(), "a",
                       {.r = 2, .target_modules = {"c_attn", "q_proj", "wte", "embed_tokens"}});
    original.save_adapter("a", folder.path());

    const auto results = [&folder, dtype = weights](Device device) {
      const auto model = models::LanguageModel::load(folder.path(), {dtype, device});
      models::load_adapter(model.adapters(), "a", folder.path());
      model.set_checkpointing(true);
      const Tensor loss = model.loss({{bytes_of("some")}, {bytes_of("text"), 2}}, Reduction::kMean, {"a", ""});
      Tensors all = autograd::grad({loss}, model.adapters().parameters("a"));
      all.insert(all.end(), {loss, tensor(models::generate(model, {"ab"}, {.max_tokens = 2})[0].tokens)});
      return all;
    };
    const Tensors expected = results(kCPU);
    const Tensors actual = results(kCUDA);
    for (size_t i = 0; i < actual.size(); ++i) check_close(actual[i], expected[i], 1e-4, 1e-4);
  }
}

}  // namespace
}  // namespace wick::test
