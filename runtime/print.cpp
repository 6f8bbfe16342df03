// Tensors and shapes as text, laid out by PyTorch's rules.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <ostream>

#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "runtime/ops/sparse.h"

namespace wick {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kShownAtEachEnd = 3;
constexpr size_t kLineWidth = 80;
constexpr int kDecimals = 4;
constexpr std::string_view kOpening = "tensor(";

// Gives all values of a tensor one notation and one width.
class Notation {
 public:
  explicit Notation(const std::vector<Scalar>& values) {
    std::vector<Scalar> telling;  // zeros, infinities and NaN suit any notation
    double smallest = HUGE_VAL;
    double largest = 0;
    for (const Scalar& value : values) {
      const double size = std::abs(value.to<double>());
      if (value.dtype() == kFloat64 && (size == 0 || !std::isfinite(size))) continue;
      telling.push_back(value);
      smallest = std::min(smallest, size);
      largest = std::max(largest, size);
      whole_ = whole_ && size == std::floor(size);
    }
    scientific_ = largest / smallest > 1000 || largest > 1e8 || smallest < 1e-4;
    for (const Scalar& value : telling) width_ = std::max(width_, bare(value).size());
  }

  size_t width() const { return width_; }

  std::string operator()(const Scalar& value) const {
    const std::string text = bare(value);
    return std::string(width_ - std::min(width_, text.size()), ' ') + text;
  }

 private:
  std::string bare(const Scalar& value) const {
    if (value.dtype() == kBool) return value.to<bool>() ? "True" : "False";
    if (value.dtype() == kInt64) return concat(value.to<int64_t>());
    const auto x = value.to<double>();
    if (!std::isfinite(x)) return std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf";
    const bool pointless = whole_ && !scientific_;
    char text[32];
    const auto format = scientific_ ? std::chars_format::scientific : std::chars_format::fixed;
    char* end = std::to_chars(std::begin(text), std::end(text), x, format, pointless ? 0 : kDecimals).ptr;
    return std::string(text, end) + (pointless ? "." : "");
  }

  bool whole_ = true;
  bool scientific_ = false;
  size_t width_ = 1;
};

// The positions to show of a dimension. -1 stands for the dots.
std::vector<int64_t> shown(int64_t size, bool shorten) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < size; ++i) {
    const bool skips = shorten && i == kShownAtEachEnd && size > 2 * kShownAtEachEnd;
    positions.push_back(skips ? -1 : i);
    if (skips) i = size - kShownAtEachEnd - 1;
  }
  return positions;
}

void collect(const Tensor& x, bool shorten, std::vector<Scalar>& values) {
  if (x.dim() == 0) return values.push_back(x.item());
  for (const int64_t i : shown(x.size(0), shorten)) {
    if (i >= 0) collect(x[i], shorten, values);
  }
}

std::string values_text(const Tensor& x, size_t indent, bool shorten, const Notation& notation) {
  if (x.dim() == 0) return notation(x.item());
  const bool is_row = x.dim() == 1;
  const size_t per_line = is_row ? std::max<size_t>((kLineWidth - indent) / (notation.width() + 2), 1) : 1;
  const std::string new_line = "," + std::string(is_row ? 1 : x.dim() - 1, '\n') + std::string(indent + 1, ' ');
  std::string text = "[";
  size_t count = 0;
  for (const int64_t i : shown(x.size(0), shorten)) {
    if (count > 0) text += count % per_line == 0 ? new_line : ", ";
    text += i >= 0 ? values_text(x[i], indent + 1, shorten, notation) : is_row ? " ..." : "...";
    ++count;
  }
  return text + "]";
}

// The values in brackets, for a line that is already `indent` characters long.
std::string array_text(const Tensor& tensor, size_t indent) {
  if (tensor.numel() == 0) return "[]";
  const Tensor x = tensor.detach().cpu();
  const bool shorten = x.numel() > kMostShownWhole;
  std::vector<Scalar> values;
  collect(x, shorten, values);
  return values_text(x, indent, shorten, Notation(values));
}

std::string size_remark(const Tensor& x) {
  const std::string sizes = to_string(x.sizes());
  return concat("size=(", sizes.substr(1, sizes.size() - 2), x.dim() == 1 ? ",)" : ")");
}

std::string sparse_part_text(std::string_view name, const Tensor& part) {
  const std::string opening = concat(name, "=", kOpening);
  const std::string remark = part.numel() == 0 ? ", " + size_remark(part) : "";
  return concat(opening, array_text(part, kOpening.size() + opening.size()), remark, ")");
}

// What the values alone do not tell.
std::vector<std::string> remarks(const Tensor& x) {
  std::vector<std::string> parts;
  const bool is_empty = x.numel() == 0 && !x.is_sparse();
  if (!x.device().is_cpu()) parts.push_back(concat("device='", x.device(), "'"));
  if (x.is_sparse() || (is_empty && x.dim() != 1)) parts.push_back(size_remark(x));
  if (x.is_sparse()) parts.push_back(concat("nnz=", x.nnz()));
  if (x.dtype() != kFloat32 && (is_empty || (x.dtype() != kInt64 && x.dtype() != kBool))) {
    parts.push_back(concat("dtype=", x.dtype()));
  }
  if (x.is_sparse()) parts.emplace_back("layout=sparse_coo");
  if (x.requires_grad()) {
    parts.push_back(x.is_leaf() ? "requires_grad=True" : concat("grad_fn=<", gradient_edge(x).node->name, ">"));
  }
  return parts;
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  const std::string new_line = ",\n" + std::string(kOpening.size(), ' ');
  std::string text(kOpening);
  if (tensor.is_sparse()) {
    text += sparse_part_text("indices", tensor.impl().sparse->indices) + new_line;
    text += sparse_part_text("values", stored_values(tensor));
  } else {
    text += array_text(tensor, kOpening.size());
  }
  size_t column = text.size() - (text.rfind('\n') + 1) + 2;  // with room for the comma and the bracket
  if (tensor.is_sparse()) column = kLineWidth;
  for (const std::string& remark : remarks(tensor)) {
    const bool wraps = column + remark.size() + 2 > kLineWidth;
    text += (wraps ? new_line : ", ") + remark;
    column = (wraps ? kOpening.size() : column + 2) + remark.size();
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << to_string(tensor); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace wick
