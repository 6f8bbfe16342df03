// An ONNX model behind the server: its specs, and when requests to it are joined.
#include "wick/serve/onnx.h"

#include "tests/serve/running.h"
#include "tests/support/onnx_builder.h"
#include "wick/onnx/model.h"

namespace wick::test {
namespace {

using Body = std::function<std::string(OnnxGraph&, const std::string&)>;

std::shared_ptr<serve::Deployable> deployed(const Body& body, const Shape& declared = {-1, 2},
                                            const serve::OnnxOptions& options = {}) {
  OnnxGraph g;
  g.node_into({"y"}, "Identity", {body(g, g.input("x", {-1, 2}))});
  g.output("y", declared);
  return serve::deploy(onnx::Model::from_bytes(g.model()), options);
}

std::string shifted(OnnxGraph& g, const std::string& x) { return g.node("Add", {x, g.weight(tensor({1.0, 2.0}))}); }

TEST_CASE("an ONNX model is served with its graph's specs") {
  const Running running(deployed(shifted));
  check_answer(running.get("/v2/models/m"), 200, R"({"datatype":"FP32","name":"x","shape":[-1,2]})");
  check_answer(running.post(kInfer, x_of("[2, 2]", "[1, 2, 3, 4]")), 200, "[2.0,4.0,4.0,6.0]");
  check_answer(running.post(kInfer, x_of("[1, 3]", "[1, 2, 3]")), 400, "expected [-1, 2], got [1, 3]");
}

TEST_CASE("requests are joined only where no row sees another") {
  CHECK(deployed(shifted)->max_batch_size() == 64);
  CHECK(deployed(shifted, {-1, 2}, {.max_batch_size = 0})->max_batch_size() == 0);
  const auto softmax = [](int axis) {
    return [axis](OnnxGraph& g, const std::string& x) { return g.node("Softmax", {x}, {{"axis", axis}}); };
  };
  CHECK(deployed(softmax(1))->max_batch_size() == 64);
  CHECK(deployed(softmax(0))->max_batch_size() == 0);
  const Body mixers[] = {
      [](OnnxGraph& g, const std::string& x) {
        return g.node("CumSum", {x, g.weight(zeros({}, kInt64))});
      },
      [](OnnxGraph& g, const std::string& x) {
        return g.node("Mul", {x, g.node("Cast", {g.node("Size", {x})}, {{"to", 1}})});
      },
      [](OnnxGraph& g, const std::string& x) {
        return g.node("Add", {x, g.node("RandomNormalLike", {x})});
      },
      // On made-up inputs, no row changes another's output in these two.
      [](OnnxGraph& g, const std::string& x) {
        return g.node("Max", {x, g.node("Add", {g.node("ReduceMax", {x}), g.weight(full({}, -9.0))})});
      },
      [](OnnxGraph& g, const std::string& x) {
        const std::string excess = g.node("Relu", {g.node("Add", {x, g.weight(full({}, -9.0))})});
        return g.node("Add", {x, g.node("CumSum", {excess, g.weight(zeros({}, kInt64))})});
      }};
  for (const Body& mixer : mixers) CHECK(deployed(mixer)->max_batch_size() == 0);
}

TEST_CASE("an output that an exporter gave the size of its example may vary") {
  const auto model = deployed(shifted, {1, 2});
  CHECK(model->outputs()[0].shape == Shape{-1, 2});
  CHECK(model->max_batch_size() == 64);
}

TEST_CASE("a value that stops the graph is the request's fault") {
  const Running running(deployed([](OnnxGraph& g, const std::string& x) {
    return g.node("Gather", {g.weight(tensor({5.0, 6.0})), g.node("Cast", {x}, {{"to", 7}})});
  }));
  check_answer(running.post(kInfer, x_of("[1, 2]", "[1, 0]")), 200, "[6.0,5.0]");
  check_answer(running.post(kInfer, x_of("[1, 2]", "[1, 7]")), 400, "Gather");
}

}  // namespace
}  // namespace wick::test
