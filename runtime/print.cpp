// Tensors and shapes as text.
#include <charconv>
#include <iterator>
#include <ostream>

#include "runtime/fail.h"
#include "wick/tensor.h"

namespace wick {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kShownAtEachEnd = 3;
constexpr std::string_view kOpening = "tensor(";

std::string element_text(Scalar value) {
  if (value.dtype() == kBool) return value.to<bool>() ? "true" : "false";
  if (value.dtype() == kInt64) return concat(value.to<int64_t>());
  char text[32];
  return {text, std::to_chars(std::begin(text), std::end(text), value.to<double>(), std::chars_format::general, 5).ptr};
}

std::string values_text(const Tensor& x, size_t indent, bool shorten) {
  if (x.dim() == 0) return element_text(x.item());
  const std::string separator =
      x.dim() == 1 ? ", " : "," + std::string(x.dim() - 1, '\n') + std::string(indent + 1, ' ');
  std::string text = "[";
  for (int64_t i = 0; i < x.size(0); ++i) {
    if (i > 0) text += separator;
    if (shorten && i == kShownAtEachEnd && x.size(0) > 2 * kShownAtEachEnd) {
      text += "..." + separator;
      i = x.size(0) - kShownAtEachEnd;
    }
    text += values_text(x[i], indent + 1, shorten);
  }
  return text + "]";
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  const std::string values =
      tensor.numel() == 0 ? concat("[], size=", tensor.sizes())
                          : values_text(tensor.detach().cpu(), kOpening.size(), tensor.numel() > kMostShownWhole);
  return concat(kOpening, values, ", dtype=", tensor.dtype(), tensor.requires_grad() ? ", requires_grad=true)" : ")");
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << to_string(tensor); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace wick
