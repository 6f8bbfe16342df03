// Orders an epoch's items, and loads its batches on the caller's thread or ahead of it on workers.
#include "wick/data/loader.h"

#include <algorithm>
#include <optional>

#include "data/loader_limits.h"
#include "data/loader_workers.h"
#include "kernels/random/threefry.h"
#include "runtime/fail.h"
#include "runtime/generator_guard.h"
#include "runtime/process_local.h"
#include "wick/data/sampler.h"

namespace wick::data::detail {
namespace {

// Keeps a dataset's draws apart from the weights and dropout masks, which come from the same seed.
constexpr uint64_t kDatasetStream = 0x6461746173657421;

// The seed of one of the streams below `seed`.
uint64_t branch(uint64_t seed, uint64_t number) { return kernels::random_bits(seed, number); }

void check_range(const char* name, int value, int least, int most) {
  if (value < least || value > most) fail("DataLoader", name, " must be from ", least, " to ", most, ", not ", value);
}

}  // namespace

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
  }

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
    Generator& generator = default_generator();
    if (!stream_) stream_ = generator.new_stream();
    seed_ = branch(branch(branch(generator.state().seed ^ kDatasetStream, options_.seed), *stream_), next_epoch_);
    taken_ = first_batch_;
    if (options_.num_workers > 0) start_workers();
    first_batch_ = 0;
    ++next_epoch_;
    return pass_;
  }

  // When it returns, no worker is inside the dataset or the collate function.
  void end_pass(int64_t pass) {
    if (pass != pass_) return;
    ++pass_;
    if (LoaderWorkers* workers = workers_.get()) workers->stop();
    if (!options_.persistent_workers) workers_.reset();
  }

  std::shared_ptr<void> next(int64_t pass) {
    if (pass != pass_) fail("DataLoader", "another loop over this loader has begun, which ended this one");
    if (taken_ == size()) return nullptr;
    if (options_.num_workers == 0) return load(taken_++, 0);
    if (workers_.get() == nullptr) start_workers();  // in a forked child
    ++taken_;
    return workers_.get()->take();
  }

 private:
  // Each batch has a generator of its own, so who loads it and when changes no draw. Its first item keeps ranks apart.
  std::shared_ptr<void> load(int64_t batch, int worker) const {
    const auto first = order_.begin() + batch * options_.batch_size;
    Generator generator(branch(branch(seed_, batch), *first));
    const GeneratorGuard own_draws(generator);
    return load_({first, first + std::min<int64_t>(options_.batch_size, order_.end() - first)}, worker);
  }

  void start_workers() {
    if (workers_.get() == nullptr) {
      workers_.reset(std::make_unique<LoaderWorkers>(options_.num_workers, options_.prefetch_factor,
                                                     std::bind_front(&State::load, this)));
    }
    workers_.get()->start(taken_, size());
  }

  int64_t dataset_size_;
  int64_t items_;  // in an epoch
  const Load load_;
  LoaderOptions options_;

  // These change on the caller's thread alone, and order_ and seed_ only while no batch is loading.
  int64_t pass_ = 0;
  int64_t next_epoch_ = 0;
  int64_t first_batch_ = 0;
  int64_t taken_ = 0;
  std::optional<uint64_t> stream_;  // which tells this loader's draws from another's
  std::vector<int64_t> order_;
  uint64_t seed_ = 0;  // of this pass
  ProcessLocal<LoaderWorkers> workers_;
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
