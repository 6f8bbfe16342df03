// The gradient of attention on tensor cores. One kernel owns queries and sums dq, and another owns keys and sums dk and
// dv. Both work the weights out again, which takes seven products in place of five, but no atomics.
#include "kernels/attention/cuda_tiles.h"

namespace wick::kernels::cuda {
namespace {

// For queries, the own tiles hold q and d_out, and the others k and v. For keys it is the other way round.
template <int Size>
struct BackwardTiles {
  TokenTile<kOwnTokens, Size> own_keyed;
  TokenTile<kOwnTokens, Size> own_valued;
  TokenTile<kOtherTokens, Size> other_keyed;
  TokenTile<kOtherTokens, Size> other_valued;
};

// Turns the products q k into the weights after dropout, and the products d_out v into the gradients of q k. The rows
// are the block's own tokens, and the columns the others from `first` on.
template <bool OwnsKeys>
WICK_DEVICE void differentiate(const AttentionBackwardArgs& args, const float* products, const Sequence& sequence,
                               const Ownership& own, int64_t head, int64_t first, Sums<kOtherTokens>& weights,
                               Sums<kOtherTokens>& gradients) {
  const AttentionProblem& p = args.problem;
  const auto scale = static_cast<float>(p.scale);
  WICK_UNROLL
  for (int at = 0; at < kOtherTokens / 2; ++at) {
    float& weight = weights.pieces[at / 4][at % 4];
    float& gradient = gradients.pieces[at / 4][at % 4];
    const int64_t other = first + at / 4 * 8 + column_of_sum(at % 4);
    const int64_t query = OwnsKeys ? other : own.token(at % 4 / 2);
    const int64_t key = OwnsKeys ? own.token(at % 4 / 2) : other;
    if (query >= sequence.queries.count || key >= sequence.end_of_keys(query)) {
      weight = gradient = 0;
      continue;
    }
    const int64_t row = sequence.row(head, query);
    const auto kept = dropout_factor<float>(p.dropout, row * p.keys.max_length + key);
    weight = exp(weight * scale - element<float>(args.log_sum_exp, row));
    gradient = scale * weight * (kept * gradient - products[row]);
    weight *= kept;
  }
}

template <bool BFloat, int Size>
WICK_DEVICE void sum_for_queries(const AttentionBackwardArgs& args, const float* products) {
  const AttentionProblem& p = args.problem;
  const Ownership own(p, false);
  const Sequence sequence(p, own.sequence);
  if (own.first >= sequence.queries.count) return;
  const int64_t key_head = own.head / (p.heads / p.key_heads);
  auto& tiles = shared<BackwardTiles<Size>>();

  Sums<Size> dq;
  for (int64_t first = 0; first < sequence.end_of_keys(own.first + kOwnTokens - 1); first += kOtherTokens) {
    __syncthreads();
    if (first == 0) {
      tiles.own_keyed.start_filling(sequence.queries, p.q, own.head, own.first, p.key_size);
      tiles.own_valued.start_filling(sequence.queries, args.d_out, own.head, own.first, p.value_size);
    }
    tiles.other_keyed.start_filling(sequence.keys, p.k, key_head, first, p.key_size);
    tiles.other_valued.start_filling(sequence.keys, p.v, key_head, first, p.value_size);
    finish_filling();
    if (own.first_of_warp() >= sequence.queries.count) continue;

    Sums<kOtherTokens> weights = dots<BFloat>(tiles.own_keyed, tiles.other_keyed);
    Sums<kOtherTokens> gradients = dots<BFloat>(tiles.own_valued, tiles.other_valued);
    differentiate<false>(args, products, sequence, own, own.head, first, weights, gradients);
    add_weighted<BFloat>(dq, gradients, tiles.other_keyed);
  }
  write_rows<BFloat>(dq, own, sequence.queries, args.dq, p.key_size);
}

template <bool BFloat, int Size, bool WantsDk, bool WantsDv>
WICK_DEVICE void sum_for_keys(const AttentionBackwardArgs& args, const float* products) {
  const AttentionProblem& p = args.problem;
  const Ownership own(p, true);
  const Sequence sequence(p, own.sequence);
  if (own.first >= sequence.keys.count) return;
  const int64_t group = p.heads / p.key_heads;
  auto& tiles = shared<BackwardTiles<Size>>();
  tiles.own_keyed.start_filling(sequence.keys, p.k, own.head, own.first, p.key_size);
  tiles.own_valued.start_filling(sequence.keys, p.v, own.head, own.first, p.value_size);
  finish_filling();

  Sums<Size> dk;
  Sums<Size> dv;
  for (int64_t head = own.head * group; head < (own.head + 1) * group; ++head) {
    for (int64_t first = sequence.first_query_to_see(own.first); first < sequence.queries.count;
         first += kOtherTokens) {
      __syncthreads();
      tiles.other_keyed.start_filling(sequence.queries, p.q, head, first, p.key_size);
      tiles.other_valued.start_filling(sequence.queries, args.d_out, head, first, p.value_size);
      finish_filling();
      if (own.first_of_warp() >= sequence.keys.count) continue;

      Sums<kOtherTokens> weights = dots<BFloat>(tiles.own_keyed, tiles.other_keyed);
      Sums<kOtherTokens> gradients;
      if constexpr (WantsDk) gradients = dots<BFloat>(tiles.own_valued, tiles.other_valued);
      differentiate<true>(args, products, sequence, own, head, first, weights, gradients);
      if constexpr (WantsDk) add_weighted<BFloat>(dk, gradients, tiles.other_keyed);
      if constexpr (WantsDv) add_weighted<BFloat>(dv, weights, tiles.other_valued);
    }
  }
  if constexpr (WantsDk) write_rows<BFloat>(dk, own, sequence.keys, args.dk, p.key_size);
  if constexpr (WantsDv) write_rows<BFloat>(dv, own, sequence.keys, args.dv, p.value_size);
}

template <bool BFloat, int Size, bool WantsDk, bool WantsDv>
void launch_for_keys(const Context& context, const AttentionBackwardArgs& args, const float* products) {
  launch<kManyRegisters>(context, attention_grid(args.problem, true, sizeof(BackwardTiles<Size>)),
                         [=] __device__() { sum_for_keys<BFloat, Size, WantsDk, WantsDv>(args, products); });
}

template <bool BFloat, int Size>
void backward(const Context& context, const AttentionBackwardArgs& args, const float* products) {
  launch<kManyRegisters>(context, attention_grid(args.problem, false, sizeof(BackwardTiles<Size>)),
                         [=] __device__() { sum_for_queries<BFloat, Size>(args, products); });
  if constexpr (Size < 128) {
    launch_for_keys<BFloat, Size, true, true>(context, args, products);
  } else {  // a thread has too few registers for both
    launch_for_keys<BFloat, Size, true, false>(context, args, products);
    launch_for_keys<BFloat, Size, false, true>(context, args, products);
  }
}

}  // namespace

bool attention_backward_suits_mma(const AttentionBackwardArgs& args) {
  return suits_mma(args.problem) && is_in_chunks(args.d_out);
}

void attention_backward_mma(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& p = args.problem;
  if (!has_tensor_cores(p.q.values.dtype)) return attention_backward(context, args);
  const Scratch<float> products(context, p.sequences * p.queries.max_length * p.heads);
  output_products(context, args, {products.data()});
  WICK_FOR_HEADS(backward, p)(context, args, products.data());
  redo_spoilt_rows(context, args, products.data());
}

}  // namespace wick::kernels::cuda
