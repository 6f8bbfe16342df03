// Orders an epoch's items, and loads its batches on the caller's thread or ahead of it on workers.
#include "wick/data/loader.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "data/loader_limits.h"
#include "runtime/fail.h"
#include "wick/data/sampler.h"

namespace wick::data::detail {
namespace {

void check_range(const char* name, int value, int least, int most) {
  if (value < least || value > most) fail("DataLoader", name, " must be from ", least, " to ", most, ", not ", value);
}

}  // namespace

// Workers claim batches in order and leave them in a ring, from which the caller takes them in order. So the number
// of workers and their timing change nothing but the speed.
class LoaderCore::State {
 public:
  State(int64_t items, Load load, const LoaderOptions& options)
      : dataset_size_(items), items_(items), load_(std::move(load)), options_(options) {
    if (items < 0) fail("DataLoader", "the dataset's size is ", items);
    if (options.batch_size < 1) fail("DataLoader", "batch_size must be at least 1, not ", options.batch_size);
    check_range("num_workers", options.num_workers, 0, kMostWorkers);
    check_range("prefetch_factor", options.prefetch_factor, 1, kLargestPrefetch);
    if (options.sampler && options.shuffle) fail("DataLoader", "a sampler decides the order, so shuffle must be off");
    if (options.sampler) items_ = std::ssize(options.sampler(0));
    if (!options.sampler)
      options_.sampler = DistributedSampler(items, {.shuffle = options.shuffle, .seed = options.seed});
    ring_.resize(static_cast<size_t>(options.num_workers) * options.prefetch_factor);
  }
  ~State() { join_workers(); }

  int64_t size() const {
    return items_ / options_.batch_size + (options_.drop_last || items_ % options_.batch_size == 0 ? 0 : 1);
  }

  void seek(int64_t epoch, int64_t batch) {
    if (epoch < 0 || batch < 0 || batch > size()) {
      fail("DataLoader", "cannot seek to epoch ", epoch, ", batch ", batch, ": an epoch has ", size(), " batches");
    }
    next_epoch_ = epoch;
    first_batch_ = batch;
  }

  // Gives the number of the new pass.
  int64_t begin_pass() {
    end_pass(pass_);
    order_ = options_.sampler(next_epoch_);
    if (std::ssize(order_) != items_)
      fail("DataLoader", "the sampler gave ", items_, " items for one epoch, and ", order_.size(), " for another");
    for (const int64_t item : order_) {
      if (item < 0 || item >= dataset_size_)
        fail("DataLoader", "the sampler gave item ", item, " of a dataset of ", dataset_size_);
    }
    start_workers();
    const std::lock_guard lock(mutex_);
    claimed_ = taken_ = std::exchange(first_batch_, 0);
    end_ = size();
    ++next_epoch_;
    has_work_.notify_all();
    return pass_;
  }

  // When it returns, no worker is inside the dataset or the collate function.
  void end_pass(int64_t pass) {
    if (pass != pass_) return;
    ++pass_;
    {
      std::unique_lock lock(mutex_);
      end_ = 0;
      has_loaded_.wait(lock, [&] { return loading_ == 0; });
      std::fill(ring_.begin(), ring_.end(), Slot{});
    }
    if (!options_.persistent_workers) join_workers();
  }

  std::shared_ptr<void> next(int64_t pass) {
    if (pass != pass_) fail("DataLoader", "another loop over this loader has begun, which ended this one");
    if (taken_ == end_) return nullptr;
    if (ring_.empty()) return load(taken_++);
    std::unique_lock lock(mutex_);
    has_loaded_.wait(lock, [&] { return slot(taken_).batch || slot(taken_).error; });
    const Slot loaded = std::exchange(slot(taken_++), {});
    has_work_.notify_one();
    if (loaded.error) std::rethrow_exception(loaded.error);
    return loaded.batch;
  }

 private:
  struct Slot {
    std::shared_ptr<void> batch;
    std::exception_ptr error;
  };

  Slot& slot(int64_t batch) { return ring_[batch % std::ssize(ring_)]; }

  std::shared_ptr<void> load(int64_t batch) const {
    const auto first = order_.begin() + batch * options_.batch_size;
    return load_({first, first + std::min<int64_t>(options_.batch_size, order_.end() - first)});
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [&] { return quitting_ || claimed_ < std::min<int64_t>(end_, taken_ + std::ssize(ring_)); });
      if (quitting_) return;
      const int64_t batch = claimed_++;
      ++loading_;
      lock.unlock();
      Slot loaded;
      try {
        loaded.batch = load(batch);
      } catch (...) {
        loaded.error = std::current_exception();
      }
      lock.lock();
      slot(batch) = std::move(loaded);
      --loading_;
      has_loaded_.notify_one();
    }
  }

  void start_workers() {
    try {
      while (std::ssize(workers_) < options_.num_workers) workers_.emplace_back([this] { work(); });
    } catch (const std::system_error& error) {
      join_workers();
      fail("DataLoader", "cannot start ", options_.num_workers, " workers: ", error.what());
    }
  }

  void join_workers() {
    {
      const std::lock_guard lock(mutex_);
      quitting_ = true;
    }
    has_work_.notify_all();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    quitting_ = false;
  }

  int64_t dataset_size_;
  int64_t items_;  // in an epoch
  const Load load_;
  LoaderOptions options_;

  // These change on the caller's thread alone, and order_ only while no batch is loading.
  int64_t pass_ = 0;
  int64_t next_epoch_ = 0;
  int64_t first_batch_ = 0;
  std::vector<int64_t> order_;
  std::vector<std::thread> workers_;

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

LoaderCore::LoaderCore(int64_t items, Load load, const LoaderOptions& options)
    : state_(std::make_shared<State>(items, std::move(load), options)) {}

int64_t LoaderCore::size() const { return state_->size(); }
void LoaderCore::seek(int64_t epoch, int64_t batch) { state_->seek(epoch, batch); }

LoaderCore::Pass::Pass(const LoaderCore& loader) : state_(loader.state_), number_(state_->begin_pass()) {}

LoaderCore::Pass::~Pass() {
  if (state_) state_->end_pass(number_);
}

std::shared_ptr<void> LoaderCore::Pass::next() { return state_->next(number_); }

}  // namespace wick::data::detail
