// Reads tensors in each of the forms that ONNX stores them in, and checks their sizes against the bytes that are there.
#include "onnx/file/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "onnx/file/wire.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::onnx {
namespace {

// A weight up to this size is read at once, since a second visit to the file would cost more than it saves.
constexpr int64_t kHeldBytes = 4096;
// No tensor has more elements, so that its bytes can be counted in 64 bits.
constexpr int64_t kMostElements = int64_t{1} << 48;

constexpr std::pair<int, DType> kCodes[] = {{1, kFloat32}, {2, kUInt8},    {3, kInt8},     {6, kInt32},    {7, kInt64},
                                            {9, kBool},    {10, kFloat16}, {11, kFloat64}, {16, kBFloat16}};
constexpr std::string_view kTypeNames[] = {
    "undefined", "float",      "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "double",         "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};

Shape shape_of(const std::vector<int64_t>& dims) {
  if (dims.size() > kMaxDims) throw Unsupported(concat("tensors of more than ", kMaxDims, " dimensions"));
  int64_t elements = 1;
  for (const int64_t size : dims) {
    if (size < 0 || size > kMostElements / elements) throw Error(concat("it cannot have the shape ", Shape(dims)));
    elements *= std::max<int64_t>(size, 1);
  }
  return dims;
}

void check_count(const Shape& shape, DType dtype, int64_t bytes) {
  const int64_t needed = shape.numel() * element_size(dtype);
  if (bytes != needed) throw Error(concat(dtype, " ", shape, " takes ", needed, " bytes, but it has ", bytes));
}

// The fields for numbers of other types than float32 and float64 hold each in a varint, 16-bit floats as their bits.
template <class T>
Tensor from_list(const std::vector<T>& values, DType dtype, const Shape& shape) {
  const int64_t size = element_size(dtype);
  check_count(shape, dtype, std::ssize(values) * size);
  Tensor result = empty(shape, dtype);
  auto* to = static_cast<char*>(result.data_ptr());
  for (T value : values) {
    if (dtype == kBool) value = value != 0;
    std::memcpy(to, &value, size);  // the low bytes
    to += size;
  }
  return result;
}

template <class T>
Tensor read_list(std::string_view message, uint32_t tag, DType dtype, const Shape& shape) {
  std::vector<T> values;
  for (Fields f(message); f.next();) {
    if (f.tag() == tag) f.append_to(values);
  }
  return from_list(values, dtype, shape);
}

int64_t count_in(std::string_view key, std::string_view text) {
  int64_t value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) {
    throw Error(concat("the ", key, " of its external data is ", quote(text)));
  }
  return value;
}

}  // namespace

DType dtype_of_code(int64_t code) {
  for (const auto& [known, dtype] : kCodes) {
    if (known == code) return dtype;
  }
  if (code < 0 || code >= std::ssize(kTypeNames)) throw Unsupported(concat("the element type number ", code));
  throw Unsupported(concat("the element type ", kTypeNames[code]));
}

int code_of(DType dtype) { return std::ranges::find(kCodes, dtype, &std::pair<int, DType>::second)->first; }

Weight TensorReader::read(std::string_view message) {
  try {
    Weight weight = read_values(message);
    if (weight.bytes() <= kHeldBytes) weight = Weight(weight.read());
    weight.place = message.data() - bytes_.data();
    return weight;
  } catch (const Unsupported&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("the tensor " + quote(bytes_of(message, field::tensor::kName)), error.what());
  }
}

Weight TensorReader::read_values(std::string_view message) {
  namespace tensor = field::tensor;
  const DType dtype = dtype_of_code(integer_of(message, tensor::kType));
  const uint32_t list = dtype == kFloat32   ? tensor::kFloats
                        : dtype == kFloat64 ? tensor::kDoubles
                        : dtype == kInt64   ? tensor::kInt64s
                                            : tensor::kInt32s;
  const bool list_is_raw = dtype == kFloat32 || dtype == kFloat64;  // if it is packed into one piece
  std::vector<int64_t> dims;
  std::string_view raw, piece;
  int64_t pieces = 0;
  for (Fields f(message); f.next();) {
    if (f.tag() == tensor::kDims) f.append_to(dims);
    if (f.tag() == tensor::kSegment) throw Unsupported("tensors in segments");
    if (f.tag() == tensor::kRaw) raw = f.bytes();
    if (f.tag() == list && ++pieces == 1 && list_is_raw && f.has_bytes()) piece = f.bytes();
  }
  const Shape shape = shape_of(dims);
  if (integer_of(message, tensor::kLocation) == 1) return read_external(message, dtype, shape);
  if (raw.empty() && pieces == 1) raw = piece;
  if (!raw.empty()) {
    check_count(shape, dtype, std::ssize(raw));
    return {dtype, shape, source_, raw.data() - bytes_.data()};
  }
  return Weight(dtype == kFloat32   ? read_list<float>(message, list, dtype, shape)
                : dtype == kFloat64 ? read_list<double>(message, list, dtype, shape)
                                    : read_list<int64_t>(message, list, dtype, shape));
}

Weight TensorReader::read_external(std::string_view message, DType dtype, const Shape& shape) {
  std::string location;
  int64_t offset = 0;
  int64_t length = shape.numel() * element_size(dtype);
  for (const std::string_view entry : all_of(message, field::tensor::kExternal)) {
    const std::string_view key = bytes_of(entry, field::entry::kKey);
    const std::string_view value = bytes_of(entry, field::entry::kValue);
    if (key == "location") location = value;
    if (key == "offset") offset = count_in(key, value);
    if (key == "length") length = count_in(key, value);
  }
  check_count(shape, dtype, length);
  std::shared_ptr<const Source> file = external_.open(location);
  if (offset > file->size() || length > file->size() - offset) {
    throw Error(concat("it takes ", length, " bytes from byte ", offset, " of ", quote(location), ", which has only ",
                       file->size()));
  }
  return {dtype, shape, std::move(file), offset};
}

Tensor read_tensor_file(const std::string& path) {
  const std::shared_ptr<const Source> source = Source::open(path);
  const Tensor bytes = source->read_all();
  try {
    return TensorReader(source, view_of(bytes)).read(view_of(bytes)).read();
  } catch (const protozero::exception&) {
    fail(source->where(), "this is no ONNX tensor");
  }
}

TensorSpec read_spec(std::string_view message) {
  const std::string_view type = bytes_of(bytes_of(message, field::value_info::kType), field::type::kTensor);
  if (type.empty()) throw Unsupported("inputs and outputs that are no tensors");
  TensorSpec spec{std::string(bytes_of(message, field::value_info::kName)),
                  dtype_of_code(integer_of(type, field::tensor_type::kElement))};
  for (const std::string_view shape : all_of(type, field::tensor_type::kShape)) {
    spec.shape.emplace();
    for (const std::string_view dim : all_of(shape, field::shape::kDim)) {
      if (spec.shape->size() == kMaxDims) throw Unsupported(concat("tensors of more than ", kMaxDims, " dimensions"));
      Dimension& dimension = spec.shape->emplace_back();
      for (Fields f(dim); f.next();) {
        if (f.tag() == field::dim::kSize) dimension.size = std::max<int64_t>(f.integer(), -1);
        if (f.tag() == field::dim::kName) dimension.name = f.bytes();
      }
    }
  }
  return spec;
}

std::string to_string(const TensorSpec& spec) {
  if (!spec.shape) return concat(spec.dtype, " of any shape");
  std::string sizes;
  for (const Dimension& d : *spec.shape) {
    sizes += concat(sizes.empty() ? "" : ", ", d.size >= 0 ? concat(d.size) : d.name.empty() ? "?" : printable(d.name));
  }
  return concat(spec.dtype, " [", sizes, "]");
}

}  // namespace wick::onnx
