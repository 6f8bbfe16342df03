// Fine-tunes an ONNX model on tensors. docs/onnx-training.md gives the defaults.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "wick/onnx/tuning.h"
#include "wick/safetensors.h"
#include "wick/train/fit.h"

namespace wick::train {

/// What compares a model's first output with the target.
enum class Loss : uint8_t {
  kCrossEntropy,  ///< The target has the number of each class, or the probabilities of all.
  kMse,           ///< The mean squared error.
};

/// A graph's inputs by name, and "target". Each has one example for each first index.
struct TensorSet {
  /// A safetensors file, which is read a few examples at a time.
  static TensorSet open(const std::string& path);
  /// Tensors in memory, which it shares.
  static TensorSet of(const NamedTensors& tensors);

  std::string where;                                       ///< What a message about it starts with.
  std::map<std::string, safetensors::TensorInfo> tensors;  ///< Their types and shapes.
  /// Gives some examples of one, or all of it if it has no dimensions. Threads may call it at once.
  std::function<Tensor(const std::string& name, int64_t first, int64_t count)> read;
};

/// The options of fit_onnx(). An empty one comes from the run being resumed, or else is as in onnx::Tuning.
struct OnnxOptions {
  std::string model;                     ///< The file to start from.
  Loss loss = Loss::kCrossEntropy;       ///< It also decides the score: the accuracy, or the mean squared error.
  std::optional<onnx::Tune> tune{};      ///< What learns.
  std::optional<std::string> targets{};  ///< Patterns that narrow that.
  std::optional<int64_t> classes{};      ///< Of a new head.
  std::optional<int64_t> rank{};         ///< The adapters'. It implies kLora, as does the next.
  std::optional<double> alpha{};         ///< They count alpha / rank times.
  /// The share that stands in for a missing dev set: 0.1 up to 1,000 examples, but none of fewer than 100 in all.
  std::optional<double> holdout{};
};

/// Runs fit(), and leaves the best model as model.onnx in the folder. All data is checked before the first step.
Progress fit_onnx(const TensorSet& train, const std::optional<TensorSet>& dev, const FitOptions& options,
                  const OnnxOptions& onnx);

}  // namespace wick::train
