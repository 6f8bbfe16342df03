// Decides how much of a kept KV cache still holds: for these tokens, and for these weights.
#include <algorithm>
#include <set>

#include "runtime/tensor_impl.h"
#include "wick/models/generation.h"

namespace wick::models {

// All that keys and values depend on besides the tokens. Merging, moving and converting make new storage, and every op
// and optimizer counts its writes.
struct PromptCache::Weights {
  Weights(const LanguageModel& model, const std::string& name) : adapter(model.adapters().identity(name)) {
    // Other adapters come and go without changing this one's results.
    std::set<const Storage*> others;
    for (const std::string& other : model.adapters().names()) {
      if (other == name) continue;
      for (const Tensor& matrix : model.adapters().parameters(other)) others.insert(matrix.impl().storage.get());
    }
    for (const auto& entry : model.network().state_dict()) {
      const std::shared_ptr<Storage>& storage = entry.second.impl().storage;
      if (!others.contains(storage.get())) versions[storage] = storage->version;
    }
  }

  bool operator==(const Weights& other) const {
    return adapter == other.adapter && versions.size() == other.versions.size() &&
           std::all_of(versions.begin(), versions.end(), [&other](const auto& entry) {
             const auto found = other.versions.find(entry.first);
             return found != other.versions.end() && found->second == entry.second;
           });
  }

  uint64_t adapter;
  // Weak pointers hold no weights, and unlike addresses are never mistaken for later ones.
  std::map<std::weak_ptr<Storage>, uint64_t, std::owner_less<>> versions;
};

int64_t PromptCache::bytes() const {
  int64_t total = 0;
  for (const nn::KeyValueCache& layer : cache_.layers_) total += layer.bytes();
  return total;
}

int64_t PromptCache::common_prefix(const std::vector<int64_t>& prompt) const {
  return std::mismatch(tokens_.begin(), tokens_.end(), prompt.begin(), prompt.end()).first - tokens_.begin();
}

void PromptCache::truncate(int64_t length) {
  cache_.truncate(length);
  tokens_.resize(cache_.length());
}

void PromptCache::prepare(const LanguageModel& model, const std::string& adapter, const std::vector<int64_t>& prompt) {
  auto now = std::make_shared<const Weights>(model, adapter);
  // The last token is read in any case, since the scores after it are not kept.
  truncate(weights_ && *weights_ == *now ? std::min(common_prefix(prompt), std::ssize(prompt) - 1) : 0);
  weights_ = std::move(now);
}

}  // namespace wick::models
