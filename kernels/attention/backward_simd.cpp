// The backward pass of attention, which computes each block of weights again from the saved denominators.
//
// With weights p, dropout factors f and g = f (d_out . v), the scores have the gradients p (g - d_out . out).
// One task sums all of a key head's dk and dv in a fixed order, so nothing needs to be atomic.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q_rows(arena.take(kBlockQueries * padded(problem.key_size))),
        q_columns(arena.take(kBlockQueries * problem.key_size)),
        d_out_rows(arena.take(kBlockQueries * padded(problem.value_size))),
        d_out_columns(arena.take(kBlockQueries * problem.value_size)),
        k(arena.take(kBlockKeys * padded(problem.key_size))),
        v(arena.take(kBlockKeys * padded(problem.value_size))),
        weights(arena.take(kBlockScores)),
        gradients(arena.take(kBlockScores)),
        log_sums(arena.take(kBlockQueries)),
        means(arena.take(kBlockQueries)),
        dq(arena.take(kBlockQueries * padded(problem.key_size))),
        dk(arena.take(problem.keys.max_length * padded(problem.key_size))),
        dv(arena.take(problem.keys.max_length * padded(problem.value_size))) {}

  float* q_rows;
  float* q_columns;
  float* d_out_rows;
  float* d_out_columns;
  float* k;
  float* v;
  float* weights;
  float* gradients;
  float* log_sums;
  float* means;  // d_out . out, which is the mean of g under the weights
  float* dq;
  float* dk;
  float* dv;
};

void read_statistics(const AttentionBackwardArgs& args, const Sequence& sequence, const Span& queries,
                     const Space& space) {
  const int64_t size = args.problem.value_size;
  const auto* log_sums = static_cast<const float*>(args.log_sum_exp.data);
  const int64_t last_vector = padded(queries.count) - kLanes;
  store(space.log_sums + last_vector, Vec(kInfinity));
  store(space.means + last_vector, Vec(0));
  with_known_dtype(queries.tokens.in(args.out, queries.head, queries.first), [&](Input out) {
    for (int64_t i = 0; i < queries.count; ++i) {
      Vec dot(0);
      for_each_vector(size, [&](int64_t j, int64_t lanes) {
        dot = fma(load(out, i * args.out.token_stride + j, lanes), load(space.d_out_rows + i * padded(size) + j), dot);
      });
      space.means[i] = sum_lanes(dot);
      // A query that sees no key must get weights of 0, not exp(-infinity + infinity).
      const float log_sum = log_sums[sequence.row(queries.head, queries.first + i)];
      space.log_sums[i] = log_sum == -kInfinity ? kInfinity : log_sum;
    }
  });
}

// Turns the scores into weights after dropout, and the products d_out . v into the gradients of the products q . k.
void differentiate_softmax(const Sequence& sequence, const Span keys, const Span queries, const Space& space) {
  const Vec scale(sequence.problem.scale);
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    const QueryDropout dropout(sequence, queries.head, queries.first + i);
    const Vec log_sum = load(space.log_sums + i);
    const Vec mean = load(space.means + i);
    float* weights = space.weights + i;
    float* gradients = space.gradients + i;
    for (int64_t j = 0; j < keys.count; ++j, weights += kBlockQueries, gradients += kBlockQueries) {
      const Vec weight = exp(load(weights) - log_sum);
      const Vec factor = dropout ? dropout.factors(keys.first + j) : Vec(1);
      store(weights, weight * factor);
      store(gradients, scale * weight * fma(factor, load(gradients), -mean));
    }
  }
}

// Writes dq for a block of queries, and adds its share to dk and dv.
void differentiate(const AttentionBackwardArgs& args, const Sequence& sequence, const Span& queries, int64_t key_head,
                   const Space& space) {
  const AttentionProblem& problem = args.problem;
  const int64_t key_size = problem.key_size;
  const int64_t value_size = problem.value_size;
  const int64_t visible = sequence.visible_keys(queries.first + queries.count - 1);
  const Right q_rows = queries.read_rows(problem.q, key_size, space.q_rows);
  const Right q_columns = queries.read_columns(problem.q, key_size, space.q_columns);
  const Right d_out_rows = queries.read_rows(args.d_out, value_size, space.d_out_rows);
  const Right d_out_columns = queries.read_columns(args.d_out, value_size, space.d_out_columns);
  read_statistics(args, sequence, queries, space);
  if (visible == 0) std::memset(space.dq, 0, queries.count * padded(key_size) * sizeof(float));

  Lookaheads ahead;
  if (const Span keys = {sequence.keys, key_head, 0, visible}; fetches_next_head(problem, keys)) {
    ahead.add(queries.next_head(problem.q, key_size, 5));
    ahead.add(queries.next_head(args.out, value_size, 5));
    ahead.add(queries.next_head(args.d_out, value_size, 5));
    ahead.add(keys.next_head(problem.k, key_size, 5));
    ahead.add(keys.next_head(problem.v, value_size, 5));
  }
  for (int64_t first = 0; first < visible; first += kBlockKeys) {
    const Span keys = {sequence.keys, key_head, first, smaller(kBlockKeys, visible - first)};
    const Right k = keys.read_rows(problem.k, key_size, space.k);
    const Right v = keys.read_rows(problem.v, value_size, space.v);
    multiply_block(keys, queries, key_size, k, q_columns, space.weights, ahead);
    finish_scores(sequence, keys, queries, space.weights, space.gradients);
    multiply_block(keys, queries, value_size, v, d_out_columns, space.gradients, ahead);
    differentiate_softmax(sequence, keys, queries, space);

    float* dk = space.dk + first * padded(key_size);
    float* dv = space.dv + first * padded(value_size);
    multiply(keys.count, value_size, queries.count, {space.weights, kBlockQueries, 1}, d_out_rows, dv, dv,
             padded(value_size), &ahead);
    multiply(keys.count, key_size, queries.count, {space.gradients, kBlockQueries, 1}, q_rows, dk, dk, padded(key_size),
             &ahead);
    multiply(queries.count, key_size, keys.count, {space.gradients, 1, kBlockQueries}, k,
             first > 0 ? space.dq : nullptr, space.dq, padded(key_size), &ahead);
  }
  queries.write_rows(space.dq, nullptr, key_size, args.dq);
}

}  // namespace

void attention_backward(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& problem = args.problem;
  for_each_item<Space>(context, problem, problem.sequences * problem.key_heads, [&](int64_t item, const Space& space) {
    const Sequence sequence(problem, item / problem.key_heads);
    const Span keys = {sequence.keys, item % problem.key_heads, 0, sequence.keys.count};
    std::memset(space.dk, 0, keys.count * padded(problem.key_size) * sizeof(float));
    std::memset(space.dv, 0, keys.count * padded(problem.value_size) * sizeof(float));
    const int64_t group = problem.heads / problem.key_heads;
    for (int64_t head = keys.head * group; head < (keys.head + 1) * group; ++head) {
      for (int64_t first = 0; first < sequence.queries.count; first += kBlockQueries) {
        const int64_t count = smaller(kBlockQueries, sequence.queries.count - first);
        differentiate(args, sequence, {sequence.queries, head, first, count}, keys.head, space);
      }
    }
    keys.write_rows(space.dk, nullptr, problem.key_size, args.dk);
    keys.write_rows(space.dv, nullptr, problem.value_size, args.dv);
  });
}

}  // namespace wick::kernels::WICK_ISA
