// The steps on a block that the forward and the backward pass share.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

// Calls body(key, count, query) for each run of keys that the bands from that query's on see.
template <class Body>
WICK_INLINE void for_each_step(const Block& block, Body body) {
  for (int64_t query = 0, key = 0; key < block.keys.count; query += kBand) {
    const int64_t end = block.seen(query);
    if (end > key) body(key, end - key, query);
    key = end;
  }
}

// sums = weights rows, or with `adds` on top of what they are. Both ways give the same bits for finite rows.
WICK_INLINE void weigh_rows(const Block& block, int64_t count, int64_t size, int64_t depth, Left weights,
                            Rows<const float> rows, Rows<float> sums, bool adds) {
  if (block.zeros == Zeros::kMultiplied) {
    return multiply(count, size, depth, weights, {rows.data, rows.stride, kTileColumns},
                    {adds ? sums.data : nullptr, sums.stride}, sums.data, sums.stride, &block.ahead);
  }
  for (int64_t i = 0; i < count; ++i) {
    add_weighted_rows(weights.data + i * weights.row_stride, weights.column_stride, depth, {rows.data}, rows.stride,
                      size, sums.at(i), adds);
  }
}

}  // namespace

void add_weighted_rows(const float* weights, int64_t step, int64_t count, Input rows, int64_t stride, int64_t size,
                       float* sums, bool adds) {
  for (int64_t j = 0; j < size; j += kLanes) {
    Vec sum(0);
    for (int64_t p = 0; p < count; ++p) {
      if (weights[p * step] != 0) sum = fma(Vec(weights[p * step]), load(rows, p * stride + j), sum);
    }
    store(sums + j, adds ? sum + load(sums + j) : sum);
  }
}

void Span::write_rows(Rows<float> from, const float* factors, int64_t size, const Heads<Output>& array) const {
  const Output target = tokens.in(array, head, first);
  if (target.data == from.data && factors == nullptr) return;
  with_known_dtype(target, [=, rows = count, stride = array.token_stride](Output to) {
    for (int64_t i = 0; i < rows; ++i) {
      const Vec factor(factors != nullptr ? factors[i] : 1.0F);
      for_each_vector(
          size, [=](int64_t j, int64_t lanes) { store(to, i * stride + j, factor * load(from.at(i) + j), lanes); });
    }
  });
}

void transpose_queries(Rows<const float> rows, int64_t count, int64_t size, float factor, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) {
    for (int64_t j = 0; j < size; j += kLanes) {
      Vec square[kLanes];
      WICK_UNROLL
      for (int64_t lane = 0; lane < kLanes; ++lane)
        square[lane] = i + lane < count ? Vec(factor) * load(rows.at(i + lane) + j) : Vec(0);
      transpose(square);
      WICK_UNROLL
      for (int64_t lane = 0; lane < kLanes; ++lane) store(to + (j + lane) * kBlockQueries + i, square[lane]);
    }
  }
}

void Block::multiply_features(Rows<const float> key_rows, const float* query_columns, int64_t size,
                              float* block) const {
  for_each_step(*this, [&](int64_t key, int64_t count, int64_t query) {
    multiply(count, queries.count - query, size, key_rows.left(key),
             {query_columns + query, kBlockQueries, kTileColumns}, {}, block + key * kBlockQueries + query,
             kBlockQueries, &ahead);
  });
}

void Block::sum_over_keys(const float* block, Rows<const float> key_rows, int64_t size, Rows<float> sums,
                          bool adds) const {
  for (int64_t query = 0, count = 0; query < queries.count; query += count) {
    const int64_t depth = seen(query);
    count = depth == keys.count ? queries.count - query : kBand;
    if (depth == 0 && adds) continue;
    weigh_rows(*this, count, size, depth, {block + query, 1, kBlockQueries}, key_rows, sums.from(query), adds);
  }
}

void Block::sum_over_queries(const float* block, Rows<const float> query_rows, int64_t size, Rows<float> sums,
                             bool adds) const {
  for_each_step(*this, [&](int64_t key, int64_t count, int64_t query) {
    weigh_rows(*this, count, size, queries.count - query, {block + key * kBlockQueries + query, kBlockQueries, 1},
               query_rows.from(query), sums.from(key), adds);
  });
}

void Block::mask(float* scores, float* spare) const {
  const ScoreBias& bias = sequence.problem.bias;
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    const int64_t count = seen(i);
    if (bias.values) {
      const Input first = bias.values + sequence.bias_index(queries.head, queries.first + i, keys.first);
      pack_panels({first, bias.key_stride, bias.query_stride}, count, smaller(kLanes, queries.count - i), spare);
      for (int64_t j = 0; j < count; ++j) {
        float* score = scores + j * kBlockQueries + i;
        store(score, add_bias(load(score), load(spare + j * kTileColumns)));
      }
    }
    // The first lane sees the keys before this one, and each further lane one more.
    const int64_t horizon = queries.first + i + sequence.horizon() - keys.first;
    for (int64_t j = larger(horizon, 0); j < count; ++j) {
      float* score = scores + j * kBlockQueries + i;
      store(score, select(first_lanes(smaller(j - horizon + 1, kLanes)), Vec(-kInfinity), load(score)));
    }
    if (sequence.problem.window == 0) continue;
    // The first lane's window starts at this key, and each further lane's one later.
    const int64_t start = horizon - sequence.problem.window;
    for (int64_t j = 0; j < smaller(count, start + kLanes - 1); ++j) {
      float* score = scores + j * kBlockQueries + i;
      store(score, select(first_lanes(larger(j - start + 1, 0)), load(score), Vec(-kInfinity)));
    }
  }
}

}  // namespace wick::kernels::WICK_ISA
