// Attention for a batch whose sequences may each have a cache of another length.
#include "models/language/decoder.h"

namespace wick::models {

Tensor attend(const Pass& pass, int64_t layer, const Tensor& q, const Tensor& k, const Tensor& v, double dropout) {
  const AttentionOptions options{.dropout = dropout, .causal = Causal::kBottomRight};
  if (pass.caches.empty()) return packed_attention(q, k, v, pass.packing, pass.packing, options).flatten(1);

  std::vector<Tensor> results;
  for (int64_t i = 0; i < pass.packing.sequences(); ++i) {
    const auto own = [&](const Tensor& x) {
      const int64_t length = pass.packing.length(i);
      return (length == x.size(0) ? x : x.narrow(0, pass.packing.offsets()[i], length)).transpose(0, 1);
    };
    const auto [keys, values] = (*pass.caches[i])[layer].extend(own(k), own(v));
    results.push_back(attention(own(q), keys, values, options).transpose(0, 1).flatten(1));
  }
  return results.size() == 1 ? results[0] : cat(results);
}

}  // namespace wick::models
