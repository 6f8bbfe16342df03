// The operators of layers: values worked out by hand, and settings and shapes that make no sense.
#include <cmath>

#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "wick/modes.h"
#include "wick/onnx/model.h"

namespace wick::test {
namespace {

using Attributes = std::vector<OnnxAttribute>;

// The first result of one node. An undefined tensor is an input that is left out.
Tensor run(const std::string& type, const std::vector<Tensor>& inputs, const Attributes& attributes = {},
           DType result = kFloat32) {
  OnnxGraph g;
  Names names;
  std::map<std::string, Tensor> given;
  for (const Tensor& x : inputs) {
    names.push_back(x.defined() ? g.input("x" + std::to_string(names.size()), x.sizes(), x.dtype()) : "");
    if (x.defined()) given[names.back()] = x;
  }
  g.node_into({"y"}, type, names, attributes);
  g.output("y", result);
  return onnx::Model::from_bytes(g.model(29)).run(given).at("y");
}

Tensor line(const NestedList& values) { return tensor(values, kFloat32).view({1, 1, -1}); }

TEST_CASE("the odd place of automatic padding goes to the end that auto_pad names") {
  const std::vector inputs = {line({1, 2, 3}), line({10, 1})};
  check_close(run("Conv", inputs, {{"auto_pad", "SAME_UPPER"}}), line({12, 23, 30}));
  check_close(run("Conv", inputs, {{"auto_pad", "SAME_LOWER"}}), line({1, 12, 23}));
  check_close(run("ConvTranspose", inputs, {{"auto_pad", "SAME_UPPER"}}), line({10, 21, 32}));
  check_close(run("ConvTranspose", inputs, {{"auto_pad", "SAME_LOWER"}}), line({21, 32, 3}));
}

TEST_CASE("a transposed convolution has the size that auto_pad promises, even with a kernel below its stride") {
  const Tensor y = run("ConvTranspose", {line({1, 2}), line({3})}, {{"auto_pad", "SAME_UPPER"}, {"strides", Shape(2)}});
  check_close(y, line({3, 0, 6, 0}));
}

TEST_CASE("an average counts the padding on request, but never what hangs over it") {
  Attributes window = {{"kernel_shape", Shape(3)}, {"strides", Shape(3)}, {"pads", Shape{1, 0}}, {"ceil_mode", 1}};
  check_close(run("AveragePool", {line({3, 6, 1, 2})}, window), line({4.5, 1.5}));
  window.emplace_back("count_include_pad", 1);
  check_close(run("AveragePool", {line({3, 6, 1, 2})}, window), line({3, 1.5}));
}

TEST_CASE("an integer product is exact beyond float32's whole numbers, under autocast too") {
  const Tensor bytes = full({1, 1001}, 255, kUInt8);
  const AutocastGuard autocast(kBFloat16);
  CHECK(run("MatMulInteger", {bytes, bytes.t()}, {}, kInt32).item<int64_t>() == 255 * 255 * 1001);
}

TEST_CASE("a grid that points to infinity samples the padding") {
  const Tensor grid = tensor({-INFINITY, 0.0, 1e30}).view({1, 3, 1});
  check_close(run("GridSample", {line({2, 4}), grid}), line({0, 3, 0}));
  check_close(run("GridSample", {line({2, 4}), grid}, {{"padding_mode", "border"}}), line({2, 3, 4}));
}

TEST_CASE("settings that a layer cannot have refuse the model") {
  const Tensor x = ones({1, 1, 4});
  check_throws([&] { run("Conv", {x, x}, {{"strides", Shape(0)}}); }, "Conv with 0 in strides");
  check_throws([&] { run("Conv", {x, x}, {{"group", 0}}); }, "Conv with group = 0");
  check_throws([&] { run("Conv", {x, x}, {{"pads", Shape{1, 1}}, {"auto_pad", "VALID"}}); }, "both pads and auto_pad");
  check_throws([&] { run("MaxPool", {x}); }, "MaxPool without the attribute kernel_shape");
  check_throws([&] { run("Resize", {x}, {{"mode", "area"}}); }, "Resize with mode = \"area\"");
  check_throws([&] { run("RNN", {x, x, x}, {{"activations", Names{"Swish"}}}); }, "the activation \"Swish\"");
}

TEST_CASE("shapes that do not fit a layer stop the run") {
  const Tensor x = ones({1, 1, 4});
  const Tensor one = ones({1, 1, 1});
  check_throws([&] { run("Conv", {x, ones({1, 1, 5})}); }, "a window that spans 5 places does not fit");
  check_throws([&] { run("Conv", {x, ones({})}); }, "does not fit the input [1, 1, 4]");
  check_throws([&] { run("Conv", {x, x}, {{"pads", Shape(1)}}); }, "expected 2 entries in pads, got 1");
  check_throws([&] { run("ConvTranspose", {x, one}, {{"pads", Shape{2, 2}}}); }, "the pads leave nothing");
  check_throws([&] { run("Resize", {x, {}, tensor({1.0, 1.0, NAN})}); }, "cannot scale dimension 2");
  check_throws([&] { run("Resize", {x, {}, {}, tensor({1, 1, -3})}); }, "cannot scale dimension 2");
  check_throws([&] { run("Resize", {x, {}, tensor({2.0})}); }, "expected either 3 scales or as many sizes");
  check_throws([&] { run("LSTM", {one, one, one}); }, "W must be [1, 4, 1], not [1, 1, 1]");
  check_throws([&] { run("RNN", {one, one, one, {}, full(1, 2, kInt32)}); }, "sequence_lens must be from 0 to 1");
  check_throws([&] { run("MaxUnpool", {one, full({1, 1, 1}, 2)}, {{"kernel_shape", Shape(2)}}); }, "out of range");
  check_throws([&] { run("RoiAlign", {ones({1, 1, 2, 2}), ones({1, 4}), tensor({1})}); }, "batch index 1 is out");
  check_throws([&] { run("DequantizeLinear", {x.to(kInt8), ones(3)}, {{"axis", 2}}); }, "must be [4], not [3]");
}

}  // namespace
}  // namespace wick::test
