// A piece of work that scripts/compare has wick do. work.py is the same for the peers.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "wick/tensor.h"

namespace wick::compare {

struct Request {
  std::map<std::string, int64_t> numbers;
  std::map<std::string, std::string> words;
  NamedTensors inputs;
};

using Facts = std::map<std::string, double>;

struct Work {
  // Does the work once, and gives the seconds that count.
  std::function<double()> run;
  // What the other side must agree with. It follows a run.
  std::function<NamedTensors()> results;
  // Further figures, such as the last loss.
  std::function<Facts()> facts = [] { return Facts{}; };
};

template <class Function>
double seconds(Function&& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Work linear_work(const Request& request);
Work convolution_work(const Request& request);
Work attention_work(const Request& request);
Work layer_norm_work(const Request& request);
Work dropout_work(const Request& request);
Work gelu_work(const Request& request);

Work speech_work(const Request& request);
Work resnet_inference_work(const Request& request);
Work resnet_training_work(const Request& request);
Work inflection_work(const Request& request);
Work language_work(const Request& request);
Work language_start_work(const Request& request);
Work lora_work(const Request& request);
Work embedding_work(const Request& request);
Work first_embedding_work(const Request& request);
Work graph_work(const Request& request);

// Its facts are the machine's FMA rate, and the rate at which it reads an array of `bytes`.
Work ceiling_work(const Request& request);

}  // namespace wick::compare
