// The assertions that all tests share. Each reports a failure at the line that called it.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <string_view>

#include "wick/tensor.h"

namespace wick::test {

// Empty if the shapes are the same and |actual - expected| <= atol + rtol * |expected| everywhere, and otherwise a
// description of the worst element. Values are compared on the host in double, so the dtypes may differ. A NaN or an
// infinity passes only where the same is expected.
std::string mismatch(const Tensor& actual, const Tensor& expected, double rtol, double atol);

// Fails if there is a mismatch().
void check_close(const Tensor& actual, const Tensor& expected, double rtol = 1e-5, double atol = 1e-6,
                 const char* file = __builtin_FILE(), int line = __builtin_LINE());

// Fails unless `callable` throws a wick::Error whose message contains `part`.
void check_throws(const std::function<void()>& callable, std::string_view part, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE());

// Prints why the present test case cannot run here, and has ctest list it as skipped. Return after calling it.
void skip(std::string_view reason);

// Whether any test case has called skip().
bool any_skipped();

}  // namespace wick::test
