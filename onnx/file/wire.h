// The fields of a protobuf message, with the wire types checked that protozero leaves to its caller.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace wick::onnx {

// The numbers of the fields that wick uses, from onnx.proto.
namespace field {
// clang-format off
namespace model { enum : uint8_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kMetadata = 14, kFunction = 25 }; }
namespace opset { enum : uint8_t { kDomain = 1, kVersion = 2 }; }
namespace entry { enum : uint8_t { kKey = 1, kValue = 2 }; }
namespace graph { enum : uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
                                   kSparseInitializer = 15 }; }
namespace node { enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7,
                                  kOverload = 8 }; }
namespace attribute { enum : uint8_t { kName = 1, kReal = 2, kInteger = 3, kText = 4, kTensor = 5, kGraph = 6, kReals = 7,
                                       kIntegers = 8, kTexts = 9, kType = 20, kReference = 21 }; }
namespace tensor { enum : uint8_t { kDims = 1, kType = 2, kSegment = 3, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8,
                                    kRaw = 9, kDoubles = 10, kExternal = 13, kLocation = 14 }; }
namespace value_info { enum : uint8_t { kName = 1, kType = 2 }; }
namespace type { enum : uint8_t { kTensor = 1 }; }
namespace tensor_type { enum : uint8_t { kElement = 1, kShape = 2 }; }
namespace shape { enum : uint8_t { kDim = 1 }; }
namespace dim { enum : uint8_t { kSize = 1, kName = 2 }; }
namespace function { enum : uint8_t { kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10,
                                      kDefault = 11, kOverload = 13 }; }
// clang-format on
}  // namespace field

// `for (Fields f(message); f.next();) if (f.tag() == ...) f.bytes();`. A field that is not read is skipped. Bytes that
// are no message throw a protozero::exception.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  uint32_t tag() const { return reader_.tag(); }
  bool has_bytes() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

  int64_t integer();
  float real();
  std::string_view bytes();
  // For a repeated field, packed or not.
  void append_to(std::vector<int64_t>& values);
  void append_to(std::vector<float>& values);
  void append_to(std::vector<double>& values);

 private:
  void take(protozero::pbf_wire_type type);

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

// The value of a field that stands once, or protobuf's default.
std::string_view bytes_of(std::string_view message, uint32_t tag);
int64_t integer_of(std::string_view message, uint32_t tag);
// All values of a repeated field of strings or messages.
std::vector<std::string_view> all_of(std::string_view message, uint32_t tag);

}  // namespace wick::onnx
