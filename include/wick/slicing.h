// Python's indexing for Tensor::index() and Tensor::index_put_(), spelled as in LibTorch:
//
//   x[..., 1:-1, None, rows]   is   x.index({Ellipsis, Slice(1, -1), None, rows})
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "wick/tensor.h"

namespace wick::indexing {

/// A new dimension of size 1, or an open end of a Slice.
inline constexpr std::nullopt_t None = std::nullopt;

/// As many whole dimensions as the other indices leave.
inline constexpr struct EllipsisType {
} Ellipsis;

/// start:stop:step, with a positive step.
struct Slice {
  /// With no arguments it is Python's `:`.
  Slice(std::optional<int64_t> from = None, std::optional<int64_t> to = None, std::optional<int64_t> by = None)
      : start(from), stop(to), step(by.value_or(1)) {}

  std::optional<int64_t> start;  ///< The first position. A negative one counts from the end.
  std::optional<int64_t> stop;   ///< The first that is left out. Likewise.
  int64_t step;                  ///< The distance between those taken.
};

/// One entry of an index. An integer tensor lists positions, and a bool tensor marks them in as many dimensions as it
/// has. Several tensors are broadcast. Their dimensions stand in their place if they are adjacent, and else in front.
class Index {
 public:
  /// A position, which drops its dimension; a Slice; None; or Ellipsis.
  template <class T>
  requires(std::is_integral_v<T> && !std::is_same_v<T, bool>) Index(T position)
      : kind_(Kind::kInteger), integer_(static_cast<int64_t>(position)) {}
  Index(Slice range) : kind_(Kind::kSlice), slice_(range) {}
  Index(std::nullopt_t /*none*/) : kind_(Kind::kNone) {}
  Index(EllipsisType /*ellipsis*/) : kind_(Kind::kEllipsis) {}
  /// "...", the other spelling of Ellipsis.
  template <size_t N>
  Index(const char (&text)[N]) : kind_(Kind::kEllipsis) {
    if (std::string_view(text) != "...") throw Error("Index: the only text that is an index is \"...\"");
  }
  /// An integer or bool tensor.
  Index(Tensor positions) : kind_(Kind::kTensor), tensor_(std::move(positions)) {}

 private:
  friend class Selection;
  enum class Kind : uint8_t { kInteger, kSlice, kNone, kEllipsis, kTensor };

  Kind kind_;
  int64_t integer_ = 0;
  Slice slice_;
  Tensor tensor_;
};

}  // namespace wick::indexing
