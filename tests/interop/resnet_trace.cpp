// Runs a model on the batch "images", then takes an SGD step on each of "batches" and "labels", and saves all that came
// of it: "logits", "losses" and the final state. With "direct" among the inputs, a ResNet-18 does without Winograd.
#include <cstdio>

#include "wick/models/image_classifier.h"
#include "wick/models/resnet.h"
#include "wick/wick.h"

namespace {

using namespace wick;

Tensor take_steps(nn::Layer& network, const NamedTensors& inputs) {
  network.train();
  network.to(inputs.at("batches").dtype());
  optim::SGD optimizer(network.parameters(),
                       {.lr = inputs.at("lr").item<double>(), .momentum = 0.9, .weight_decay = 1e-4});
  std::vector<Tensor> losses;
  for (int64_t step = 0; step < inputs.at("batches").size(0); ++step) {
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(network(inputs.at("batches")[step]), inputs.at("labels")[step]);
    loss.backward();
    optimizer.step();
    losses.push_back(loss.detach());
  }
  return stack(losses);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: resnet-trace MODEL INPUTS RESULTS\n", stderr);
    return 2;
  }
  try {
    models::ImageClassifier model = models::ImageClassifier::load(argv[1]);
    const NamedTensors inputs = safetensors::load(argv[2]).tensors;
    models::ResNet direct({.winograd = false});
    if (inputs.contains("direct")) direct.load_state_dict(model.network().state_dict());
    direct.eval();
    nn::Layer& network = inputs.contains("direct") ? direct : model.network();
    NamedTensors results;
    if (inputs.contains("images")) results["logits"] = network(inputs.at("images")).detach();
    if (inputs.contains("batches")) {
      results["losses"] = take_steps(network, inputs);
      results.merge(network.state_dict());
    }
    safetensors::save(argv[3], results);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
