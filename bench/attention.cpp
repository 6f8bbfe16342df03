// The attention problems to time: packed batches of words, long causal sequences, and decoding against a cache.
#include <algorithm>
#include <cmath>
#include <deque>

#include "bench/case.h"
#include "kernels/attention/attention.h"

namespace wick::bench {
namespace {

using kernels::AttentionProblem;
using kernels::Causal;
using kernels::Heads;
using kernels::Lengths;

// Packed sequences of `longest` / 7 to `longest` tokens, as words have 5 to 35.
Lengths packed_lengths(int64_t sequences, int64_t longest, unsigned seed) {
  static std::deque<std::vector<int64_t>> kept;
  std::vector<int64_t>& offsets = kept.emplace_back(1, 0);
  std::minstd_rand engine(seed);
  const int64_t shortest = std::max<int64_t>(longest / 7, 1);
  for (int64_t i = 0; i < sequences; ++i) {
    offsets.push_back(offsets.back() + shortest + static_cast<int64_t>(engine() % (longest - shortest + 1)));
  }
  return {longest, offsets.data()};
}

// Lays heads out as a projection leaves them: in `windows` column windows of one [tokens, windows * width] matrix.
struct Layout {
  const AttentionProblem& problem;
  Lengths lengths;
  int64_t heads;
  int64_t windows;
  int64_t width = heads * problem.key_size;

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

constexpr double kLargeQuery = 128;

void allow_rounded_terms(Arrays& arrays, DType dtype) {
  if (dtype != kFloat32) arrays.bound.condition = dtype == kFloat16 ? 200 : 2000;
}

kernels::AttentionArgs forward_arguments(AttentionProblem problem, DType dtype, Arrays& arrays) {
  const Layout queries = {problem, problem.queries, problem.heads, 1};
  const Layout keys = {problem, problem.keys, problem.key_heads, 2};
  const kernels::Input keys_and_values = arrays.random(keys.size(), dtype);
  // Scores of up to 200 overflow exp() unless their maximum is taken off, and their own rounding is as much larger.
  const auto large = [](int64_t /*i*/, double value) { return kLargeQuery * value; };
  if (arrays.hard()) arrays.bound = {.least = 1, .condition = 16};
  // Tensor cores take the attention weights in 16 bits, so every term has the rounding of that dtype.
  if (arrays.device().is_cuda()) allow_rounded_terms(arrays, dtype);
  problem.q = queries.window<kernels::Input>(arrays.random(queries.size(), dtype, -1, 1, large));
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
  allow_rounded_terms(arrays, dtype);  // the gradient starts from the stored output
  // Where one key takes all the weight, dk is what is left of a term for each query: q scale times a dot product.
  const int64_t terms = problem.queries.max_length * problem.heads / problem.key_heads;
  if (arrays.hard()) arrays.bound.least = kLargeQuery / 5 * (dtype == kFloat32 ? 1 : std::sqrt(terms));
  const Layout queries = {problem, problem.queries, problem.heads, 1};
  const Layout keys = {problem, problem.keys, problem.key_heads, 2};
  const kernels::Output d_keys_and_values = arrays.result(keys.size(), dtype);
  return {.problem = forward.problem,
          .out = queries.window<kernels::Input>(forward.out.values),
          .d_out = queries.window<kernels::Input>(arrays.random(queries.size(), dtype)),
          .log_sum_exp = forward.log_sum_exp,
          .dq = queries.window(arrays.result(queries.size(), dtype)),
          .dk = keys.window(d_keys_and_values, 0),
          .dv = keys.window(d_keys_and_values, 1)};
}

// The packed forms have dropout. `decode` has one query unless _q says otherwise, and no backward pass.
void add_attention(Problem& chosen) {
  const std::string& form = chosen.form;
  const int64_t size = chosen.sizes[3];
  AttentionProblem problem = {.sequences = chosen.sizes[0],
                              .heads = chosen.sizes[1],
                              .key_heads = chosen.option("kv", chosen.sizes[1]),
                              .key_size = size,
                              .value_size = size,
                              .queries = {chosen.option("q", form == "decode" ? 1 : chosen.sizes[2])},
                              .keys = {chosen.sizes[2]},
                              .scale = 1 / std::sqrt(static_cast<double>(size))};
  chosen.require(problem.heads % problem.key_heads == 0, "the key heads must divide the heads");
  // The count of operations visits each query.
  chosen.require(problem.sequences * problem.queries.max_length <= 1 << 26, "it has too many queries");
  if (form.ends_with("causal")) {
    problem.causal = problem.queries.max_length < problem.keys.max_length ? Causal::kBottomRight : Causal::kTopLeft;
  }
  if (form.starts_with("packed")) {
    problem.queries = packed_lengths(problem.sequences, problem.queries.max_length, 1);
    problem.keys = packed_lengths(problem.sequences, problem.keys.max_length, form == "packed_cross" ? 2 : 1);
    problem.dropout = kernels::dropout_mask(0.1, 1);
  }
  const DType dtype = chosen.dtype;
  chosen.add(kernels::attention, {kernels::cost_of(kernels::AttentionArgs{problem}).operations},
             [=](Arrays& arrays) { return forward_arguments(problem, dtype, arrays); });
  if (form == "decode") return;
  // With one key, the gradients of q and k are the zeros that are left of terms of about this size.
  chosen
      .add(kernels::attention_backward, {kernels::cost_of(kernels::AttentionBackwardArgs{problem}).operations},
           [=](Arrays& arrays) { return backward_arguments(problem, dtype, arrays); })
      .magnitude = problem.keys.max_length == 1 ? 1.0 / 3 : 0;
}

}  // namespace

Family attention_family() {
  Family family = {"SEQUENCESxHEADSxKEYSxSIZE_qQUERIES_kvHEADS",
                   {"causal", "full", "decode", "packed_self", "packed_causal", "packed_cross"},
                   add_attention,
                   {{"causal", "128x4x24x64"},
                    {"causal", "1x12x1024x64"},
                    {"causal", "1x12x1024x64", "float16"},
                    {"full", "8x12x128x64"},
                    {"decode", "128x4x20x64"},
                    {"decode", "1x12x1024x64"},
                    {"decode", "1x12x1024x64", "float16"}}};
  for (const char* shape : {"128x4x35x32", "128x4x35x64"}) {
    family.choices.push_back({"packed_self", shape, "float16"});
    for (const char* form : {"packed_self", "packed_causal", "packed_cross"}) family.choices.push_back({form, shape});
  }
  return family;
}

}  // namespace wick::bench
