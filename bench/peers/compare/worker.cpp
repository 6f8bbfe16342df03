// Answers each line of JSON from scripts/compare with another: it sets a work up, times it, or saves its results.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "bench/peers/compare/work.h"
#include "wick/safetensors.h"
#include "wick/system.h"

namespace wick::compare {
namespace {

using Json = nlohmann::json;

Work prepare(const Json& message) {
  const std::map<std::string, Work (*)(const Request&)> works = {{"linear", linear_work},
                                                                 {"convolution", convolution_work},
                                                                 {"attention", attention_work},
                                                                 {"layer_norm", layer_norm_work},
                                                                 {"dropout", dropout_work},
                                                                 {"gelu", gelu_work},
                                                                 {"speech", speech_work},
                                                                 {"resnet_inference", resnet_inference_work},
                                                                 {"resnet_training", resnet_training_work},
                                                                 {"inflection", inflection_work},
                                                                 {"language", language_work},
                                                                 {"language_start", language_start_work},
                                                                 {"lora", lora_work},
                                                                 {"embedding", embedding_work},
                                                                 {"first_embedding", first_embedding_work},
                                                                 {"graph", graph_work},
                                                                 {"ceiling", ceiling_work}};
  Request request;
  for (const auto& [name, value] : message.at("options").items()) {
    if (value.is_string()) {
      request.words[name] = value.get<std::string>();
    } else {
      request.numbers[name] = value.is_boolean() ? static_cast<int64_t>(value.get<bool>()) : value.get<int64_t>();
    }
  }
  set_num_threads(static_cast<int>(request.numbers.at("threads")));
  reset_peak_memory_stats();
  if (request.words.contains("inputs")) {
    request.inputs = safetensors::load(request.words["inputs"]).tensors;
  }
  return works.at(message.at("work").get<std::string>())(request);
}

// The median of the runs that fit into the time, and at least of one.
double median_seconds(const Work& work, double budget) {
  std::vector<double> times;
  double spent = 0;
  while (times.empty() || spent < budget) spent += times.emplace_back(work.run());
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

Json answer(const Json& message, Work& work) {
  const auto command = message.at("command").get<std::string>();
  if (command == "prepare") {
    work = {};
    work = prepare(message);
    return {{"version", std::string(version()) + " (" + kernel_variants().front() + ")"}};
  }
  if (command == "time") return {{"seconds", median_seconds(work, message.at("seconds").get<double>())}};
  if (command == "facts") {
    const int64_t tensors = memory_stats().peak_allocated;
    Json facts = work.facts();
    facts["tensors"] = tensors;
    return facts;
  }
  if (command != "results") throw Error("unknown command: " + command);
  NamedTensors results = work.results();
  for (auto& [name, values] : results) values = values.detach().to(kFloat32).contiguous();
  safetensors::save(message.at("path").get<std::string>(), results);
  return Json::object();
}

}  // namespace
}  // namespace wick::compare

int main() try {
  wick::compare::Work work;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << wick::compare::answer(nlohmann::json::parse(line), work) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
