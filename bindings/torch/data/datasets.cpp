// The datasets and transforms that are not templates.
#include "torch/data/datasets.h"

#include <algorithm>

#include "data/image/idx.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "torch/data/transforms.h"
#include "wick/ops.h"

namespace torch {

Tensor detail::per_channel(ArrayRef<double> values) { return wick::tensor(values.vec(), kFloat32).view({-1, 1, 1}); }

Tensor detail::normalized(const Tensor& input, const Tensor& mean, const Tensor& stddev) {
  return (input - mean) / stddev;
}

template class data::transforms::Transform<data::Example<>, data::Example<>>;
template struct data::transforms::Stack<>;

namespace data::datasets {
namespace {

using wick::fail;

Tensor read_array(const std::string& path, size_t dims, Dtype dtype) {
  const wick::InputFile file(path);
  const std::string whole = file.bytes(0, file.size());
  std::string_view rest = whole;
  if (rest.starts_with("\x1F\x8B")) fail(wick::printable(path), "the file is gzipped: unpack it with gunzip");
  const auto read = [&](int64_t count) {
    const std::string_view bytes = rest.substr(0, count);
    rest.remove_prefix(bytes.size());
    return std::vector<uint8_t>(bytes.begin(), bytes.end());
  };
  const wick::data::IdxArray array = wick::data::read_idx(read, path);
  if (array.sizes.size() != dims) {
    fail(wick::printable(path), "expected ", dims == 1 ? "one list of labels" : "count x height x width pixels",
         ", but the file holds ", wick::data::sizes_text(array.sizes), " values");
  }
  return wick::tensor(array.values, dtype).view(array.sizes);
}

}  // namespace

TensorDataset::TensorDataset(Tensor given) : tensor(std::move(given)) {}

TensorDataset::TensorDataset(const std::vector<Tensor>& tensors) : tensor(wick::stack(tensors)) {}

TensorExample TensorDataset::get(size_t index) { return tensor[static_cast<int64_t>(index)]; }

std::optional<size_t> TensorDataset::size() const { return tensor.size(0); }

MNIST::MNIST(const std::string& root, Mode mode) : mode_(mode) {
  const std::string stem =
      wick::concat(root, root.empty() || root.ends_with('/') ? "" : "/", is_train() ? "train" : "t10k");
  images_ = read_array(stem + "-images-idx3-ubyte", 3, kFloat32).div_(255).unsqueeze(1);
  targets_ = read_array(stem + "-labels-idx1-ubyte", 1, kInt64);
  if (images_.size(0) != targets_.size(0)) {
    fail(wick::printable(root), "there are ", targets_.size(0), " labels for ", images_.size(0), " images");
  }
}

Example<> MNIST::get(size_t index) {
  return {images_[static_cast<int64_t>(index)], targets_[static_cast<int64_t>(index)]};
}

std::optional<size_t> MNIST::size() const { return images_.size(0); }

}  // namespace data::datasets
}  // namespace torch
