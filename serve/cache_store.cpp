// Finds a request's cache by whole messages, so that no client can probe another's text token by token.
#include "serve/cache_store.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace wick::serve {
namespace {

constexpr int64_t kMostCaches = 256;  // of a model, since each request looks at all
// A template may write the header of a past reply otherwise than that of the next one, as Qwen3's does.
constexpr int64_t kHeaderTokens = 8;

}  // namespace

struct CacheStore::Entry {
  Entry(CacheStore& owner, KeptCache cache)
      : store(&owner), kept(std::move(cache)), bytes(kept.cache.bytes() + std::ssize(kept.partition)) {
    store->bytes_ += bytes;
  }
  ~Entry() { store->bytes_ -= bytes; }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  CacheStore* store;
  KeptCache kept;
  int64_t bytes;
};

struct CacheStore::Shared {
  std::mutex mutex;
  std::list<Entry> entries;  // the least recently used first
};

CacheStore::Shared& CacheStore::shared() {
  static Shared* const all = new Shared;  // never destroyed, since a server may be a static too
  return *all;
}

CacheStore::~CacheStore() {
  const std::lock_guard lock(shared().mutex);
  shared().entries.remove_if([this](const Entry& entry) { return entry.store == this; });
}

// A reply's usage and its speed tell how much was reused. So the common prefix counts only up to where a message starts
// or ends: at a special token, which no client can type, at the end of an earlier prompt, or at the end of the reply.
int64_t CacheStore::usable_length(const KeptCache& kept, const std::vector<int64_t>& prompt) const {
  int64_t length = kept.cache.common_prefix(prompt);
  if (length == std::ssize(kept.cache.tokens())) return length;
  const auto after = std::upper_bound(kept.prompt_ends.begin(), kept.prompt_ends.end(), length);
  const int64_t prompt_end = after == kept.prompt_ends.begin() ? 0 : after[-1];
  while (length > prompt_end && !tokenizer_.is_special(prompt[length - 1])) --length;
  return length;
}

KeptCache CacheStore::find(const std::string& adapter, const std::string& partition, const std::vector<int64_t>& prompt,
                           bool may_take) {
  const std::lock_guard lock(shared().mutex);
  std::list<Entry>& entries = shared().entries;
  auto best = entries.end();
  int64_t length = 0;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (entry->store != this || entry->kept.adapter != adapter || entry->kept.partition != partition) continue;
    const int64_t usable = usable_length(entry->kept, prompt);
    if (usable == 0 || usable < length) continue;
    best = entry;
    length = usable;
  }
  KeptCache found{adapter, partition};
  if (best != entries.end() && may_take && length >= best->kept.prompt_ends.back() - kHeaderTokens) {
    found = std::move(best->kept);
    entries.erase(best);
  } else if (best != entries.end()) {
    found = best->kept;
  }
  found.cache.truncate(length);
  std::erase_if(found.prompt_ends, [&](int64_t end) { return end > length || end == std::ssize(prompt); });
  found.prompt_ends.push_back(std::ssize(prompt));
  return found;
}

void CacheStore::keep(KeptCache kept) {
  if (kept.cache.tokens().empty()) return;
  const std::lock_guard lock(shared().mutex);
  std::list<Entry>& entries = shared().entries;
  entries.emplace_back(*this, std::move(kept));
  const auto is_own = [this](const Entry& entry) { return entry.store == this; };
  if (std::count_if(entries.begin(), entries.end(), is_own) > kMostCaches)
    entries.erase(std::find_if(entries.begin(), entries.end(), is_own));
}

void CacheStore::shrink_to(int64_t bytes) {
  if (bytes_ <= std::max<int64_t>(bytes, 0)) return;
  const std::lock_guard lock(shared().mutex);
  std::list<Entry>& entries = shared().entries;
  for (auto entry = entries.begin(); entry != entries.end() && bytes_ > bytes;)
    entry = entry->store == this ? entries.erase(entry) : std::next(entry);
}

void CacheStore::forget(const std::string& adapter) {
  const std::lock_guard lock(shared().mutex);
  shared().entries.remove_if([&](const Entry& entry) { return entry.store == this && entry.kept.adapter == adapter; });
}

bool CacheStore::free_oldest() {
  const std::lock_guard lock(shared().mutex);
  if (shared().entries.empty()) return false;
  shared().entries.pop_front();
  return true;
}

}  // namespace wick::serve
