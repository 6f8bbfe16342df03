// Einstein sums, as one batched matrix product for each further operand.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "runtime/autograd/views.h"
#include "runtime/fail.h"
#include "wick/ops.h"

namespace wick {
namespace {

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

// The letters that the output, or any term but the two, still needs.
std::string needed_after(const std::vector<Term>& terms, size_t a, size_t b, std::string output) {
  for (size_t i = 0; i < terms.size(); ++i) {
    if (i != a && i != b) output += terms[i].letters;
  }
  return output;
}

// Replaces the two terms whose product is smallest with that product. From left to right, "i,j,j->i" would go through
// a matrix.
void contract_smallest(std::vector<Term>& terms, const std::string& output) {
  std::pair<size_t, size_t> best(0, 1);
  double fewest = HUGE_VAL;
  for (size_t a = 0; a < terms.size(); ++a) {
    for (size_t b = a + 1; b < terms.size(); ++b) {
      const std::string needed = needed_after(terms, a, b, output);
      const Shape first = terms[a].sizes(filter(terms[a].letters, needed));
      const Shape second = terms[b].sizes(filter(filter(terms[b].letters, terms[a].letters, false), needed));
      const double count = static_cast<double>(first.numel()) * static_cast<double>(second.numel());
      if (count < fewest) best = {a, b};
      fewest = std::min(fewest, count);
    }
  }
  const auto [a, b] = best;
  terms[a] = contract(terms[a], terms[b], needed_after(terms, a, b, output));
  terms.erase(terms.begin() + static_cast<int64_t>(b));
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

  if (terms.size() == 1) return terms[0].arranged(output);  // which may be a view, as in LibTorch
  while (terms.size() > 1) contract_smallest(terms, output);
  return as_new_tensor(terms[0].arranged(output));
}

}  // namespace wick
