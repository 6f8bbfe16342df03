// Operators that read a tensor's shape, or give its elements another.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

void identity(Call& c) { c.set(c.value(0)); }

Run prepare_shape(Setup& node) {
  return [start = node.integer("start", 0), end = node.integer("end", kMaxDims)](Call& c) {
    c.set(tensor(shape_of(c, 0).vec()).slice(0, start, end));
  };
}

void size(Call& c) { c.set(tensor(shape_of(c, 0).numel())); }

Run prepare_reshape(Setup& node) {
  return [allow_zero = node.flag("allowzero")](Call& c) {
    const Tensor x = c[0];
    Shape shape = c.integers(1);
    for (int64_t d = 0; d < std::ssize(shape) && !allow_zero; ++d) {
      if (shape[d] != 0) continue;
      if (d >= x.dim()) stop("the shape ", shape, " keeps dimension ", d, ", which ", x.sizes(), " lacks");
      shape[d] = x.size(d);
    }
    c.set(x.reshape(shape));
  };
}

Run prepare_flatten(Setup& node) {
  return [axis = node.integer("axis", 1)](Call& c) {
    const Tensor x = c[0];
    const int64_t cut = axis == x.dim() ? axis : axis_in(axis, x.dim());
    c.set(x.reshape({x.sizes().slice(0, cut).numel(), x.sizes().slice(cut).numel()}));
  };
}

Run prepare_squeeze(Setup& node) {
  return [listed = attribute_or_input(node, "axes", 13)](Call& c) {
    const Tensor x = c[0];
    const Shape axes = distinct_axes(listed(c), x.dim());
    if (axes.empty()) return c.set(x.squeeze());
    Shape shape = x.sizes();
    for (int64_t d = x.dim(); d-- > 0;) {
      if (std::ranges::count(axes, d) == 0) continue;
      if (shape[d] != 1) stop("the axis ", d, " of ", x.sizes(), " is not of size 1");
      shape.erase(d);
    }
    c.set(x.view(shape));
  };
}

Run prepare_unsqueeze(Setup& node) {
  if (!node.has_input(1) && !node.has("axes")) node.refuse("without axes");
  return [listed = attribute_or_input(node, "axes", 13)](Call& c) {
    const Tensor x = c[0];
    const std::vector<int64_t> given = listed(c);
    const int64_t rank = x.dim() + std::ssize(given);
    const Shape axes = distinct_axes(given, rank);
    Shape shape = x.sizes();
    for (int64_t d = 0; d < rank; ++d) {
      if (std::ranges::count(axes, d) > 0) shape.insert(d, 1);
    }
    c.set(x.view(shape));
  };
}

Run prepare_transpose(Setup& node) {
  return [perm = node.integers("perm")](Call& c) {
    Shape order = perm.empty() ? first_axes(c[0].dim()) : perm;
    if (perm.empty()) std::ranges::reverse(order);
    c.set(c[0].permute(order));
  };
}

void expand(Call& c) {
  const Tensor x = c[0];
  Shape shape = c.integers(1);
  while (std::ssize(shape) < x.dim()) shape.insert(0, 1);
  for (int64_t d = 1; d <= x.dim(); ++d) {
    if (shape[shape.size() - d] == 1) shape[shape.size() - d] = x.size(-d);
  }
  c.set(repeated(x, shape));
}

void tile(Call& c) {
  const Tensor x = c[0];
  const Shape counts = c.integers(1);
  if (std::ssize(counts) != x.dim()) stop("expected a count for each dimension of ", x.sizes(), ", got ", counts);
  c.set(x.repeat(counts));
}

int64_t block_size(Setup& node) {
  const int64_t size = node.integer("blocksize");
  if (size < 1 || size > INT32_MAX) node.refuse("with blocksize = ", size);
  return size;
}

// The modes name the order of a pixel's channels: DCR has them as [row, column, depth], and CRD as [depth, row,
// column].
Run prepare_depth_to_space(Setup& node) {
  return [b = block_size(node), is_crd = node.choice("mode", {"DCR", "CRD"}) == 1](Call& c) {
    const Tensor x = c[0];
    check_rank("the input", x, 4);
    if (x.size(1) % (b * b) != 0) stop("the channels of ", x.sizes(), " do not fill blocks of ", b, " x ", b);
    const int64_t depth = x.size(1) / (b * b);
    const Tensor blocks = is_crd ? x.unflatten(1, {depth, b, b}) : x.unflatten(1, {b, b, depth}).movedim(3, 1);
    if (!is_channels_last(x)) return c.set(blocks.permute({0, 1, 4, 2, 5, 3}).flatten(4, 5).flatten(2, 3));
    c.set(blocks.permute({0, 4, 2, 5, 3, 1}).contiguous().flatten(3, 4).flatten(1, 2).movedim(3, 1));
  };
}

Run prepare_space_to_depth(Setup& node) {
  return [b = block_size(node), is_crd = node.choice("mode", {"DCR", "CRD"}) == 1](Call& c) {
    const Tensor x = c[0];
    check_rank("the input", x, 4);
    if (x.size(2) % b != 0 || x.size(3) % b != 0) stop(x.sizes(), " does not divide into blocks of ", b, " x ", b);
    const Tensor blocks = x.unflatten(3, {x.size(3) / b, b}).unflatten(2, {x.size(2) / b, b});
    c.set(blocks.permute(is_crd ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4}).flatten(1, 3));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(DepthToSpace, 1, {1}, prepare_depth_to_space);
WICK_ONNX_OPERATOR(Expand, 8, {2}, plain<expand>);
WICK_ONNX_OPERATOR(Flatten, 1, {1}, prepare_flatten);
WICK_ONNX_OPERATOR(Identity, 1, {1}, plain<identity>);
WICK_ONNX_OPERATOR(Reshape, 5, {2}, prepare_reshape);
WICK_ONNX_OPERATOR(Shape, 1, {1}, prepare_shape);
WICK_ONNX_OPERATOR(Size, 1, {1}, plain<size>);
WICK_ONNX_OPERATOR(SpaceToDepth, 1, {1}, prepare_space_to_depth);
WICK_ONNX_OPERATOR(Squeeze, 1, {1, 2}, prepare_squeeze);
WICK_ONNX_OPERATOR(Tile, 6, {2}, plain<tile>);
WICK_ONNX_OPERATOR(Transpose, 1, {1}, prepare_transpose);
WICK_ONNX_OPERATOR(Unsqueeze, 1, {1, 2}, prepare_unsqueeze);

}  // namespace wick::onnx
