// Fused attention, forward and backward. The scores exist only a tile at a time.
#pragma once

#include <cstdint>

#include "kernels/dropout/mask.h"
#include "kernels/kernel.h"

namespace wick::kernels {

// A [sequence, head, token, feature] array whose features are adjacent. Strides are in elements, and may be 0 in
// inputs. Packed sequences have a sequence_stride of 0 and are told apart by their first token.
template <class Buffer>
struct Heads {
  Buffer values;
  int64_t sequence_stride = 0;
  int64_t head_stride = 0;
  int64_t token_stride = 0;
};

// The lengths of a batch of sequences: all `max_length`, or packed, where sequence s holds the tokens from offsets[s]
// up to offsets[s + 1].
struct Lengths {
  int64_t max_length = 0;
  const int64_t* offsets = nullptr;
};

enum class Causal : uint8_t { kNone, kTopLeft, kBottomRight };

// A floating-point [sequence, head, query, key] array that is added to the scores. -infinity hides a key.
struct ScoreBias {
  Input values;
  int64_t sequence_stride = 0;
  int64_t head_stride = 0;
  int64_t query_stride = 0;
  int64_t key_stride = 0;
};

// dropout(softmax(scale q k^T + bias)) v. A query that sees no key gives zeros and passes no gradient on.
// On the CPU, a query and a key that it does not see change nothing of each other, even if they are infinite or NaN.
// q, k, v, the output and the gradients have one dtype, but in the forward pass k and v may be other floats of up to 32
// bits, as a KV cache is. Any length or count of sequences may be 0.
struct AttentionProblem {
  int64_t sequences = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;  // query head h uses key and value head h / (heads / key_heads)
  int64_t key_size = 0;   // features of q and k
  int64_t value_size = 0;
  Lengths queries;
  Lengths keys;
  Heads<Input> q;
  Heads<Input> k;
  Heads<Input> v;
  double scale = 1;
  Causal causal = Causal::kNone;
  ScoreBias bias;       // optional
  DropoutMask dropout;  // indexed by (query token of the whole batch * heads + head) * keys.max_length + key
  int64_t window = 0;   // if not 0, a query sees only the last so many of the keys that `causal` allows it
};

struct AttentionArgs {
  AttentionProblem problem;
  Heads<Output> out;
  // The log of each softmax denominator, for backward: [query tokens of the whole batch, heads], optional.
  // It is float64 if the problem is, and float32 otherwise.
  Output log_sum_exp;
};

// Writes every element of dq, dk and dv.
struct AttentionBackwardArgs {
  AttentionProblem problem;
  Heads<Input> out;
  Heads<Input> d_out;
  Input log_sum_exp;
  Heads<Output> dq;
  Heads<Output> dk;
  Heads<Output> dv;
};

extern const Kernel<AttentionArgs> attention;
extern const Kernel<AttentionBackwardArgs> attention_backward;

}  // namespace wick::kernels
