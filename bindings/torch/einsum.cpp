// Einstein sums, as one batched matrix product for each further operand.
#include <algorithm>
#include <cctype>
#include <string>

#include "ATen/Functions.h"
#include "runtime/fail.h"

namespace at {
namespace {

using wick::fail;
using wick::Shape;

// A tensor with a letter for each dimension.
struct Term {
  Tensor tensor;
  std::string letters;

  Shape sizes(const std::string& some) const {
    Shape shape;
    for (const char letter : some) shape.push_back(tensor.sizes()[letters.find(letter)]);
    return shape;
  }

  // The dimensions of `order` in that order, summed over all others.
  Tensor arranged(const std::string& order) const {
    Shape dims;
    for (const char letter : order) dims.push_back(static_cast<int64_t>(letters.find(letter)));
    Shape others;
    for (size_t d = 0; d < letters.size(); ++d) {
      if (order.find(letters[d]) != std::string::npos) continue;
      others.push_back(static_cast<int64_t>(dims.size()));
      dims.push_back(static_cast<int64_t>(d));
    }
    return others.empty() ? tensor.permute(dims) : tensor.permute(dims).sum(others);
  }
};

// The letters that `set` has, or with `wanted` false those that it lacks.
std::string filter(std::string letters, const std::string& set, bool wanted = true) {
  std::erase_if(letters, [&](char letter) { return (set.find(letter) != std::string::npos) != wanted; });
  return letters;
}

// The product, summed over all letters but the `needed` ones.
Term contract(const Term& a, const Term& b, const std::string& needed) {
  const std::string shared = filter(a.letters, b.letters);
  if (a.sizes(shared) != b.sizes(shared)) {
    fail("einsum", "the sizes of '", shared, "' differ: ", a.sizes(shared), " and ", b.sizes(shared));
  }
  const std::string batch = filter(shared, needed);
  const std::string inner = filter(shared, needed, false);
  const std::string rows = filter(filter(a.letters, shared, false), needed);
  const std::string columns = filter(filter(b.letters, shared, false), needed);
  const auto matrices = [&](const Term& x, const std::string& down, const std::string& across) {
    return x.arranged(batch + down + across)
        .reshape({x.sizes(batch).numel(), x.sizes(down).numel(), x.sizes(across).numel()});
  };
  Shape shape = a.sizes(batch + rows);
  for (const int64_t size : b.sizes(columns)) shape.push_back(size);
  return {matmul(matrices(a, rows, inner), matrices(b, inner, columns)).reshape(shape), batch + rows + columns};
}

void check_letters(const std::string& letters) {
  for (const char letter : letters) {
    if (std::isalpha(static_cast<unsigned char>(letter)) == 0 || letters.find(letter) != letters.rfind(letter)) {
      fail("einsum", "expected different letters, got '", letters, "'; diagonals and ellipses are not supported");
    }
  }
}

}  // namespace

Tensor einsum(std::string equation, const std::vector<Tensor>& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow);
  if (std::count(inputs.begin(), inputs.end(), ',') + 1 != std::ssize(operands)) {
    fail("einsum", "'", equation, "' does not name ", operands.size(), " operands");
  }
  std::vector<Term> terms;
  size_t start = 0;
  for (const Tensor& x : operands) {
    const std::string letters = inputs.substr(start, inputs.find(',', start) - start);
    check_letters(letters);
    if (letters.size() != x.sizes().size()) fail("einsum", "'", letters, "' does not fit ", x.sizes());
    terms.push_back({x, letters});
    start += letters.size() + 1;
  }

  // With no arrow, the result has the letters that occur once, in alphabetical order.
  std::string output = arrow == std::string::npos ? inputs : equation.substr(arrow + 2);
  if (arrow == std::string::npos) {
    std::erase_if(output, [&](char letter) { return letter == ',' || inputs.find(letter) != inputs.rfind(letter); });
    std::sort(output.begin(), output.end());
  }
  check_letters(output);
  if (filter(output, inputs) != output) fail("einsum", "no operand has '", filter(output, inputs, false), "'");

  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].letters;
    result = contract(result, terms[i], needed);
  }
  return result.arranged(output);
}

}  // namespace at
