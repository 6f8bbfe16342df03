// Plain arrays of doubles, in which the table's references are written. They share no arithmetic with wick.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "wick/shape.h"

namespace wick::test {

using Values = std::vector<double>;

struct Array {
  Shape shape;
  Values values;  // row-major

  // The element at `index`, which is broadcast: it may be longer than the shape, and anything where a size is 1.
  double operator[](const Shape& index) const;
};

// The array whose element at each index is formula(index).
Array generate(const Shape& shape, const std::function<double(const Shape&)>& formula);

// formula({a, b, ...}) of the broadcast arrays' elements.
Array pointwise(const std::vector<Array>& arrays, const std::function<double(const Values&)>& formula);

// formula(values) of each group of elements that differ only in `dims`, or of all elements if there are no `dims`.
Array reduce(const Array& x, const Shape& dims, bool keepdim, const std::function<double(const Values&)>& formula);

// Each run of elements along `dim` replaced by formula(run), which must have `length` values.
Array along(const Array& x, int64_t dim, int64_t length, const std::function<Values(const Values&)>& formula);

// `x` with two dimensions swapped. Here and above, negative dimensions count from the end.
Array swapped(const Array& x, int64_t dim0, int64_t dim1);

// The products of matrices [..., m, k] and [..., k, n], whose leading dimensions are broadcast.
Array product(const Array& a, const Array& b);

// The logarithm of softmax along `dim`.
Array log_probabilities(const Array& x, int64_t dim);

double total(const Values& values);
// The largest value, or NaN if there is one.
double largest(const Values& values);
// The value moved into the range. NaN stays.
inline double clamped(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

// `shape`, which may also be an index, with another value at `dim`.
Shape with(Shape shape, int64_t dim, int64_t value);
// The position of `dim` in `shape`.
size_t wrapped(int64_t dim, const Shape& shape);

}  // namespace wick::test
