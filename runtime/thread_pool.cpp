// The thread pool, or the host's executor in its place. The pool's helpers spin briefly between jobs, sleep when idle,
// and are started anew after a fork.
#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <new>
#include <thread>

#include "kernels/kernel.h"
#include "runtime/cpu_count.h"
#include "runtime/fail.h"
#include "runtime/launcher.h"
#include "runtime/signals.h"
#include "wick/host.h"
#include "wick/system.h"

namespace wick {
namespace {

constexpr int kMaxThreads = 1024;

// Longer than the gap between two ops of a training step, because waking a sleeper costs tens of microseconds.
constexpr std::chrono::microseconds kSpinTime{300};
// On a crowded machine, the thread that is awaited may need this core. But offering it takes as long as a small op.
constexpr std::chrono::microseconds kEagerTime{30};

// Spins until `ready` holds or kSpinTime is over, and says which.
template <class Condition>
bool spin_until(const Condition& ready) {
  if (ready()) return true;
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kSpinTime) return false;
    if (waited > kEagerTime) std::this_thread::yield();
  }
}

// The tasks of one job, which any one worker can finish alone.
class Tasks {
 public:
  void deal(int64_t count, int workers, kernels::Job job) {
    job_ = job;
    share_count_ = static_cast<int>(std::min<int64_t>({count, workers, kMaxShares}));
    for (int i = 0; i < share_count_; ++i) {
      shares_[i].next.store(count * i / share_count_, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / share_count_;
    }
  }

  // A worker takes its own share first and then helps with the others. Consecutive tasks tend to use the same data,
  // and so do the same shares of consecutive ops, so that data stays in one core's cache.
  void work(int worker) {
    for (int i = 0; i < share_count_; ++i) {
      Share& share = shares_[(worker + i) % share_count_];
      for (int64_t task = share.next++; task < share.end; task = share.next++) job_.run(job_.closure, task, worker);
    }
  }

 private:
  // A run of consecutive tasks.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };
  static constexpr int kMaxShares = 64;

  kernels::Job job_{};
  int share_count_ = 0;
  Share shares_[kMaxShares];
};

// The caller publishes a job and works on it too. It waits only for helpers that have joined in, so one that is asleep
// or descheduled never holds a job up.
class ThreadPool {
 public:
  bool try_run(int64_t count, int workers, kernels::Job job) {
    if (busy_.exchange(true)) return false;
    start_helpers(workers - 1);
    tasks_.deal(count, workers, job);
    workers_ = workers;
    open_.store(true, std::memory_order_release);
    ++generation_;
    generation_.notify_all();

    tasks_.work(0);

    open_ = false;
    while (!spin_until([this] { return inside_ == 0; })) {
      if (const int inside = inside_; inside != 0) inside_.wait(inside);
    }
    busy_ = false;
    return true;
  }

 private:
  [[noreturn]] void help(int worker) {
    const kernels::FlushDenormals flush;
    bool wanted = true;  // a helper beyond the present thread count does not spin
    for (uint32_t seen = 0;;) {
      if (!wanted || !spin_until([&] { return generation_ != seen; })) generation_.wait(seen);
      seen = generation_;
      ++inside_;  // before the look at open_: either the caller sees this helper, or the helper sees the job closed
      if (open_) {
        wanted = worker < workers_;
        if (wanted) tasks_.work(worker);
      }
      if (--inside_ == 0) inside_.notify_one();
    }
  }

  void start_helpers(int count) noexcept {
    if (helpers_ >= count) return;
    const SignalsBlocked blocked;
    try {
      for (; helpers_ < count; ++helpers_) std::thread(&ThreadPool::help, this, helpers_ + 1).detach();
    } catch (const std::exception&) {
      // The system has no more threads. Fewer give the same results.
    }
  }

  std::atomic<bool> busy_ = false;
  int helpers_ = 0;
  alignas(64) int workers_ = 0;  // the helpers spin on this cache line
  std::atomic<bool> open_ = false;
  std::atomic<uint32_t> generation_ = 0;
  alignas(64) std::atomic<int> inside_ = 0;
  Tasks tasks_;
};

// The pool has no destructor, so that ops still work while the process exits. A forked child has none of the helper
// threads, and starts over. No static here is initialized at run time, under a lock that a child could inherit.
ThreadPool& pool() {
  static constinit ThreadPool instance;
  static constinit std::atomic<bool> registered = false;
  if (!registered && !registered.exchange(true)) pthread_atfork(nullptr, nullptr, [] { new (&instance) ThreadPool; });
  return instance;
}

// An op may be reading one of these while the host sets another, so none is ever freed.
struct Installed {
  Executor executor;
  const Installed* earlier;
};
std::atomic<const Installed*> installed = nullptr;

void run_on_host(const Executor& executor, int64_t count, int workers, kernels::Job job) {
  Tasks tasks;
  tasks.deal(count, workers, job);
  const auto work = [](void* shared, int worker) {
    const kernels::FlushDenormals flush;
    static_cast<Tasks*>(shared)->work(worker);
  };
  executor.run(executor.user, static_cast<int>(std::min<int64_t>(count, workers)), work, &tasks);
}

int first_thread_count() {
  long long count = environment_number("WICK_NUM_THREADS");
  if (count < 1) count = environment_number("OMP_NUM_THREADS");
  if (count < 1) count = share_of_cpus();
  return static_cast<int>(std::min<long long>(count, kMaxThreads));
}

constinit std::atomic<int> thread_count = 0;  // until it is first asked for or set

}  // namespace

void run_in_pool(int64_t count, int workers, kernels::Job job) {
  if (count > 1 && workers > 1) {
    const Installed* host = installed;
    if (host != nullptr && host->executor.run != nullptr) return run_on_host(host->executor, count, workers, job);
    if (pool().try_run(count, workers, job)) return;
  }
  for (int64_t task = 0; task < count; ++task) job.run(job.closure, task, 0);
}

void set_executor(const Executor& executor) {
  auto* latest = new Installed{executor, nullptr};
  latest->earlier = installed.exchange(latest);
}

int get_num_threads() {
  if (int unset = 0; thread_count == 0) thread_count.compare_exchange_strong(unset, first_thread_count());
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) fail("set_num_threads", "expected 1 to ", kMaxThreads, " threads, got ", count);
  thread_count = count;
}

}  // namespace wick
