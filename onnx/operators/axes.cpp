// Checks lists of axes and integer inputs, and joins tensors in the order in which they lie.
#include "onnx/operators/axes.h"

#include <algorithm>
#include <numeric>

#include "wick/system.h"

namespace wick::onnx {

Shape distinct_axes(const std::vector<int64_t>& axes, int64_t rank) {
  Shape found;
  for (const int64_t given : axes) {
    const int64_t axis = axis_in(given, rank);
    if (std::ranges::count(found, axis) > 0) stop("the axis ", axis, " is listed twice");
    found.push_back(axis);
  }
  return found;
}

std::vector<int64_t> first_axes(int64_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::function<std::vector<int64_t>(const Call&)> attribute_or_input(Setup& node, const char* name, int64_t since) {
  if (node.opset() >= since) return [](const Call& c) { return c.integers(1); };
  if (node.has_input(1)) node.refuse("with ", name, " as an input before opset ", since);
  return [list = node.integers(name)](const Call& /*call*/) { return list; };
}

std::optional<DType> dtype_if_given(Setup& node, const char* name) {
  return node.has(name) ? std::optional(node.dtype(name)) : std::nullopt;
}

const Shape& shape_of(const Call& c, size_t i) {
  const Tensor& x = c.value(i).tensor;
  if (!x.defined()) stop("input ", i, " is no tensor");
  return x.sizes();
}

int64_t integer_at(const Call& c, size_t i) {
  const Scalar number = c.number(i);
  if (number.dtype() != kInt64) stop("input ", i, " must be an integer, not ", c.value(i).tensor.dtype());
  return number.to<int64_t>();
}

Tensor indices_at(const Call& c, size_t i) {
  const Tensor indices = c[i];
  if (indices.dtype() != kInt32 && indices.dtype() != kInt64) {
    stop("input ", i, " must be int32 or int64, not ", indices.dtype());
  }
  return indices.to(kInt64);
}

void check_rank(const char* name, const Tensor& x, int64_t rank) {
  if (x.dim() != rank) stop(name, " must have ", rank, " dimensions, not ", x.sizes());
}

// Under autocast, floating-point types differ where the file's do not.
void check_same_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype() || (a.is_floating_point() && b.is_floating_point())) return;
  stop("the element types differ: ", a.dtype(), " and ", b.dtype());
}

// The view takes no memory, so nothing else would keep its readers from walking over more elements than fit there.
Tensor repeated(const Tensor& x, const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) stop("a size is negative: ", shape);
  constexpr int64_t kMostBytes = int64_t{1} << 40;
  const int64_t limit = memory_limit(x.device());
  if (shape.numel() > (limit > 0 ? limit : kMostBytes) / x.element_size()) {
    throw OutOfMemory(concat("a result of ", x.dtype(), " ", shape, " would not fit in the memory that may be used"));
  }
  return x.expand(shape);
}

bool is_channels_last(const Tensor& x) {
  if (x.dim() < 3 || x.size(1) < 2 || x.stride(1) != 1) return false;
  for (int64_t d = 2; d < x.dim(); ++d) {
    if (x.size(d) > 1 && x.stride(d) > 1) return true;
  }
  return false;
}

std::vector<Tensor> on_one_device(std::vector<Tensor> tensors) {
  const auto found = std::ranges::find_if(tensors, &Tensor::is_cuda);
  if (found == tensors.end()) return tensors;
  const Device device = found->device();
  for (Tensor& x : tensors) x = x.to(device);
  return tensors;
}

Tensor join(std::vector<Tensor> pieces, int64_t axis) {
  if (pieces.empty()) stop("there is no tensor to join");
  const Tensor largest = *std::ranges::max_element(pieces, {}, &Tensor::numel);
  const int64_t rank = largest.dim();
  axis = axis_in(axis, rank);
  for (const Tensor& piece : pieces) {
    check_same_dtype(largest, piece);
    Shape others = piece.sizes();
    if (piece.dim() == rank) others[axis] = largest.size(axis);
    if (others != largest.sizes()) {
      stop("the shapes differ outside axis ", axis, ": ", largest.sizes(), " and ", piece.sizes());
    }
  }
  if (pieces.size() == 1) return largest;
  if (!is_channels_last(largest)) return cat(pieces, axis);
  for (Tensor& piece : pieces) piece = piece.movedim(1, -1);
  return cat(pieces, axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1).movedim(-1, 1);
}

}  // namespace wick::onnx
