// The steps of attention on tensor cores. A block owns 64 queries or keys, 16 for each warp, and goes through the other
// side 32 tokens at a time. Heads are filled up with zeros to `Size` features.
#pragma once

#include "kernels/attention/variants.h"
#include "kernels/cuda/fragments.h"

namespace wick::kernels::cuda {

inline constexpr int kOwnTokens = 64;
inline constexpr int kOtherTokens = 32;
inline constexpr int kAttentionThreads = kOwnTokens / 16 * kWarp;

// The features of consecutive tokens of one head, in shared memory.
template <int Count, int Size>
struct TokenTile {
  static constexpr int kStride = Size + kChunk;

  WICK_DEVICE void start_filling(const Tokens& tokens, const Heads<Input>& array, int64_t head, int64_t first,
                                 int64_t features) {
    WICK_KEEP_LOOP
    for (int at = thread_number() * kChunk; at < Count * Size; at += kAttentionThreads * kChunk) {
      const bool exists = first + at / Size < tokens.count && at % Size < features;
      const Input from = exists ? tokens.in(array, head, first + at / Size) + at % Size : array.values;
      copy_async(values + at / Size * kStride + at % Size, from.data, exists ? 2 * kChunk : 0);
    }
  }

  alignas(16) uint16_t values[Count * kStride];
};

// After it, the whole block sees all tiles that were started.
WICK_DEVICE void finish_filling() {
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();
}

// A warp's 16 tokens by `Columns`, in the layout of mma()'s sums.
template <int Columns>
struct Sums {
  // Calls body(sum, side, column), where the row is row_of_sum(2 side).
  template <class Body>
  WICK_DEVICE void each(Body body) {
    WICK_UNROLL
    for (int j = 0; j < Columns / 8; ++j) {
      WICK_UNROLL
      for (int i = 0; i < 4; ++i) body(pieces[j][i], i / 2, 8 * j + column_of_sum(i));
    }
  }

  float pieces[Columns / 8][4] = {};
};

// The first of the 64 tokens of this block, and the two of them whose rows this lane has a share of.
struct Ownership {
  WICK_DEVICE Ownership(const AttentionProblem& problem, bool keys) {
    sequence = block_number();
    first = take(sequence, ceil_div((keys ? problem.keys : problem.queries).max_length, kOwnTokens)) * kOwnTokens;
    head = take(sequence, keys ? problem.key_heads : problem.heads);
  }
  WICK_DEVICE int64_t first_of_warp() const { return first + 16 * warp_number(); }
  WICK_DEVICE int64_t token(int side) const { return first_of_warp() + row_of_sum(2 * side); }

  int64_t sequence;
  int64_t head;
  int64_t first;
};

inline Grid attention_grid(const AttentionProblem& problem, bool keys, size_t shared_bytes) {
  const int64_t tiles = ceil_div((keys ? problem.keys : problem.queries).max_length, kOwnTokens);
  return {problem.sequences * (keys ? problem.key_heads : problem.heads) * tiles, kAttentionThreads, shared_bytes};
}

// The products of the warp's own tokens with each of the others.
template <bool BFloat, int Size>
WICK_DEVICE Sums<kOtherTokens> dots(const TokenTile<kOwnTokens, Size>& own,
                                    const TokenTile<kOtherTokens, Size>& others) {
  Sums<kOtherTokens> sums;
  WICK_UNROLL
  for (int p = 0; p < Size; p += 16) {
    uint32_t a[4];
    load_a<true>(a, own.values, Size + kChunk, 16 * warp_number(), p);
    WICK_UNROLL
    for (int j = 0; j < kOtherTokens; j += 16) {
      uint32_t b[4];
      load_b<true>(b, others.values, Size + kChunk, j, p);
      mma_pair<BFloat>(&sums.pieces[j / 8], a, b);
    }
  }
  return sums;
}

// sums += weights others. Two pieces of sums are laid out just like one piece of a, so the weights stay in registers.
template <bool BFloat, int Size>
WICK_DEVICE void add_weighted(Sums<Size>& sums, const Sums<kOtherTokens>& weights,
                              const TokenTile<kOtherTokens, Size>& others) {
  constexpr DType kType = BFloat ? kBFloat16 : kFloat16;
  WICK_UNROLL
  for (int p = 0; p < kOtherTokens; p += 16) {
    uint32_t a[4];
    WICK_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float* pair = &weights.pieces[p / 8 + i / 2][i % 2 * 2];
      a[i] = narrow(pair[0], kType) | uint32_t{narrow(pair[1], kType)} << 16U;
    }
    WICK_UNROLL
    for (int j = 0; j < Size; j += 16) {
      uint32_t b[4];
      load_b<false>(b, others.values, Size + kChunk, j, p);
      mma_pair<BFloat>(&sums.pieces[j / 8], a, b);
    }
  }
}

template <bool BFloat, int Size>
WICK_DEVICE void write_rows(Sums<Size>& sums, const Ownership& own, const Tokens& tokens, const Heads<Output>& array,
                            int64_t features) {
  sums.each([&](float sum, int side, int feature) {
    if (own.token(side) >= tokens.count || feature >= features) return;
    element<uint16_t>(tokens.in(array, own.head, own.token(side)), feature) =
        narrow(sum, BFloat ? kBFloat16 : kFloat16);
  });
}

inline bool is_in_chunks(const Heads<Input>& array) {
  return is_aligned(array.values, 16) && (array.sequence_stride | array.head_stride | array.token_stride) % kChunk == 0;
}

inline bool suits_mma(const AttentionProblem& p) {
  const DType dtype = p.q.values.dtype;
  return element_size(dtype) == 2 && p.k.values.dtype == dtype && p.v.values.dtype == dtype && !p.bias.values &&
         p.window == 0 && larger(p.key_size, p.value_size) <= 128 && (p.key_size | p.value_size) % kChunk == 0 &&
         is_in_chunks(p.q) && is_in_chunks(p.k) && is_in_chunks(p.v);
}

}  // namespace wick::kernels::cuda

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a template
// The instance of function<BFloat, Size> that suits a problem.
#define WICK_FOR_HEADS_OF(function, bfloat, size) \
  ((size) <= 32 ? function<bfloat, 32> : (size) <= 64 ? function<bfloat, 64> : function<bfloat, 128>)
#define WICK_FOR_HEADS(function, p)                                                                          \
  ((p).q.values.dtype == kFloat16 ? WICK_FOR_HEADS_OF(function, false, larger((p).key_size, (p).value_size)) \
                                  : WICK_FOR_HEADS_OF(function, true, larger((p).key_size, (p).value_size)))
// NOLINTEND(bugprone-macro-parentheses)
