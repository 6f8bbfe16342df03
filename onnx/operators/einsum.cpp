// Einstein sums. Ellipses, diagonals and broadcasts are spelled out here, and wick's einsum() does the rest.
#include <algorithm>
#include <map>

#include "onnx/operators/numbers.h"
#include "runtime/quote.h"

namespace wick::onnx {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
// The search for an order of products is at least cubic in their number.
constexpr size_t kMostOperands = 32;

// An ellipsis is a single dot here.
struct Equation {
  std::vector<std::string> inputs;
  std::string output;
  std::string spare_letters;  // those that it does not use
};

std::string term_of(const Setup& node, std::string text) {
  if (const size_t dots = text.find("..."); dots != std::string::npos && text.rfind('.') == dots + 2) {
    text.erase(dots, 2);
    if (text.find_first_not_of(kLetters) == dots && text.find_last_not_of(kLetters) == dots) return text;
  } else if (text.find_first_not_of(kLetters) == std::string::npos) {
    return text;
  }
  node.refuse("with an equation that is not letters and ellipses");
}

Equation equation_of(Setup& node) {
  std::string text = node.text("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  if (node.inputs() > kMostOperands) node.refuse("with more than ", kMostOperands, " inputs");
  if (std::ranges::count(left, ',') + 1 != static_cast<int64_t>(node.inputs())) {
    node.refuse("whose equation ", quote(text), " does not name ", node.inputs(), " inputs");
  }
  Equation equation;
  for (size_t start = 0; start <= left.size();) {
    const size_t end = std::min(left.find(',', start), left.size());
    equation.inputs.push_back(term_of(node, left.substr(start, end - start)));
    start = end + 1;
  }
  // With no arrow, the result has the ellipsis and then the letters that occur once.
  equation.output = arrow == std::string::npos ? "." : term_of(node, text.substr(arrow + 2));
  for (const char letter : kLetters) {
    if (arrow == std::string::npos && std::ranges::count(left, letter) == 1) equation.output += letter;
    if (text.find(letter) == std::string::npos) equation.spare_letters += letter;
  }
  return equation;
}

// Writes `count` letters for the ellipsis. The last dimension gets the same in every term, as in broadcasting.
std::string spelled_out(std::string term, size_t count, const std::string& spare) {
  const size_t dot = term.find('.');
  if (dot == std::string::npos) return term;
  if (count > spare.size()) stop("the equation leaves no letters for its ellipsis");
  return term.replace(dot, 1, spare.substr(spare.size() - count));
}

// Joins each two dimensions that have the same letter into their diagonal, which comes last.
void take_diagonals(Tensor& x, std::string& term) {
  for (size_t first = 0; first < term.size();) {
    const char letter = term[first];
    const size_t second = term.find(letter, first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    x = x.movedim(static_cast<int64_t>(second), -1).movedim(static_cast<int64_t>(first), -2);
    if (x.size(-1) != x.size(-2)) stop("a diagonal needs equal sizes, not ", x.size(-2), " and ", x.size(-1));
    x = x.flatten(-2).slice(-1, 0, {}, x.size(-1) + 1);
    term.erase(second, 1).erase(first, 1).push_back(letter);
  }
}

// A dimension of size 1 repeats to the size that its letter has elsewhere.
void broadcast(std::vector<Tensor>& operands, const std::vector<std::string>& terms) {
  std::map<char, int64_t> sizes;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (size_t d = 0; d < terms[i].size(); ++d) {
      if (operands[i].sizes()[d] != 1) sizes[terms[i][d]] = operands[i].sizes()[d];
    }
  }
  for (size_t i = 0; i < terms.size(); ++i) {
    Shape shape = operands[i].sizes();
    for (size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] == 1 && sizes.contains(terms[i][d])) shape[d] = sizes[terms[i][d]];
    }
    operands[i] = operands[i].expand(shape);
  }
}

// Matrix products take floats alone. Those of float64 are exact as long as the sum of the terms' sizes is.
Tensor einsum_of_integers(const std::string& equation, std::vector<Tensor> operands) {
  for (Tensor& x : operands) x = x.to(kFloat64);
  const Tensor result = einsum(equation, operands);
  for (Tensor& x : operands) x = abs(x);
  if (any(einsum(equation, operands) >= 0x1p53).item<bool>()) stop("products of integers must stay below 2^53");
  return result.to(kInt64);
}

Tensor evaluate(Equation equation, std::vector<Tensor> operands) {
  std::string text;
  size_t widest = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    std::string& term = equation.inputs[i];
    const Shape shape = operands[i].sizes();
    const bool has_dots = term.find('.') != std::string::npos;
    if (has_dots ? shape.size() + 1 < term.size() : shape.size() != term.size()) {
      stop("input ", i, " is ", shape, ", which does not fit the equation");
    }
    const size_t unnamed = has_dots ? shape.size() + 1 - term.size() : 0;
    widest = std::max(widest, unnamed);
    term = spelled_out(term, unnamed, equation.spare_letters);
    take_diagonals(operands[i], term);
    text += concat(i > 0 ? "," : "", term);
  }
  text += "->" + spelled_out(equation.output, widest, equation.spare_letters);
  broadcast(operands, equation.inputs);
  const bool needs_floats = operands.size() > 1 && !operands[0].is_floating_point();
  return typed_like(needs_floats ? einsum_of_integers(text, operands) : einsum(text, operands), operands[0]);
}

Run prepare_einsum(Setup& node) {
  return [equation = equation_of(node)](Call& c) { c.set(evaluate(equation, c.tensors())); };
}

}  // namespace

WICK_ONNX_OPERATOR(Einsum, 12, {1, kMany}, prepare_einsum);

}  // namespace wick::onnx
