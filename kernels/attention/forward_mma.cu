// Fused attention on tensor cores. The softmax is online: a query keeps its largest score and its sum so far, and
// rescales its output when the largest grows.
#include <cfloat>

#include "kernels/attention/cuda_tiles.h"
#include "kernels/cuda/rows.h"

namespace wick::kernels::cuda {
namespace {

template <int Size>
struct ForwardTiles {
  TokenTile<kOwnTokens, Size> q;
  TokenTile<kOtherTokens, Size> k;
  TokenTile<kOtherTokens, Size> v;
};

template <bool BFloat, int Size>
WICK_DEVICE void attend(const AttentionArgs& args) {
  const AttentionProblem& p = args.problem;
  const Ownership own(p, false);
  const Sequence sequence(p, own.sequence);
  if (own.first >= sequence.queries.count) return;
  const int64_t key_head = own.head / (p.heads / p.key_heads);
  const auto scale = static_cast<float>(p.scale);
  auto& tiles = shared<ForwardTiles<Size>>();

  Sums<Size> out;
  float peak[2] = {-FLT_MAX, -FLT_MAX};  // not -infinity: hidden keys must give 0, not NaN
  float total[2] = {};                   // of this lane's columns
  for (int64_t first = 0; first < sequence.end_of_keys(own.first + kOwnTokens - 1); first += kOtherTokens) {
    __syncthreads();
    if (first == 0) tiles.q.start_filling(sequence.queries, p.q, own.head, own.first, p.key_size);
    tiles.k.start_filling(sequence.keys, p.k, key_head, first, p.key_size);
    tiles.v.start_filling(sequence.keys, p.v, key_head, first, p.value_size);
    finish_filling();
    if (own.first_of_warp() >= sequence.queries.count || first >= sequence.end_of_keys(own.first_of_warp() + 15)) {
      continue;
    }

    Sums<kOtherTokens> scores = dots<BFloat>(tiles.q, tiles.k);
    float higher[2] = {peak[0], peak[1]};
    scores.each([&](float& score, int side, int key) {
      score = first + key < sequence.end_of_keys(own.token(side)) ? score * scale : minus_infinity<float>();
      higher[side] = fmax(higher[side], score);
    });
    float decay[2];
    WICK_UNROLL
    for (int side = 0; side < 2; ++side) {
      higher[side] = fold_lanes<4>(higher[side], Larger());
      decay[side] = exp(peak[side] - higher[side]);
      peak[side] = higher[side];
      total[side] *= decay[side];
    }
    out.each([&](float& sum, int side, int /*feature*/) { sum *= decay[side]; });
    scores.each([&](float& score, int side, int key) {
      score = exp(score - peak[side]);
      total[side] += score;
      score *=
          dropout_factor<float>(p.dropout, sequence.row(own.head, own.token(side)) * p.keys.max_length + first + key);
    });
    add_weighted<BFloat>(out, scores, tiles.v);
  }

  float factor[2];
  WICK_UNROLL
  for (int side = 0; side < 2; ++side) {
    const float sum = fold_lanes<4>(total[side], Add());
    factor[side] = sum == 0 ? 0 : 1 / sum;
    if (!args.log_sum_exp || lane_number() % 4 != 0 || own.token(side) >= sequence.queries.count) continue;
    element<float>(args.log_sum_exp, sequence.row(own.head, own.token(side))) = peak[side] + log(sum);
  }
  out.each([&](float& sum, int side, int /*feature*/) { sum *= factor[side]; });
  write_rows<BFloat>(out, own, sequence.queries, args.out, p.value_size);
}

template <bool BFloat, int Size>
void forward(const Context& context, const AttentionArgs& args) {
  launch<kManyRegisters>(context, attention_grid(args.problem, false, sizeof(ForwardTiles<Size>)),
                         [=] __device__() { attend<BFloat, Size>(args); });
}

}  // namespace

bool attention_suits_mma(const AttentionArgs& args) { return suits_mma(args.problem); }

void attention_mma(const Context& context, const AttentionArgs& args) {
  if (!has_tensor_cores(args.out.values.dtype)) return attention(context, args);
  WICK_FOR_HEADS(forward, args.problem)(context, args);
  redo_spoilt_rows(context, args);
}

}  // namespace wick::kernels::cuda
