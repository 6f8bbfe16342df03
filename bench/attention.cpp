// The attention problems to time: packed batches of words, long causal sequences, and decoding against a cache.
#include <cmath>

#include "bench/harness.h"
#include "kernels/attention/variants.h"

namespace wick::bench {
namespace {

using kernels::AttentionProblem;
using kernels::Causal;
using kernels::Heads;
using kernels::Lengths;

// Sequences of 5 to 35 tokens, packed.
Lengths word_lengths(int64_t sequences, unsigned seed) {
  static std::deque<std::vector<int64_t>> kept;
  std::vector<int64_t>& offsets = kept.emplace_back(1, 0);
  std::minstd_rand engine(seed);
  for (int64_t i = 0; i < sequences; ++i) offsets.push_back(offsets.back() + 5 + static_cast<int64_t>(engine() % 31));
  return {35, offsets.data()};
}

// Lays heads out as a projection leaves them: in `windows` column windows of one [tokens, windows * width] matrix.
struct Layout {
  const AttentionProblem& problem;
  Lengths lengths;
  int64_t windows;
  int64_t width = problem.heads * problem.key_size;

  int64_t tokens() const {
    return lengths.offsets != nullptr ? lengths.offsets[problem.sequences] : problem.sequences * lengths.max_length;
  }
  int64_t size() const { return tokens() * windows * width; }

  template <class Buffer>
  Heads<Buffer> window(Buffer values, int64_t index = 0) const {
    const int64_t sequence_stride = lengths.offsets != nullptr ? 0 : lengths.max_length * windows * width;
    return {values + index * width, sequence_stride, problem.key_size, windows * width};
  }
};

kernels::AttentionArgs forward_arguments(AttentionProblem problem, DType dtype, Arrays& arrays) {
  const Layout queries = {problem, problem.queries, 1};
  const Layout keys = {problem, problem.keys, 2};
  const kernels::Input keys_and_values = arrays.random(keys.size(), dtype);
  problem.q = queries.window<kernels::Input>(arrays.random(queries.size(), dtype));
  problem.k = keys.window(keys_and_values, 0);
  problem.v = keys.window(keys_and_values, 1);
  for (Lengths* lengths : {&problem.queries, &problem.keys}) {
    if (lengths->offsets != nullptr) lengths->offsets = arrays.copy_of(lengths->offsets, problem.sequences + 1);
  }
  return {problem, queries.window(arrays.result(queries.size(), dtype)),
          arrays.result(queries.tokens() * problem.heads, kFloat32)};
}

kernels::AttentionBackwardArgs backward_arguments(const AttentionProblem& problem, DType dtype, Arrays& arrays) {
  const kernels::AttentionArgs forward = forward_arguments(problem, dtype, arrays);
  arrays.run(kernels::attention, forward);
  const Layout queries = {problem, problem.queries, 1};
  const Layout keys = {problem, problem.keys, 2};
  const kernels::Output d_keys_and_values = arrays.result(keys.size(), dtype);
  return {.problem = forward.problem,
          .out = queries.window<kernels::Input>(forward.out.values),
          .d_out = queries.window<kernels::Input>(arrays.random(queries.size(), dtype)),
          .log_sum_exp = forward.log_sum_exp,
          .dq = queries.window(arrays.result(queries.size(), dtype)),
          .dk = keys.window(d_keys_and_values, 0),
          .dv = keys.window(d_keys_and_values, 1)};
}

// The operations of one product over the pairs of a query and a key that it sees. Forward has two, backward five.
double product_operations(const AttentionProblem& problem) {
  int64_t pairs = 0;
  for (int64_t s = 0; s < problem.sequences; ++s) {
    const kernels::Sequence sequence(problem, s);
    for (int64_t query = 0; query < sequence.queries.count; ++query) pairs += sequence.visible_keys(query);
  }
  return static_cast<double>(2 * pairs * problem.heads * problem.key_size);
}

void add_problem(const char* kind, AttentionProblem problem, int64_t size, DType dtype) {
  problem.key_heads = problem.heads;
  problem.key_size = problem.value_size = size;
  problem.scale = 1 / std::sqrt(static_cast<double>(size));
  const std::string label = concat(kind, "/", problem.sequences, "x", problem.heads, "x", problem.keys.max_length, "x",
                                   size, "/", to_string(dtype));
  const bool decodes = problem.queries.max_length == 1;
  add(kernels::attention, label, {.operations = decodes ? 0 : 2 * product_operations(problem)},
      [=](Arrays& arrays) { return forward_arguments(problem, dtype, arrays); });
  if (decodes) return;
  add(kernels::attention_backward, label, {.operations = 5 * product_operations(problem)},
      [=](Arrays& arrays) { return backward_arguments(problem, dtype, arrays); });
}

}  // namespace

void add_attention_cases() {
  const Lengths words = word_lengths(128, 1);
  const AttentionProblem self = {
      .sequences = 128, .heads = 4, .queries = words, .keys = words, .dropout = kernels::dropout_mask(0.1, 1)};
  AttentionProblem causal = self;
  causal.causal = Causal::kTopLeft;
  AttentionProblem cross = self;
  cross.keys = word_lengths(128, 2);
  for (const int64_t size : {32, 64}) {
    for (const DType dtype : {kFloat32, kFloat16}) add_problem("packed_self", self, size, dtype);
    add_problem("packed_causal", causal, size, kFloat32);
    add_problem("packed_cross", cross, size, kFloat32);
  }

  add_problem("causal", {.sequences = 128, .heads = 4, .queries = {24}, .keys = {24}, .causal = Causal::kTopLeft}, 64,
              kFloat32);
  for (const DType dtype : {kFloat32, kFloat16}) {
    add_problem("causal", {.sequences = 1, .heads = 12, .queries = {1024}, .keys = {1024}, .causal = Causal::kTopLeft},
                64, dtype);
  }
  add_problem("decode", {.sequences = 128, .heads = 4, .queries = {1}, .keys = {20}}, 64, kFloat32);
  for (const DType dtype : {kFloat32, kFloat16}) {
    add_problem("decode", {.sequences = 1, .heads = 12, .queries = {1}, .keys = {1024}}, 64, dtype);
  }
}

}  // namespace wick::bench
