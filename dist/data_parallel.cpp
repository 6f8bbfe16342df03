// Gathers gradients into buckets as backward() leaves them, and reduces each bucket as soon as it is full.
#include "wick/dist/data_parallel.h"

#include <algorithm>
#include <map>

#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/modes.h"

namespace wick::dist {
namespace {

constexpr const char* kWhere = "DistributedDataParallel";
// A small first bucket gets the reduction going early.
constexpr int64_t kFirstBucketBytes = 1 << 20;
constexpr int64_t kSmallTensorBytes = 64 << 10;

using Entries = std::vector<std::pair<std::string, Tensor>>;

// Writing equal values would spoil a graph that has saved the tensor, on all ranks but 0.
void update(const Tensor& target, const Tensor& values) {
  if (!equal(target, values.to(target.device()))) target.copy_(values);
}

// Small tensors travel together, one collective for each dtype.
void broadcast_all(const ProcessGroup& group, const Entries& entries) {
  std::map<DType, std::vector<Tensor>> small;
  for (const auto& [name, values] : entries) {
    if (values.nbytes() <= kSmallTensorBytes) {
      small[values.dtype()].push_back(values.detach());
    } else if (group.rank() == 0 || values.requires_grad()) {
      group.broadcast(values);
    } else {
      const Tensor received = empty_like(values);
      group.broadcast(received);
      update(values, received);
    }
  }
  for (const auto& [dtype, tensors] : small) {
    std::vector<Tensor> rows;
    for (const Tensor& values : tensors) rows.push_back(values.to(tensors[0].device()).reshape(values.numel()));
    const Tensor flat = cat(rows);
    group.broadcast(flat);
    for (int64_t i = 0, at = 0; group.rank() != 0 && i < std::ssize(tensors); at += tensors[i++].numel()) {
      update(tensors[i], flat.narrow(0, at, tensors[i].numel()).view(tensors[i].sizes()));
    }
  }
}

// Tensors of one size would pass the group's own check, and then be mixed up.
void check_same_model(const ProcessGroup& group, const Entries& parameters, const Entries& buffers) {
  std::string own;
  for (const Entries* entries : {&parameters, &buffers}) {
    for (const auto& [name, values] : *entries)
      own += concat(quote(name), " of ", values.dtype(), " ", values.sizes(),
                    values.requires_grad() ? "" : ", not trained", "\n");
  }
  own += "nothing more\n";
  const std::string first = group.broadcast_bytes(own);
  if (own != first) {
    const size_t at = std::mismatch(own.begin(), own.end(), first.begin(), first.end()).first - own.begin();
    const size_t start = at == 0 ? 0 : own.rfind('\n', at - 1) + 1;
    const auto line = [start](const std::string& text) { return text.substr(start, text.find('\n', start) - start); };
    group.abort(concat("its model has ", line(own), " where rank 0's has ", line(first)));
  }
  group.barrier();
}

[[noreturn]] void refuse(const std::string& name) {
  fail(kWhere, quote(name), " was not being trained at the start; make a new one for the changed model");
}

}  // namespace

class DistributedDataParallel::Reducer {
 public:
  Reducer(nn::Module& module, ProcessGroup group, const DataParallelOptions& options)
      : module_(module), group_(std::move(group)), options_(options) {
    if (options.bucket_bytes < 1) fail(kWhere, "bucket_bytes must be at least 1, not ", options.bucket_bytes);
    Entries copied = module.named_buffers();
    for (const auto& [name, values] : module.named_parameters()) {
      if (values.is_sparse()) fail(kWhere, quote(name), " is sparse");
      if (values.requires_grad() || options.broadcast_frozen) copied.emplace_back(name, values);
      if (values.impl().after_adding) fail(kWhere, quote(name), " belongs to another one already");
      (values.requires_grad() ? trained_ : frozen_).push_back({name, values});
    }
    check_same_model(group_, module.named_parameters(), module.named_buffers());
    broadcast_all(group_, copied);

    // Until a pass has shown their order, gradients are expected in the reverse of the model's.
    std::vector<int64_t> order;
    for (int64_t i = std::ssize(trained_); i-- > 0;) order.push_back(i);
    make_buckets(order);
    for (const int64_t i : order) trained_[i].values.impl().after_adding = [this, i] { arrive(i); };
    for (const Trained& parameter : frozen_)
      parameter.values.impl().after_adding = [&parameter] { refuse(parameter.name); };
  }
  ~Reducer() {
    for (const std::vector<Trained>* list : {&trained_, &frozen_}) {
      for (const Trained& parameter : *list) parameter.values.impl().after_adding = nullptr;
    }
  }
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;

  // Reduces what backward() has not, and hands the results to the parameters.
  void finish() {
    const NoGradGuard no_grad;
    const std::shared_ptr<void> at_the_end(nullptr, [this](void*) { reset(); });
    check_parameters();
    while (started_ < buckets_.size()) start_next();
    for (Bucket& bucket : buckets_) unpack(bucket);
    if (options_.broadcast_buffers) broadcast_all(group_, module_.named_buffers());
    if (!std::exchange(has_learned_order_, true)) learn_order();
    started_ = 0;
  }

  int pauses = 0;

 private:
  struct Trained {
    std::string name;
    Tensor values;
    size_t bucket = 0;
    bool has_arrived = false;
  };

  // Its tensor holds the members' gradients, and then for each a 1 if there was one.
  struct Bucket {
    DType dtype;
    Device device;
    std::vector<int64_t> members{};
    int64_t elements = 0;
    size_t arrived = 0;
    Tensor flat{};
    Work work{};
  };

  void make_buckets(const std::vector<int64_t>& order) {
    buckets_.clear();
    for (const int64_t i : order) {
      const Tensor& values = trained_[i].values;
      const DType dtype = promote_types(values.dtype(), kFloat32);
      const int64_t limit =
          buckets_.size() > 1 ? options_.bucket_bytes : std::min(options_.bucket_bytes, kFirstBucketBytes);
      if (buckets_.empty() || buckets_.back().dtype != dtype ||
          buckets_.back().elements * element_size(dtype) >= limit) {
        buckets_.push_back({dtype, values.device()});
      }
      buckets_.back().members.push_back(i);
      buckets_.back().elements += values.numel();
      trained_[i].bucket = buckets_.size() - 1;
    }
  }

  // All ranks start the buckets in one order, whichever fill first. So one with an unused parameter waits for the end.
  void arrive(int64_t i) {
    if (pauses > 0) return;
    if (arrivals_.empty()) after_backward([this](bool succeeded) { succeeded ? finish() : reset(); });
    Trained& parameter = trained_[i];
    if (std::exchange(parameter.has_arrived, true))
      fail(kWhere, quote(parameter.name), " got a second gradient, from a backward pass inside another");
    arrivals_.push_back(i);
    ++buckets_[parameter.bucket].arrived;
    const NoGradGuard no_grad;
    while (started_ < buckets_.size() && buckets_[started_].arrived == buckets_[started_].members.size()) start_next();
  }

  // Calls visit(parameter, its part of the bucket, its flag).
  template <class Visit>
  void for_members(const Bucket& bucket, const Visit& visit) const {
    int64_t at = 0;
    int64_t flag = bucket.elements;
    for (const int64_t i : bucket.members) {
      const Tensor& values = trained_[i].values;
      visit(values, bucket.flat.narrow(0, at, values.numel()).view(values.sizes()), bucket.flat[flag++]);
      at += values.numel();
    }
  }

  void start_next() {
    Bucket& bucket = buckets_[started_];
    bucket.flat = empty(bucket.elements + std::ssize(bucket.members), TensorOptions(bucket.device).dtype(bucket.dtype));
    bucket.flat.narrow(0, bucket.elements, std::ssize(bucket.members)).fill_(1);
    for_members(bucket, [](const Tensor& parameter, const Tensor& part, const Tensor& flag) {
      if (Tensor& grad = parameter.mutable_grad(); grad.defined()) {
        part.copy_(grad);
        // Unless someone holds the gradient, its part takes its place. That frees its memory, and saves copying back.
        if (is_exclusive(grad) && grad.dtype() == part.dtype() && grad.device() == part.device()) grad = part.detach();
      } else {
        part.zero_();
        flag.zero_();
      }
    });
    bucket.work = group_.all_reduce_async(bucket.flat, options_.average ? ReduceOp::kAvg : ReduceOp::kSum);
    ++started_;
  }

  void unpack(Bucket& bucket) const {
    bucket.work.wait();
    for_members(bucket, [](const Tensor& parameter, const Tensor& part, const Tensor& flag) {
      if (!parameter.grad().defined() && flag.item<double>() > 0)
        parameter.mutable_grad() = empty(part.sizes(), TensorOptions(parameter.device()).dtype(parameter.dtype()));
      if (parameter.grad().defined() && parameter.grad().data_ptr() != part.data_ptr()) parameter.grad().copy_(part);
    });
  }

  // A parameter that is new, or has thawed, would silently drift apart between the ranks.
  void check_parameters() const {
    auto known = trained_.begin();
    for (const auto& [name, values] : module_.named_parameters()) {
      if (!values.requires_grad()) continue;
      const TensorImpl* impl = &values.impl();
      known = std::find_if(known, trained_.end(), [impl](const Trained& one) { return &one.values.impl() == impl; });
      if (known == trained_.end()) refuse(name);
    }
  }

  // Rank 0's order counts, with the parameters that it did not use at the end.
  void learn_order() {
    std::vector<int64_t> order = arrivals_;
    for (int64_t i = std::ssize(trained_); i-- > 0;) {
      if (!trained_[i].has_arrived) order.push_back(i);
    }
    const Tensor shared = tensor(order);
    group_.broadcast(shared);
    make_buckets(shared.to_vector<int64_t>());
  }

  // If this rank tried again after sending some buckets, the others would take its first ones for the rest.
  void reset() noexcept {
    try {
      if (started_ > 0) group_.abort("its backward pass failed after some gradients had been sent");
    } catch (const std::exception&) {
      // With no memory even for that, the failure that is on its way has to do.
    }
    for (const int64_t i : arrivals_) trained_[i].has_arrived = false;
    for (Bucket& bucket : buckets_) {
      bucket.arrived = 0;
      bucket.flat = {};
      bucket.work = {};
    }
    arrivals_.clear();
    started_ = 0;
  }

  nn::Module& module_;
  ProcessGroup group_;
  DataParallelOptions options_;
  std::vector<Trained> trained_;
  std::vector<Trained> frozen_;
  std::vector<Bucket> buckets_;
  bool has_learned_order_ = false;
  std::vector<int64_t> arrivals_;  // of this pass
  size_t started_ = 0;             // buckets
};

DistributedDataParallel::DistributedDataParallel(nn::Module& module, const ProcessGroup& group,
                                                 const DataParallelOptions& options)
    : reducer_(std::make_unique<Reducer>(module, group, options)) {}

DistributedDataParallel::~DistributedDataParallel() = default;

void DistributedDataParallel::synchronize() {
  if (reducer_->pauses == 0) reducer_->finish();
}

std::shared_ptr<void> DistributedDataParallel::pause() {
  ++reducer_->pauses;
  return {nullptr, [this](void*) { --reducer_->pauses; }};
}

}  // namespace wick::dist
