// The block of scores that the forward and the backward pass both work on.
//
// Scores are stored [key, query], so that each lane belongs to one query and a softmax never sums across lanes.
#pragma once

#include "kernels/attention/variants.h"
#include "kernels/carry.h"
#include "kernels/dropout/mask_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

// Small enough for the L1 cache.
inline constexpr int64_t kBlockQueries = 64;
inline constexpr int64_t kBlockKeys = 48;
inline constexpr int64_t kBlockScores = kBlockQueries * kBlockKeys;
static_assert(kBlockQueries % kTileColumns == 0);

// A causal mask is followed in steps of so many queries.
inline constexpr int64_t kBand = 16;

// Where a running maximum starts. With -infinity, a hidden key would give exp(NaN) instead of 0.
inline constexpr float kLowest = -__FLT_MAX__;

// The floats from one token's features to the next in scratch memory.
WICK_INLINE int64_t padded(int64_t size) { return round_up(size, kLanes); }

// e^x for x < 88, in two thirds of exp()'s steps. The error is 2e-7 + 2e-8 |x|, and below e^-88 the result is zero.
WICK_INLINE Vec softmax_exp(Vec x) {
  x = max(Vec(-88), x);
  // Adding 1.5 * 2^23 rounds to an integer n, and leaves n + 127 in the low bits. The rest is a minimax fit of 2^r.
  const Vec magic(0x1.8p23 + 127);
  const Vec rounded = fma(x, Vec(1 / kLn2), magic);
  const Vec r = fma(x, Vec(1 / kLn2), magic - rounded);
  return polynomial(r, 1.0, 0.693146978, 0.240222421, 0.0555073374, 0.00967151265, 0.00132647271) *
         as_float(as_bits(rounded) << 23U);
}

// A bias of -infinity hides a key even if its score is NaN.
WICK_INLINE Vec add_bias(Vec score, Vec bias) { return select(bias == Vec(-kInfinity), bias, score + bias); }

// How weights multiply rows of features. Zero times an infinity or a NaN is NaN, so the micro-kernel lets a hidden
// token spoil the results of those that do not see it. A task that finds such a result starts again, and skips the
// zeros.
enum class Zeros : uint8_t { kMultiplied, kSkipped };

// Whether a row of whole vectors has no infinity and no NaN.
WICK_INLINE bool is_finite(const float* row, int64_t size) {
  Vec zeros(0);
  for (int64_t i = 0; i < size; i += kLanes) zeros += load(row + i) * Vec(0);
  return first_set(zeros != Vec(0)) == kLanes;
}

// sums = the sum of weights[p * step] times row p over the weights that are not zero, or with `adds` on top of what
// they are. All rows are whole vectors.
void add_weighted_rows(const float* weights, int64_t step, int64_t count, Input rows, int64_t stride, int64_t size,
                       float* sums, bool adds);

// The steps of a Carry over all keys.
WICK_INLINE int64_t key_blocks(const AttentionProblem& problem) {
  return ceil_div(problem.keys.max_length, kBlockKeys);
}

// Hands out consecutive parts of a worker's scratch memory, each on a cache line. With no memory, it only counts.
struct Arena {
  WICK_INLINE float* take(int64_t floats) {
    float* part = memory != nullptr ? memory + used : nullptr;
    used += round_up(floats, 16);
    return part;
  }

  float* memory = nullptr;
  int64_t used = 0;
};

// Calls body(item, space) for each item in parallel. Space is built from the problem and an Arena.
template <class Space, class Body>
WICK_INLINE void for_each_item(const Context& context, const AttentionProblem& problem, int64_t items, Body body) {
  Arena counter;
  static_cast<void>(Space(problem, counter));
  const bool has_few = items < context.workers();
  const Scratch<float> memory(context, (has_few ? items : context.workers()) * counter.used);
  // The heads of a short sequence make one task: they are little work, and share cache lines and pages.
  const bool is_short = problem.queries.max_length <= kBlockQueries && problem.keys.max_length <= 2 * kBlockKeys;
  const int64_t grain = is_short && problem.sequences >= 8 * int64_t{context.workers()} ? items / problem.sequences : 1;
  context.parallel_for(items == 0 ? 0 : items / grain, [&](int64_t task, int worker) {
    Arena arena = {memory.data() + (has_few ? task : worker) * counter.used};
    const Space space(problem, arena);
    for (int64_t item = task * grain; item < (task + 1) * grain; ++item) body(item, space);
  });
}

// A [token, feature] float32 matrix whose rows are whole vectors.
template <class Float>
struct Rows {
  WICK_INLINE Float* at(int64_t token) const { return data + token * stride; }
  WICK_INLINE Rows from(int64_t token) const { return {at(token), stride}; }
  WICK_INLINE Left left(int64_t token) const { return {at(token), stride, 1}; }

  Float* data;
  int64_t stride;
};

WICK_INLINE void clear(Rows<float> rows, int64_t begin, int64_t end, int64_t size) {
  for (int64_t i = begin; i < end; ++i) std::memset(rows.at(i), 0, padded(size) * sizeof(float));
}

// Some consecutive tokens of one head.
struct Span {
  // Whether the micro-kernel can work on an array itself. Rows that lie far apart crowd into few sets of the caches, so
  // they are copied if they are to be swept many times.
  template <class Buffer>
  WICK_INLINE static bool suits(const Heads<Buffer>& array, int64_t size, bool swept_often) {
    return array.values.dtype == kFloat32 && size % kLanes == 0 && (!swept_often || array.token_stride % 256 != 0);
  }

  // Those from the one at `offset` on, as many as fit a block of keys.
  WICK_INLINE Span block_at(int64_t offset) const {
    return {tokens, head, first + offset, smaller(kBlockKeys, count - offset)};
  }

  // Whether a product with a row for each of them sweeps its right factor often.
  WICK_INLINE bool are_many() const { return count > 2 * kBand; }

  // Their features, where they are or else copied to `spare`.
  WICK_INLINE Rows<const float> read_rows(const Heads<Input>& array, int64_t size, bool swept_often,
                                          float* spare) const {
    const Input values = tokens.in(array, head, first);
    if (suits(array, size, swept_often)) return {static_cast<const float*>(values.data), array.token_stride};
    pack_rows({values, array.token_stride, 1}, count, size, spare, padded(size));
    return {spare, padded(size)};
  }

  // The place to sum their results in: the array itself, or else `spare`. Either way write_rows() finishes them.
  WICK_INLINE Rows<float> rows_to_write(const Heads<Output>& array, int64_t size, bool swept_often,
                                        float* spare) const {
    if (!suits(array, size, swept_often)) return {spare, padded(size)};
    return {static_cast<float*>(tokens.in(array, head, first).data), array.token_stride};
  }

  // The same tokens of the next head, which this thread will soon read, fetched over `products` products.
  WICK_INLINE Lookahead next_head(const Heads<Input>& array, int64_t size, int64_t products) const {
    return {
        {tokens.in(array, head + 1, first), array.token_stride, 1}, count, size, products * ceil_div(count, kTileRows)};
  }

  // Stores each row, times its factor if there are any.
  void write_rows(Rows<float> from, const float* factors, int64_t size, const Heads<Output>& array) const;

  const Tokens& tokens;
  int64_t head;
  int64_t first;
  int64_t count;
};

// Whether to fetch the next head while working on this one: a short head takes as long to read as to compute.
WICK_INLINE bool fetches_next_head(const AttentionProblem& problem, const Span& visible_keys) {
  return visible_keys.head + 1 < problem.key_heads && visible_keys.count > 0 && visible_keys.count <= kBlockKeys;
}

// Writes `factor` times the transpose of some queries' rows as [feature, kBlockQueries]. Zeros fill up the last vector.
void transpose_queries(Rows<const float> rows, int64_t count, int64_t size, float factor, float* to);

// The keys that any of some queries sees.
WICK_INLINE Span keys_seen_by(const Sequence& sequence, const Span& queries, int64_t key_head) {
  const int64_t first = sequence.first_key(queries.first);
  return {sequence.keys, key_head, first, sequence.end_of_keys(queries.first + queries.count - 1) - first};
}

// Some keys and some queries, of which the last has none of those keys ahead of it. An array of the block is
// [key, kBlockQueries], and each band of queries has no entries for the keys ahead of it.
struct Block {
  // How many of the keys are not ahead of the band of a query.
  WICK_INLINE int64_t seen(int64_t query) const {
    const int64_t last = smaller(query / kBand * kBand + kBand, queries.count) - 1;
    return smaller(keys.count, larger(0, sequence.end_of_keys(queries.first + last) - keys.first));
  }

  // block = key_rows query_columns, where the latter come from transpose_queries().
  void multiply_features(Rows<const float> key_rows, const float* query_columns, int64_t size, float* block) const;
  // sums = block^T key_rows, or with `adds` on top of what they are.
  void sum_over_keys(const float* block, Rows<const float> key_rows, int64_t size, Rows<float> sums, bool adds) const;
  // The same for block query_rows.
  void sum_over_queries(const float* block, Rows<const float> query_rows, int64_t size, Rows<float> sums,
                        bool adds) const;
  // Adds the bias to the scores, and hides the keys that lie ahead of a query or behind its window. It overwrites
  // `spare`, another block.
  void mask(float* scores, float* spare) const;

  const Sequence& sequence;
  Span keys;
  Span queries;
  Lookaheads& ahead;
  Zeros zeros;
};

// The dropout factors of kLanes consecutive queries.
class QueryDropout {
 public:
  WICK_INLINE QueryDropout(const Sequence& sequence, int64_t head, int64_t query)
      : mask_(sequence.problem.dropout),
        starts_(Bits(static_cast<uint32_t>(sequence.row(head, query) * sequence.problem.keys.max_length)) +
                Bits(static_cast<uint32_t>(sequence.problem.heads * sequence.problem.keys.max_length)) *
                    lane_numbers()) {}

  WICK_INLINE explicit operator bool() const { return static_cast<bool>(mask_); }
  WICK_INLINE Vec factors(int64_t key) const {
    return dropout_factors(mask_, starts_ + Bits(static_cast<uint32_t>(key)));
  }

 private:
  DropoutMask mask_;
  Bits starts_;
};

// The forward pass of problems with so few queries to a sequence that they would leave most lanes of a block empty.
bool is_decoding(const AttentionProblem& problem);
void attend_few_queries(const Context& context, const AttentionArgs& args);

}  // namespace wick::kernels::WICK_ISA
