// Lets a model that has run out of memory try again while no other model runs, since they all share one limit.
#pragma once

#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "serve/cache_store.h"

namespace wick::serve {

// A batch or a step holds one while it runs.
class Turn {
 public:
  Turn() : outer_(std::exchange(current(), this)) {}
  ~Turn() { current() = outer_; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  // Gives up this thread's turn, if it has one, while it waits for another thread that may need a turn itself.
  template <class Wait>
  static void wait_aside(const Wait& wait) {
    Turn* const turn = current();
    const bool was_shared = turn != nullptr && turn->shared_.owns_lock();
    const bool was_alone = turn != nullptr && turn->alone_.owns_lock();
    if (was_shared) turn->shared_.unlock();
    if (was_alone) turn->alone_.unlock();
    wait();
    if (was_shared) turn->shared_ = std::shared_lock(mutex(), patience());
    if (was_alone) turn->alone_ = std::unique_lock(mutex(), patience());
  }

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
  static Turn*& current() {
    static thread_local Turn* turn = nullptr;
    return turn;
  }
  static std::shared_timed_mutex& mutex() {
    static std::shared_timed_mutex all;
    return all;
  }
  // One model may be waiting for another that it has called, so no wait is for good.
  static std::chrono::system_clock::time_point patience() {
    return std::chrono::system_clock::now() + std::chrono::seconds(10);
  }

  Turn* outer_;
  std::shared_lock<std::shared_timed_mutex> shared_{mutex(), patience()};
  std::unique_lock<std::shared_timed_mutex> alone_;
};

}  // namespace wick::serve
