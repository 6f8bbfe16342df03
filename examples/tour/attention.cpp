// Attention with all its scores in memory, with a block of them at a time, and fused.
#include <wick/wick.h>

#include <cmath>
#include <cstdio>

using namespace wick;

namespace {

constexpr int64_t kTokens = 2048;
constexpr int64_t kFeatures = 16;
constexpr int64_t kBlock = 64;
constexpr double kScale = 0.25;  // 1 / sqrt(kFeatures)

Tensor plain(const Tensor& q, const Tensor& k, const Tensor& v) {
  return matmul(softmax(matmul(q, k.t()) * kScale, 1), v);
}

Tensor online(const Tensor& q, const Tensor& k, const Tensor& v) {
  Tensor peak = full({kTokens, 1}, -HUGE_VAL);  // of each query's scores so far
  Tensor total = zeros({kTokens, 1});           // of exp(score - peak)
  Tensor out = zeros({kTokens, kFeatures});     // the values, weighted by those
  for (int64_t first = 0; first < kTokens; first += kBlock) {
    const Tensor scores = matmul(q, k.narrow(0, first, kBlock).t()) * kScale;
    const Tensor new_peak = maximum(peak, amax(scores, 1, true));
    const Tensor shrink = exp(peak - new_peak);  // restates the past in terms of the new peak
    const Tensor weights = exp(scores - new_peak);
    total = total * shrink + sum(weights, 1, true);
    out = out * shrink + matmul(weights, v.narrow(0, first, kBlock));
    peak = new_peak;
  }
  return out / total;
}

Tensor fused(const Tensor& q, const Tensor& k, const Tensor& v) { return attention(q, k, v); }

}  // namespace

int main() {
  set_num_threads(1);  // each would have scratch memory of its own
  const Tensor q = 3 * randn({kTokens, kFeatures});
  const Tensor k = randn({kTokens, kFeatures});
  const Tensor v = randn({kTokens, kFeatures});
  const Tensor wanted = plain(q, k, v);

  bool right = true;
  const auto measure = [&](const char* name, Tensor (*attend)(const Tensor&, const Tensor&, const Tensor&)) {
    reset_peak_memory_stats();
    const int64_t before = memory_stats().allocated;
    const Tensor found = attend(q, k, v);
    const int64_t kibibytes = (memory_stats().peak_allocated - before) / 1024;
    const auto difference = abs(found - wanted).max().item<double>();
    std::printf("%-7s %6d KiB at most, differs by %.1e\n", name, static_cast<int>(kibibytes), difference);
    right &= difference < 1e-4;
    return kibibytes;
  };
  const int64_t most = measure("plain", plain);
  right &= measure("online", online) < most / 10;
  right &= measure("fused", fused) < most / 10;
  return right ? 0 : 1;
}
