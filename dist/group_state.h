// What the copies of a process group share.
#pragma once

#include "dist/courier.h"
#include "runtime/fail.h"
#include "runtime/process_local.h"

namespace wick::dist {

[[noreturn]] inline void refuse_child() { fail("ProcessGroup", "a forked child cannot use its parent's group"); }

class ProcessGroup::State {
 public:
  State(const GroupOptions& given, Courier::Connect connect)
      : options(given), courier_(std::make_unique<Courier>(given, connect)) {}

  Courier& courier() const {
    Courier* courier = courier_.get();
    if (courier == nullptr) refuse_child();
    return *courier;
  }

  // The tensor itself, if it can travel as it is.
  Tensor staged(const Tensor& tensor, DType dtype) const {
    return tensor.detach().to(TensorOptions(options.device).dtype(dtype)).contiguous();
  }

  const GroupOptions options;

 private:
  ProcessLocal<Courier> courier_;
};

}  // namespace wick::dist
