// Compares tensors and error messages, and keeps track of skipped tests.
#include "tests/support/check.h"

#include <cmath>
#include <iostream>
#include <limits>
#include <sstream>
#include <vector>

namespace wick::test {
namespace {

bool skipped = false;

// By how much the difference exceeds the tolerance. It is positive for a mismatch, and never NaN.
double excess(double actual, double expected, double rtol, double atol) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return std::numeric_limits<double>::infinity();
  return std::abs(actual - expected) - (atol + rtol * std::abs(expected));
}

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (size_t dim = shape.size(); dim-- > 0; index /= shape[dim]) position[dim] = index % shape[dim];
  return position;
}

void report(const std::string& problem, const char* file, int line) {
  if (problem.empty()) {
    CHECK(problem.empty());  // so that the summary counts the assertion
  } else {
    ADD_FAIL_CHECK_AT(file, line, problem);
  }
}

std::string wrong_error(const std::function<void()>& callable, std::string_view part) {
  const std::string wanted = "expected a wick::Error with \"" + std::string(part) + "\", but ";
  try {
    callable();
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.find(part) != std::string::npos ? "" : wanted + "it says: " + message;
  } catch (const std::exception& error) {
    return wanted + "got another exception: " + error.what();
  }
  return wanted + "nothing was thrown";
}

}  // namespace

std::string mismatch(const Tensor& actual, const Tensor& expected, double rtol, double atol) {
  if (!actual.defined()) return "the actual tensor is undefined";
  if (!expected.defined()) return "the expected tensor is undefined";
  if (actual.sizes() != expected.sizes()) {
    return "the shape is " + to_string(actual.sizes()) + ", expected " + to_string(expected.sizes());
  }
  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  size_t wrong = 0;
  size_t worst = 0;
  double worst_excess = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double over = excess(got[i], wanted[i], rtol, atol);
    if (over > 0) ++wrong;
    if (over > worst_excess) {
      worst = i;
      worst_excess = over;
    }
  }
  if (wrong == 0) return "";

  std::ostringstream text;
  text.precision(10);
  text << wrong << " of " << got.size() << " elements differ (rtol " << rtol << ", atol " << atol
       << "); the worst is at " << to_string(position_of(static_cast<int64_t>(worst), actual.sizes())) << ": "
       << got[worst] << ", expected " << wanted[worst];
  return text.str();
}

void check_close(const Tensor& actual, const Tensor& expected, double rtol, double atol, const char* file, int line) {
  report(mismatch(actual, expected, rtol, atol), file, line);
}

void check_throws(const std::function<void()>& callable, std::string_view part, const char* file, int line) {
  report(wrong_error(callable, part), file, line);
}

void skip(std::string_view reason) {
  std::cout << "SKIPPED: " << reason << '\n';
  skipped = true;
}

bool any_skipped() { return skipped; }

}  // namespace wick::test
