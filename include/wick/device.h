// Where a tensor lives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace wick {

/// A kind of device. wick has no back end for the two after kCUDA, and the rest are LibTorch's spellings.
enum class DeviceType : uint8_t { kCPU, kCUDA, kMPS, kXPU, CPU = kCPU, CUDA, MPS, XPU };

/// `kCPU` and `kCUDA` convert to a Device, where the second is the first GPU.
inline constexpr DeviceType kCPU = DeviceType::kCPU;
inline constexpr DeviceType kCUDA = DeviceType::kCUDA;

/// One device. Naming a device that is missing is fine; putting a tensor on it is an error.
class Device {
 public:
  /// `index` tells the GPUs apart, from 0.
  constexpr Device(DeviceType type = kCPU, int index = 0) : type_(type), index_(index) {}
  /// Parses "cpu", "cuda" or "cuda:N".
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}
  /// Keeps `Device(0)` from compiling as a null name.
  Device(std::nullptr_t) = delete;

  /// What it names, whether or not that is there.
  /// @{
  constexpr DeviceType type() const { return type_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  /// @}
  /// "cpu" or "cuda:N".
  std::string str() const;

  friend constexpr bool operator==(const Device&, const Device&) = default;

 private:
  DeviceType type_;
  int index_;
};

/// Throws an error that says why, unless tensors can be put on `device`.
void check_available(Device device);

namespace cuda {
/// The number of GPUs that this build can use. Without a driver it is 0, and check_available() says why.
int device_count();
/// Whether there is at least one.
bool is_available();
}  // namespace cuda

}  // namespace wick
