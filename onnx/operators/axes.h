// What the operators on shapes and indices share: lists of axes, checks of their inputs, and joining.
#pragma once

#include <functional>
#include <vector>

#include "onnx/operator.h"

namespace wick::onnx {

// A sequence has at most so many tensors, as their handles lie outside the memory limit.
inline constexpr int64_t kLongestSequence = int64_t{1} << 20;

// Each axis as an index below `rank`. None may come twice.
Shape distinct_axes(const std::vector<int64_t>& axes, int64_t rank);
// 0 to count - 1.
std::vector<int64_t> first_axes(int64_t count);

// The list that is the attribute `name` before the opset `since`, and the node's second input from then on.
std::function<std::vector<int64_t>(const Call&)> attribute_or_input(Setup& node, const char* name, int64_t since);

std::optional<DType> dtype_if_given(Setup& node, const char* name = "dtype");

// The shape of an input, wherever it lies.
const Shape& shape_of(const Call& c, size_t i);
// An input that holds one integer.
int64_t integer_at(const Call& c, size_t i);
// An input of int32 or int64, as int64.
Tensor indices_at(const Call& c, size_t i);

void check_rank(const char* name, const Tensor& x, int64_t rank);
void check_same_dtype(const Tensor& a, const Tensor& b);

// A view that repeats `x` to a shape that a file has chosen.
Tensor repeated(const Tensor& x, const Shape& shape);

// Whether [N, C, ...] lies in memory as N, ..., C and not in row-major order, in any number of dimensions.
bool is_channels_last(const Tensor& x);
// The tensors on a GPU if any of them is. Of those in a sequence or from a subgraph, some may have stayed on the host.
std::vector<Tensor> on_one_device(std::vector<Tensor> tensors);
// cat() of tensors of one dtype. The result is channels-last if the largest of them is.
Tensor join(std::vector<Tensor> pieces, int64_t axis);

}  // namespace wick::onnx
