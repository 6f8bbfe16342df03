// Runs a model, with the adapters that are named, on what FOLDER/inputs holds, and saves FOLDER/results.
//
// "tokens" give "logits", with row i under adapter i if there are several. "batches" give the "losses" of AdamW steps,
// and leave the adapter in FOLDER/trained and the merged model in FOLDER/merged. With "prompt", the first row's tokens
// after so many go one by one through a cache, and give "cached". The weights get the dtype of "weights",
// and are then saved in FOLDER/held.
// The model "encoder" is a TransformerEncoderLayer whose weights are in FOLDER/base: it turns "x" into "y".
#include <cstdio>

#include "wick/models/language_model.h"
#include "wick/models/peft.h"
#include "wick/wick.h"

namespace {

using namespace wick;
using Names = std::vector<std::string>;

NamedTensors run_encoder(const std::string& folder, const NamedTensors& inputs, const std::string& adapter) {
  nn::TransformerEncoderLayer layer(inputs.at("x").size(-1), 2, {.dim_feedforward = 24, .dropout = 0});
  layer.load_state_dict(safetensors::load(folder + "/base").tensors);
  nn::Adapters adapters(layer);
  models::load_adapter(adapters, "only", adapter);
  models::save_adapter(adapters, "only", folder + "/trained");
  return {{"y", layer.forward(inputs.at("x"))}};
}

Tensor take_steps(const models::LanguageModel& model, const NamedTensors& inputs) {
  optim::AdamW optimizer(model.adapters().parameters(model.adapters().active()),
                         {.lr = inputs.at("lr").item<double>()});
  std::vector<Tensor> losses;
  for (const Tensor& batch : inputs.at("batches").unbind()) {
    std::vector<data::TokenSequence> sequences;
    for (const Tensor& row : batch.unbind())
      sequences.push_back({row.to_vector<int64_t>(), inputs.at("given").item<int64_t>()});
    optimizer.zero_grad();
    const Tensor loss = model.loss(sequences);
    loss.backward();
    optimizer.step();
    losses.push_back(loss.detach());
  }
  return stack(losses);
}

Tensor run_cached(const models::LanguageModel& model, const std::vector<int64_t>& tokens, int64_t prompt) {
  models::SequenceCache cache;
  std::vector<Tensor> logits;
  for (int64_t end = prompt; end <= std::ssize(tokens); ++end) {
    const std::vector<int64_t> unread(tokens.begin() + cache.length(), tokens.begin() + end);
    logits.push_back(model.logits({.sequences = {unread}, .caches = {&cache}}));
  }
  return cat(logits);
}

NamedTensors run_language_model(const std::string& name, const std::string& folder, const NamedTensors& inputs,
                                const Names& adapters) {
  models::LanguageModelOptions options;
  if (inputs.contains("weights")) options.weights = inputs.at("weights").dtype();
  const models::LanguageModel model = models::LanguageModel::load(name, options);
  if (options.weights) model.save(folder + "/held");
  for (const std::string& adapter : adapters) {
    if (!adapter.empty()) model.load_adapter(adapter, adapter);
  }
  NamedTensors results;
  if (inputs.contains("batches")) results["losses"] = take_steps(model, inputs);

  const NoGradGuard no_grad;
  models::TokenBatch batch{.adapters = adapters.size() > 1 ? adapters : Names()};
  for (const Tensor& row : inputs.at("tokens").unbind()) batch.sequences.push_back(row.to_vector<int64_t>());
  results["logits"] = model.logits(batch).unflatten(0, inputs.at("tokens").sizes());
  if (inputs.contains("prompt"))
    results["cached"] = run_cached(model, batch.sequences[0], inputs.at("prompt").item<int64_t>());
  if (inputs.contains("batches")) {
    model.save_adapter(adapters[0], folder + "/trained");
    model.adapters().merge(adapters[0]);
    model.save(folder + "/merged");
  }
  return results;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: lora-trace MODEL FOLDER [ADAPTER...]\n", stderr);
    return 2;
  }
  try {
    const std::string model = argv[1];
    const std::string folder = argv[2];
    const Names adapters(argv + 3, argv + argc);
    const NamedTensors inputs = safetensors::load(folder + "/inputs").tensors;
    safetensors::save(folder + "/results", model == "encoder" ? run_encoder(folder, inputs, adapters.at(0))
                                                              : run_language_model(model, folder, inputs, adapters));
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
