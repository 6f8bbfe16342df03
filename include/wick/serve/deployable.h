// What a server needs of a model: what it takes, what it gives, and a function between the two.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "wick/tensor.h"

namespace wick::serve {

/// One input or output of a model.
struct TensorSpec {
  std::string name;        ///< As requests and replies spell it.
  Shape shape;             ///< -1 stands for any size.
  DType dtype = kFloat32;  ///< Of its numbers.
  bool is_text = false;   ///< Its elements are strings, which clients know as BYTES. The dtype then counts for nothing.
  bool optional = false;  ///< Whether a request may leave this input out.
  int64_t max_string_bytes = INT32_MAX;  ///< A request with a longer string for this input is refused unread.
};

/// A tensor of numbers, or of strings.
class Value {
 public:
  /// Shares the tensor's data.
  Value(Tensor numbers);
  /// In one dimension, or row-major in a shape.
  Value(std::vector<std::string> strings);
  Value(std::vector<std::string> strings, const Shape& shape);

  /// Whether it holds strings.
  bool is_text() const { return !numbers_.defined(); }
  /// The shape, of either kind.
  const Shape& sizes() const { return is_text() ? shape_ : numbers_.sizes(); }
  /// tensor() and strings() throw if the value is of the other kind.
  const Tensor& tensor() const;
  const std::vector<std::string>& strings() const;

 private:
  Tensor numbers_;
  std::vector<std::string> strings_;
  Shape shape_;
};

/// Inputs or outputs, by the names of their specs.
using Values = std::map<std::string, Value>;

/// The request is at fault. The client gets status 400, where any other exception gives 500.
class InvalidRequest : public Error {
 public:
  using Error::Error;
};

/// A model that can be served. Put its modules in eval mode yourself.
class Deployable {
 public:
  virtual ~Deployable() = default;

  /// What infer() takes. A server checks each request against it.
  virtual std::vector<TensorSpec> inputs() const = 0;
  /// What infer() gives.
  virtual std::vector<TensorSpec> outputs() const = 0;
  /// Gives all outputs. A server calls it on one thread, with gradients off and with CPU inputs that fit the specs.
  virtual Values infer(const Values& inputs) = 0;

  /// Above 0, all shapes start with -1, and a server may join requests along that dimension up to so many rows. Each
  /// row of the outputs must then depend on its own row of the inputs alone.
  virtual int64_t max_batch_size() const { return 0; }
};

}  // namespace wick::serve
