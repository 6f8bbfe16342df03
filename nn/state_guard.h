// Makes a change to a module's tensors all or none.
#pragma once

#include <map>

#include "runtime/tensor_impl.h"

namespace wick::nn {

// Unless commit() is called, its destructor points each kept tensor at the data and the gradient that it had. It copies
// nothing, so it undoes set_data() but no write in place, and the old memory is in use for as long as it lives.
class StateGuard {
 public:
  StateGuard() = default;
  ~StateGuard();
  StateGuard(const StateGuard&) = delete;
  StateGuard& operator=(const StateGuard&) = delete;

  // Gives the data that the tensor had when it was first kept.
  const TensorData& keep(const Tensor& tensor);
  // Tensors that shared memory, and have each been converted or moved to another device since, share it again.
  void tie_again() const;
  void commit() { kept_.clear(); }

 private:
  struct Kept {
    Tensor tensor;
    TensorData data;
    Tensor grad;
  };
  std::map<const TensorImpl*, Kept> kept_;
};

}  // namespace wick::nn
