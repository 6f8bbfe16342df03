// PEFT's rules for which modules an adapter covers, at what rank and scale, and what its tensors are called.
#pragma once

#include <memory>
#include <string>

#include "wick/nn/lora.h"

namespace wick::nn::lora {

inline constexpr const char* kWhere = "LoRA";

// A checked config, with its expressions compiled.
class Rules {
 public:
  explicit Rules(const LoraConfig& config);
  ~Rules();

  // `is_linear` says whether "all-linear" takes the module.
  bool targets(const std::string& path, bool is_linear) const;
  std::string describe_targets() const;
  int64_t rank(const std::string& path) const;
  double scale(const std::string& path) const;

 private:
  struct Patterns;
  bool is_in_chosen_layer(const std::string& path) const;

  const LoraConfig& config_;
  std::unique_ptr<Patterns> patterns_;
};

// The reverse of parse_adapter_name().
std::string tensor_name(const std::string& module, bool is_embedding, bool is_a);

}  // namespace wick::nn::lora
