// Streams and events.
#include <map>
#include <mutex>

#include "runtime/cuda/device.h"
#include "runtime/fail.h"

namespace wick::cuda {
namespace {

constexpr size_t kPoolSize = 32;

cudaStream_t native(const Stream& stream) { return static_cast<cudaStream_t>(stream.handle()); }
cudaEvent_t native(const std::shared_ptr<void>& event) { return static_cast<cudaEvent_t>(event.get()); }

thread_local const StreamGuard* innermost = nullptr;

bool is_done(cudaError_t status, const char* query) {
  if (status != cudaErrorNotReady) kernels::cuda::check(status, query);
  if (status == cudaErrorNotReady) cudaGetLastError();  // it is no error, but may be kept as one
  return status == cudaSuccess;
}

}  // namespace

bool Event::query() const { return is_done(cudaEventQuery(native(handle_)), "cudaEventQuery"); }

void Event::synchronize() const {
  if (!query()) WICK_CUDA_CALL(cudaEventSynchronize, native(handle_));
  report_faults(device_);
}

double Event::elapsed_time(const Event& end) const {
  synchronize();
  end.synchronize();
  float milliseconds = 0;
  WICK_CUDA_CALL(cudaEventElapsedTime, &milliseconds, native(handle_), native(end.handle_));
  return milliseconds;
}

Stream::Stream(Device device, void* handle) : device_(device), handle_(handle) { check_device(device); }

Event Stream::record_event(bool timing) const {
  const DeviceGuard guard(device_);
  cudaEvent_t event = nullptr;
  WICK_CUDA_CALL(cudaEventCreateWithFlags, &event, timing ? cudaEventDefault : cudaEventDisableTiming);
  // Destroying an event that is still to come does not block, and what waits for it goes on waiting.
  std::shared_ptr<void> owned(event, [](cudaEvent_t handle) { cudaEventDestroy(handle); });
  WICK_CUDA_CALL(cudaEventRecord, event, native(*this));
  return {device_, std::move(owned)};
}

void Stream::wait_event(const Event& event) const {
  const DeviceGuard guard(device_);
  WICK_CUDA_CALL(cudaStreamWaitEvent, native(*this), native(event.handle_), cudaEventWaitDefault);
}

void Stream::synchronize() const {
  const DeviceGuard guard(device_);
  WICK_CUDA_CALL(cudaStreamSynchronize, native(*this));
  report_faults(device_);
}

void synchronize(Device device) {
  const DeviceGuard guard(device);
  kernels::cuda::check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  report_faults(device);
}

// Any call would give such an error, and this one has no other to give and does not wait.
std::optional<std::string> sticky_error() {
  for (const Device device : used_devices()) {
    try {
      const DeviceGuard guard(device);
      is_done(cudaStreamQuery(nullptr), "cudaStreamQuery");
    } catch (const Error& error) {
      return concat(device, ": ", error.what());
    }
  }
  return {};
}

// They are never destroyed, so the allocator can tie memory to them.
Stream stream_from_pool(Device device) {
  struct Pool {
    cudaStream_t streams[kPoolSize] = {};
    size_t taken = 0;
  };
  static std::mutex mutex;
  static std::map<int, Pool> pools;
  const DeviceGuard guard(device);
  const std::lock_guard lock(mutex);
  Pool& pool = pools[device.index()];
  cudaStream_t& stream = pool.streams[pool.taken++ % kPoolSize];
  if (stream == nullptr) WICK_CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  return Stream(device, stream);
}

Stream current_stream(Device device) {
  for (const StreamGuard* guard = innermost; guard != nullptr; guard = guard->outer_) {
    if (guard->stream_.device() == device) return guard->stream_;
  }
  return Stream(device);
}

StreamGuard::StreamGuard(const Stream& stream) : stream_(stream), outer_(std::exchange(innermost, this)) {}
StreamGuard::~StreamGuard() { innermost = outer_; }

}  // namespace wick::cuda
