// Sums, means and maxima over any set of dimensions.
#include "kernels/reduce/reduce.h"

#include <algorithm>

#include "runtime/op.h"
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
Reducible prepare(const Op& op, const Tensor& input, const Shape& dims) {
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
  result.values = input.detach().permute(order).contiguous();
  return result;
}

Tensor sum_or_mean(const Op& op, const Tensor& x, const Shape& dims, bool keepdim, bool mean) {
  const Reducible r = prepare(op, x, dims);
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
  if (r.size == 0) op.fail("there is no largest of zero elements");
  Maxima result{op.empty(r.shape(keepdim), r.values.dtype()), op.empty(r.shape(keepdim), kInt64)};
  op.run(kernels::reduce_max,
         {r.outer, r.size, r.inner, input(r.values), output(result.values), result.indices.data_ptr<int64_t>()});
  return result;
}

}  // namespace

Tensor sum(const Tensor& input, const Shape& dims, bool keepdim) {
  return sum_or_mean(Op("sum", input, Precision::kFull), input, dims, keepdim, false);
}

Tensor mean(const Tensor& input, const Shape& dims, bool keepdim) {
  const Op op("mean", input);
  op.check_floating(input);
  return sum_or_mean(op, input, dims, keepdim, true);
}

Tensor amax(const Tensor& input, const Shape& dims, bool keepdim) {
  const Op op("amax", input);
  const Reducible r = prepare(op, input, dims);
  const Tensor y = find_maxima(op, r, keepdim).values;
  return op.record(y, {input}, [x = Saved(input), y = Saved::output(y), kept = r.kept, dims](const Tensor& dy) {
    const Tensor chosen = *x == (*y).reshape(kept);
    return Grads{dy.reshape(kept) / sum(chosen, dims, true) * chosen};
  });
}

Tensor argmax(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  const Op op("argmax", input);
  return find_maxima(op, prepare(op, input, dim ? Shape(*dim) : Shape()), keepdim).indices;
}

}  // namespace wick
