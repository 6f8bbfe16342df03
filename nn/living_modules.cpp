// An ordered set of addresses under a lock.
#include "nn/living_modules.h"

#include <pthread.h>

#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>

namespace wick::nn {
namespace {

constinit std::mutex mutex;

// It is never destroyed, since modules may be static too.
std::set<Module*, std::less<>>& addresses() {
  static auto* const all = [] {
    const auto unlock = [] { mutex.unlock(); };
    auto* const empty = new std::set<Module*, std::less<>>;
    pthread_atfork([] { mutex.lock(); }, unlock, unlock);
    return empty;
  }();
  return *all;
}

}  // namespace

void note_alive(Module* module) {
  auto& all = addresses();
  const std::lock_guard lock(mutex);
  all.insert(module);
}

void note_dead(Module* module) {
  const std::lock_guard lock(mutex);
  addresses().erase(module);
}

std::vector<Module*> modules_within(const std::vector<detail::Extent>& extents) {
  std::vector<Module*> members;
  const std::lock_guard lock(mutex);
  for (const auto& [module, begin, end] : extents) {
    std::remove_copy(addresses().lower_bound(begin), addresses().lower_bound(end), std::back_inserter(members), module);
  }
  return members;
}

}  // namespace wick::nn
