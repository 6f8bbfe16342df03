// The choices that options take, such as torch::kMean. Each has a type of its own, so a wrong one does not compile.
#pragma once

#include <variant>

#define WICK_TORCH_CHOICE(Name, wick_name)            \
  namespace enumtype {                                \
  struct Name {                                       \
    static constexpr const char* kName = #Name;       \
    static constexpr const char* kText = (wick_name); \
  };                                                  \
  }                                                   \
  inline constexpr enumtype::Name Name {}

namespace torch {

/// Reductions of losses.
WICK_TORCH_CHOICE(kNone, "none");
WICK_TORCH_CHOICE(kMean, "mean");
WICK_TORCH_CHOICE(kSum, "sum");
WICK_TORCH_CHOICE(kBatchMean, "batchmean");

/// Padding.
WICK_TORCH_CHOICE(kZeros, "zeros");
WICK_TORCH_CHOICE(kConstant, "constant");
WICK_TORCH_CHOICE(kReflect, "reflect");
WICK_TORCH_CHOICE(kReplicate, "replicate");
WICK_TORCH_CHOICE(kCircular, "circular");
WICK_TORCH_CHOICE(kValid, "valid");
WICK_TORCH_CHOICE(kSame, "same");

/// Interpolation, with kLinear below.
WICK_TORCH_CHOICE(kNearest, "nearest");
WICK_TORCH_CHOICE(kNearestExact, "nearest-exact");
WICK_TORCH_CHOICE(kBilinear, "bilinear");
WICK_TORCH_CHOICE(kBicubic, "bicubic");
WICK_TORCH_CHOICE(kTrilinear, "trilinear");
WICK_TORCH_CHOICE(kArea, "area");

/// Nonlinearities, and the fans of initialization.
WICK_TORCH_CHOICE(kLinear, "linear");
WICK_TORCH_CHOICE(kConv1D, "conv1d");
WICK_TORCH_CHOICE(kConv2D, "conv2d");
WICK_TORCH_CHOICE(kConv3D, "conv3d");
WICK_TORCH_CHOICE(kConvTranspose1D, "conv_transpose1d");
WICK_TORCH_CHOICE(kConvTranspose2D, "conv_transpose2d");
WICK_TORCH_CHOICE(kConvTranspose3D, "conv_transpose3d");
WICK_TORCH_CHOICE(kSigmoid, "sigmoid");
WICK_TORCH_CHOICE(kTanh, "tanh");
WICK_TORCH_CHOICE(kReLU, "relu");
WICK_TORCH_CHOICE(kGELU, "gelu");
WICK_TORCH_CHOICE(kLeakyReLU, "leaky_relu");
WICK_TORCH_CHOICE(kFanIn, "fan_in");
WICK_TORCH_CHOICE(kFanOut, "fan_out");

namespace enumtype {
/// The name of the choice that a variant holds: "kMean".
template <class... Choices>
const char* get_enum_name(const std::variant<Choices...>& choice) {
  constexpr const char* kNames[] = {Choices::kName...};
  return kNames[choice.index()];
}
}  // namespace enumtype

namespace detail {
// The same as wick's ops spell it: "mean".
template <class... Choices>
const char* text_of(const std::variant<Choices...>& choice) {
  constexpr const char* kTexts[] = {Choices::kText...};
  return kTexts[choice.index()];
}
}  // namespace detail

}  // namespace torch

#undef WICK_TORCH_CHOICE
