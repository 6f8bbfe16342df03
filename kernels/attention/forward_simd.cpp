// The forward pass of attention: each block of queries meets the blocks of keys that it sees, with an online softmax.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q(arena.take(kBlockQueries * problem.key_size)),
        k(arena.take(kBlockKeys * padded(problem.key_size))),
        v(arena.take(kBlockKeys * padded(problem.value_size))),
        out(arena.take(kBlockQueries * padded(problem.value_size))),
        scores(arena.take(kBlockScores)),
        spare(arena.take(kBlockScores)),
        peaks(arena.take(kBlockQueries)),
        sums(arena.take(kBlockQueries)),
        factors(arena.take(kBlockQueries)) {}

  float* q;
  float* k;
  float* v;
  float* out;  // the sum of exp(score - peak) v so far
  float* scores;
  float* spare;
  float* peaks;    // each query's largest score so far
  float* sums;     // its sum of exp(score - peak)
  float* factors;  // what its row of `out` must be multiplied by next
};

// Turns scores into exp(score - peak) after dropout. A higher peak shrinks all that came before by exp(old - new).
void update_softmax(const Sequence& sequence, const Span keys, const Span queries, const Space& space) {
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    float* scores = space.scores + i;
    const Vec old_peak = load(space.peaks + i);
    Vec peak = old_peak;
    for (int64_t j = 0; j < keys.count; ++j) peak = max(load(scores + j * kBlockQueries), peak);

    const QueryDropout dropout(sequence, queries.head, queries.first + i);
    Vec sum(0);
    for (int64_t j = 0; j < keys.count; ++j) {
      const Vec weight = exp(load(scores + j * kBlockQueries) - peak);
      sum += weight;
      store(scores + j * kBlockQueries, dropout ? weight * dropout.factors(keys.first + j) : weight);
    }

    const Vec shrink = exp(old_peak - peak);
    store(space.peaks + i, peak);
    store(space.sums + i, fma(load(space.sums + i), shrink, sum));
    store(space.factors + i, shrink);
  }
}

void scale_rows(float* rows, int64_t count, int64_t size, const float* factors) {
  for (int64_t i = 0; i < count; ++i) {
    const Vec factor(factors[i]);
    for (float* row = rows + i * size; row < rows + (i + 1) * size; row += kLanes) store(row, factor * load(row));
  }
}

// Divides by the sums, and writes the output and the log of each denominator.
void finish_queries(const AttentionArgs& args, const Sequence& sequence, const Span& queries, const Space& space) {
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    const Vec sum = load(space.sums + i);
    store(space.factors + i, keep(sum != Vec(0), Vec(1) / sum));
    store(space.peaks + i, load(space.peaks + i) + log(sum));
  }
  queries.write_rows(space.out, space.factors, args.problem.value_size, args.out);
  for (int64_t i = 0; args.log_sum_exp && i < queries.count; ++i) {
    static_cast<float*>(args.log_sum_exp.data)[sequence.row(queries.head, queries.first + i)] = space.peaks[i];
  }
}

void attend(const AttentionArgs& args, const Sequence& sequence, const Span& queries, const Space& space) {
  const AttentionProblem& problem = args.problem;
  const int64_t key_head = queries.head / (problem.heads / problem.key_heads);
  const int64_t visible = sequence.visible_keys(queries.first + queries.count - 1);
  const int64_t out_stride = padded(problem.value_size);
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    store(space.peaks + i, Vec(kLowest));
    store(space.sums + i, Vec(0));
  }
  if (visible == 0) std::memset(space.out, 0, queries.count * out_stride * sizeof(float));

  Lookaheads ahead;
  if (const Span keys = {sequence.keys, key_head, 0, visible}; fetches_next_head(problem, keys)) {
    ahead.add(queries.next_head(problem.q, problem.key_size, 2));
    ahead.add(keys.next_head(problem.k, problem.key_size, 2));
    ahead.add(keys.next_head(problem.v, problem.value_size, 2));
  }
  const Right q = queries.read_columns(problem.q, problem.key_size, space.q);
  for (int64_t first = 0; first < visible; first += kBlockKeys) {
    const Span keys = {sequence.keys, key_head, first, smaller(kBlockKeys, visible - first)};
    const Right k = keys.read_rows(problem.k, problem.key_size, space.k);
    const Right v = keys.read_rows(problem.v, problem.value_size, space.v);
    multiply_block(keys, queries, problem.key_size, k, q, space.scores, ahead);
    finish_scores(sequence, keys, queries, space.scores, space.spare);
    update_softmax(sequence, keys, queries, space);
    if (first > 0) scale_rows(space.out, queries.count, out_stride, space.factors);
    multiply(queries.count, problem.value_size, keys.count, {space.scores, 1, kBlockQueries}, v,
             first > 0 ? space.out : nullptr, space.out, out_stride, &ahead);
  }
  finish_queries(args, sequence, queries, space);
}

}  // namespace

void attention(const Context& context, const AttentionArgs& args) {
  const AttentionProblem& problem = args.problem;
  if (is_decoding(problem)) return attend_single_queries(context, args);
  const int64_t blocks = ceil_div(problem.queries.max_length, kBlockQueries);
  const int64_t items = problem.sequences * problem.heads * blocks;
  for_each_item<Space>(context, problem, items, [&](int64_t item, const Space& space) {
    const Sequence sequence(problem, item / blocks / problem.heads);
    // The last queries see the most keys, and go first so that the threads finish together.
    const int64_t first = (blocks - 1 - item % blocks) * kBlockQueries;
    const int64_t count = smaller(kBlockQueries, sequence.queries.count - first);
    if (count > 0) attend(args, sequence, {sequence.queries, item / blocks % problem.heads, first, count}, space);
  });
}

}  // namespace wick::kernels::WICK_ISA
