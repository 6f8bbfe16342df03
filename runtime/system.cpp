// The version, devices, and the switches that CUDA devices read.
#include "wick/system.h"

#include <atomic>
#include <charconv>

#include "runtime/fail.h"

namespace wick {
namespace {

std::atomic<bool> cudnn_benchmark = false;
std::atomic<bool> cudnn_deterministic = false;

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
  return index_ == 0 ? "cpu" : concat("cpu:", index_);
}

void check_available(Device device) {
  if (device.is_cuda()) fail(device.str(), "this build of wick has no CUDA back end");
  if (device.index() != 0) fail(device.str(), "there is only one CPU device");
}

int cuda::device_count() { return 0; }
bool cuda::is_available() { return device_count() > 0; }

bool cudnn::benchmark() { return cudnn_benchmark; }
void cudnn::set_benchmark(bool enabled) { cudnn_benchmark = enabled; }
bool cudnn::deterministic() { return cudnn_deterministic; }
void cudnn::set_deterministic(bool enabled) { cudnn_deterministic = enabled; }

}  // namespace wick
