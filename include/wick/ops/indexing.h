// Ops that pick, place and rearrange elements. All but embedding_renorm_() give new tensors.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "wick/tensor.h"

namespace wick {

/// Joins tensors along an existing dimension.
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);
/// The slices of `input` along `dim` that the one-dimensional integer `index` lists.
Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index);
/// The rows of `weight` that `indices` lists. Row `padding_idx` gets no gradient; -1 means none.
Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx = -1);
/// Shrinks those of the listed rows whose norm is above `max_norm` to that norm, in place and outside the graph.
Tensor embedding_renorm_(const Tensor& weight, const Tensor& indices, double max_norm, double norm_type);
/// `input` with slice i of `source` added to slice index[i].
Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);
/// The same, but put in its place. Of several in one place, the last stays.
Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);

/// For each place of `index`, the element of `input` at that place but with the position index[place] along `dim`.
Tensor gather(const Tensor& input, int64_t dim, const Tensor& index);
/// The reverse: `input` with source[place], or `value`, put there. Of several in one place, the last stays.
Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);
Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, Scalar value);
/// The same, but adding.
Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);

/// The int64 indices [count, dimensions] of the values other than zero, in row-major order.
Tensor nonzero(const Tensor& input);
/// The values where the bool `mask` holds, in one dimension. The two are broadcast.
Tensor masked_select(const Tensor& input, const Tensor& mask);
/// int64 [..., num_classes] with a 1 at each index. By default there is one class more than the largest index.
Tensor one_hot(const Tensor& indices, int64_t num_classes = -1);

/// Each matrix with zeros above the diagonal that lies `diagonal` places above the main one.
Tensor tril(const Tensor& input, int64_t diagonal = 0);
/// The same with zeros below it.
Tensor triu(const Tensor& input, int64_t diagonal = 0);
/// The tensor with the listed dimensions reversed.
Tensor flip(const Tensor& input, const Shape& dims);
/// Adds (before, after) elements to the last dimension, then to the one before it, and so on. Negative counts cut.
/// `mode` is "constant", which adds `value`, "reflect", "replicate" or "circular".
Tensor pad(const Tensor& input, const std::vector<int64_t>& counts, std::string_view mode = "constant",
           Scalar value = 0);

}  // namespace wick

// clang-format off
#define WICK_INDEXING_OPS(X, OWN) X(cat) X(stack) X(index_select) X(embedding) X(embedding_renorm_) X(index_add) \
  X(index_copy) X(gather) X(scatter, const Tensor&, int64_t, const Tensor&, const Tensor&) \
  X(scatter, const Tensor&, int64_t, const Tensor&, Scalar) X(scatter_add) X(nonzero) X(masked_select) X(one_hot) \
  X(tril) X(triu) X(flip) X(pad)
// clang-format on
