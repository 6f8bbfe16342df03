// The version, devices and their memory, and the switches that CUDA devices read.
#include "wick/system.h"

#include <atomic>
#include <charconv>

#include "runtime/fail.h"
#include "runtime/gpu.h"

namespace wick {
namespace {

std::atomic<bool> cudnn_benchmark = false;
std::atomic<bool> cudnn_deterministic = false;
std::atomic<bool> tf32_allowed = false;
std::atomic<bool> libraries_used = true;

CachingAllocator& allocator_for(Device device) {
  check_available(device);
  return device.is_cuda() ? cuda::allocator_of(device) : cpu_allocator();
}

}  // namespace

const char* version() { return WICK_VERSION; }

Device::Device(const std::string& name) : Device() {
  const size_t colon = name.find(':');
  const std::string type = name.substr(0, colon);
  bool valid = type == "cpu" || type == "cuda";
  if (valid && colon != std::string::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, index_);
    valid = parsed.ec == std::errc() && parsed.ptr == end && index_ >= 0;
  }
  if (!valid) fail("Device", "expected cpu, cuda or cuda:N, got '", name, "'");
  type_ = type == "cpu" ? kCPU : kCUDA;
}

std::string Device::str() const {
  if (is_cuda()) return concat("cuda:", index_);
  const char* name = is_cpu() ? "cpu" : type_ == DeviceType::kMPS ? "mps" : "xpu";
  return index_ == 0 ? name : concat(name, ":", index_);
}

void check_available(Device device) {
  if (device.is_cuda()) return cuda::check_device(device);
  if (!device.is_cpu()) fail(device.str(), "wick has no back end for this device");
  if (device.index() != 0) fail(device.str(), "there is only one CPU device");
}

MemoryStats memory_stats(Device device) { return allocator_for(device).stats(); }
void reset_peak_memory_stats(Device device) { allocator_for(device).reset_peaks(); }
void empty_cache(Device device) {
  device.is_cuda() ? cuda::give_back_cache(device) : allocator_for(device).empty_cache();
}

void set_memory_limit(int64_t bytes, Device device) {
  if (device.is_cuda() && bytes > 0) empty_cache(device);  // now, while it is the current device
  allocator_for(device).set_limit(bytes);
}

int64_t memory_limit(Device device) { return allocator_for(device).limit(); }

void set_allocator(const Allocator& allocator) {
  if ((allocator.allocate == nullptr) != (allocator.release == nullptr)) {
    fail("set_allocator", "an allocator needs both of its functions, allocate and release");
  }
  cpu_allocator().set_host(allocator);
}

bool cuda::is_available() { return device_count() > 0; }
bool cuda::allow_tf32() { return tf32_allowed; }
void cuda::set_allow_tf32(bool allowed) { tf32_allowed = allowed; }
bool cuda::use_libraries() { return libraries_used; }
void cuda::set_use_libraries(bool used) { libraries_used = used; }

bool cudnn::benchmark() { return cudnn_benchmark; }
void cudnn::set_benchmark(bool enabled) { cudnn_benchmark = enabled; }
bool cudnn::deterministic() { return cudnn_deterministic; }
void cudnn::set_deterministic(bool enabled) { cudnn_deterministic = enabled; }

}  // namespace wick
