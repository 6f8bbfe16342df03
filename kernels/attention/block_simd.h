// The block of scores that the forward and the backward pass both work on.
//
// Scores are stored [key, query], so that each lane belongs to one query and a softmax never sums across lanes.
#pragma once

#include "kernels/attention/variants.h"
#include "kernels/dropout/mask_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

// Multiples of both sides of the micro-kernel's tile, small enough for the L1 cache.
inline constexpr int64_t kBlockQueries = 3 * kTileColumns;
inline constexpr int64_t kBlockKeys = 48;
inline constexpr int64_t kBlockScores = kBlockQueries * kBlockKeys;

// Where a running maximum starts. With -infinity, a hidden key would give exp(NaN) instead of 0.
inline constexpr float kLowest = -__FLT_MAX__;

// The floats from one token's features to the next in scratch memory.
WICK_INLINE int64_t padded(int64_t size) { return round_up(size, kLanes); }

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
  const Scratch<float> memory(context, context.workers() * counter.used);
  // The heads of a short sequence make one task: they are little work, and share cache lines and pages.
  const bool is_short = problem.queries.max_length <= kBlockQueries && problem.keys.max_length <= 2 * kBlockKeys;
  const int64_t grain = is_short && problem.sequences >= 8 * int64_t{context.workers()} ? items / problem.sequences : 1;
  context.parallel_for(items == 0 ? 0 : items / grain, [&](int64_t task, int worker) {
    Arena arena = {memory.data() + worker * counter.used};
    const Space space(problem, arena);
    for (int64_t item = task * grain; item < (task + 1) * grain; ++item) body(item, space);
  });
}

// Some consecutive tokens of one head.
struct Span {
  // Their features as a [token, feature] float32 matrix, the right factor of a sum over tokens.
  WICK_INLINE Right read_rows(const Heads<Input>& array, int64_t size, float* to) const {
    pack_rows({tokens.in(array, head, first), array.token_stride, 1}, count, size, to, padded(size));
    return {to, padded(size), kTileColumns};
  }

  // As a [feature, token] matrix, the right factor of a sum over features.
  WICK_INLINE Right read_columns(const Heads<Input>& array, int64_t size, float* to) const {
    return pack_panels({tokens.in(array, head, first), 1, array.token_stride}, size, count, to);
  }

  // The same tokens of the next head, which this thread will soon read, fetched over `products` products.
  WICK_INLINE Lookahead next_head(const Heads<Input>& array, int64_t size, int64_t products) const {
    return {
        {tokens.in(array, head + 1, first), array.token_stride, 1}, count, size, products * ceil_div(count, kTileRows)};
  }

  // Stores a matrix laid out as by read_rows, each row times its factor if there are any.
  void write_rows(const float* from, const float* factors, int64_t size, const Heads<Output>& array) const;

  const Tokens& tokens;
  int64_t head;
  int64_t first;
  int64_t count;
};

// Whether to fetch the next head while working on this one: a short head takes as long to read as to compute.
WICK_INLINE bool fetches_next_head(const AttentionProblem& problem, const Span& visible_keys) {
  return visible_keys.head + 1 < problem.key_heads && visible_keys.count > 0 && visible_keys.count <= kBlockKeys;
}

// The products of some keys' rows with some queries' columns, as a block.
WICK_INLINE void multiply_block(const Span& keys, const Span& queries, int64_t size, Right rows, Right columns,
                                float* block, Lookaheads& ahead) {
  multiply(keys.count, queries.count, size, {rows.data, rows.row_stride, 1}, columns, nullptr, block, kBlockQueries,
           &ahead);
}

// Turns a block of products into scores: scales them, adds the bias, and hides the keys that lie ahead of a query.
// It overwrites `spare`, another block.
void finish_scores(const Sequence& sequence, const Span& keys, const Span& queries, float* block, float* spare);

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

// The forward pass of problems with one query to a sequence, which would fill one lane of a block.
bool is_decoding(const AttentionProblem& problem);
void attend_single_queries(const Context& context, const AttentionArgs& args);

}  // namespace wick::kernels::WICK_ISA
