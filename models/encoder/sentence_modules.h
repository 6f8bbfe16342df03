// What sentence-transformers puts around an encoder: prompts, a length, pooling, and the modules that follow it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/origin.h"
#include "wick/attention.h"

namespace wick::models {

inline constexpr const char* kModulesFile = "modules.json";

enum class Pooling : uint8_t { kFirst, kMax, kMean, kMeanByRoot, kWeightedMean, kLast };

// As it starts, it is what a model without modules.json gets.
struct SentenceModules {
  // Reads modules.json and the files that go with it, and has `origin` keep them all.
  void read(hub::Repository& repository, Origin& origin, Device device);

  // From the tokens' states [tokens, width] to [sequences, dimensions]. Each sequence starts with so many
  // `prompt_tokens`.
  Tensor operator()(const Tensor& states, const Packing& packing, const std::vector<int64_t>& prompt_tokens) const;

  int64_t dimensions = 0;  // the encoder's width at first
  std::optional<int64_t> max_length{};
  bool lower_case = false;
  std::map<std::string, std::string> prompts{};
  std::string default_prompt{};
  Json score_activation = nullptr;                   // a CrossEncoder's
  std::vector<Pooling> poolings = {Pooling::kMean};  // their results are joined
  bool pools_prompt = true;
  std::vector<std::function<Tensor(const Tensor&)>> steps{};
  bool is_normalized = false;
};

// Scales each row to length 1.
Tensor normalize_rows(const Tensor& x);

// The function that a field such as "torch.nn.modules.activation.Tanh" names.
std::function<Tensor(const Tensor&)> torch_activation(const Json& name);

}  // namespace wick::models
