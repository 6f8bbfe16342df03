// What the server's health routes say of a GPU that has broken down.
#include "kernels/cuda/launch.h"
#include "runtime/gpu.h"
#include "tests/emulator/emulator.h"
#include "tests/support/check.h"
#include "tests/support/http_client.h"
#include "wick/factories.h"
#include "wick/serve/server.h"

namespace wick::test {
namespace {

// Gives its input back by way of the GPU, where a kernel traps if it is 13.
struct Unlucky : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"x", 1}}; }
  std::vector<serve::TensorSpec> outputs() const override { return {{"y", 1}}; }
  serve::Values infer(const serve::Values& values) override {
    const Tensor x = values.at("x").tensor().cuda();
    kernels::cuda::launch(cuda::GpuContext(kCUDA), {1, 1}, [value = x.data_ptr<float>()] {
      if (*value == 13) __trap();
    });
    return {{"y", x.cpu()}};
  }
};

TEST_CASE("after a sticky error the server is neither ready nor live") {
  serve::Server server({.port = 0});
  server.add("m", std::make_shared<Unlucky>());
  const int port = server.start();
  const auto infer = [&](const std::string& x) {
    const std::string body = R"({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [)" + x + "]}]}";
    return HttpClient(port).post("/v2/models/m/infer", body).status;
  };
  const auto check_health = [&](int status) {
    for (const std::string path : {"/health", "/v2/health/live", "/v2/health/ready", "/v2/models/m/ready"}) {
      INFO(path);
      const Answer answer = HttpClient(port).get(path);
      CHECK(answer.status == status);
      CHECK(answer.has("cuda:0") == (status != 200));
    }
  };
  CHECK(infer("1") == 200);
  check_health(200);
  CHECK(infer("13") == 500);
  check_health(503);
  emulator::repair_devices();
}

}  // namespace
}  // namespace wick::test
