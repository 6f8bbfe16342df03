// Devices, which are wick's own.
#pragma once

#include <cstdint>
#include <iosfwd>

#include "wick/device.h"

namespace wick {
/// Write the name of a device or of its type, such as "cpu".
std::ostream& operator<<(std::ostream& out, DeviceType type);
std::ostream& operator<<(std::ostream& out, const Device& device);
}  // namespace wick

namespace c10 {

using wick::Device;
using wick::DeviceType;
using wick::kCPU;
using wick::kCUDA;
inline constexpr DeviceType kMPS = DeviceType::kMPS;
inline constexpr DeviceType kXPU = DeviceType::kXPU;
using DeviceIndex = int8_t;

}  // namespace c10
