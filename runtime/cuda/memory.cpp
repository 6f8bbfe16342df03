// The caches of device memory and pinned memory.
//
// A block belongs to the stream that it was made on, whose later work may have it again at once. If other streams have
// used it too, it is held back until they have got that far.
#include <algorithm>
#include <list>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/device.h"
#include "runtime/fail.h"
#include "runtime/tensor_impl.h"

namespace wick::cuda {
namespace {

constexpr int64_t kAlignment = 256;  // cudaMalloc's, which cuBLAS needs of a workspace

void* or_null(cudaError_t status, void* memory, const char* call) {
  if (status != cudaErrorMemoryAllocation) kernels::cuda::check(status, call);
  if (status == cudaSuccess) return memory;
  cudaGetLastError();
  return nullptr;
}

// Both frees wait for all work. They fail only if the device has broken down, which the next call reports.
constexpr CachingAllocator::Source kDeviceMemory = {[](int64_t bytes) {
                                                      void* memory = nullptr;
                                                      const cudaError_t status = cudaMalloc(&memory, bytes);
                                                      return or_null(status, memory, "cudaMalloc");
                                                    },
                                                    [](void* segment, int64_t /*bytes*/) {
                                                      cudaDeviceSynchronize();
                                                      cudaFree(segment);
                                                    }};

constexpr CachingAllocator::Source kPinnedMemory = {[](int64_t bytes) {
                                                      void* memory = nullptr;
                                                      const cudaError_t status =
                                                          cudaHostAlloc(&memory, bytes, cudaHostAllocPortable);
                                                      return or_null(status, memory, "cudaHostAlloc");
                                                    },
                                                    [](void* segment, int64_t /*bytes*/) { cudaFreeHost(segment); }};

class SharedCache {
 public:
  SharedCache(CachingAllocator::Source source, std::string name) : cache(source, kAlignment), name_(std::move(name)) {}

  void* allocate(int64_t bytes, void* stream) {
    collect(false);
    try {
      return cache.allocate(bytes, stream);
    } catch (const OutOfMemory&) {
      collect(true);
    }
    try {
      return cache.allocate(bytes, stream);
    } catch (const Shortage& error) {
      throw Shortage(concat(name_, ": ", error.what()), error.needed);
    }
  }

  void record_use(void* memory, const Stream& stream) {
    const std::lock_guard lock(mutex_);
    std::vector<Stream>& streams = users_[memory];
    if (std::find(streams.begin(), streams.end(), stream) == streams.end()) streams.push_back(stream);
  }

  void release(void* memory) noexcept {
    std::unique_lock lock(mutex_);
    const auto users = users_.extract(memory);
    if (users.empty()) return cache.release(memory);
    lock.unlock();  // making an event may free this cache
    try {
      Held held = {memory};
      for (const Stream& stream : users.mapped()) held.events.push_back(stream.record_event());
      lock.lock();
      held_.push_back(std::move(held));
    } catch (const std::exception&) {
      // Nobody can tell when the block is free, so it is never used again.
    }
  }

  // Takes back the blocks whose work is done, or with `wait` all of them.
  void collect(bool wait) {
    const std::lock_guard lock(mutex_);
    for (; !held_.empty(); held_.pop_front()) {
      for (const Event& event : held_.front().events) {
        if (wait) event.synchronize();
        if (!event.query()) return;
      }
      cache.release(held_.front().memory);
    }
  }

  void give_back() {
    collect(true);
    cache.empty_cache();
  }

  CachingAllocator cache;

 private:
  struct Held {
    void* memory;
    std::vector<Event> events;
  };

  std::string name_;
  std::mutex mutex_;
  std::unordered_map<void*, std::vector<Stream>> users_;
  std::list<Held> held_;  // oldest first
};

void free_current_cache();

// None is ever destroyed, because static tensors may outlive any static of ours.
SharedCache& cache_of(Device device) {
  static const auto* const caches = [] {
    auto* all = new std::vector<SharedCache*>(device_count());
    for (int i = 0; i < device_count(); ++i) (*all)[i] = new SharedCache(kDeviceMemory, Device(kCUDA, i).str());
    kernels::cuda::set_cache_freer(free_current_cache);
    return all;
  }();
  return *(*caches)[device.index()];
}

void free_current_cache() {
  int index = 0;
  if (cudaGetDevice(&index) == cudaSuccess) cache_of({kCUDA, index}).give_back();
}

SharedCache& pinned_cache() {
  static auto* const cache = new SharedCache(kPinnedMemory, "pinned memory");
  return *cache;
}

}  // namespace

void* allocate(Device device, int64_t bytes) {
  const DeviceGuard guard(device);
  return cache_of(device).allocate(bytes, current_stream(device).handle());
}

void release(Device device, void* memory) noexcept { cache_of(device).release(memory); }

void* allocate_pinned(int64_t bytes) {
  const DeviceGuard guard(device_in_use());  // it takes a context, though the memory serves all devices
  return pinned_cache().allocate(bytes, nullptr);
}

void release_pinned(void* memory) noexcept { pinned_cache().release(memory); }

void record_pinned_use(void* memory, const Stream& stream) { pinned_cache().record_use(memory, stream); }

void record_stream(const Tensor& tensor, const Stream& stream) {
  const Storage& storage = *tensor.impl().storage;
  if (!storage.device.is_cuda()) fail("record_stream", "expected a tensor on a GPU");
  if (storage.from_allocator) cache_of(storage.device).record_use(storage.data, stream);
}

CachingAllocator& allocator_of(Device device) {
  check_device(device);
  return cache_of(device).cache;
}

void give_back_cache(Device device) {
  const DeviceGuard guard(device);
  cache_of(device).give_back();
  pinned_cache().give_back();
}

}  // namespace wick::cuda
