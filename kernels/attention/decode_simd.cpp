// Attention of a single query, as in decoding. The keys and values are read in place, once, and each lane is a key.
#include "kernels/attention/block_simd.h"
#include "kernels/simd/compensated.h"

namespace wick::kernels::WICK_ISA {
namespace {

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q(arena.take(padded(problem.key_size))),
        out(arena.take(padded(problem.value_size))),
        bias(arena.take(padded(problem.keys.max_length))),
        weights(arena.take(padded(problem.keys.max_length))),
        carried(arena.take(Carry::room(ceil_div(problem.keys.max_length, kLanes), problem.value_size))) {}

  float* q;
  float* out;
  float* bias;
  float* weights;
  float* carried;
};

// Where kLanes consecutive keys start. Those beyond the last one repeat it.
struct KeyStarts {
  WICK_INLINE KeyStarts(int64_t first, int64_t count, int64_t stride) {
    for (int64_t j = 0; j < kLanes; ++j) at[j] = (first + smaller(j, count - 1)) * stride;
  }
  int64_t at[kLanes];
};

WICK_INLINE void fetch_tokens(Input first, int64_t tokens, int64_t stride, int64_t size) {
  const int64_t bytes = element_size(first.dtype);
  for (int64_t token = 0; token < tokens; ++token) {
    for (int64_t at = 0; at < size * bytes; at += kCacheLine) fetch(first.data, token * stride * bytes + at);
  }
}

// Writes the scores, with -infinity to fill the last vector, and returns the largest.
float compute_scores(const AttentionProblem& problem, const Span& keys, const Space& space) {
  Vec peak(kLowest);
  with_known_dtype(keys.tokens.in(problem.k, keys.head, keys.first), [&](Input k) {
    for_each_vector(keys.count, [&](int64_t first, int64_t count) {
      const KeyStarts starts(first, count, problem.k.token_stride);
      // Between two steps the weights push the cache out to memory, and one head's part is too short for the hardware.
      fetch_tokens(keys.tokens.in(problem.v, keys.head, keys.first + first), count, problem.v.token_stride,
                   problem.value_size);
      if (const int64_t next = first + 2 * kLanes; next < keys.count) {
        fetch_tokens(k + next * problem.k.token_stride, smaller(kLanes, keys.count - next), problem.k.token_stride,
                     problem.key_size);
      }
      Vec dots[kLanes];
      for (Vec& dot : dots) dot = Vec(0);
      for (int64_t i = 0; i < problem.key_size; i += kLanes) {
        for (int64_t j = 0; j < kLanes; ++j) dots[j] = fma(load(space.q + i), load(k, starts.at[j] + i), dots[j]);
      }
      transpose(dots);
      for (int64_t j = 1; j < kLanes; ++j) dots[0] += dots[j];
      Vec score = dots[0] * Vec(problem.scale);
      if (problem.bias.values) score = add_bias(score, load(space.bias + first));
      score = pad(score, count, -kInfinity);
      store(space.weights + first, score);
      peak = max(score, peak);
    });
  });
  return max_lanes(peak);
}

void sum_values(const AttentionProblem& problem, const Span& keys, const Space& space, Zeros zeros) {
  std::memset(space.out, 0, problem.value_size * sizeof(float));
  Carry carry(space.out, problem.value_size, space.carried);
  with_known_dtype(keys.tokens.in(problem.v, keys.head, keys.first), [&](Input v) {
    for_each_vector(keys.count, [&, out = space.out, size = problem.value_size](int64_t first, int64_t count) {
      carry.step();
      const int64_t stride = problem.v.token_stride;
      if (zeros == Zeros::kSkipped) {
        return add_weighted_rows(space.weights + first, 1, count, v + first * stride, stride, size, out, true);
      }
      const KeyStarts starts(first, count, stride);
      Vec weights[kLanes];
      for (int64_t j = 0; j < kLanes; ++j) weights[j] = Vec(space.weights[first + j]);
      for (int64_t i = 0; i < size; i += kLanes) {
        Vec sum(0);
        for (int64_t j = 0; j < kLanes; ++j) sum = fma(weights[j], load(v, starts.at[j] + i), sum);
        store(out + i, sum + load(out + i));
      }
    });
  });
  carry.finish();
}

void attend(const AttentionArgs& args, const Sequence& sequence, int64_t head, const Space& space) {
  const AttentionProblem& problem = args.problem;
  const Span query = {sequence.queries, head, 0, 1};
  const Span keys = keys_seen_by(sequence, query, head / (problem.heads / problem.key_heads));
  pack_rows({query.tokens.in(problem.q, head, 0), 0, 1}, 1, problem.key_size, space.q, 0);
  if (const ScoreBias& bias = problem.bias; bias.values) {
    pack_rows({bias.values + sequence.bias_index(head, 0, keys.first), 0, bias.key_stride}, 1, keys.count, space.bias,
              0);
  }

  const float peak = compute_scores(problem, keys, space);
  const int64_t row = sequence.row(head, 0);
  Compensated sums = {};
  for (int64_t j = 0; j < keys.count; j += kLanes) {
    Vec weight = exp(load(space.weights + j) - Vec(peak));
    sums += weight;
    if (problem.dropout) weight *= dropout_factors(problem.dropout, row * problem.keys.max_length + keys.first + j);
    store(space.weights + j, weight);
  }
  sum_values(problem, keys, space, Zeros::kMultiplied);
  if (!is_finite(space.out, problem.value_size)) sum_values(problem, keys, space, Zeros::kSkipped);

  const float sum = sum_lanes(sums.sum);
  const float factor = sum == 0 ? 0 : 1 / sum;
  query.write_rows({space.out, 0}, &factor, problem.value_size, args.out);
  if (args.log_sum_exp) static_cast<float*>(args.log_sum_exp.data)[row] = peak + logf(sum);
}

}  // namespace

bool is_decoding(const AttentionProblem& problem) {
  return problem.queries.max_length == 1 && problem.key_size % kLanes == 0 && problem.value_size % kLanes == 0;
}

void attend_single_queries(const Context& context, const AttentionArgs& args) {
  const AttentionProblem& problem = args.problem;
  for_each_item<Space>(context, problem, problem.sequences * problem.heads, [&](int64_t item, const Space& space) {
    const Sequence sequence(problem, item / problem.heads);
    if (sequence.queries.count > 0) attend(args, sequence, item % problem.heads, space);
  });
}

}  // namespace wick::kernels::WICK_ISA
