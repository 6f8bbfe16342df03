// The checks of c10, and how it prints devices, dtypes and numbers.
#include <array>
#include <ostream>

#include "ATen/Tensor.h"

namespace wick {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  static constexpr std::array kNames = {"bool",      "unsigned char", "signed char", "int",   "long int",
                                        "c10::Half", "c10::BFloat16", "float",       "double"};
  return out << kNames.at(static_cast<size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, Scalar value) {
  if (value.dtype() == kBool) return out << (value.to<bool>() ? "true" : "false");
  return value.dtype() == kInt64 ? out << value.to<int64_t>() : out << value.to<double>();
}

std::ostream& operator<<(std::ostream& out, DeviceType type) {
  const std::string name = Device(type).str();
  return out << name.substr(0, name.find(':'));
}

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.str(); }

}  // namespace wick

namespace c10 {

const char* toString(ScalarType dtype) {
  static constexpr std::array kNames = {"Bool", "Byte", "Char", "Int", "Long", "Half", "BFloat16", "Float", "Double"};
  return kNames.at(static_cast<size_t>(dtype));
}

void detail::check_failed(const char* condition, const std::string& message) {
  throw Error(message.empty() ? std::string("this does not hold: ") + condition : message);
}

}  // namespace c10
