// Attention and its gradient as their definitions read, a query at a time in double precision.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/attention/variants.h"

namespace wick::kernels::reference {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

double dot(const double* a, const double* b, int64_t size) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void add_scaled(double* sum, double factor, const double* values, int64_t size) {
  for (int64_t i = 0; factor != 0 && i < size; ++i) sum[i] += factor * values[i];
}

const double* read(double* to, Input values, int64_t size) {
  for (int64_t i = 0; i < size; ++i) to[i] = values[i];
  return to;
}

void write(Output to, const double* values, int64_t size) {
  for (int64_t i = 0; i < size; ++i) to.set(i, values[i]);
}

// The keys and values of one head as doubles, since every query reads them, and room for one query.
struct Head {
  static int64_t size(const AttentionProblem& problem) {
    return problem.keys.max_length * (problem.key_size + problem.value_size) + problem.key_size;
  }

  Head(const Sequence& sequence, int64_t key_head, double* room)
      : q(room), k(q + sequence.problem.key_size), v(k + sequence.keys.count * sequence.problem.key_size) {
    const AttentionProblem& problem = sequence.problem;
    for (int64_t key = 0; key < sequence.keys.count; ++key) {
      read(k + key * problem.key_size, sequence.keys.in(problem.k, key_head, key), problem.key_size);
      read(v + key * problem.value_size, sequence.keys.in(problem.v, key_head, key), problem.value_size);
    }
  }

  double* q;
  double* k;
  double* v;
};

// One query of one head.
struct Query {
  const Sequence& sequence;
  const Head& wide;
  int64_t head;
  int64_t index;
  const AttentionProblem& problem = sequence.problem;
  int64_t first = sequence.first_key(index);
  int64_t end = sequence.end_of_keys(index);
  const double* q = read(wide.q, sequence.queries.in(problem.q, head, index), problem.key_size);

  const double* k(int64_t key) const { return wide.k + key * problem.key_size; }
  const double* v(int64_t key) const { return wide.v + key * problem.value_size; }
  double drop(double value, int64_t key) const {
    return problem.dropout.apply(value, sequence.row(head, index) * problem.keys.max_length + key);
  }
  double bias(int64_t key) const {
    return problem.bias.values ? problem.bias.values[sequence.bias_index(head, index, key)] : 0;
  }

  // Writes the weights of the visible keys and returns the log of their denominator.
  double softmax(double* weights) const {
    double peak = std::numeric_limits<double>::lowest();  // not -infinity: hidden keys must give 0, not NaN
    for (int64_t key = first; key < end; ++key) {
      weights[key] = bias(key) == kHidden ? kHidden : problem.scale * dot(q, k(key), problem.key_size) + bias(key);
      peak = std::max(peak, weights[key]);
    }
    double sum = 0;
    for (int64_t key = first; key < end; ++key) sum += weights[key] = std::exp(weights[key] - peak);
    if (sum == 0) return kHidden;
    for (int64_t key = first; key < end; ++key) weights[key] = weights[key] == 0 ? 0 : weights[key] / sum;
    return peak + std::log(sum);
  }
};

}  // namespace

void attention(const Context& context, const AttentionArgs& args) {
  const AttentionProblem& problem = args.problem;
  const int64_t per_worker = problem.keys.max_length + problem.value_size + Head::size(problem);
  const Scratch<double> scratch(context, context.workers() * per_worker);
  context.parallel_for(problem.sequences * problem.heads, [&](int64_t task, int worker) {
    double* weights = scratch.data() + worker * per_worker;
    double* out = weights + problem.keys.max_length;
    const Sequence sequence(problem, task / problem.heads);
    const int64_t head = task % problem.heads;
    const Head wide(sequence, head / (problem.heads / problem.key_heads), out + problem.value_size);
    for (int64_t i = 0; i < sequence.queries.count; ++i) {
      const Query query{sequence, wide, head, i};
      const double log_sum_exp = query.softmax(weights);
      if (args.log_sum_exp) args.log_sum_exp.set(sequence.row(query.head, i), log_sum_exp);
      std::fill_n(out, problem.value_size, 0.0);
      for (int64_t key = query.first; key < query.end; ++key) {
        add_scaled(out, query.drop(weights[key], key), query.v(key), problem.value_size);
      }
      write(sequence.queries.in(args.out, query.head, i), out, problem.value_size);
    }
  });
}

// With weights p and their gradients g, the scores have the gradients p (g - sum of p g). It computes p afresh.
void attention_backward(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& problem = args.problem;
  const int64_t length = problem.keys.max_length;
  const int64_t per_worker = length * 2 + (length + 1) * (problem.key_size + problem.value_size) + Head::size(problem);
  const Scratch<double> scratch(context, context.workers() * per_worker);
  context.parallel_for(problem.sequences * problem.key_heads, [&](int64_t task, int worker) {
    double* weights = scratch.data() + worker * per_worker;
    double* d_weights = weights + length;
    double* dk = d_weights + length;
    double* dv = dk + length * problem.key_size;
    double* dq = dv + length * problem.value_size;
    double* d_out = dq + problem.key_size;
    const Sequence sequence(problem, task / problem.key_heads);
    const int64_t key_head = task % problem.key_heads;
    const int64_t group = problem.heads / problem.key_heads;
    const Head wide(sequence, key_head, d_out + problem.value_size);
    std::fill(dk, dq, 0.0);

    for (int64_t i = 0; i < group * sequence.queries.count; ++i) {
      const Query query{sequence, wide, key_head * group + i % group, i / group};
      read(d_out, sequence.queries.in(args.d_out, query.head, query.index), problem.value_size);
      query.softmax(weights);
      double mean = 0;
      for (int64_t key = query.first; key < query.end; ++key) {
        d_weights[key] = weights[key] == 0 ? 0 : query.drop(dot(d_out, query.v(key), problem.value_size), key);
        mean += weights[key] * d_weights[key];
      }
      std::fill_n(dq, problem.key_size, 0.0);
      for (int64_t key = query.first; key < query.end; ++key) {
        const double d_product = weights[key] == 0 ? 0 : problem.scale * weights[key] * (d_weights[key] - mean);
        add_scaled(dq, d_product, query.k(key), problem.key_size);
        add_scaled(dk + key * problem.key_size, d_product, query.q, problem.key_size);
        add_scaled(dv + key * problem.value_size, query.drop(weights[key], key), d_out, problem.value_size);
      }
      write(sequence.queries.in(args.dq, query.head, query.index), dq, problem.key_size);
    }

    for (int64_t key = 0; key < sequence.keys.count; ++key) {
      write(sequence.keys.in(args.dk, key_head, key), dk + key * problem.key_size, problem.key_size);
      write(sequence.keys.in(args.dv, key_head, key), dv + key * problem.value_size, problem.value_size);
    }
  });
}

}  // namespace wick::kernels::reference
