// What a model says about inputs that do not fit its graph.
#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "wick/onnx/model.h"

namespace wick::test {
namespace {

TEST_CASE("a wrong input is named, with the type and the shape that the graph expects") {
  OnnxGraph g;
  g.node_into({"y"}, "Add", {g.input("x", {-1, 2}), g.weight(tensor({1.0, 2.0}))});
  g.output("y");
  const auto model = onnx::Model::from_bytes(g.model());
  check_close(model.run({{"x", ones({1, 2})}}).at("y"), tensor({{2.0, 3.0}}));
  const std::string expected = "the input \"x\" must be float32 [?, 2], but it is ";
  check_throws([&] { model.run({{"x", ones({1, 3})}}); }, expected + "float32 [1, 3]");
  check_throws([&] { model.run({{"x", ones(2)}}); }, expected + "float32 [2]");
  check_throws([&] { model.run({{"x", ones({1, 2}, kInt64)}}); }, expected + "int64 [1, 2]");
  check_throws([&] { model.run({}); }, "the input \"x\" is missing. It must be float32 [?, 2]");
  check_throws([&] { model.run({{"image", ones({1, 2})}}); }, "no input \"image\". It takes \"x\", float32 [?, 2]");
}

}  // namespace
}  // namespace wick::test
