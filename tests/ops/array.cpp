// The loops behind the references, written for clarity alone.
#include "tests/ops/array.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace wick::test {
namespace {

int64_t offset_of(const Shape& shape, const Shape& index) {
  const size_t extra = index.size() - shape.size();
  int64_t offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) offset = offset * shape[d] + (shape[d] == 1 ? 0 : index[extra + d]);
  return offset;
}

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& body) {
  Shape index = shape;
  std::fill(index.begin(), index.end(), 0);
  for (int64_t left = shape.numel(); left > 0; --left) {
    body(index);
    for (size_t d = shape.size(); d-- > 0 && ++index[d] == shape[d];) index[d] = 0;
  }
}

Shape broadcast(Shape a, Shape b) {
  while (a.size() < b.size()) a.insert(0, 1);
  while (b.size() < a.size()) b.insert(0, 1);
  for (size_t d = 0; d < a.size(); ++d) a[d] = a[d] == 1 ? b[d] : a[d];
  return a;
}

}  // namespace

double Array::operator[](const Shape& index) const { return values.at(offset_of(shape, index)); }

Array generate(const Shape& shape, const std::function<double(const Shape&)>& formula) {
  Array result{shape};
  for_each_index(shape, [&](const Shape& index) { result.values.push_back(formula(index)); });
  return result;
}

Array pointwise(const std::vector<Array>& arrays, const std::function<double(const Values&)>& formula) {
  Shape shape;
  for (const Array& array : arrays) shape = broadcast(shape, array.shape);
  Values operands(arrays.size());
  return generate(shape, [&](const Shape& index) {
    for (size_t i = 0; i < arrays.size(); ++i) operands[i] = arrays[i][index];
    return formula(operands);
  });
}

Array reduce(const Array& x, const Shape& dims, bool keepdim, const std::function<double(const Values&)>& formula) {
  Shape kept;
  Array result;
  for (size_t d = 0; d < x.shape.size(); ++d) {
    const auto is_this = [&](int64_t dim) { return wrapped(dim, x.shape) == d; };
    const bool reduced = dims.empty() || std::any_of(dims.begin(), dims.end(), is_this);
    kept.push_back(reduced ? 1 : x.shape[d]);
    if (keepdim || !reduced) result.shape.push_back(kept.back());
  }
  std::vector<Values> groups(kept.numel());
  for_each_index(x.shape, [&](const Shape& index) { groups[offset_of(kept, index)].push_back(x[index]); });
  for (const Values& group : groups) result.values.push_back(formula(group));
  return result;
}

Array along(const Array& x, int64_t dim, int64_t length, const std::function<Values(const Values&)>& formula) {
  Array result{with(x.shape, dim, length)};
  result.values.resize(result.shape.numel());
  for_each_index(with(x.shape, dim, 1), [&](const Shape& start) {
    Values run;
    for (int64_t i = 0; i < x.shape[wrapped(dim, x.shape)]; ++i) run.push_back(x[with(start, dim, i)]);
    run = formula(run);
    for (int64_t i = 0; i < length; ++i) result.values[offset_of(result.shape, with(start, dim, i))] = run.at(i);
  });
  return result;
}

Array swapped(const Array& x, int64_t dim0, int64_t dim1) {
  const auto swap = [&](Shape shape) {
    std::swap(shape[wrapped(dim0, shape)], shape[wrapped(dim1, shape)]);
    return shape;
  };
  return generate(swap(x.shape), [&](const Shape& index) { return x[swap(index)]; });
}

Array product(const Array& a, const Array& b) {
  return generate(broadcast(with(a.shape, -1, 1), with(b.shape, -2, 1)), [&](const Shape& index) {
    const int64_t row = offset_of(a.shape, with(index, -1, 0));
    const int64_t column = offset_of(b.shape, with(index, -2, 0));
    double sum = 0;
    for (int64_t k = 0; k < a.shape.back(); ++k) sum += a.values[row + k] * b.values[column + k * b.shape.back()];
    return sum;
  });
}

Array log_probabilities(const Array& x, int64_t dim) {
  const auto difference = [](const Values& v) { return v[0] - v[1]; };
  const Array shifted = pointwise({x, reduce(x, dim, true, largest)}, difference);
  const Array powers = pointwise({shifted}, [](const Values& v) { return std::exp(v[0]); });
  const Array logs = reduce(powers, dim, true, [](const Values& v) { return std::log(total(v)); });
  return pointwise({shifted, logs}, difference);
}

double total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double largest(const Values& values) {
  double result = -std::numeric_limits<double>::infinity();
  for (const double value : values) {
    if (value > result || std::isnan(value)) result = value;
  }
  return result;
}

Shape with(Shape shape, int64_t dim, int64_t value) {
  shape[wrapped(dim, shape)] = value;
  return shape;
}

size_t wrapped(int64_t dim, const Shape& shape) { return dim < 0 ? shape.size() + dim : dim; }

}  // namespace wick::test
