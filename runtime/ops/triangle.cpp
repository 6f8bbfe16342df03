// The triangles of matrices. The other elements are cleared where they lie, and the kept ones are not touched.
#include <algorithm>

#include "runtime/autograd/views.h"
#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

constexpr int64_t kBandRows = 128;

// Clears what lies more than `diagonal` places above the main diagonal. In each band of rows that is a rectangle and
// a small triangle, and only the triangle needs a mask.
void clear_above(const Tensor& x, int64_t diagonal) {
  const int64_t columns = x.size(-1);
  for (int64_t row = 0; x.numel() > 0 && row < std::min(x.size(-2), columns - 1 - diagonal); row += kBandRows) {
    const Tensor band = x.slice(-2, row, row + kBandRows);
    const int64_t edge = row + diagonal;  // the last column that the band's first row keeps
    const int64_t first = std::clamp<int64_t>(edge + 1, 0, columns);
    const int64_t last = std::clamp<int64_t>(edge + band.size(-2), 0, columns);
    const Tensor edges = arange(edge, edge + band.size(-2), x.device()).unsqueeze(1);
    band.slice(-1, first, last).masked_fill_(arange(first, last, x.device()) > edges, 0);
    band.slice(-1, last).zero_();
  }
}

// `values` holds those of `input` outside the graph. It is returned as the triangle.
Tensor keep_triangle(const Op& op, const Tensor& values, const Tensor& input, int64_t diagonal, bool lower) {
  if (input.dim() < 2) op.fail("expected at least 2 dimensions, got ", input.sizes());
  const int64_t within = std::clamp(diagonal, -input.size(-2), input.size(-1));
  lower ? clear_above(values, within) : clear_above(values.mT(), -within);
  return op.record_moved(values, {input},
                         [=](const Tensor& dy) { return Grads{lower ? tril(dy, diagonal) : triu(dy, diagonal)}; });
}

Tensor triangle(const Op& op, const Tensor& input, int64_t diagonal, bool lower) {
  return keep_triangle(op, input.detach().clone(MemoryFormat::Contiguous), input, diagonal, lower);
}

const Tensor& triangle_in_place(const Op& op, const Tensor& target, int64_t diagonal, bool lower) {
  const bool recorded = should_record({&target, 1});
  check_writable(op, target, recorded);
  const Tensor result = keep_triangle(op, target.detach(), target, diagonal, lower);
  if (recorded) record_overwrite(target, result);
  return target;
}

}  // namespace

Tensor tril(const Tensor& input, int64_t diagonal) { return triangle(Op("tril", input), input, diagonal, true); }
Tensor triu(const Tensor& input, int64_t diagonal) { return triangle(Op("triu", input), input, diagonal, false); }

const Tensor& Tensor::tril_(int64_t diagonal) const {
  return triangle_in_place(Op("tril_", *this), *this, diagonal, true);
}
const Tensor& Tensor::triu_(int64_t diagonal) const {
  return triangle_in_place(Op("triu_", *this), *this, diagonal, false);
}

}  // namespace wick
