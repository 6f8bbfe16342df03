// The reductions that have kernels of their own: sums, extremes, running sums and sorting.
#include "kernels/reduce/reduce.h"

#include <algorithm>

#include "kernels/sort/sort.h"
#include "runtime/autograd/views.h"
#include "runtime/op.h"
#include "runtime/ops/order.h"
#include "runtime/recorder.h"
#include "wick/ops.h"

namespace wick {
namespace {

// A tensor rearranged as the contiguous [outer, size, inner] that the kernels reduce.
struct Reducible {
  Tensor values;
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
  Shape kept;     // the result's shape with a 1 for each reduced dimension
  Shape dropped;  // and without them

  const Shape& shape(bool keepdim) const { return keepdim ? kept : dropped; }
};

// Adjacent reduced dimensions stay where they are. Otherwise all are gathered at the place of the last one.
// If the order of the reduced elements does not matter, the pixels of a channels-last image stay where they are too.
Reducible prepare(const Op& op, const Tensor& input, const Shape& dims, bool any_order = false) {
  bool reduced[kMaxDims] = {};
  int64_t last = dims.empty() ? input.dim() - 1 : 0;
  for (const int64_t dim : dims) {
    const int64_t d = op.dim(dim, std::max<int64_t>(input.dim(), 1));
    if (std::exchange(reduced[d], true)) op.fail("dimension ", d, " is listed twice in ", dims);
    last = std::max(last, d);
  }

  Reducible result{.kept = input.sizes()};
  Shape order;
  size_t outer_dims = 0;
  for (int64_t d = 0; d < input.dim(); ++d) {
    const bool is_reduced = reduced[d] || dims.empty();
    (is_reduced ? result.size : d < last ? result.outer : result.inner) *= input.size(d);
    order.insert(!is_reduced && d < last ? outer_dims++ : order.size(), d);
    if (is_reduced) result.kept[d] = 1;
    if (!is_reduced) result.dropped.push_back(input.size(d));
  }
  if (any_order && input.dim() == 4 && !reduced[1] && reduced[2] && reduced[3] && !input.is_contiguous() &&
      input.is_contiguous(MemoryFormat::ChannelsLast)) {
    order = {0, 2, 3, 1};
    result.outer = reduced[0] ? 1 : input.size(0);
    result.inner = input.size(1);
  }
  result.values = input.detach().permute(order).contiguous();
  return result;
}

Tensor sum_or_mean(const Op& op, const Tensor& x, const Shape& dims, bool keepdim, bool mean) {
  const Reducible r = prepare(op, x, dims, true);
  const double divisor = mean ? static_cast<double>(r.size) : 1;
  const Tensor y = op.empty(r.shape(keepdim), x.is_floating_point() ? op.dtype(x) : kInt64);
  op.run(kernels::reduce_sum, {r.outer, r.size, r.inner, input(r.values), output(y), divisor});
  return op.record(y, {x}, [kept = r.kept, divisor](const Tensor& dy, const Node& node) {
    return Grads{(divisor == 1 ? dy : dy / divisor).reshape(kept).expand(node.inputs[0].sizes)};
  });
}

struct Maxima {
  Tensor values;
  Tensor indices;
};

Maxima find_maxima(const Op& op, const Reducible& r, bool keepdim) {
  if (r.size == 0) op.fail("there is nothing to choose from along an empty dimension");
  Maxima result{op.empty(r.shape(keepdim), r.values.dtype()), op.empty(r.shape(keepdim), kInt64)};
  op.run(kernels::reduce_max,
         {r.outer, r.size, r.inner, input(r.values), output(result.values), output_indices(result.indices)});
  return result;
}

Tensor maxima(const Op& op, const Tensor& input, const Shape& dims, bool keepdim) {
  const Reducible r = prepare(op, input, dims);
  const Tensor y = find_maxima(op, r, keepdim).values;
  return op.record(y, {input}, [x = Saved(input), y = Saved::output(y), kept = r.kept, dims](const Tensor& dy) {
    const Tensor winners = *x == (*y).reshape(kept);
    return Grads{dy.reshape(kept) / sum(winners, dims, true) * winners};
  });
}

// Turns the order of the values around, and is its own inverse. Unlike -x, it is exact for every integer.
Tensor reversed(const Tensor& x) { return x.is_floating_point() ? -x : x.dtype() == kBool ? logical_not(x) : -1 - x; }

// The values at `indices`, which have a 1 for `dim`, and the indices.
std::tuple<Tensor, Tensor> chosen(const Tensor& input, const Tensor& indices, int64_t dim, bool keepdim) {
  const Tensor values = gather(input, dim, indices);
  return {keepdim ? values : as_new_tensor(values.squeeze(dim)), keepdim ? indices : indices.squeeze(dim)};
}

// Sums from one end are the gradient of sums from the other.
Tensor running_sum(const Op& op, const Tensor& x, int64_t dim, bool from_end) {
  const Reducible r = prepare(op, x, dim);
  const Tensor y = op.empty(x.sizes(), x.is_floating_point() ? op.dtype(x) : kInt64);
  op.run(kernels::running_sum, {r.outer, r.size, r.inner, input(r.values), output(y), from_end});
  return op.record(y, {x}, [=](const Tensor& dy) { return Grads{running_sum(op, dy, dim, !from_end)}; });
}

}  // namespace

Tensor sum(const Tensor& input, const Shape& dims, strict::Bool keepdim) {
  return sum_or_mean(Op("sum", input, Precision::kFull), input, dims, keepdim, false);
}

Tensor mean(const Tensor& input, const Shape& dims, strict::Bool keepdim) {
  const Op op("mean", input);
  op.check_floating(input);
  return sum_or_mean(op, input, dims, keepdim, true);
}

Tensor amax(const Tensor& input, const Shape& dims, strict::Bool keepdim) {
  return maxima(Op("amax", input), input, dims, keepdim);
}

Tensor argmax(const Tensor& input, strict::OptionalInt dim, strict::Bool keepdim) {
  const Op op("argmax", input);
  return find_maxima(op, prepare(op, input, dim ? Shape(*dim) : Shape()), keepdim).indices;
}

Tensor amin(const Tensor& input, const Shape& dims, strict::Bool keepdim) {
  return reversed(maxima(Op("amin", input), reversed(input), dims, keepdim));
}

Tensor argmin(const Tensor& input, strict::OptionalInt dim, strict::Bool keepdim) {
  const Op op("argmin", input);
  return find_maxima(op, prepare(op, reversed(input.detach()), dim ? Shape(*dim) : Shape()), keepdim).indices;
}

std::tuple<Tensor, Tensor> max(const Tensor& input, strict::Int dim, strict::Bool keepdim) {
  return chosen(input, argmax(input, dim, true), dim, keepdim);
}

std::tuple<Tensor, Tensor> min(const Tensor& input, strict::Int dim, strict::Bool keepdim) {
  return chosen(input, argmin(input, dim, true), dim, keepdim);
}

Tensor cumsum(const Tensor& input, int64_t dim) {
  return running_sum(Op("cumsum", input, Precision::kFull), input, dim, false);
}

Tensor argsort(const Tensor& input, strict::Int dim, strict::Bool descending) {
  const Op op("argsort", input);
  const int64_t last = std::max<int64_t>(input.dim(), 1) - 1;
  const int64_t d = op.dim(dim, last + 1);
  const Reducible r = prepare(op, input.transpose(d, last), last);
  const Tensor indices = op.empty(r.values.sizes(), kInt64);
  op.run(kernels::argsort, {r.outer, r.size, wick::input(r.values), output_indices(indices), descending});
  return as_new_tensor(in_order_of(indices.transpose(d, last), input));
}

std::tuple<Tensor, Tensor> sort(const Tensor& input, strict::Int dim, strict::Bool descending) {
  const Tensor indices = argsort(input, dim, descending);
  return {in_order_of(gather(input, dim, indices), input), indices};
}

std::tuple<Tensor, Tensor> topk(const Tensor& input, strict::Int k, strict::Int dim, strict::Bool largest) {
  const Op op("topk", input);
  if (input.dim() == 0 && (k == 0 || k == 1)) return sort(input, dim);
  if (k < 0 || k > input.size(op.dim(dim, input.dim())))
    op.fail("cannot take ", k, " along dimension ", dim, " of ", input.sizes());
  return chosen(input, argsort(input, dim, largest).narrow(dim, 0, k).contiguous(), dim, true);
}

}  // namespace wick
