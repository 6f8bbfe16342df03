// What of an ONNX model learns. docs/onnx-training.md has the rules.
#pragma once

#include <cstdint>
#include <string>

namespace wick::onnx {

/// What learns, beside a new head.
enum class Tune : uint8_t {
  kAll,   ///< The weights themselves, but no constants, such as batch norm's statistics or the bounds of a Clip.
  kHead,  ///< Only the last MatMul, Gemm or Conv before the first output, and its bias.
  kLora,  ///< An adapter for the weight of each MatMul and Gemm, and of each Conv of one group.
};

/// The options of Model::tune().
struct Tuning {
  Tune tune = Tune::kAll;  ///< What learns.
  /// Narrows kAll and kLora to the weights that match one of these patterns, by their own name or that of a node that
  /// reads them, as in "features.12.*,/classifier/*". With kAll, a whole name picks any float constant too.
  std::string targets{};
  int64_t classes = 0;  ///< Other than 0, a new head with so many outputs replaces the old one.
  int64_t rank = 8;     ///< That of the adapters.
  double alpha = 0;     ///< They count alpha / rank times. 0 stands for twice the rank.
};

}  // namespace wick::onnx
