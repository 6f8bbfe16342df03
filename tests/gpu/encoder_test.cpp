// Text encoders on a GPU.
#include "tests/gpu/gpu.h"
#include "tests/support/encoders.h"

namespace wick::test {
namespace {

TEST_CASE("a text encoder embeds and learns on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  const auto results = [](Device device) {
    const models::TextEncoder model = tiny_encoder("reranker", {.device = device});
    const Tensor logit = sum(model.logits({model.tokenize_pair("soup?", "good"), model.tokenize("bad")}));
    Tensors all = autograd::grad({logit}, {model.network().parameters().at(0)});
    all.insert(all.end(), {logit, tiny_encoder("dense-embedder", {.device = device}).embed({"ada", "the <pad> soup"})});
    return all;
  };
  const Tensors expected = results(kCPU);
  const Tensors actual = results(kCUDA);
  for (size_t i = 0; i < actual.size(); ++i) check_close(actual[i], expected[i], 1e-4, 1e-4);
}

}  // namespace
}  // namespace wick::test
