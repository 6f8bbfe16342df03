// Attention over KV caches, which it reads where they are and in their own dtype.
#pragma once

#include <span>

#include "wick/attention.h"

namespace wick {

// Keys and values [heads, room, head size], of which the first `length` positions are filled.
struct CachedKeys {
  Tensor keys;
  Tensor values;
  int64_t length = 0;
};

// Each sequence of the packed queries [tokens, heads, head size] sees its own cache. The result is
// [tokens, heads * head size], and has no gradient.
Tensor cached_attention(const Tensor& query, const Packing& packing, std::span<const CachedKeys> caches,
                        const AttentionOptions& options);

}  // namespace wick
