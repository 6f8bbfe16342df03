// Serves a model of your own to Triton's clients, until Enter is pressed. Try it with:
//   curl localhost:8000/v2/models/mean/infer -d '{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data":
//   [1, 2, 6]}]}'
#include <wick/serve/server.h>
#include <wick/wick.h>

#include <iostream>

using namespace wick;

struct Mean : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"x", {-1, 3}}}; }
  std::vector<serve::TensorSpec> outputs() const override { return {{"mean", {-1}}}; }
  int64_t max_batch_size() const override { return 64; }
  serve::Values infer(const serve::Values& values) override { return {{"mean", mean(values.at("x").tensor(), 1)}}; }
};

int main(int argc, char** argv) {
  serve::Server server({.port = argc > 1 ? std::stoi(argv[1]) : 8000});
  server.add("mean", std::make_shared<Mean>());
  std::cout << "port " << server.start() << std::endl;
  std::cin.get();
}
