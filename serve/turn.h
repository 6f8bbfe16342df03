// Lets a model that has run out of memory try again while no other model runs, since they all share one limit.
#pragma once

#include <chrono>
#include <mutex>
#include <shared_mutex>

#include "serve/cache_store.h"

namespace wick::serve {

// A batch or a step holds one while it runs.
class Turn {
 public:
  // Waits for the other models' turns to end, keeps new ones from starting, and drops the caches that chats have left.
  // False if it has done so before.
  bool run_alone() {
    if (alone_.mutex() != nullptr) return false;
    shared_ = {};
    alone_ = std::unique_lock(mutex(), patience());
    while (CacheStore::free_oldest()) continue;
    return true;
  }

 private:
  static std::shared_timed_mutex& mutex() {
    static std::shared_timed_mutex all;
    return all;
  }
  // One model may be waiting for another that it has called, so no wait is for good.
  static std::chrono::system_clock::time_point patience() {
    return std::chrono::system_clock::now() + std::chrono::seconds(10);
  }

  std::shared_lock<std::shared_timed_mutex> shared_{mutex(), patience()};
  std::unique_lock<std::shared_timed_mutex> alone_;
};

}  // namespace wick::serve
