// A model of one's own behind the Deployable interface, called directly and over HTTP.
#include <type_traits>

#include "tests/support/check.h"
#include "tests/support/http_client.h"
#include "wick/serve/server.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_SUITE_BEGIN("deployable models");

struct FillsWithMean : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"input", {1, 10}}}; }
  std::vector<serve::TensorSpec> outputs() const override { return {{"output", {1, 5}}}; }
  serve::Values infer(const serve::Values& values) override {
    return {{"output", mean(values.at("input").tensor()).expand({1, 5})}};
  }
};

TEST_CASE("a deployable reports its specs and computes its output") {
  CHECK(std::is_abstract_v<serve::Deployable>);
  const std::shared_ptr<serve::Deployable> model = std::make_shared<FillsWithMean>();
  CHECK(model->inputs().at(0).shape == Shape{1, 10});
  CHECK(model->outputs().at(0).dtype == kFloat32);
  check_close(model->infer({{"input", arange(10.0).view({1, 10})}}).at("output").tensor(), full({1, 5}, 4.5));

  serve::Server server({.port = 0});
  server.add("mean", model);
  HttpClient client(server.start());
  const Answer metadata = client.get("/v2/models/mean");
  CHECK(metadata.has(R"("inputs":[{"datatype":"FP32","name":"input","shape":[1,10]}])"));
  CHECK(metadata.has(R"("outputs":[{"datatype":"FP32","name":"output","shape":[1,5]}])"));
  const Answer answer = client.post(
      "/v2/models/mean/infer",
      R"({"inputs": [{"name": "input", "datatype": "FP32", "shape": [1, 10], "data": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}]})");
  CHECK(answer.body == R"({"model_name":"mean","model_version":"1","outputs":[{"name":"output","datatype":"FP32",)"
                       R"("shape":[1, 5],"data":[4.5,4.5,4.5,4.5,4.5]}]})");
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
