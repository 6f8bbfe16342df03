// Joins requests, runs them, and hands each its own rows. No request ever waits for company.
#include "serve/batcher.h"

#include <algorithm>
#include <optional>

#include "serve/turn.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick::serve {
namespace {

bool can_join(const Values& a, const Values& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.sizes().slice(1) == y.second.sizes().slice(1);
  });
}

Value joined(const std::vector<const Value*>& parts) {
  std::vector<Tensor> tensors;
  std::vector<std::string> strings;
  Shape shape = parts[0]->sizes();
  shape[0] = 0;
  for (const Value* part : parts) {
    shape[0] += part->sizes()[0];
    if (part->is_text()) {
      strings.insert(strings.end(), part->strings().begin(), part->strings().end());
    } else {
      tensors.push_back(part->tensor());
    }
  }
  return tensors.empty() ? Value(std::move(strings), shape) : Value(cat(tensors));
}

Value rows_of(const Value& whole, int64_t first, int64_t count) {
  if (!whole.is_text()) return whole.tensor().narrow(0, first, count);
  Shape shape = whole.sizes();
  shape[0] = count;
  const auto begin = whole.strings().begin() + first * shape.slice(1).numel();
  return {{begin, begin + shape.numel()}, shape};
}

}  // namespace

struct Batcher::Job {
  Values inputs;
  int64_t rows = 0;
  Clock::time_point arrival = Clock::now();

  std::condition_variable finished{};
  bool is_finished = false;
  Values outputs{};
  Status status = kOk;
  std::string error{};
};

Batcher::Batcher(Deployable& model, const Signature& signature, Metrics& metrics, int64_t max_queue)
    : model_(model), signature_(signature), metrics_(metrics), max_queue_(max_queue), thread_(&Batcher::work, this) {}

Batcher::~Batcher() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  arrived_.notify_one();
  thread_.join();
}

Values Batcher::infer(Values inputs, const IsGone& is_gone) {
  const auto job = std::make_shared<Job>();
  job->rows = signature_.rows_of(inputs);
  job->inputs = std::move(inputs);
  std::unique_lock lock(mutex_);
  if (std::ssize(queue_) >= max_queue_)
    refuse(kUnavailable, "the model's queue is full, with ", max_queue_, " requests");
  queue_.push_back(job);
  metrics_.pending = std::ssize(queue_);
  arrived_.notify_one();
  while (!job->finished.wait_for(lock, kClientCheckInterval, [&] { return job->is_finished; })) {
    if (!is_gone() || std::erase(queue_, job) == 0) continue;
    metrics_.pending = std::ssize(queue_);
    refuse(kClientGone, "the client left");
  }
  if (job->status != kOk) refuse(job->status, job->error);
  return std::move(job->outputs);
}

void Batcher::work() {
  is_server_thread = true;
  const NoGradGuard no_grad;
  std::unique_lock lock(mutex_);
  while (true) {
    arrived_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (closing_) return;
    const Jobs batch = take_batch();
    lock.unlock();
    run(batch);
    lock.lock();
    for (const auto& job : batch) {
      job->is_finished = true;
      job->finished.notify_one();
    }
  }
}

// The oldest request, and those that fit beside it.
Batcher::Jobs Batcher::take_batch() {
  Jobs batch;
  int64_t room = signature_.max_batch_size;
  std::erase_if(queue_, [&](const std::shared_ptr<Job>& job) {
    if (!batch.empty() && (job->rows > room || job->inputs.empty() || !can_join(batch[0]->inputs, job->inputs)))
      return false;
    room -= batch.emplace_back(job)->rows;
    metrics_.queue_time += microseconds_since(job->arrival);
    return true;
  });
  metrics_.pending = std::ssize(queue_);
  return batch;
}

void Batcher::run(const Jobs& batch) {
  const Clock::time_point start = Clock::now();
  try {
    Turn turn;
    Values inputs;
    for (const auto& [name, value] : batch[0]->inputs) {
      std::vector<const Value*> parts;
      for (const auto& job : batch) parts.push_back(&job->inputs.at(name));
      inputs.emplace(name, batch.size() == 1 ? value : joined(parts));
    }
    const int64_t rows = signature_.rows_of(inputs);
    const auto infer = [&] { return signature_.checked_outputs(model_.infer(inputs), rows); };
    Values outputs;
    try {
      outputs = infer();
    } catch (const OutOfMemory&) {
      if (batch.size() > 1) throw;
      turn.run_alone();
      outputs = infer();
    }
    int64_t first = 0;
    for (const auto& job : batch) {
      job->outputs.clear();
      for (const auto& [name, value] : outputs)
        job->outputs.emplace(name, batch.size() == 1 ? value : rows_of(value, first, job->rows));
      first += job->rows;
    }
    ++metrics_.executions;
    metrics_.inferences += rows;
    metrics_.infer_time += std::ssize(batch) * microseconds_since(start);
    return;
  } catch (...) {
    if (batch.size() == 1) {
      const Refusal refusal = current_refusal();
      batch[0]->status = refusal.status;
      batch[0]->error = refusal.what();
      return;
    }
  }
  // Only running them alone shows which is at fault.
  for (const auto& job : batch) run({job});
}

}  // namespace wick::serve
