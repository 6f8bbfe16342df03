// The KV caches of conversations between their turns, and how much of one a request may use.
#pragma once

#include <string>
#include <vector>

#include "serve/metrics.h"
#include "wick/models/generation.h"

namespace wick::serve {

// A conversation's cache. Only requests with the same adapter and partition see it.
struct KeptCache {
  std::string adapter;
  std::string partition;
  models::PromptCache cache{};
  std::vector<int64_t> prompt_ends{};  // the length of each prompt that it has served, the latest last
};

// One model's share of a list that all models of the process have together, as they have one memory limit. Any thread
// may use it.
class CacheStore {
 public:
  // It keeps `bytes` up to date.
  CacheStore(data::Tokenizer tokenizer, Count& bytes) : tokenizer_(std::move(tokenizer)), bytes_(bytes) {}
  ~CacheStore();
  CacheStore(const CacheStore&) = delete;
  CacheStore& operator=(const CacheStore&) = delete;

  // The cache that has the most of this prompt, or an empty one. That of a conversation which the prompt continues
  // leaves the store if it `may_take` it. Any other is copied once the sequence adds to it.
  KeptCache find(const std::string& adapter, const std::string& partition, const std::vector<int64_t>& prompt,
                 bool may_take);
  void keep(KeptCache kept);
  // Drops the least recently used until at most so many bytes are left.
  void shrink_to(int64_t bytes);
  void forget(const std::string& adapter);

  // Drops the least recently used cache of any model. False if there is none.
  static bool free_oldest();

 private:
  struct Entry;
  struct Shared;
  static Shared& shared();
  int64_t usable_length(const KeptCache& kept, const std::vector<int64_t>& prompt) const;

  data::Tokenizer tokenizer_;
  Count& bytes_;
};

}  // namespace wick::serve
