// Views between tensors and Eigen's matrices, which copy nothing. Whoever includes this supplies Eigen 3.4 or later.
// docs/embedding.md describes them.
#pragma once

#include <Eigen/Core>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "wick/factories.h"

namespace wick {

/// Strides that fit any matrix. Eigen vectorizes only if it knows the inner one to be 1, as with Eigen::OuterStride<>.
using AnyEigenStride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

/// An Eigen::Map that keeps its tensor's memory alive. As with any Map, assigning to it writes values.
template <class Plain, class Stride = AnyEigenStride>
class EigenView : public Eigen::Map<Plain, Eigen::Unaligned, Stride> {
  using Map = Eigen::Map<Plain, Eigen::Unaligned, Stride>;

 public:
  /// `map` must lie in the memory of `owner`. to_eigen() makes one with checks.
  EigenView(const Map& map, Tensor owner) : Map(map), owner_(std::move(owner)) {}
  EigenView(const EigenView&) = default;
  /// Copies the values, and goes on viewing its own tensor.
  EigenView& operator=(const EigenView& other) {  // NOLINT(bugprone-unhandled-self-assignment): it copies values
    Map::operator=(other);
    return *this;
  }
  using Map::operator=;

  /// The tensor that it views, detached.
  const Tensor& tensor() const { return owner_; }

 private:
  Tensor owner_;
};

namespace detail {

template <class Element>
constexpr DType eigen_dtype() {
  if constexpr (std::is_same_v<Element, Eigen::half>) {
    return kFloat16;
  } else if constexpr (std::is_same_v<Element, Eigen::bfloat16>) {
    return kBFloat16;
  } else {
    return dtype_of<Element>();
  }
}

/// Any of Eigen's stride types, from the two strides.
template <class Stride>
Stride eigen_stride(Eigen::Index outer, Eigen::Index inner) {
  if constexpr (std::is_constructible_v<Stride, Eigen::Index, Eigen::Index>) {
    constexpr int kOuter = Stride::OuterStrideAtCompileTime;
    constexpr int kInner = Stride::InnerStrideAtCompileTime;
    return Stride(kOuter == Eigen::Dynamic ? outer : kOuter, kInner == Eigen::Dynamic ? inner : kInner);
  } else {
    return Stride(Stride::InnerStrideAtCompileTime == 0 ? outer : inner);
  }
}

/// A tensor over the values of `dense`, which holds on to `owner`.
template <class Dense, class Owner>
Tensor view_eigen(const Dense& dense, Owner owner) {
  static_assert((Dense::Flags & Eigen::DirectAccessBit) != 0,
                "from_eigen: this expression has no memory to view; pass its .eval()");
  using Element = typename Dense::Scalar;
  constexpr bool kIsVector = Dense::IsVectorAtCompileTime;
  const Shape sizes = kIsVector ? Shape{dense.size()} : Shape{dense.rows(), dense.cols()};
  const Shape strides = kIsVector ? Shape{dense.innerStride()} : Shape{dense.rowStride(), dense.colStride()};
  const auto release = [owner = std::move(owner)](void* /*data*/) {};
  return from_blob(const_cast<Element*>(dense.data()), sizes, strides, release, eigen_dtype<Element>());
}

template <class Dense>
inline constexpr bool kIsEigenView = false;
template <class Plain, class Stride>
inline constexpr bool kIsEigenView<EigenView<Plain, Stride>> = true;

}  // namespace detail

/// Views a CPU tensor as a matrix or array type of Eigen's, such as `to_eigen<const Eigen::MatrixXf>(x)`. A vector type
/// takes one dimension, and any other two. It throws if the dtype, a fixed size or `Stride` does not fit. Autograd does
/// not see writes through the view, so a tensor that requires a gradient gives only a const one.
template <class Plain, class Stride = AnyEigenStride>
EigenView<Plain, Stride> to_eigen(const Tensor& tensor) {
  using Element = typename Plain::Scalar;
  constexpr bool kIsVector = Plain::IsVectorAtCompileTime;
  constexpr DType kDType = detail::eigen_dtype<Element>();
  const auto refuse = [](const std::string& why) { throw Error("to_eigen: " + why); };
  if (!tensor.defined()) refuse("the tensor is undefined");
  if (tensor.is_sparse()) refuse("the tensor is sparse; call to_dense()");
  if (tensor.is_cuda()) refuse("the tensor is on " + tensor.device().str() + "; call cpu()");
  if (tensor.dtype() != kDType)
    refuse(std::string("the tensor is ") + to_string(tensor.dtype()) + ", but the type holds " + to_string(kDType));
  if (tensor.dim() != (kIsVector ? 1 : 2))
    refuse((kIsVector ? "a vector has one dimension, not " : "a matrix has two dimensions, not ") +
           to_string(tensor.sizes()));
  if (!std::is_const_v<Plain> && tensor.requires_grad())
    refuse("the tensor requires a gradient; ask for a const type, or call detach()");

  const Tensor matrix = kIsVector ? tensor.detach().unsqueeze(Plain::IsRowMajor ? 0 : 1) : tensor.detach();
  const Shape fixed{Plain::RowsAtCompileTime, Plain::ColsAtCompileTime};
  for (int d = 0; d < 2; ++d) {
    if (fixed[d] != Eigen::Dynamic && fixed[d] != matrix.size(d))
      refuse("the tensor is " + to_string(tensor.sizes()) + ", but the type is " + to_string(fixed));
    // Eigen::Ref would take a stride of 0 for "no gaps".
    if (matrix.numel() > 0 && matrix.size(d) > 1 && matrix.stride(d) == 0)
      refuse("the tensor repeats its elements, as after expand(); call contiguous()");
  }

  // A stride that is never stepped along may be anything in a tensor, but Eigen's products rely on it.
  constexpr int kInner = Plain::IsRowMajor ? 1 : 0;
  constexpr int kOuter = 1 - kInner;
  const auto counts = [&matrix](int d) { return matrix.numel() > 0 && matrix.size(d) > 1; };
  const Eigen::Index inner = counts(kInner) ? matrix.stride(kInner) : 1;
  const Eigen::Index packed = inner * matrix.size(kInner);
  const Eigen::Index outer = counts(kOuter) ? matrix.stride(kOuter) : packed;
  const auto fits = [](int wanted, Eigen::Index actual, Eigen::Index by_default) {
    return wanted == Eigen::Dynamic || actual == (wanted == 0 ? by_default : wanted);
  };
  if ((counts(kInner) && !fits(Stride::InnerStrideAtCompileTime, inner, 1)) ||
      (counts(kOuter) && !fits(Stride::OuterStrideAtCompileTime, outer, packed))) {
    refuse("the strides " + to_string(tensor.strides()) + " do not fit this stride type in " +
           (Plain::IsRowMajor ? "row" : "column") + "-major order");
  }
  const Eigen::Map<Plain, Eigen::Unaligned, Stride> map(static_cast<Element*>(matrix.data_ptr()), matrix.size(0),
                                                        matrix.size(1), detail::eigen_stride<Stride>(outer, inner));
  return {map, tensor.detach()};
}

/// As from_eigen(), for memory that may be const. Tensors know no const, so it is for the caller not to write.
template <class Dense>
Tensor from_const_eigen(Dense&& dense) {
  using Type = std::remove_cvref_t<Dense>;
  if constexpr (detail::kIsEigenView<Type>) {
    return dense.tensor().detach();
  } else if constexpr (!std::is_reference_v<Dense> && std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>) {
    const auto owner = std::make_shared<Type>(std::forward<Dense>(dense));
    return detail::view_eigen(*owner, owner);
  } else {
    return detail::view_eigen(dense, nullptr);
  }
}

/// A tensor over a matrix, array, block, transpose, Map or Ref: one dimension for a vector type, and else two. That
/// memory must outlive the tensor, its views and any graph that saved them. A temporary matrix is moved into the
/// tensor.
template <class Dense>
Tensor from_eigen(Dense&& dense) {
  using Type = std::remove_cvref_t<Dense>;
  constexpr bool kIsPlain = std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>;
  // The const of a Map or a block is that of a pointer: what counts is whether its values can be written.
  constexpr bool kIsConst = kIsPlain ? std::is_reference_v<Dense> && std::is_const_v<std::remove_reference_t<Dense>>
                                     : (Type::Flags & Eigen::LvalueBit) == 0;
  static_assert(!kIsConst || (Type::Flags & Eigen::DirectAccessBit) == 0,
                "from_eigen: a tensor could write to this const memory; call from_const_eigen()");
  return from_const_eigen(std::forward<Dense>(dense));
}

}  // namespace wick
