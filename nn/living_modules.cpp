// An ordered set of addresses under a lock.
#include "nn/living_modules.h"

#include <pthread.h>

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

std::vector<Module*> modules_between(const void* begin, const void* end) {
  const std::lock_guard lock(mutex);
  return {addresses().lower_bound(begin), addresses().lower_bound(end)};
}

}  // namespace wick::nn
