// Rounds a matrix: by itself, or by what is known of its layer's input.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "wick/compact.h"

namespace wick::models {

// The weight of a linear layer or an embedding, and the type that it is to have.
struct Conversion {
  std::string name;  // in the network
  CompactMatrix held;
  WeightType type;
};

// Called between steps of the work. It may throw.
using Tick = std::function<void()>;

// With the least squared error in the weights.
CompactMatrix convert(const Conversion& matrix, const Tick& tick);

// What a linear layer is given for some tokens.
struct LayerInput {
  Tensor x;
  Tensor residual;  // added to its output, or undefined
};

// For matrices that share their input z. A weight W is rounded to the Q with the least |(W - Q) z|^2, which is GPTQ
// with the Hessian H = z^T z. A matrix that adds to the residual also makes up for the drift d, which is what that sum
// has lost to the rounding before it: its target is W + d^T z H^-1.
class Hessian {
 public:
  explicit Hessian(std::vector<Conversion> matrices) : matrices_(std::move(matrices)) {}

  // From the model as far as it has been rounded and, for a single matrix with a residual, also from the source.
  void add(const LayerInput& rounded, const std::optional<LayerInput>& exact);
  // The matrices in their block formats. With fewer `samples`, less of what has been added is believed.
  std::vector<CompactMatrix> round(int64_t samples, const Tick& tick);

 private:
  std::vector<Conversion> matrices_;
  Tensor lower_;  // of H, with something else above the diagonal
  Tensor drift_;  // d^T z
};

}  // namespace wick::models
