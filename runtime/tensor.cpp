// The properties of a Tensor, and its options.
#include "wick/tensor.h"

#include "runtime/op.h"

namespace wick {

TensorOptions TensorOptions::dtype(DType dtype) const {
  TensorOptions result = *this;
  result.dtype_ = dtype;
  return result;
}

TensorOptions TensorOptions::device(Device device) const {
  TensorOptions result = *this;
  result.device_ = device;
  return result;
}

TensorOptions TensorOptions::requires_grad(bool requires_grad) const {
  TensorOptions result = *this;
  result.requires_grad_ = requires_grad;
  return result;
}

TensorImpl& Tensor::impl() const {
  if (!impl_) fail("Tensor", "the tensor is undefined");
  return *impl_;
}

int64_t Tensor::dim() const { return static_cast<int64_t>(sizes().size()); }
int64_t Tensor::numel() const { return sizes().numel(); }
const Shape& Tensor::sizes() const { return impl().layout.sizes; }
const Shape& Tensor::strides() const { return impl().layout.strides; }
int64_t Tensor::size(int64_t dim) const { return sizes()[Op("size", *this).dim(dim, this->dim())]; }
int64_t Tensor::stride(int64_t dim) const { return strides()[Op("stride", *this).dim(dim, this->dim())]; }
DType Tensor::dtype() const { return impl().dtype; }
Device Tensor::device() const { return impl().storage->device; }
TensorOptions Tensor::options() const { return TensorOptions(dtype()).device(device()); }

bool Tensor::is_contiguous() const {
  const Layout& layout = impl().layout;
  int64_t expected = 1;
  for (size_t d = layout.sizes.size(); d-- > 0;) {
    if (layout.sizes[d] != 1 && layout.strides[d] != expected) return numel() == 0;
    expected *= layout.sizes[d];
  }
  return true;
}

void* Tensor::data_ptr() const {
  // An empty view's offset may lie beyond the storage.
  const int64_t offset = std::min(impl().layout.offset * element_size(), impl_->storage->bytes);
  return static_cast<char*>(impl_->storage->data) + offset;
}

void* Tensor::checked_data(DType expected) const {
  if (dtype() != expected) fail("data_ptr", "asked for ", expected, " but the tensor holds ", dtype());
  return data_ptr();
}

Scalar Tensor::item() const {
  if (numel() != 1) fail("item", "expected one element, but the shape is ", sizes());
  const kernels::Input value = input(*this);
  if (is_floating_point()) return value[0];
  return dtype() == kBool ? Scalar(value.integer(0) != 0) : Scalar(value.integer(0));
}

}  // namespace wick
