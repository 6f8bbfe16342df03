// Reads and writes single elements of any dtype.
#include "kernels/buffer.h"

#include <limits>

namespace wick::kernels {
namespace {

template <class T>
T read(const void* data, int64_t i) {
  return static_cast<const T*>(data)[i];
}

template <class T, class Value>
void write(void* data, int64_t i, Value value) {
  static_cast<T*>(data)[i] = static_cast<T>(value);
}

// Casting NaN or a value out of range is undefined in C++. This gives what x86 does, as PyTorch's users see it.
int64_t truncate(double value) {
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

}  // namespace

double Input::operator[](int64_t i) const {
  switch (dtype) {
    case kFloat16: return static_cast<float>(read<Half>(data, i));
    case kBFloat16: return static_cast<float>(read<BFloat16>(data, i));
    case kFloat32: return read<float>(data, i);
    case kFloat64: return read<double>(data, i);
    default: return static_cast<double>(integer(i));
  }
}

int64_t Input::integer(int64_t i) const {
  switch (dtype) {
    case kBool: return read<uint8_t>(data, i) != 0 ? 1 : 0;
    case kUInt8: return read<uint8_t>(data, i);
    case kInt8: return read<int8_t>(data, i);
    case kInt32: return read<int32_t>(data, i);
    case kInt64: return read<int64_t>(data, i);
    default: return truncate((*this)[i]);
  }
}

double Output::operator[](int64_t i) const { return Input{data, dtype}[i]; }

void Output::set(int64_t i, double value) const {
  switch (dtype) {
    case kBool: return write<bool>(data, i, value != 0);
    case kFloat16: return write<Half>(data, i, static_cast<float>(value));
    case kBFloat16: return write<BFloat16>(data, i, static_cast<float>(value));
    case kFloat32: return write<float>(data, i, value);
    case kFloat64: return write<double>(data, i, value);
    default: return set_integer(i, truncate(value));
  }
}

void Output::set_integer(int64_t i, int64_t value) const {
  switch (dtype) {
    case kBool: return write<bool>(data, i, value != 0);
    case kUInt8: return write<uint8_t>(data, i, value);
    case kInt8: return write<int8_t>(data, i, value);
    case kInt32: return write<int32_t>(data, i, value);
    case kInt64: return write<int64_t>(data, i, value);
    default: return set(i, static_cast<double>(value));
  }
}

}  // namespace wick::kernels
