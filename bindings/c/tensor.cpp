// The C API's tensors.
#include <algorithm>

#include "bindings/c/call.h"
#include "wick/factories.h"

using namespace wick;
using namespace wick::c;

namespace {

// In the order of the constants, which start at 1. DType's own numbers are free to change.
constexpr DType kDTypes[] = {kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};

Shape read_shape(const int64_t* values, int32_t dims, const char* name) {
  Shape shape;
  for (int32_t d = 0; d < dims; ++d) shape.push_back(given(values, name)[d]);
  return shape;
}

}  // namespace

wick_dtype wick::c::constant_of(DType dtype) {
  return static_cast<wick_dtype>(std::find(std::begin(kDTypes), std::end(kDTypes), dtype) - kDTypes + 1);
}

DType wick::c::read_dtype(wick_dtype dtype, const char* name) {
  if (dtype < 1 || dtype > std::ssize(kDTypes)) misuse(name, " is ", dtype, ", which is no wick_dtype");
  return kDTypes[dtype - 1];
}

wick_status wick_tensor_wrap(void* data, wick_dtype dtype, int32_t dims, const int64_t* sizes, const int64_t* strides,
                             wick_tensor** tensor) {
  return call([&] {
    wick_tensor*& made = result(tensor, "tensor");
    if (dims < 0 || dims > kMaxDims) misuse("dims must be from 0 to ", kMaxDims, ", not ", dims);
    const Shape shape = read_shape(sizes, dims, "sizes");
    const TensorOptions options = read_dtype(dtype, "dtype");
    if (shape.numel() > 0) given(data, "data");
    made = new wick_tensor{strides == nullptr ? from_blob(data, shape, options)
                                              : from_blob(data, shape, read_shape(strides, dims, "strides"), options)};
  });
}

wick_status wick_tensor_get_info(const wick_tensor* tensor, wick_tensor_info* info) {
  return call([&] {
    const Tensor& values = given(tensor, "tensor")->values;
    write_sized({.data = values.data_ptr(),
                 .dtype = constant_of(values.dtype()),
                 .dims = static_cast<int32_t>(values.dim()),
                 .sizes = values.sizes().begin(),
                 .strides = values.strides().begin()},
                info, "info");
  });
}

wick_status wick_tensor_copy(wick_tensor* destination, const wick_tensor* source) {
  return call([&] {
    const Tensor& to = given(destination, "destination")->values;
    const Tensor& from = given(source, "source")->values;
    if (to.sizes() != from.sizes()) fail("copy", "the destination is ", to.sizes(), ", but the source ", from.sizes());
    to.copy_(from);
  });
}

void wick_tensor_free(wick_tensor* tensor) { delete tensor; }
