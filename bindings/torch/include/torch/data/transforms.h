// What a dataset's map() applies to its batches.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "torch/data/example.h"
#include "wick/ops/indexing.h"

namespace torch::detail {
// The values as float32 [count, 1, 1].
Tensor per_channel(ArrayRef<double> values);
Tensor normalized(const Tensor& input, const Tensor& mean, const Tensor& stddev);
}  // namespace torch::detail

namespace torch::data::transforms {

/// Changes a whole batch.
template <class InputBatch, class OutputBatch>
class BatchTransform {
 public:
  using InputBatchType = InputBatch;
  using OutputBatchType = OutputBatch;

  virtual ~BatchTransform() = default;
  virtual OutputBatch apply_batch(InputBatch batch) = 0;
};

/// Changes each example.
template <class Input, class Output>
class Transform : public BatchTransform<std::vector<Input>, std::vector<Output>> {
 public:
  using InputType = Input;
  using OutputType = Output;

  virtual Output apply(Input input) = 0;

  std::vector<Output> apply_batch(std::vector<Input> batch) override;
};

template <class Input, class Output>
std::vector<Output> Transform<Input, Output>::apply_batch(std::vector<Input> batch) {
  std::vector<Output> outputs;
  outputs.reserve(batch.size());
  for (auto&& input : batch) outputs.push_back(apply(std::move(input)));
  return outputs;
}

/// Changes the data of each example, and leaves its target.
template <class Target = Tensor>
class TensorTransform : public Transform<Example<Tensor, Target>, Example<Tensor, Target>> {
 public:
  using E = Example<Tensor, Target>;

  virtual Tensor operator()(Tensor input) = 0;

  E apply(E input) override {
    input.data = (*this)(std::move(input.data));
    return input;
  }
};

// The same three from functions.
/// Calls a function on each whole batch.
template <class Input, class Output = Input>
class BatchLambda : public BatchTransform<Input, Output> {
 public:
  using FunctionType = std::function<Output(Input)>;
  explicit BatchLambda(FunctionType function) : function_(std::move(function)) {}
  Output apply_batch(Input batch) override { return function_(std::move(batch)); }

 private:
  FunctionType function_;
};

/// Calls a function on each example.
template <class Input, class Output = Input>
class Lambda : public Transform<Input, Output> {
 public:
  using FunctionType = std::function<Output(Input)>;
  explicit Lambda(FunctionType function) : function_(std::move(function)) {}
  Output apply(Input input) override { return function_(std::move(input)); }

 private:
  FunctionType function_;
};

/// Calls a function on each example's data, and leaves its target alone.
template <class Target = Tensor>
class TensorLambda : public TensorTransform<Target> {
 public:
  using FunctionType = std::function<Tensor(Tensor)>;
  explicit TensorLambda(FunctionType function) : function_(std::move(function)) {}
  Tensor operator()(Tensor input) override { return function_(std::move(input)); }

 private:
  FunctionType function_;
};

/// (x - mean) / stddev for images [C, H, W], with one value of each or one for each channel.
template <class Target = Tensor>
struct Normalize : TensorTransform<Target> {
  Normalize(ArrayRef<double> means, ArrayRef<double> stddevs)
      : mean(torch::detail::per_channel(means)), stddev(torch::detail::per_channel(stddevs)) {}
  Tensor operator()(Tensor input) override { return torch::detail::normalized(input, mean, stddev); }

  Tensor mean, stddev;
};

/// Makes one value of a batch.
template <class T, class Batch = std::vector<T>>
using Collation = BatchTransform<Batch, T>;
template <class T, class Batch = std::vector<T>>
using Collate = BatchLambda<Batch, T>;

/// Stacks the data of the examples, and their targets if they have any.
template <class T = Example<>>
struct Stack : Collation<T> {
  T apply_batch(std::vector<T> examples) override;
};

template <class T>
T Stack<T>::apply_batch(std::vector<T> examples) {
  const auto stacked = [&](Tensor T::*part) {
    std::vector<Tensor> parts;
    parts.reserve(examples.size());
    for (T& example : examples) parts.push_back(std::move(example.*part));
    return wick::stack(parts);
  };
  T batch;
  batch.data = stacked(&T::data);
  if constexpr (requires { batch.target; }) batch.target = stacked(&T::target);
  return batch;
}

// The library has compiled the usual ones.
extern template class Transform<Example<>, Example<>>;
extern template struct Stack<>;

}  // namespace torch::data::transforms
