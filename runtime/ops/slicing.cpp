// Python's indexing. Integers and slices make a view, and tensors then name places in it.
#include "wick/slicing.h"

#include <algorithm>

#include "runtime/ops/index.h"
#include "runtime/ops/map.h"
#include "runtime/ops/places.h"

namespace wick {
namespace indexing {

class Selection {
 public:
  Selection(const Op& op, const Tensor& tensor, const std::vector<Index>& indices)
      : op_(op), view_(tensor.view(tensor.sizes())) {
    const int64_t spare = tensor.dim() - count_dims(indices);
    if (spare < 0) op.fail("there are too many indices for ", tensor.sizes());
    int64_t dim = 0;
    for (const Index& index : indices) {
      switch (index.kind_) {
        case Index::Kind::kInteger: view_ = view_.select(dim, index.integer_); break;
        case Index::Kind::kSlice:
          view_ = view_.slice(dim++, index.slice_.start, index.slice_.stop, index.slice_.step);
          break;
        case Index::Kind::kNone: view_ = view_.unsqueeze(dim++); break;
        case Index::Kind::kEllipsis: dim += spare; break;
        case Index::Kind::kTensor: dim = add_tensor(index.tensor_, dim); break;
      }
    }
    if (has_places()) bring_together();
  }

  Tensor get() const {
    if (!has_places()) return view_;
    const Tensor picked = pick_slices(op_, view_, places_);
    // As in LibTorch, the dimensions that no tensor indexes keep their order.
    Shape strides = places_.picked_shape(view_.strides());
    std::fill_n(strides.begin() + places_.dim, places_.shape.size(), 0);
    return in_order_of(picked, make_tensor({view_.impl().storage, {picked.sizes(), strides}, view_.dtype()}));
  }

  void put(Tensor values) const {
    op_.check_operand(values);
    const Shape shape = places_.picked_shape(view_.sizes());
    while (values.sizes().size() > shape.size() && values.size(0) == 1) values = values.squeeze(0);
    if (broadcast_shapes(op_, values.sizes(), shape) != shape) op_.fail("cannot put ", values.sizes(), " into ", shape);
    if (has_places()) return write_in_place(op_, copy_slices, view_, places_, values.to(view_.options()).expand(shape));
    view_.copy_(values);
  }

 private:
  bool has_places() const { return !dims_.empty(); }

  // How many dimensions the indices use up.
  int64_t count_dims(const std::vector<Index>& indices) const {
    int64_t count = 0;
    int ellipses = 0;
    for (const Index& index : indices) {
      if (index.kind_ == Index::Kind::kEllipsis && ++ellipses > 1) op_.fail("an index can have only one ellipsis");
      if (index.kind_ == Index::Kind::kEllipsis || index.kind_ == Index::Kind::kNone) continue;
      // As in PyTorch, indices on the CPU serve any device.
      if (index.kind_ == Index::Kind::kTensor && Op(op_.name(), index.tensor_).device().is_cuda())
        op_.check(index.tensor_);
      count += index.tensor_.defined() && index.tensor_.dtype() == kBool ? index.tensor_.dim() : 1;
    }
    return count;
  }

  // Returns the next dimension.
  int64_t add_tensor(const Tensor& index, int64_t dim) {
    if (index.dtype() == kBool) return add_mask(index, dim);
    if (index.is_floating_point()) op_.fail("expected integer or bool indices, got ", index.dtype());
    // PyTorch takes it for a mask, but warns that this will end.
    if (index.dtype() == kUInt8) op_.fail("a uint8 index could be a mask or positions; convert it to bool or int64");
    if (index.dim() == 0) {
      view_ = view_.select(dim, index.item<int64_t>());
      return dim;
    }
    const int64_t size = view_.size(dim);
    const Tensor wide = index.to(TensorOptions(op_.device()).dtype(kInt64));
    return add_positions(checked_indices(op_, where((wide < 0) * (wide >= -size), wide + size, wide), size), dim);
  }

  int64_t add_positions(const Tensor& positions, int64_t dim) {
    places_.shape = broadcast_shapes(op_, places_.shape, positions.sizes());
    places_.positions.push_back(positions);
    dims_.push_back(dim);
    return dim + 1;
  }

  int64_t add_mask(Tensor mask, int64_t dim) {
    if (mask.dim() == 0) {
      mask = mask.unsqueeze(0);
      view_ = view_.unsqueeze(dim);
    }
    const Shape covered = view_.sizes().slice(dim, mask.dim());
    if (mask.sizes() != covered) op_.fail("the mask ", mask.sizes(), " does not match the dimensions ", covered);
    // Dimensions that can be viewed as one need only one position for each place.
    for (int64_t d = mask.dim() - 1; d-- > 0;) {
      if (view_.stride(dim + d) != view_.stride(dim + d + 1) * view_.size(dim + d + 1)) continue;
      Shape joined = view_.sizes();
      joined[dim + d] *= joined[dim + d + 1];
      joined.erase(dim + d + 1);
      view_ = view_.view(joined);
      mask = mask.flatten(d, d + 1);
    }
    for (const Tensor& positions : nonzero(mask).to(op_.device()).unbind(1)) dim = add_positions(positions, dim);
    return dim;
  }

  // Makes the dimensions that tensors index adjacent, by moving them to the front unless they are already.
  void bring_together() {
    places_.dim = dims_[0];
    if (dims_.back() - dims_[0] + 1 == static_cast<int64_t>(dims_.size())) return;
    Shape order = dims_;
    for (int64_t d = 0; d < view_.dim(); ++d) {
      if (std::find(dims_.begin(), dims_.end(), d) == dims_.end()) order.push_back(d);
    }
    view_ = view_.permute(order);
    places_.dim = 0;
  }

  const Op& op_;
  Tensor view_;
  Shape dims_;  // of the view, which tensors index
  Places places_;
};

}  // namespace indexing

Tensor Tensor::index(const std::vector<indexing::Index>& indices) const {
  return indexing::Selection(Op("index", *this), *this, indices).get();
}

const Tensor& Tensor::index_put_(const std::vector<indexing::Index>& indices, const Tensor& values) const {
  indexing::Selection(Op("index_put_", *this), *this, indices).put(values);
  return *this;
}

const Tensor& Tensor::index_put_(const std::vector<indexing::Index>& indices, Scalar value) const {
  return index_put_(indices, full({}, value, options()));
}

}  // namespace wick
