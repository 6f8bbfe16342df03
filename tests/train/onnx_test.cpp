// Fine-tunes small ONNX files on the training loop.
#include "wick/train/onnx.h"

#include <cmath>

#include "tests/support/onnx_classifier.h"
#include "tests/support/spare_memory.h"
#include "tests/train/toy_task.h"
#include "wick/onnx/model.h"

namespace wick::test {
namespace {

using train::Loss;
using train::Progress;
using train::TensorSet;

struct OnnxRun {
  explicit OnnxRun(const std::string& file = onnx_classifier()) { model.write("start.onnx", file); }

  Progress fit(const NamedTensors& data, train::FitOptions options = {}, train::OnnxOptions onnx = {}) {
    options.out = out.path();
    options.on_note = [this](const std::string& note) { notes += note + "\n"; };
    onnx.model = model.path("start.onnx");
    return train::fit_onnx(TensorSet::of(data), {}, options, onnx);
  }
  Tensor predict(const Tensor& x) const { return onnx::Model::load(out.path("model.onnx"))(x); }
  Tensor weight() const {
    return safetensors::load(out.path("checkpoint.safetensors")).tensors.at("model.stem.weight");
  }

  TempDir model, out;
  std::string notes;
};

TEST_CASE("an ONNX file learns new classes in each way, and in 16 bits") {
  const NamedTensors data = onnx_examples(120, 3), other = onnx_examples(100, 3);
  for (const auto& [tune, precision] : {std::pair(onnx::Tune::kAll, kFloat16), std::pair(onnx::Tune::kHead, kFloat32),
                                        std::pair(onnx::Tune::kLora, kBFloat16)}) {
    OnnxRun run;
    run.fit(data, {.recipe = {.max_steps = 40, .lr = 0.03, .precision = precision}}, {.tune = tune, .classes = 3});
    CHECK(sum(argmax(run.predict(other.at("x")), 1) == other.at("target")).item<int>() > 85);
    CHECK(run.notes.find("training on 108 examples, and holding out 12") != std::string::npos);
  }
}

TEST_CASE("a fixed batch size, a final softmax and probabilities for labels change only the rounding") {
  NamedTensors data = onnx_examples(10);
  const train::FitOptions options = {.recipe = {.max_steps = 4, .batch_size = 5, .optimizer = "sgd", .lr = 0.5}};
  OnnxRun plain;
  const double loss = plain.fit(data, options).loss;
  const auto check_same = [&](const std::string& file) {
    OnnxRun run(file);
    CHECK(run.fit(data, options).loss == doctest::Approx(loss));
    check_close(run.weight(), plain.weight());
  };
  check_same(onnx_classifier(1));
  check_same(onnx_classifier(3, "Softmax"));
  check_same(onnx_classifier(-1, "LogSoftmax"));
  data["target"] = (data.at("target").view({-1, 1}) == arange(2)).to(kFloat32);
  check_same(onnx_classifier());
  data["x"] = data.at("x").unsqueeze(1);
  check_same(onnx_classifier(1));
}

TEST_CASE("a softmax that is spelt out is seen, and each position may have a label") {
  const Tensor x = randn({6, 3, 2}), w = randn({2, 4}), labels = randint(4, {6, 3});
  labels[0].fill_(-100);
  OnnxGraph g;
  const std::string powers = g.node("Exp", {g.node("MatMul", {g.input("x", {-1, 3, 2}), g.weight(w)})});
  g.output(g.node("Div", {powers, g.node("ReduceSum", {powers, g.weight(tensor({2}))})}));
  CHECK(OnnxRun(g.model()).fit({{"x", x}, {"target", labels}}, {.recipe = {.max_steps = 1}}).loss ==
        doctest::Approx(cross_entropy(matmul(x, w).transpose(1, 2), labels).item<double>()));
}

TEST_CASE("one logit for each label has the binary loss, from before a sigmoid") {
  for (const int64_t tags : {1, 3}) {
    const Tensor x = randn({6, 2}), w = randn({2, tags}), labels = randint(2, {6, tags});
    OnnxGraph g;
    g.output(g.node("Sigmoid", {g.node("MatMul", {g.input("x", {-1, 2}), g.weight(w)})}));
    const Tensor p = sigmoid(matmul(x, w));
    CHECK(OnnxRun(g.model()).fit({{"x", x}, {"target", labels.squeeze(1)}}, {.recipe = {.max_steps = 1}}).loss ==
          doctest::Approx(-mean(log(where(labels == 1, p, 1 - p))).item<double>()));
  }
}

TEST_CASE("an ONNX file learns a regression") {
  OnnxGraph g;
  g.output(g.node("MatMul", {g.input("x", {-1, 2}), g.weight(zeros({2, 1}))}));
  const Tensor x = randn({32, 2});
  OnnxRun run(g.model());
  const Progress result = run.fit({{"x", x}, {"target", matmul(x, tensor({2.0, -1.0}))}},
                                  {.recipe = {.max_steps = 150, .lr = 0.1}}, {.loss = Loss::kMse});
  CHECK(*result.best_score < 1e-3);
  check_close(run.predict(eye(2)), tensor({{2.0}, {-1.0}}), 0, 0.05);
}

TEST_CASE("an ONNX run resumes to the same files, and only on its own model and data") {
  const NamedTensors data = onnx_examples(12, 3);
  const train::FitOptions options = {.recipe = {.epochs = 2, .batch_size = 4, .precision = kFloat16, .seed = 5}};
  const train::OnnxOptions lora = {.classes = 3, .rank = 2};
  const std::string file = onnx_classifier();
  OnnxRun straight(file), broken(file);
  straight.fit(data, options, lora);
  CHECK(broken.fit(data, stopping_at(4, options), lora).step == 4);
  check_throws([&] { broken.fit(onnx_examples(13, 3), {.resume = true}); }, "train_data");
  broken.model.write("start.onnx", onnx_classifier(-1, "Softmax"));
  check_throws([&] { broken.fit(data, {.resume = true}); }, "a file with fingerprint");
  broken.model.write("start.onnx", file);
  broken.fit(data, {.resume = true});
  CHECK(same_files(broken.out, straight.out));
}

TEST_CASE("an ONNX run splits its batches to fit in the memory limit") {
  const NamedTensors data = onnx_examples(8192);
  const train::FitOptions options = {.recipe = {.max_steps = 2, .batch_size = 4096, .optimizer = "sgd", .lr = 0.1}};
  OnnxRun free, bound;
  free.fit(data, options);
  {
    const SpareMemory limit(2 << 20);
    bound.fit(data, options);
  }
  CHECK(bound.notes.find("a batch runs in pieces") != std::string::npos);
  check_close(bound.weight(), free.weight());
}

TEST_CASE("data that does not fit an ONNX file is refused before any work") {
  const NamedTensors good = onnx_examples(4);
  const auto refused = [&](const char* name, const Tensor& values, const char* cause, Loss loss = Loss::kCrossEntropy) {
    NamedTensors data = good;
    values.defined() ? void(data[name] = values) : void(data.erase(name));
    OnnxRun run;
    check_throws([&] { run.fit(data, {}, {.loss = loss}); }, cause);
    CHECK(run.out.names().empty());
  };
  refused("target", {}, R"(no tensor "target" with the right answers, only "x")");
  refused("x", {}, R"(input "x", float32 [?, 3, 4, 4], is missing)");
  refused("target", tensor({0, 1, 2, 0}), "example 2 has the label 2, but the model has the classes 0 to 1");
  refused("target", tensor({0, -1, 1, 0}), "example 1 has the label -1");
  refused("target", tensor({0, 1, 1}), R"("x" has 4 examples, but "target" has 3)");
  refused("target", zeros(0, kInt64), "has no examples");
  refused("target", zeros(4), "Cross-entropy takes integers");
  refused("target", ones({4, 2}), "no probabilities that add up to 1");
  refused("target", zeros({4, 2}, kInt64), "must hold floats, not int64", Loss::kMse);
  refused("target", zeros({4, 3}), "has [3] for each example, but the model gives [2]", Loss::kMse);
  refused("x", zeros({4, 3, 4, 4}, kFloat64), R"("x" is float64 [4, 3, 4, 4], but the model takes float32)");
  refused("x", zeros({4, 4, 4, 3}), "but the model takes float32 [?, 3, 4, 4]");
  refused("x", full({4, 3, 4, 4}, NAN), R"("x" holds NaN)");
}

}  // namespace
}  // namespace wick::test
