// Every op's result is dense, and has its dimensions in the order that LibTorch gives them.
#include <algorithm>
#include <set>

#include "tests/ops/trial.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

// A result with the shape of its first argument keeps that argument's order, except for these. PyTorch 2.16 makes them
// row-major, or channels-last from channels-last.
bool is_row_major(const Row& row) {
  static const std::set<std::string> ops = {
      "addmm",       "batch_norm",    "bernoulli",        "cat",       "contiguous",
      "conv1d",      "conv2d",        "conv_transpose2d", "cumsum",    "group_norm",
      "index_add",   "index_copy",    "layer_norm",       "linear",    "log_sigmoid",
      "log_softmax", "masked_fill",   "matmul",           "mm",        "multinomial",
      "new_empty",   "new_full",      "new_ones",         "new_zeros", "repeat_interleave",
      "rms_norm",    "roll",          "rotary_embedding", "scatter",   "scatter_add",
      "softmax",     "to_dense",      "to_sparse",        "topk",      "tril",
      "triu",        "instance_norm", "conv_transpose1d"};
  const std::string name = row.name.substr(0, row.name.find(' '));
  return ops.contains(name.starts_with("Tensor::") ? name.substr(8) : name);
}

// The dimensions of more than one element, from the outermost in.
Shape order_of(const Tensor& x) {
  Shape dims;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.size(d) > 1) dims.push_back(d);
  }
  std::stable_sort(dims.begin(), dims.end(), [&](int64_t a, int64_t b) { return x.stride(a) > x.stride(b); });
  return dims;
}

bool is_dense(const Tensor& x) {
  const Shape dims = order_of(x);
  int64_t expected = 1;
  for (size_t i = dims.size(); i-- > 0; expected *= x.size(dims[i])) {
    if (x.stride(dims[i]) != expected) return false;
  }
  return true;
}

// A copy with the last dimension outermost, and with or without a gap after each element.
Tensor rotated(const Tensor& x, bool gaps) {
  if (x.dim() < 2) return x.to(tested_device());
  return arrange({x.movedim(-1, 0)}, gaps ? Layout::kStepped : Layout::kContiguous, tested_device())[0].movedim(0, -1);
}

void check_order(const Row& row, In inputs, const Tensor& plain) {
  INFO("strides ", to_string(inputs[0].strides()));
  const Tensor output = run(row.call, inputs);
  CHECK(is_dense(output));
  if (output.sizes() != inputs[0].sizes()) return;
  if (row.name.find("attention") != std::string::npos) {
    CHECK(output.stride(-1) == 1);  // as in LibTorch's fused kernels; the other dimensions follow the queries
  } else {
    CHECK(order_of(output) == order_of(is_row_major(row) || row.name.ends_with("channels last") ? plain : inputs[0]));
  }
}

TEST_CASE("every op's result is dense, and keeps its input's order of dimensions where LibTorch's does") {
  for (const Row& row : every_call()) {
    if (row.is_view || row.name.ends_with("through a view")) continue;
    for (const Sample& sample : row.samples) {
      const int64_t count = sample[0].shape.numel();
      if (sample[0].shape.size() < 2 || count == 0 || count > 4096) continue;
      INFO(row.name, " of ", to_string(sample[0].shape));
      const Tensors inputs = draw(sample, kFloat32);
      const Tensor plain = run(row.call, inputs);
      check_order(row, arrange(inputs, Layout::kReversed, tested_device()), plain);
      for (const bool gaps : {false, true}) {
        Tensors turned;
        for (const Tensor& input : inputs) turned.push_back(rotated(input, gaps));
        check_order(row, turned, plain);
      }
    }
  }
}

TEST_CASE("pixels that are viewed as planes and converted are still pixels") {
  const Tensor pixels = arange(12, kUInt8).view({2, 2, 3});
  const Tensor planes = pixels.permute({2, 0, 1}).to(tested_device()).to(kFloat32) / 255;
  const Tensor back = (planes * 255).round().clamp(0, 255).to(kUInt8).cpu().permute({1, 2, 0});
  CHECK(std::equal(pixels.data_ptr<uint8_t>(), pixels.data_ptr<uint8_t>() + 12, back.data_ptr<uint8_t>()));
}

// The strides below are those that PyTorch 2.16 gives.
TEST_CASE("copies and the like-factories keep the order at any rank, and close the gaps") {
  const Tensor x = rand({8, 6, 4}, tested_device()).permute({2, 1, 0});
  for (const Tensor& y : {x.clone(), x.cpu(), x.cpu().to(x.device()), empty_like(x), zeros_like(x, kInt8), ones_like(x),
                          full_like(x, 2), rand_like(x), randn_like(x), dropout(x, 0.5), pad(x, {0, 0})}) {
    CHECK(y.strides() == Shape{1, 4, 24});
  }
  CHECK(x.slice(1, 0, {}, 2).clone().strides() == Shape{1, 4, 12});
  CHECK(x.slice(1, 0, {}, 2).to(kCPU, kFloat64).strides() == Shape{1, 4, 12});
  check_close(x.slice(1, 0, {}, 2).to(kCPU, kFloat64), x.contiguous().slice(1, 0, {}, 2), 0, 0);
  const Tensor many = rand({2, 3, 2, 3, 2, 3}).permute({3, 5, 0, 2, 4, 1});
  CHECK(exp(many.to(tested_device())).strides() == many.strides());
  CHECK(x.repeat({1, 1, 1}).is_contiguous());
}

TEST_CASE("the first operand that is not broadcast decides the order") {
  const Tensor x = rand({8, 6, 4}).permute({2, 1, 0});
  const Tensor plain = x.contiguous();
  for (const Tensor& y : {x + plain, x > plain, 1 - x, rand(8) * x, rand({4, 1, 1}).expand_as(x) + x,
                          x.lerp(plain, 0.7), x.lerp(plain, plain), where(x > 0, plain, plain)}) {
    CHECK(y.strides() == x.strides());
  }
  for (const Tensor& y : {plain + x, plain > x, plain.lerp(x, x), where(plain > 0, x, x)}) CHECK(y.is_contiguous());
}

TEST_CASE("indexing keeps the order of the dimensions that it leaves") {
  using indexing::Slice;
  const Tensor x = rand({8, 6, 4}).permute({2, 1, 0});
  const Tensor some = tensor({2, 1, 0, 3});
  CHECK(x.index({some}).strides() == Shape{48, 1, 6});
  CHECK(x.index({Slice(), some}).strides() == Shape{1, 4, 16});
  CHECK(x.index({Slice(), Slice(), some}).strides() == Shape{4, 16, 1});
  check_close(x.index({Slice(), some}), index_select(x.contiguous(), 1, some), 0, 0);
}

}  // namespace
}  // namespace wick::test
