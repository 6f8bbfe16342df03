// Triangles, flips, repeats and padding, composed of masks, joins and picked slices.
#include <algorithm>

#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

// For each element of a matrix, how many places it lies above the main diagonal.
Tensor heights(const Op& op, const Tensor& input) {
  if (input.dim() < 2) op.fail("expected at least 2 dimensions, got ", input.sizes());
  return arange(input.size(-1), op.device()) - arange(input.size(-2), op.device()).unsqueeze(1);
}

Tensor pad_with_value(const Tensor& x, int64_t dim, int64_t before, int64_t after, Scalar value) {
  const auto filler = [&](int64_t count) {
    Shape shape = x.sizes();
    shape[dim] = std::max<int64_t>(count, 0);
    return full({}, value, x.options()).expand(shape);
  };
  const int64_t size = x.size(dim) + before + after;
  return cat({filler(before), x, filler(after)}, dim).narrow(dim, std::max<int64_t>(-before, 0), size);
}

Tensor pad_from_inside(const Op& op, const Tensor& x, int64_t dim, int64_t before, int64_t after,
                       std::string_view mode) {
  const int64_t size = x.size(dim);
  if (mode == "circular" && std::min(before, after) < 0) {  // it wraps around what is left after the cut
    const Tensor left = x.slice(dim, std::max<int64_t>(-before, 0), size + std::min<int64_t>(after, 0));
    return pad_from_inside(op, left, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), mode);
  }
  const int64_t most = mode == "reflect" ? size - 1 : mode == "circular" || size == 0 ? size : INT64_MAX;
  if (std::max(before, after) > most)
    op.fail("dimension ", dim, " of ", x.sizes(), " is too short to ", mode, " ", std::max(before, after));
  const Tensor i = arange(-before, size + after, op.device());
  if (mode == "replicate") return index_select(x, dim, clamp(i, 0, size - 1));
  if (mode == "reflect") return index_select(x, dim, size - 1 - abs(size - 1 - abs(i)));
  return index_select(x, dim, where(i < 0, i + size, where(i < size, i, i - size)));
}

}  // namespace

Tensor tril(const Tensor& input, int64_t diagonal) {
  return masked_fill(input, heights(Op("tril", input), input) > diagonal, 0);
}

Tensor triu(const Tensor& input, int64_t diagonal) {
  return masked_fill(input, heights(Op("triu", input), input) < diagonal, 0);
}

Tensor flip(const Tensor& input, const Shape& dims) {
  const Op op("flip", input);
  bool flipped[kMaxDims] = {};
  Tensor x = input;
  for (const int64_t dim : dims) {
    const int64_t d = op.dim(dim, std::max<int64_t>(input.dim(), 1));
    if (std::exchange(flipped[d], true)) op.fail("dimension ", d, " is listed twice in ", dims);
    if (x.dim() > 0) x = index_select(x, d, arange(x.size(d) - 1, -1, -1, op.device()));
  }
  return x.clone(input.suggest_memory_format());
}

Tensor Tensor::repeat(const Shape& counts) const {
  const Op op("repeat", *this);
  if (counts.size() < sizes().size() || std::any_of(counts.begin(), counts.end(), [](int64_t n) { return n < 0; })) {
    op.fail("expected a count from 0 for each dimension of ", sizes(), ", got ", counts);
  }
  Tensor x = *this;
  while (x.sizes().size() < counts.size()) x = x.unsqueeze(0);
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (counts[d] == 1) continue;
    Shape shape = x.sizes();
    shape.insert(d, counts[d]);
    x = x.unsqueeze(d).expand(shape).flatten(d, d + 1);
  }
  return x.clone();
}

Tensor pad(const Tensor& input, const std::vector<int64_t>& counts, std::string_view mode, Scalar value) {
  const Op op("pad", input);
  if (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular") {
    op.fail("expected the mode constant, reflect, replicate or circular, got '", mode, "'");
  }
  if (counts.size() % 2 != 0 || std::ssize(counts) > 2 * input.dim()) {
    op.fail("expected two counts for each of the last dimensions of ", input.sizes(), ", got ", counts.size());
  }
  Tensor x = input;
  for (int64_t i = 0; i < std::ssize(counts); i += 2) {
    const int64_t dim = input.dim() - 1 - i / 2;
    const int64_t before = counts[i];
    const int64_t after = counts[i + 1];
    constexpr int64_t kMost = int64_t{1} << 60;
    if (std::min(before, after) < -x.size(dim) || std::max(before, after) > kMost || before + after < -x.size(dim)) {
      op.fail("cannot pad dimension ", dim, " of ", input.sizes(), " by ", before, " and ", after);
    }
    x = mode == "constant" ? pad_with_value(x, dim, before, after, value)
                           : pad_from_inside(op, x, dim, before, after, mode);
  }
  return x.clone(input.suggest_memory_format());
}

}  // namespace wick
