// Points tensors back at their old data, or at one converted copy of the memory that they shared.
#include "nn/state_guard.h"

#include <vector>

namespace wick::nn {

StateGuard::~StateGuard() {
  for (const auto& [impl, kept] : kept_) {
    static_cast<TensorData&>(kept.tensor.impl()) = kept.data;
    kept.tensor.mutable_grad() = kept.grad;
  }
}

const TensorData& StateGuard::keep(const Tensor& tensor) {
  return kept_.emplace(&tensor.impl(), Kept{tensor, tensor.impl(), tensor.grad()}).first->second.data;
}

void StateGuard::tie_again() const {
  std::map<const Storage*, std::vector<const Kept*>> moved;
  for (const auto& [impl, kept] : kept_) {
    if (impl->storage != kept.data.storage && !impl->sparse) moved[kept.data.storage.get()].push_back(&kept);
  }
  for (const auto& [storage, sharers] : moved) {
    if (sharers.size() < 2) continue;
    TensorData all = sharers[0]->data;
    all.layout = Layout::contiguous(storage->bytes / element_size(all.dtype));
    const Tensor whole = make_tensor(all).to(sharers[0]->tensor.options());
    for (const Kept* kept : sharers) {
      if (kept->tensor.dtype() != whole.dtype() || kept->tensor.device() != whole.device()) continue;
      kept->tensor.set_data(make_tensor({whole.impl().storage, kept->data.layout, whole.dtype()}));
    }
  }
}

}  // namespace wick::nn
