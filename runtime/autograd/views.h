// Keeps gradients right when tensors share memory and one of them is changed in place.
#pragma once

#include "runtime/autograd/graph.h"

namespace wick {

class Op;

// Another layout over the same memory, which knows its base. The caller records its gradient.
Tensor make_view(const Tensor& tensor, const Layout& layout);

// For a tensor that shares the memory of `source` but not its history. With gradients on, writing to it is an error
// if that history would miss the write.
void mark_untracked(const Tensor& view, const Tensor& source);

// For a view of a temporary that nobody else holds. To the caller it is a new tensor, so a later change to it may be
// recorded even if it was made with gradients off.
Tensor as_new_tensor(Tensor view);

// Gives a view a new edge, straight to the present history of its base.
void reattach_to_base(TensorImpl& view);

// Fails if `target` may not be overwritten. `recorded` says whether the write will become part of the graph.
void check_writable(const Op& op, const Tensor& target, bool recorded);

// Records that `target` now holds the values of `source`. If it is a view, that rewrites the history of its base.
void record_overwrite(const Tensor& target, const Tensor& source);

}  // namespace wick
