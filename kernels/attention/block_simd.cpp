// The steps on a block that the forward and the backward pass share.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {

void Span::write_rows(const float* from, const float* factors, int64_t size, const Heads<Output>& array) const {
  with_known_dtype(tokens.in(array, head, first), [=, rows = count, stride = array.token_stride](Output to) {
    for (int64_t i = 0; i < rows; ++i) {
      const Vec factor(factors != nullptr ? factors[i] : 1.0F);
      for_each_vector(size, [=](int64_t j, int64_t lanes) {
        store(to, i * stride + j, factor * load(from + i * padded(size) + j), lanes);
      });
    }
  });
}

void finish_scores(const Sequence& sequence, const Span& keys, const Span& queries, float* block, float* spare) {
  const ScoreBias& bias = sequence.problem.bias;
  const bool has_bias = static_cast<bool>(bias.values);
  const Vec scale(sequence.problem.scale);
  const int64_t key_count = keys.count;
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    if (has_bias) {
      const Input first = bias.values + sequence.bias_index(queries.head, queries.first + i, keys.first);
      pack_panels({first, bias.key_stride, bias.query_stride}, key_count, smaller(kLanes, queries.count - i), spare);
    }
    // The first lane sees the keys before this one, and each further lane one more.
    const int64_t horizon = queries.first + i + sequence.horizon() - keys.first;
    for (int64_t j = 0; j < key_count; ++j) {
      Vec score = scale * load(block + j * kBlockQueries + i);
      if (has_bias) score += load(spare + j * kTileColumns);
      if (j >= horizon) score = select(first_lanes(smaller(j - horizon + 1, kLanes)), Vec(-kInfinity), score);
      store(block + j * kBlockQueries + i, score);
    }
  }
}

}  // namespace wick::kernels::WICK_ISA
