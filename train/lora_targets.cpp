// Reads and checks the targets of an adapter.
#include "train/lora_targets.h"

#include <algorithm>
#include <set>

#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::train {

void set_targets(nn::LoraConfig& config, const std::string& targets) {
  if (targets == "all-linear") {
    config.target_pattern = targets;
    return;
  }
  config.target_modules = {""};
  for (const char c : targets) {
    if (c == ',') config.target_modules.emplace_back();
    if (c != ',' && c != ' ') config.target_modules.back() += c;
  }
}

void check_targets(const char* where, const nn::LoraConfig& config, nn::Module& network) {
  const auto modules = network.named_modules();
  for (const std::string& target : config.target_modules) {
    const auto matches = [&](const auto& entry) {
      return !target.empty() && ('.' + entry.first).ends_with('.' + target);
    };
    if (std::any_of(modules.begin(), modules.end(), matches)) continue;
    std::set<std::string> known;
    for (const auto& [name, values] : network.state_dict()) {
      // A module that has an adapter already holds its weight as "base_layer", beside the adapter's matrices.
      const std::string module = name.substr(0, std::min(name.find(".base_layer."), name.rfind('.')));
      if (values.dim() == 2 && name.find(".lora_") == std::string::npos)
        known.insert(module.substr(module.rfind('.') + 1));
    }
    fail(where, "the model has no module ", quote(target), "; name some of ", join(known, ", "),
         ", or all-linear alone");
  }
}

}  // namespace wick::train
