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
  const Grid grid = {ceil_div(count, kWarps), kWarps * kWarp, sizeof(double[kWarps][kWarp])};
  launch<kManyRegisters>(context, grid, [=] __device__() {
    int64_t rest = block_number() * kWarps + warp_number();
    if (rest >= count) return;
    const int64_t token = take(rest, length);
    const int64_t head = take(rest, heads);
    const Sequence sequence(problem, rest);
    if (token < (keys ? sequence.keys : sequence.queries).count) body(sequence, head, token);
  });
}

// Which rows of the results to compute.
enum class Rows : uint8_t { kAll, kNotFinite };

// The whole warp must call it.
template <class T>
WICK_DEVICE bool is_wanted(Rows wanted, Input row, int64_t features) {
  const auto zero_if_finite = [&](int64_t i) { return 0 * load<T>(row, i); };
  return wanted == Rows::kAll || Team{lane_number(), kWarp, features}.sum<T>(zero_if_finite) != 0;
}

bool hides_pairs(const AttentionProblem& problem) { return problem.causal != Causal::kNone || problem.dropout; }

// out = the sum of weight(j) row(j) for j from `begin` up to `end`. Lanes take turns: first over 32 weights, then over
// features. A row whose weight is zero is not read.
template <class T, class Weight, class Row>
WICK_DEVICE void weighted_sum(int64_t begin, int64_t end, int64_t features, Weight weight, Row row, Output out) {
  constexpr int kEach = 4;
  T* weights = shared<T[kWarps][kWarp]>()[warp_number()];
  for (int64_t start = 0; start < features; start += kEach * kWarp) {
    const int64_t mine = start + lane_number();
    T totals[kEach] = {};
    T sums[kEach] = {};
    for (int64_t first = begin; first < end; first += kWarp) {
      if (first + lane_number() < end) weights[lane_number()] = weight(first + lane_number());
      __syncwarp();
      WICK_KEEP_LOOP
      for (int64_t j = first; j < smaller(end, first + kWarp) && mine < features; ++j) {
        if (weights[j - first] == 0) continue;
        const Input values = row(j);
        WICK_UNROLL
        for (int i = 0; i < kEach; ++i) {
          if (mine + i * kWarp < features)
            sums[i] = fma(weights[j - first], load<T>(values, mine + i * kWarp), sums[i]);
        }
      }
      WICK_UNROLL
      for (int i = 0; i < kEach; ++i) carry(totals[i], sums[i]);
      __syncwarp();
    }
    WICK_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (mine + i * kWarp < features) store(out, mine + i * kWarp, totals[i]);
    }
  }
}

template <class T>
WICK_DEVICE T dot(Input a, Input b, int64_t size) {
  return sum_of_products<T>(
      0, size, [&](int64_t i) { return load<T>(a, i); }, [&](int64_t i) { return load<T>(b, i); });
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
    const T bias = load_or(p.bias.values, sequence.bias_index(head, index, key), T(0));
    if (bias == minus_infinity<T>()) return bias;
    return static_cast<T>(p.scale) * dot<T>(in(p.q), of_key(p.k, key), p.key_size) + bias;
  }
  WICK_DEVICE T drop(T value, int64_t key) const {
    const T factor = dropout_factor<T>(problem().dropout, row() * problem().keys.max_length + key);
    return factor == 0 ? 0 : factor * value;
  }

  // For the backward pass: a key's weight before dropout, and the gradient of its product with the query.
  WICK_DEVICE T weight(const AttentionBackwardArgs& args, int64_t key) const {
    const T log_sum = load<T>(args.log_sum_exp, row());
    const T own = score(key);
    return own == minus_infinity<T>() || log_sum == minus_infinity<T>() ? 0 : exp(own - log_sum);
  }
  WICK_DEVICE T d_product(const AttentionBackwardArgs& args, const T* products, int64_t key) const {
    const T own = weight(args, key);
    if (own == 0) return 0;
    const T d_weight = drop(dot<T>(in(args.d_out), of_key(problem().v, key), problem().value_size), key);
    return static_cast<T>(problem().scale) * own * (d_weight - products[row()]);
  }
};

template <class T>
void forward(const Context& context, const AttentionArgs& args, Rows wanted) {
  for_each_token(context, args.problem, false, [=] __device__(const Sequence& sequence, int64_t head, int64_t index) {
    const Query<T> query = {sequence, head, index};
    if (!is_wanted<T>(wanted, query.in(args.out), args.problem.value_size)) return;
    const int64_t first = sequence.first_key(index);
    const int64_t end = sequence.end_of_keys(index);
    T own_peak = std::numeric_limits<T>::lowest();  // not -infinity: hidden keys must give 0, not NaN
    Accumulator<T> own;
    for (int64_t key = first + lane_number(); key < end; key += kWarp) {
      const T score = query.score(key);
      const T higher = fmax(own_peak, score);
      const T decay = exp(own_peak - higher);
      own = {own.value * decay, own.rest * decay};
      own.add(exp(score - higher));
      own_peak = higher;
    }
    const T peak = fold_lanes(own_peak, Larger());
    const T sum = fold_lanes(own.value * exp(own_peak - peak), Add());
    if (args.log_sum_exp && lane_number() == 0) store(args.log_sum_exp, query.row(), peak + log(sum));
    weighted_sum<T>(
        first, sum == 0 ? first : end, args.problem.value_size,
        [&](int64_t key) { return query.drop(exp(query.score(key) - peak) / sum, key); },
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
void sum_gradients(const Context& context, const AttentionBackwardArgs& args, const T* products, Rows wanted) {
  for_each_token(context, args.problem, false, [=] __device__(const Sequence& sequence, int64_t head, int64_t index) {
    const Query<T> query = {sequence, head, index};
    if (!is_wanted<T>(wanted, query.in(args.dq), args.problem.key_size)) return;
    weighted_sum<T>(
        sequence.first_key(index), sequence.end_of_keys(index), args.problem.key_size,
        [&](int64_t key) { return query.d_product(args, products, key); },
        [&](int64_t key) { return query.of_key(args.problem.k, key); }, query.in(args.dq));
  });

  for_each_token(context, args.problem, true, [=] __device__(const Sequence& sequence, int64_t head, int64_t key) {
    const AttentionProblem& problem = args.problem;
    const Output dk = sequence.keys.in(args.dk, head, key);
    const Output dv = sequence.keys.in(args.dv, head, key);
    if (!is_wanted<T>(wanted, dk, problem.key_size) && !is_wanted<T>(wanted, dv, problem.value_size)) return;
    const int64_t group = problem.heads / problem.key_heads;
    const int64_t first = sequence.first_query_to_see(key);
    const int64_t count = (sequence.end_of_queries_to_see(key) - first) * group;
    const auto query = [&](int64_t j) { return Query<T>{sequence, head * group + j % group, first + j / group}; };
    weighted_sum<T>(
        0, count, problem.key_size, [&](int64_t j) { return query(j).d_product(args, products, key); },
        [&](int64_t j) { return query(j).in(problem.q); }, dk);
    weighted_sum<T>(
        0, count, problem.value_size, [&](int64_t j) { return query(j).drop(query(j).weight(args, key), key); },
        [&](int64_t j) { return query(j).in(args.d_out); }, dv);
  });
}

template <class T>
void backward(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& problem = args.problem;
  const Scratch<T> products(context, problem.sequences * problem.queries.max_length * problem.heads);
  run_output_products<T>(context, args, {products.data(), dtype_of<T>()});
  sum_gradients<T>(context, args, products.data(), Rows::kAll);
}

}  // namespace

void attention(const Context& context, const AttentionArgs& args) {
  WICK_FOR_FLOATS(forward, args.problem.q.values.dtype)(context, args, Rows::kAll);
}

void attention_backward(const Context& context, const AttentionBackwardArgs& args) {
  WICK_FOR_FLOATS(backward, args.problem.q.values.dtype)(context, args);
}

void redo_spoilt_rows(const Context& context, const AttentionArgs& args) {
  if (hides_pairs(args.problem)) forward<float>(context, args, Rows::kNotFinite);
}

void redo_spoilt_rows(const Context& context, const AttentionBackwardArgs& args, const float* products) {
  if (hides_pairs(args.problem)) sum_gradients(context, args, products, Rows::kNotFinite);
}

void output_products(const Context& context, const AttentionBackwardArgs& args, Output products) {
  WICK_FOR_FLOATS(run_output_products, products.dtype)(context, args, products);
}

}  // namespace wick::kernels::cuda
