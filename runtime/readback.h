// A number on its way from a device to the host. Several can be fetched with one wait, which a GPU's step can afford.
#pragma once

#include <optional>

#include "wick/cuda.h"

namespace wick {

class Readback {
 public:
  // Starts to fetch a tensor of one element, which must not be changed on the CPU meanwhile.
  explicit Readback(const Tensor& number) : host_(number.detach().to(kCPU, /*non_blocking=*/true)) {
    if (number.is_cuda()) arrived_ = cuda::current_stream(number.device()).record_event();
  }

  // It waits only if nothing has waited for the stream since.
  double value() const {
    if (arrived_) arrived_->synchronize();
    return host_.item<double>();
  }

 private:
  Tensor host_;
  std::optional<cuda::Event> arrived_;
};

}  // namespace wick
