// One item of a dataset, or a batch of them.
#pragma once

#include <utility>

#include "torch/types.h"

namespace torch::data {

/// An input with the answer that a model should give for it.
template <class Data = Tensor, class Target = Tensor>
struct Example {
  using DataType = Data;
  using TargetType = Target;

  Example() = default;
  Example(Data given_data, Target given_target) : data(std::move(given_data)), target(std::move(given_target)) {}

  Data data;
  Target target;
};

namespace example {
using NoTarget = void;
}  // namespace example

/// One without a target converts to and from its data.
template <class Data>
struct Example<Data, example::NoTarget> {
  using DataType = Data;
  using TargetType = example::NoTarget;

  Example() = default;
  Example(Data given_data) : data(std::move(given_data)) {}
  operator Data&() { return data; }
  operator const Data&() const { return data; }

  Data data;
};

using TensorExample = Example<Tensor, example::NoTarget>;

}  // namespace torch::data
