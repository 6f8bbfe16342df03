// Runs a kernel on each of many tensors, which a GPU does in one launch.
#pragma once

#include <array>
#include <span>

#include "runtime/op.h"

namespace wick::optim {

// Runs the kernel with arguments_of(item) for each item, `together` or in order. It takes no memory of the host.
template <class Args, class Items, class ArgumentsOf>
void run_for_each(const char* op, Device device, const kernels::Kernel<Args>& kernel, const Items& items, bool together,
                  const ArgumentsOf& arguments_of) {
  // Only a launch that is shared repays setting up the table, which is 18 KB for Adam.
  if (!together || !device.is_cuda() || items.size() == 1) {
    for (const auto& item : items) run_kernel(op, device, kernel, arguments_of(item));
    return;
  }
  std::array<Args, 128> calls;
  for (auto item = items.begin(); item != items.end();) {
    size_t count = 0;
    while (item != items.end() && count < calls.size()) calls[count++] = arguments_of(*item++);
    run_kernel_on_each(op, device, kernel, std::span(calls).first(count));
  }
}

}  // namespace wick::optim
