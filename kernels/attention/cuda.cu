// Fused attention on a GPU's ordinary cores, for any dtype, head size and mask. A warp takes one token of one head.
// Every result is a weighted sum of other tokens' rows, whose weights are worked out as they are needed.
#include <limits>

#include "kernels/attention/variants.h"
#include "kernels/cuda/rows.h"

namespace wick::kernels::cuda {
namespace {

constexpr int kWarps = 4;

// Queues body(sequence, head, token) for each query, or for each key.
template <class Body>
void for_each_token(const Context& context, const AttentionProblem& problem, bool keys, Body body) {
  const int64_t length = (keys ? problem.keys : problem.queries).max_length;
  const int64_t heads = keys ? problem.key_heads : problem.heads;
  const int64_t count = problem.sequences * heads * length;
  launch(context, {ceil_div(count, kWarps), kWarps * kWarp, sizeof(double[kWarps][kWarp])}, [=] __device__() {
    int64_t rest = block_number() * kWarps + warp_number();
    if (rest >= count) return;
    const int64_t token = take(rest, length);
    const int64_t head = take(rest, heads);
    const Sequence sequence(problem, rest);
    if (token < (keys ? sequence.keys : sequence.queries).count) body(sequence, head, token);
  });
}

// out = the sum of weight(j) row(j) for j below `count`. Lanes take turns: first over 32 weights, then over features.
template <class T, class Weight, class Row>
WICK_DEVICE void weighted_sum(int64_t count, int64_t features, Weight weight, Row row, Output out) {
  constexpr int kEach = 4;
  T* weights = shared<T[kWarps][kWarp]>()[warp_number()];
  for (int64_t start = 0; start < features; start += kEach * kWarp) {
    const int64_t mine = start + lane_number();
    T sums[kEach] = {};
    for (int64_t first = 0; first < count; first += kWarp) {
      if (first + lane_number() < count) weights[lane_number()] = weight(first + lane_number());
      __syncwarp();
      WICK_KEEP_LOOP
      for (int64_t j = first; j < smaller(count, first + kWarp) && mine < features; ++j) {
        const Input values = row(j);
        WICK_UNROLL
        for (int i = 0; i < kEach; ++i) {
          if (mine + i * kWarp < features)
            sums[i] = fma(weights[j - first], load<T>(values, mine + i * kWarp), sums[i]);
        }
      }
      __syncwarp();
    }
    WICK_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (mine + i * kWarp < features) store(out, mine + i * kWarp, sums[i]);
    }
  }
}

template <class T>
WICK_DEVICE T dot(Input a, Input b, int64_t size) {
  T sum = 0;
  WICK_KEEP_LOOP
  for (int64_t i = 0; i < size; ++i) sum = fma(load<T>(a, i), load<T>(b, i), sum);
  return sum;
}

// One query of one head.
template <class T>
struct Query {
  const Sequence& sequence;
  int64_t head;
  int64_t index;

  WICK_DEVICE const AttentionProblem& problem() const { return sequence.problem; }
  WICK_DEVICE int64_t row() const { return sequence.row(head, index); }
  template <class Buffer>
  WICK_DEVICE Buffer in(const Heads<Buffer>& array) const {
    return sequence.queries.in(array, head, index);
  }
  WICK_DEVICE Input of_key(const Heads<Input>& array, int64_t key) const {
    return sequence.keys.in(array, head / (problem().heads / problem().key_heads), key);
  }

  WICK_DEVICE T score(int64_t key) const {
    const AttentionProblem& p = problem();
    return static_cast<T>(p.scale) * dot<T>(in(p.q), of_key(p.k, key), p.key_size) +
           load_or(p.bias.values, sequence.bias_index(head, index, key), T(0));
  }
  WICK_DEVICE T kept(int64_t key) const {
    return dropout_factor<T>(problem().dropout, row() * problem().keys.max_length + key);
  }

  // For the backward pass: a key's weight before dropout, and the gradient of its product with the query.
  WICK_DEVICE T weight(const AttentionBackwardArgs& args, int64_t key) const {
    const T log_sum = load<T>(args.log_sum_exp, row());
    return log_sum == minus_infinity<T>() ? 0 : exp(score(key) - log_sum);
  }
  WICK_DEVICE T d_product(const AttentionBackwardArgs& args, const T* products, int64_t key) const {
    const T d_weight = kept(key) * dot<T>(in(args.d_out), of_key(problem().v, key), problem().value_size);
    return static_cast<T>(problem().scale) * weight(args, key) * (d_weight - products[row()]);
  }
};

template <class T>
void forward(const Context& context, const AttentionArgs& args) {
  for_each_token(context, args.problem, false, [=] __device__(const Sequence& sequence, int64_t head, int64_t index) {
    const Query<T> query = {sequence, head, index};
    const int64_t visible = sequence.visible_keys(index);
    T own_peak = std::numeric_limits<T>::lowest();  // not -infinity: hidden keys must give 0, not NaN
    T sum = 0;
    for (int64_t key = lane_number(); key < visible; key += kWarp) {
      const T score = query.score(key);
      const T higher = fmax(own_peak, score);
      sum = sum * exp(own_peak - higher) + exp(score - higher);
      own_peak = higher;
    }
    const T peak = fold_lanes(own_peak, Larger());
    sum = fold_lanes(sum * exp(own_peak - peak), Add());
    if (args.log_sum_exp && lane_number() == 0) store(args.log_sum_exp, query.row(), peak + log(sum));
    weighted_sum<T>(
        sum == 0 ? 0 : visible, args.problem.value_size,
        [&](int64_t key) { return exp(query.score(key) - peak) / sum * query.kept(key); },
        [&](int64_t key) { return query.of_key(args.problem.v, key); }, query.in(args.out));
  });
}

template <class T>
void run_output_products(const Context& context, const AttentionBackwardArgs& args, Output products) {
  for_each_token(context, args.problem, false, [=] __device__(const Sequence& sequence, int64_t head, int64_t index) {
    const Query<T> query = {sequence, head, index};
    const T sum = Team{lane_number(), kWarp, args.problem.value_size}.sum<T>(
        [&](int64_t i) { return load<T>(query.in(args.out), i) * load<T>(query.in(args.d_out), i); });
    if (lane_number() == 0) store(products, query.row(), sum);
  });
}

template <class T>
void backward(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& whole = args.problem;
  const Scratch<T> scratch(context, whole.sequences * whole.queries.max_length * whole.heads);
  const T* products = scratch.data();
  run_output_products<T>(context, args, {scratch.data(), dtype_of<T>()});

  for_each_token(context, whole, false, [=] __device__(const Sequence& sequence, int64_t head, int64_t index) {
    const Query<T> query = {sequence, head, index};
    weighted_sum<T>(
        sequence.visible_keys(index), args.problem.key_size,
        [&](int64_t key) { return query.d_product(args, products, key); },
        [&](int64_t key) { return query.of_key(args.problem.k, key); }, query.in(args.dq));
  });

  for_each_token(context, whole, true, [=] __device__(const Sequence& sequence, int64_t head, int64_t key) {
    const AttentionProblem& problem = args.problem;
    const int64_t group = problem.heads / problem.key_heads;
    const int64_t first = sequence.first_query_to_see(key);
    const int64_t count = (sequence.queries.count - first) * group;
    const auto query = [&](int64_t j) { return Query<T>{sequence, head * group + j % group, first + j / group}; };
    weighted_sum<T>(
        count, problem.key_size, [&](int64_t j) { return query(j).d_product(args, products, key); },
        [&](int64_t j) { return query(j).in(problem.q); }, sequence.keys.in(args.dk, head, key));
    weighted_sum<T>(
        count, problem.value_size, [&](int64_t j) { return query(j).weight(args, key) * query(j).kept(key); },
        [&](int64_t j) { return query(j).in(args.d_out); }, sequence.keys.in(args.dv, head, key));
  });
}

}  // namespace

void attention(const Context& context, const AttentionArgs& args) {
  WICK_FOR_FLOATS(forward, args.problem.q.values.dtype)(context, args);
}

void attention_backward(const Context& context, const AttentionBackwardArgs& args) {
  WICK_FOR_FLOATS(backward, args.problem.q.values.dtype)(context, args);
}

void output_products(const Context& context, const AttentionBackwardArgs& args, Output products) {
  WICK_FOR_FLOATS(run_output_products, products.dtype)(context, args, products);
}

}  // namespace wick::kernels::cuda
