// A conversation whose KV cache stays on a GPU between turns.
#include "wick/models/chat.h"

#include "tests/gpu/gpu.h"
#include "tests/support/chat_model.h"
#include "wick/models/blocks.h"

namespace wick::test {
namespace {

TEST_CASE("a chat on a GPU keeps its cache, and replies as on the CPU") {
  NEEDS_GPUS(1);
  models::Chat expected(chat_model());
  models::Chat actual(chat_model(2000, {.device = kCUDA}));
  for (const int64_t cached : {0, 18}) {
    const models::Completion reply = actual.reply("a", {.max_tokens = 2});
    CHECK(reply.tokens == expected.reply("a", {.max_tokens = 2}).tokens);
    CHECK(reply.cached_tokens == cached);
  }
}

TEST_CASE("a GPU reads a 16-bit KV cache in place, and marks a token that is too large for it") {
  NEEDS_GPUS(1);
  const NoGradGuard no_grad;
  manual_seed(1);
  const Tensor q = randn({6, 2, 16});
  const auto run = [&](const Tensor& k, const Tensor& v, Device device) {
    std::vector<nn::KeyValueCache> caches(1);
    caches[0].set_policy({.rounding = nn::KeyValueCache::Rounding::kFloat16});
    Tensors results;
    for (const auto& [first, count] : {std::pair(0, 5), std::pair(5, 1)}) {
      const auto added = [&, at = first, size = count](const Tensor& x) { return x.narrow(0, at, size).to(device); };
      results.push_back(models::attend({Packing({count}), {}, {&caches}}, added(q), added(k), added(v),
                                       {.causal = Causal::kBottomRight}));
    }
    CHECK(caches[0].bytes_per_position() == 64);
    return cat(results).to(kCPU);
  };
  const Tensor k = randn({6, 1, 16});
  const Tensor v = randn({6, 1, 16});
  check_close(run(k, v, kCUDA), run(k, v, kCPU));
  const Tensor large = k.clone();
  large[5][0][3] = -1e5;
  for (const Tensor& result : {run(large, v, kCUDA), run(k, large, kCUDA)}) {
    CHECK(all(isfinite(result.slice(0, 0, 5))).item<bool>());
    CHECK(all(isnan(result[5])).item<bool>());
  }
}

}  // namespace
}  // namespace wick::test
