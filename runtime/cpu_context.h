// Joins the kernels to the thread pool and the allocator.
#pragma once

#include "kernels/context.h"

namespace wick {

// What set_kernel_variant() has chosen, for any device.
kernels::Backend preferred_backend();

// The context of one kernel call. It reads the thread count once, so that scratch sized by workers() stays enough.
class CpuContext final : public kernels::Context {
 public:
  CpuContext();

  int workers() const override { return workers_; }
  void run(int64_t count, kernels::Job job) const override;
  void* allocate(int64_t bytes) const override;
  void release(void* memory) const noexcept override;
  kernels::Backend preferred() const override;
  bool supports(kernels::Backend backend) const override;
  const kernels::Gpu* gpu() const override { return nullptr; }

 private:
  int workers_;
};

}  // namespace wick
