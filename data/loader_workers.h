// The threads of a loader.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/fail.h"

namespace wick::data {

// Workers claim batches in order and leave them in a ring, from which the caller takes them in order. So the number
// of workers and their timing change nothing but the speed.
class LoaderWorkers {
 public:
  using Load = std::function<std::shared_ptr<void>(int64_t batch, int worker)>;

  LoaderWorkers(int count, int prefetch_factor, Load load)
      : load_(std::move(load)), ring_(static_cast<size_t>(count) * prefetch_factor) {
    try {
      for (int worker = 0; worker < count; ++worker) threads_.emplace_back([this, worker] { work(worker); });
    } catch (const std::exception& error) {
      join();
      fail("DataLoader", "cannot start ", count, " workers: ", error.what());
    }
  }
  ~LoaderWorkers() { join(); }
  LoaderWorkers(const LoaderWorkers&) = delete;
  LoaderWorkers& operator=(const LoaderWorkers&) = delete;

  // Loads the batches from `first` up to `end`.
  void start(int64_t first, int64_t end) {
    const std::lock_guard lock(mutex_);
    claimed_ = taken_ = first;
    end_ = end;
    has_work_.notify_all();
  }

  // The next of them, or its error.
  std::shared_ptr<void> take() {
    std::unique_lock lock(mutex_);
    has_loaded_.wait(lock, [&] { return slot(taken_).batch || slot(taken_).error; });
    const Slot loaded = std::exchange(slot(taken_++), {});
    has_work_.notify_one();
    if (loaded.error) std::rethrow_exception(loaded.error);
    return loaded.batch;
  }

  // Drops the rest. When it returns, no worker is loading.
  void stop() {
    std::unique_lock lock(mutex_);
    end_ = 0;
    has_loaded_.wait(lock, [&] { return loading_ == 0; });
    std::fill(ring_.begin(), ring_.end(), Slot{});
  }

 private:
  struct Slot {
    std::shared_ptr<void> batch;
    std::exception_ptr error;
  };

  Slot& slot(int64_t batch) { return ring_[batch % std::ssize(ring_)]; }

  void work(int worker) {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [&] { return quitting_ || claimed_ < std::min<int64_t>(end_, taken_ + std::ssize(ring_)); });
      if (quitting_) return;
      const int64_t batch = claimed_++;
      ++loading_;
      lock.unlock();
      Slot loaded;
      try {
        loaded.batch = load_(batch, worker);
      } catch (...) {
        loaded.error = std::current_exception();
      }
      lock.lock();
      slot(batch) = std::move(loaded);
      --loading_;
      has_loaded_.notify_one();
    }
  }

  void join() {
    {
      const std::lock_guard lock(mutex_);
      quitting_ = true;
    }
    has_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  const Load load_;
  std::vector<std::thread> threads_;

  // These are shared with the workers. The three positions count batches: taken_ <= claimed_ <= end_ during a pass.
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_loaded_;
  std::vector<Slot> ring_;
  int64_t taken_ = 0;
  int64_t claimed_ = 0;
  int64_t end_ = 0;
  int loading_ = 0;
  bool quitting_ = false;
};

}  // namespace wick::data
