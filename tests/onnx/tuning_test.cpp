// Which weights of a file learn, and that the saved file computes what the tuned model does.
#include "runtime/autograd/recomputation.h"
#include "tests/support/check.h"
#include "tests/support/onnx_classifier.h"
#include "tests/support/temp_dir.h"
#include "wick/modes.h"
#include "wick/onnx/model.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using onnx::Model;
using onnx::Tune;

Model tuned(const std::string& file, const onnx::Tuning& tuning = {}) {
  Model model = Model::from_bytes(file);
  model.tune(tuning);
  return model;
}

Names learning(const Model& model) {
  Names names;
  for (const auto& [name, parameter] : model.named_parameters()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

// Changes each parameter in its own way, and gives the saved model, which must agree.
Model check_saved(Model& model, const Tensor& x, double tolerance = 1e-5) {
  const NoGradGuard no_grad;
  const Tensor before = model(x);
  for (const Tensor& parameter : model.parameters()) parameter.add_(rand_like(parameter) * 0.2);
  CHECK_FALSE(equal(model(x), before));
  const TempDir folder;
  model.save(folder.path("new.onnx"));
  Model saved = Model::load(folder.path("new.onnx"));
  check_close(saved(x), model(x), tolerance, tolerance);
  return saved;
}

TEST_CASE("weights learn, and statistics, bounds, exponents, masks and single numbers only if they are named") {
  OnnxGraph g;
  const auto list = [&](const char* name) { return g.weight(rand(3) + 0.5, name); };
  std::string y = g.node("Sub", {g.input("x", {-1, 3}), list("pixel mean")});
  y = g.node("BatchNormalization", {y, list("scale"), list("shift"), list("mean"), list("variance")});
  y = g.node("Clip", {y, g.weight(full({}, 0.1), "low"), g.weight(full({}, 6.0), "high")});
  y = g.node("Mul", {g.node("Pow", {y, list("exponents")}), g.weight(full({1}, 0.5), "temperature")});
  y = g.node("Mul", {g.node("Mul", {y, g.weight(tensor({1.0, 0.0, 1.0}), "mask")}), list("layer scale")});
  g.node_into({"kept in a node"}, "Constant", {}, {{"value", randn({1, 3})}});
  y = g.node("MatMul", {y, g.node("Transpose", {"kept in a node"})});
  g.output(g.node("Add", {y, g.weight(zeros(1), "bias")}));

  Model all = tuned(g.model());
  CHECK(learning(all) == Names{"bias", "kept in a node", "layer scale", "scale", "shift"});
  check_saved(all, randn({2, 3}));
  CHECK(learning(tuned(g.model(), {.targets = "s*, temperature"})) == Names{"scale", "shift", "temperature"});
  check_throws([&] { tuned(g.model(), {.targets = "scale,var*"}); }, "the pattern \"var*\" matches none");
  check_throws([&] { all.tune(); }, "tuned already");
}

TEST_CASE("gradients reach the parameters, and an input of a model that has none") {
  OnnxGraph g;
  const Tensor w = randn({3, 2}).requires_grad_(), x = randn({4, 3}).requires_grad_();
  g.output(g.node("Tanh", {g.node("MatMul", {g.input("x", {-1, 3}), g.weight(w.detach())})}));
  sum(tanh(matmul(x, w))).backward();
  Model model = Model::from_bytes(g.model());
  const Tensor same = x.detach().clone().requires_grad_();
  sum(model(same)).backward();
  check_close(same.grad(), x.grad());
  model.tune();
  sum(model(x.detach())).backward();
  check_close(model.parameters().at(0).grad(), w.grad());
}

TEST_CASE("checkpointing gives the same gradients from less memory") {
  OnnxGraph g;
  const std::string first = g.node("Mul", {g.input("x", {-1, 8}), g.weight(randn(8))});
  std::string y = first;
  for (int layer = 0; layer < 20; ++layer)
    y = g.node("Tanh", {g.node("MatMul", {g.node("Add", {y, first}), g.weight(randn({8, 8}))})});
  g.output(y);
  Model model = tuned(g.model());
  const Tensor x = randn({512, 8});
  const auto pass = [&](bool checkpointing) {
    const CheckpointedBlocks blocks(checkpointing);
    model.zero_grad();
    const int64_t before = memory_stats().allocated;
    const Tensor loss = sum(model(x));
    const int64_t kept = memory_stats().allocated - before;
    loss.backward();
    return std::pair(kept, model.parameters().front().grad());
  };
  const auto plain = pass(false), checkpointed = pass(true);
  CHECK(checkpointed.first < plain.first / 3);
  CHECK(equal(checkpointed.second, plain.second));
}

TEST_CASE("a model that has run by its plan sees new weights, and holds them once") {
  const TempDir folder;
  OnnxGraph g;
  const Tensor w = randn({256, 256}), x = randn({1, 256});
  g.output(g.node("MatMul", {g.input("x", {1, 256}), g.weight(w)}));
  const int64_t before = memory_stats().allocated;
  Model model = Model::load(folder.write("model.onnx", g.model()));
  const NoGradGuard no_grad;
  for (int run = 0; run < 4; ++run) check_close(model(x), matmul(x, w), 1e-4, 1e-4);
  model.tune();
  reset_peak_memory_stats();
  model.parameters().at(0).mul_(2);
  model.save(folder.path("model.onnx"));
  CHECK(memory_stats().peak_allocated - before < w.nbytes() * 5 / 4);
  check_close(model(x), 2 * matmul(x, w), 1e-4, 1e-4);
}

TEST_CASE("weights that an exporter has joined are parted, and those that are tied stay so") {
  OnnxGraph g;
  g.weight(ones(3), "ones");
  g.weight(zeros(3), "zeros");
  g.weight(randn({3, 3}), "tied");
  g.weight(randn({3, 3}), "first");
  g.node_into({"second"}, "Identity", {"first"});
  g.node_into({"a"}, "BatchNormalization", {g.input("x", {-1, 3}), "ones", "zeros", "zeros", "ones"});
  g.node_into({"b"}, "LayerNormalization", {g.node("MatMul", {g.node("MatMul", {"a", "tied"}), "tied"}), "ones"});
  g.output(g.node("MatMul", {g.node("MatMul", {"b", "first"}), "second"}));
  Model all = tuned(g.model());
  CHECK(learning(all) == Names{"first", "ones@a", "ones@b", "second", "tied", "zeros@a"});
  check_saved(all, randn({2, 3}));
  for (const char* one : {"first", "second", "b"}) {
    Model some = tuned(g.model(), {.targets = one});
    CHECK(some.parameters().size() == 1);
    check_saved(some, randn({2, 3}));
  }
}

TEST_CASE("weights learn inside subgraphs and functions") {
  OnnxGraph yes, no, g;
  yes.output(yes.node("MatMul", {"x", yes.weight(randn({3, 3}), "w")}));
  no.output(no.node("MatMul", {"x", no.weight(randn({3, 3}), "w")}));
  g.input("x", {-1, 3});
  const std::string y = g.node("If", {g.weight(full({}, true))}, {{"then_branch", yes}, {"else_branch", no}});
  g.output(g.node("com.microsoft.Layer", {g.node("com.microsoft.Layer", {y})}));
  const std::string function = proto_bytes(1, "Layer") + proto_bytes(10, "com.microsoft") + proto_bytes(4, "in") +
                               proto_bytes(5, "out") + proto_bytes(9, proto_integer(2, 21)) +
                               proto_bytes(7, onnx_node("Constant", {}, {"inner"}, {{"value", randn({3, 3})}})) +
                               proto_bytes(7, onnx_node("MatMul", {"in", "inner"}, {"out"}));
  for (const Tune tune : {Tune::kAll, Tune::kLora}) {
    Model model = tuned(g.model() + proto_bytes(25, function), {.tune = tune});
    if (tune == Tune::kAll) CHECK(learning(model) == Names{"inner", "w", "w#2"});
    check_saved(model, randn({2, 3}), 1e-4);
  }
}

TEST_CASE("a new head has other classes, and the logits come from before its softmax") {
  const Tensor x = randn({3, 3, 4, 4});
  CHECK(learning(tuned(onnx_classifier(), {.tune = Tune::kHead})) == Names{"head.bias", "head.weight"});
  Model model = tuned(onnx_classifier(-1, "Softmax"), {.classes = 5});
  CHECK(learning(model) == Names{"head.bias", "head.weight", "stem.weight"});
  CHECK(to_string(model.outputs().at(0)) == "float32 [?, 5]");
  CHECK(to_string(check_saved(model, x).outputs().at(0)) == "float32 [?, 5]");
  check_close(softmax(model.logits({x}), 1), model(x));
  check_throws([] { tuned(onnx_classifier(-1, "Exp"), {.classes = 5}); }, "its first output comes from the Exp node");

  OnnxGraph g;
  const std::string maps = g.node("Conv", {g.input("x", {3, 3, 4, 4}), g.weight(randn({2, 3, 1, 1}))});
  const std::string pooled = g.node("GlobalAveragePool", {g.node("Add", {g.weight(randn({1, 2, 1, 1})), maps})});
  g.output(g.node("Reshape", {pooled, g.weight(tensor({3, 2}))}), {3, 2});
  Model convolutional = tuned(g.model(), {.classes = 4});
  CHECK(check_saved(convolutional, x)(x).sizes() == Shape{3, 4});
  g.output(maps);
  check_throws([&] { tuned(g.model(), {.classes = 4}); }, "more than the first output depends on its Conv node");
}

TEST_CASE("a head may be a transposed convolution, and be resized, transposed or picked from") {
  const Tensor x = randn({2, 3, 4, 4});
  const auto sizes_after = [&](const Shape& declared, const auto& tail) {
    OnnxGraph g;
    g.output(
        tail(g, g.node("ConvTranspose", {g.input("x", x.sizes()), g.weight(randn({3, 7, 2, 2})), g.weight(randn(7))})),
        declared);
    Model model = tuned(g.model(), {.classes = 6});
    const Model saved = check_saved(model, x);
    return std::pair(model(x).sizes(), to_string(saved.outputs().at(0)));
  };
  const auto resized = [](OnnxGraph& g, const std::string& y) {
    return g.node("Resize", {y, "", "", g.weight(tensor({2, 7, 9, 9}))}, {{"mode", "linear"}});
  };
  CHECK(sizes_after({2, 7, 9, 9}, resized) == std::pair(Shape{2, 6, 9, 9}, std::string("float32 [2, 6, 9, 9]")));
  const auto last_row = [](OnnxGraph& g, const std::string& y) {
    return g.node("Gather", {g.node("Transpose", {y}, {{"perm", Shape{0, 2, 3, 1}}}), g.weight(full({}, -1, kInt64))},
                  {{"axis", 1}});
  };
  CHECK(sizes_after({2, 5, 7}, last_row) == std::pair(Shape{2, 5, 6}, std::string("float32 [2, 5, 6]")));
}

TEST_CASE("a file in training mode is not tuned") {
  OnnxGraph g;
  const std::string y = g.node("MatMul", {g.input("x", {-1, 2}), g.weight(randn({2, 2}))});
  g.output(g.node("Dropout", {y, "", g.weight(full({}, true, kBool))}));
  check_throws([&] { tuned(g.model(), {}); }, "is in training mode");
}

TEST_CASE("adapters change nothing at first, and are merged into the file") {
  OnnxGraph g;
  std::string y =
      g.node("Conv", {g.input("x", {-1, 3, 5, 5}), g.weight(randn({4, 3, 3, 3}), "conv"), g.weight(randn(4))},
             {{"strides", Shape{2, 2}}, {"pads", Shape{1, 0, 1, 0}}});
  y = g.node("Conv", {y, g.weight(randn({4, 1, 1, 1}), "depthwise")}, {{"group", 4}});
  y = g.node("Flatten", {g.node("MatMul", {y, g.weight(randn({2, 3}), "matmul")})});
  y = g.node("Gemm", {y, g.weight(randn({5, 36}), "gemm"), g.weight(randn(5))}, {{"transB", 1}, {"alpha", 0.01}});
  g.output(y);
  const Tensor x = randn({2, 3, 5, 5});
  Model model = tuned(g.model(), {.tune = Tune::kLora, .rank = 2, .alpha = 3});
  CHECK(learning(model) ==
        Names{"conv.lora_A", "conv.lora_B", "gemm.lora_A", "gemm.lora_B", "matmul.lora_A", "matmul.lora_B"});
  check_close(model(x), Model::from_bytes(g.model())(x), 1e-4, 1e-4);
  Model saved = check_saved(model, x, 1e-4);
  saved.tune({.targets = "gemm"});
  const NamedTensors state = model.state_dict();
  check_close(saved.parameters().at(0) - tuned(g.model(), {.targets = "gemm"}).parameters().at(0),
              1.5 * matmul(state.at("gemm.lora_B"), state.at("gemm.lora_A")));
}

TEST_CASE("a float16 file learns in float32, and is saved as float16") {
  OnnxGraph g;
  g.output(g.node("MatMul", {g.input("x", {-1, 3}, kFloat16), g.weight(randn({3, 2}, kFloat16))}), kFloat16);
  const Tensor x = randn({2, 3}, kFloat16);
  for (const Tune tune : {Tune::kAll, Tune::kLora}) {
    Model model = tuned(g.model(), {.tune = tune});
    sum(model(x)).backward();
    CHECK(model.parameters().back().grad().dtype() == kFloat32);
    CHECK(check_saved(model, x, 1e-2)(x).dtype() == kFloat16);
  }
}

}  // namespace
}  // namespace wick::test
