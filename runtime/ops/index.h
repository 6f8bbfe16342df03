// The check that every op with integer indices makes before its kernel trusts them.
#pragma once

#include <optional>

#include "runtime/op.h"

namespace wick {

// The indices as contiguous int64, after checking that each is below `size` or is `ignored`.
Tensor checked_indices(const Op& op, const Tensor& indices, int64_t size, std::optional<int64_t> ignored = {});

}  // namespace wick
