// Copies between the host and a GPU, and between GPUs.
#include <cstring>

#include "runtime/cuda/device.h"
#include "runtime/tensor_impl.h"

namespace wick::cuda {
namespace {

constexpr int64_t kLargestStagedUpload = 1 << 20;

void queue_copy(void* to, const void* from, int64_t bytes, const Stream& stream) {
  const DeviceGuard guard(stream.device());
  WICK_CUDA_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, static_cast<cudaStream_t>(stream.handle()));
}

// The pinned tensor may be gone before the copy is done.
void keep_for(const Tensor& pinned, const Stream& stream) { record_pinned_use(pinned.impl().storage->data, stream); }

// Small uploads, such as a batch's indices, go through a pinned copy, so that the host never waits for them.
void upload(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Stream stream = current_stream(to.device());
  Tensor source = from;
  const bool waits = !non_blocking && from.nbytes() > kLargestStagedUpload;
  if (!waits && !(non_blocking && from.is_pinned())) {
    source = empty_pinned(from.sizes(), from.dtype());
    std::memcpy(source.data_ptr(), from.data_ptr(), from.nbytes());
  }
  queue_copy(output(to).data, source.data_ptr(), to.nbytes(), stream);
  waits ? stream.synchronize() : keep_for(source, stream);
}

void download(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Stream stream = current_stream(from.device());
  queue_copy(output(to).data, from.data_ptr(), to.nbytes(), stream);
  non_blocking&& to.is_pinned() ? keep_for(to, stream) : stream.synchronize();
}

}  // namespace

void transfer(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return;
  if (!from.is_cuda()) return upload(to, from, non_blocking);
  if (!to.is_cuda()) return download(to, from, non_blocking);

  // The copy must follow what both devices have queued, and come before what they queue next.
  const Stream source = current_stream(from.device());
  const Stream destination = current_stream(to.device());
  source.wait_stream(destination);
  queue_copy(output(to).data, from.data_ptr(), to.nbytes(), source);
  destination.wait_stream(source);
}

}  // namespace wick::cuda
