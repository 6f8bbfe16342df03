// ONNX files through the C API, and the example that fine-tunes one.
#include "tests/c/host.h"
#include "tests/support/onnx_classifier.h"
#include "tests/support/temp_dir.h"
#include "wick/onnx/model.h"

#define TOO_FEW(X) X(Conv) X(Relu) X(Identity)
WICK_ONNX_OPERATOR_LIST(too_few, TOO_FEW);

namespace wick::test {
namespace {

Tensor run_onnx(wick_onnx* model, const Tensor& x) {
  const Owned input = wrap(x);
  wick_tensor *inputs[] = {input}, *output = nullptr;
  REQUIRE_OK(wick_onnx_run(model, inputs, 1, &output, 1));
  return values_of(Owned(output));
}

int correct(const Tensor& logits, const NamedTensors& data) {
  return sum(argmax(logits, 1) == data.at("target")).item<int>();
}

TEST_CASE("an ONNX file is opened, described and run") {
  const TempDir folder;
  const std::string path = folder.write("model.onnx", onnx_classifier());
  wick_onnx* model = nullptr;
  CHECK_FAILS(wick_onnx_load_with_operators(path.c_str(), too_few, nullptr, &model), WICK_FAILED, "the operator Gemm");
  REQUIRE_OK(wick_onnx_load(path.c_str(), nullptr, &model));
  wick_onnx_spec spec{.size = sizeof spec};
  REQUIRE_OK(wick_onnx_get_input(model, 0, &spec));
  CHECK(std::string(spec.name) == "x");
  CHECK(spec.dtype == WICK_FLOAT32);
  CHECK(std::vector(spec.sizes, spec.sizes + spec.dims) == std::vector<int64_t>{-1, 3, 4, 4});
  CHECK_FAILS(wick_onnx_get_output(model, 1, &spec), WICK_MISUSE, "index is 1, but there are 1");

  const Tensor x = randn({2, 3, 4, 4});
  check_close(run_onnx(model, x), onnx::Model::load(path)(x));
  const Owned wrong = wrap(x[0]);
  wick_tensor *inputs[] = {wrong}, *output = wrong;
  CHECK_FAILS(wick_onnx_run(model, inputs, 1, &output, 1), WICK_FAILED, "\"x\" must be float32 [?, 3, 4, 4]");
  CHECK(output == nullptr);
  CHECK_FAILS(wick_onnx_run(model, inputs, 0, &output, 1), WICK_MISUSE, "the model takes 1");
  wick_onnx_free(model);
}

TEST_CASE("an ONNX file learns new classes, survives failed steps, and is saved over itself") {
  const TempDir folder;
  const std::string path = folder.write("model.onnx", onnx_classifier(-1, "Softmax"));
  const NamedTensors data = onnx_examples(32, 3);
  wick_onnx* model = nullptr;
  wick_onnx_trainer* trainer = nullptr;
  REQUIRE_OK(wick_onnx_load(path.c_str(), nullptr, &model));
  CHECK_FAILS(wick_onnx_trainer_create(model, "mse", nullptr, &trainer), WICK_MISUSE, "call wick_onnx_tune() first");
  wick_onnx_tuning tuning{.size = sizeof tuning, .targets = "nothing*", .classes = 3};
  CHECK_FAILS(wick_onnx_tune(model, &tuning), WICK_FAILED, "matches none");
  CHECK(run_onnx(model, data.at("x")).size(1) == 2);
  tuning.targets = nullptr;
  REQUIRE_OK(wick_onnx_tune(model, &tuning));
  wick_onnx_info info{.size = sizeof info};
  REQUIRE_OK(wick_onnx_get_info(model, &info));
  CHECK(info.parameters == 8 * 27 + 3 * 33);
  wick_onnx_spec spec{.size = sizeof spec};
  REQUIRE_OK(wick_onnx_get_output(model, 0, &spec));
  CHECK(spec.sizes[1] == 3);

  const wick_trainer_options options{.size = sizeof options, .lr = 0.02};
  REQUIRE_OK(wick_onnx_trainer_create(model, "cross-entropy", &options, &trainer));
  const Owned input = wrap(data.at("x"));
  wick_tensor* inputs[] = {input};
  const Tensor before = run_onnx(model, data.at("x")), too_high = data.at("target") + 1;
  CHECK_FAILS(wick_onnx_train(trainer, inputs, 1, wrap(too_high), nullptr), WICK_FAILED, "has the label 3");
  REQUIRE_OK(wick_set_memory_limit(nullptr, 1));
  CHECK(wick_onnx_train(trainer, inputs, 1, wrap(data.at("target")), nullptr) == WICK_OUT_OF_MEMORY);
  REQUIRE_OK(wick_set_memory_limit(nullptr, 0));
  double loss = 0;
  REQUIRE_OK(wick_onnx_train(trainer, inputs, 1, wrap(data.at("target")), &loss));
  CHECK(loss == doctest::Approx(nll_loss(log(before), data.at("target")).item<double>()));
  for (int step = 0; step < 20; ++step) REQUIRE_OK(wick_onnx_train(trainer, inputs, 1, wrap(data.at("target")), &loss));
  const Tensor after = run_onnx(model, data.at("x"));
  CHECK(correct(after, data) == 32);
  REQUIRE_OK(wick_onnx_save(model, path.c_str()));
  check_close(onnx::Model::load(path)(data.at("x")), after);
  wick_onnx_free(model);
  REQUIRE_OK(wick_onnx_train(trainer, inputs, 1, wrap(data.at("target")), nullptr));
  wick_onnx_trainer_free(trainer);
}

#ifdef WICK_TUNE_ONNX
TEST_CASE("the example teaches an ONNX file new classes") {
  const TempDir folder;
  const NamedTensors data = onnx_examples(100, 3);
  const Tensor pixels = (data.at("x") * 57 + 115).clamp(0, 255).flatten(1);
  const Tensor records = cat({data.at("target").view({-1, 1}).to(kUInt8), pixels.to(kUInt8)}, 1).contiguous();
  folder.write("images", {static_cast<const char*>(records.data_ptr()), static_cast<size_t>(records.nbytes())});
  folder.write("old.onnx", onnx_classifier());
  const std::string command = "cd '" + folder.path() + "' && '" WICK_TUNE_ONNX "' old.onnx images 4 3 new.onnx >log";
  REQUIRE(std::system(command.c_str()) == 0);
  CHECK(correct(onnx::Model::load(folder.path("new.onnx"))(data.at("x")), data) > 90);
}
#endif

}  // namespace
}  // namespace wick::test
