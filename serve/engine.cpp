// Admits sequences between steps, loads their adapters, and posts their pieces.
#include "serve/engine.h"

#include <algorithm>

#include "nn/inference.h"
#include "wick/models/peft.h"

namespace wick::serve {
namespace {

using models::Finish;
using models::Piece;

// Runs slow work without the lock, and has it again afterwards, whatever happens.
template <class Work>
auto unlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
  lock.unlock();
  const std::unique_ptr<std::unique_lock<std::mutex>, void (*)(std::unique_lock<std::mutex>*)> relock(
      &lock, [](auto* it) { it->lock(); });
  return work();
}

// An architecture need not say how large its cache is: one token shows it.
int64_t cache_bytes_per_token(const models::LanguageModel& model) {
  const nn::Inference inference;
  models::SequenceCache cache;
  model.next_logits({.sequences = {{0}}, .caches = {&cache}});
  return std::max<int64_t>(cache.bytes_per_token(), 1);
}

}  // namespace

struct Engine::Mailbox {
  int64_t unfinished = 0;
  bool streamed = false;
  std::vector<Piece> pieces{};
  bool closed = false;  // by a failure, or because the request has gone
  Status status = kOk;
  std::string error{};
  std::condition_variable filled{};

  bool is_ready() const { return closed || unfinished == 0 || (streamed && !pieces.empty()); }
  void fail(const Refusal& refusal) {
    closed = true;
    status = refusal.status;
    error = refusal.what();
    filled.notify_one();
  }
};

Engine::Ticket::~Ticket() {
  const std::lock_guard lock(engine_.mutex_);
  mailbox_->closed = true;
  engine_.waiting_.remove_if([this](const Job& job) { return job.mailbox == mailbox_; });
  engine_.metrics_.pending = std::ssize(engine_.waiting_);
}

std::vector<Piece> Engine::Ticket::next(const IsGone& is_gone) {
  std::unique_lock lock(engine_.mutex_);
  while (!mailbox_->filled.wait_for(lock, kClientCheckInterval, [this] { return mailbox_->is_ready(); })) {
    if (is_gone()) refuse(kClientGone, "the client left");
  }
  if (mailbox_->status != kOk) refuse(mailbox_->status, mailbox_->error);
  return std::exchange(mailbox_->pieces, {});
}

Engine::Engine(const models::LanguageModel& model, const LanguageOptions& options, const AdapterFolder& folder,
               Metrics& metrics)
    : model_(model),
      token_bytes_(cache_bytes_per_token(model_)),
      options_(options),
      folder_(folder),
      metrics_(metrics),
      kept_(model.tokenizer(), metrics.kept_cache_bytes),
      generator_(
          model, [this] { return make_room(); }, CacheStore::free_oldest),
      held_(options.max_adapters, [this](const std::string& key, bool /*value*/) { evicted_.push_back(key); }),
      thread_(&Engine::work, this) {}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
  for (const auto& entry : running_) generator_.cancel(entry.first);  // while their caches have a place to go
}

std::unique_ptr<Engine::Ticket> Engine::submit(std::vector<Prompt> prompts, const AdapterSource& adapter, bool streamed,
                                               int64_t max_queue) {
  const auto mailbox = std::make_shared<Mailbox>();
  mailbox->unfinished = std::ssize(prompts);
  mailbox->streamed = streamed;
  auto ticket = std::make_unique<Ticket>(*this, mailbox);
  const std::lock_guard lock(mutex_);
  if (std::ssize(waiting_) + std::ssize(prompts) > max_queue)
    refuse(kUnavailable, "the model's queue is full: it holds ", max_queue, " sequences");
  for (int64_t i = 0; i < std::ssize(prompts); ++i) waiting_.push_back({std::move(prompts[i]), adapter, mailbox, i});
  metrics_.pending = std::ssize(waiting_);
  changed_.notify_one();
  return ticket;
}

bool Engine::release(const AdapterSource& adapter) {
  const std::lock_guard lock(mutex_);
  const bool was_held = held_.contains(adapter.key);
  if (!held_.is_pinned(adapter.key)) held_.erase(adapter.key);
  changed_.notify_one();
  return was_held;
}

void Engine::work() {
  generator_.limit_cached_tokens(options_.max_cache_bytes / token_bytes_);
  std::unique_lock lock(mutex_);
  while (!closing_) {
    do {
      tidy();
    } while (admit_one(lock));
    trim_kept_caches();
    metrics_.running = std::ssize(running_);
    metrics_.adapters_held = static_cast<int64_t>(held_.size());
    if (running_.empty()) {
      changed_.wait(lock, [this] { return closing_ || !waiting_.empty() || !evicted_.empty(); });
      continue;
    }
    try {
      for (Piece& piece : unlocked(lock, [this] { return step(); })) deliver(std::move(piece));
      ++metrics_.executions;
    } catch (...) {
      for (const auto& entry : running_) fail_request(entry.second);
    }
  }
}

// Drops the sequences of closed requests, and the adapters that have been evicted.
void Engine::tidy() {
  for (auto next = running_.begin(); next != running_.end();) {
    const auto& [sequence, job] = *next++;
    if (job.mailbox->closed) retire(sequence);
  }
  for (const std::string& key : std::exchange(evicted_, {})) {
    model_.adapters().remove(key);
    kept_.forget(key);
  }
}

// They get what the running sequences leave of the limit so far.
void Engine::trim_kept_caches() {
  int64_t tokens = 0;
  for (const auto& entry : running_) tokens += nn::KeyValueCache::room_for(entry.second.length);
  kept_.shrink_to(options_.max_cache_bytes - tokens * token_bytes_);
}

std::vector<Piece> Engine::step() {
  turn_.emplace();
  const std::unique_ptr<std::optional<Turn>, void (*)(std::optional<Turn>*)> end(&turn_, [](auto* it) { it->reset(); });
  std::vector<Piece> pieces = generator_.step();
  metrics_.read_tokens = generator_.tokens_read();
  return pieces;
}

// The oldest sequence does not fit in memory, though the others wait. Before it fails, all else must give way: other
// models, adapters that nobody uses, and at last the latest request that has another adapter.
bool Engine::make_room() {
  if (turn_ && turn_->run_alone()) return true;
  const std::lock_guard lock(mutex_);
  const auto evict_idle = [this] {
    for (const std::string& key : held_.keys()) {
      if (!held_.is_pinned(key)) held_.erase(key);
    }
    return !evicted_.empty();
  };
  if (!evict_idle()) {
    const auto latest = std::find_if(running_.rbegin(), running_.rend(), [this](const auto& entry) {
      const AdapterSource& adapter = entry.second.adapter;
      return !adapter.folder.empty() && adapter.key != running_.begin()->second.adapter.key;
    });
    if (latest == running_.rend()) return false;
    latest->second.mailbox->fail({kUnavailable, "out of memory: an earlier request needs that of this one's adapter"});
  }
  tidy();
  metrics_.adapters_held = static_cast<int64_t>(held_.size());
  return true;
}

bool Engine::has_room_for(const AdapterSource& adapter) const {
  if (adapter.folder.empty() || held_.contains(adapter.key) || held_.size() < held_.capacity()) return true;
  const std::vector<std::string> keys = held_.keys();
  return !std::all_of(keys.begin(), keys.end(), [this](const std::string& key) { return held_.is_pinned(key); });
}

// A chat with no max_tokens may fill the context, but hardly ever does. It counts as twice its present length,
// and if the caches outgrow the limit after all, the generator makes the latest wait.
bool Engine::has_memory_for(const Prompt& prompt) const {
  const auto claim = [](const Prompt& one, int64_t length) {
    const int64_t longest = std::ssize(*one.tokens) + one.options.max_tokens;
    return one.is_open_ended ? std::min(longest, 2 * length) : longest;
  };
  int64_t tokens = prompt.tokens ? claim(prompt, std::ssize(*prompt.tokens)) : 0;
  for (const auto& entry : running_) tokens += claim(entry.second.prompt, entry.second.length);
  return running_.empty() || tokens <= options_.max_cache_bytes / token_bytes_;
}

// Says whether to try another before the next step: reading adapters must not hold the running sequences up for long.
// First come, first served. Only sequences that pin nothing may pass one that waits for room, or it could starve.
bool Engine::admit_one(std::unique_lock<std::mutex>& lock) {
  if (waiting_.empty() || std::ssize(running_) >= options_.max_sequences) return false;
  const auto next =
      has_room_for(waiting_.front().adapter)
          ? waiting_.begin()
          : std::find_if(waiting_.begin(), waiting_.end(), [](const Job& job) { return job.adapter.folder.empty(); });
  if (next == waiting_.end() || !has_memory_for(next->prompt)) return false;
  const bool loads = !next->adapter.folder.empty() && !held_.contains(next->adapter.key);
  Job job = std::move(*next);
  waiting_.erase(next);
  metrics_.pending = std::ssize(waiting_);
  metrics_.queue_time += microseconds_since(std::exchange(job.since, Clock::now()));
  try {
    if (!job.mailbox->closed) start(job, lock);
  } catch (...) {
    fail_request(job);
  }
  return !loads;
}

void Engine::load(const AdapterSource& adapter) {
  while (true) {
    try {
      return blaming_request([&] { models::load_adapter(model_.adapters(), adapter.key, adapter.folder); });
    } catch (const OutOfMemory&) {
      if (!CacheStore::free_oldest()) throw;
    }
  }
}

void Engine::start(Job& job, std::unique_lock<std::mutex>& lock) {
  const auto& [key, folder] = job.adapter;
  if (!folder.empty() && held_.get(key) == nullptr) {
    unlocked(lock, [&] { load(job.adapter); });
    held_.put(key, true);
    ++metrics_.adapter_loads;
  }
  if (!job.prompt.tokens) {
    --job.mailbox->unfinished;
    return job.mailbox->filled.notify_one();
  }
  models::GenerateOptions options = job.prompt.options;
  options.adapter = key;
  options.guess_ahead = options_.guess_ahead;
  const Prompt& prompt = job.prompt;
  job.length = std::ssize(*prompt.tokens);
  if (prompt.partition && options_.keep_caches)
    job.kept = std::make_shared<KeptCache>(kept_.find(key, *prompt.partition, *prompt.tokens, prompt.is_last_copy));
  const int64_t sequence =
      blaming_request([&] { return generator_.add(*prompt.tokens, options, job.kept ? &job.kept->cache : nullptr); });
  try {
    running_.emplace(sequence, job);
  } catch (...) {
    generator_.cancel(sequence);
    throw;
  }
  if (!folder.empty()) held_.pin(key);
}

void Engine::deliver(Piece piece) {
  const int64_t sequence = piece.sequence;
  if (!running_.contains(sequence)) return;  // make_room() has dropped it
  Job& job = running_.at(sequence);
  ++job.length;
  Mailbox& mailbox = *job.mailbox;
  const bool ends = piece.finish != Finish::kNotYet;
  if (piece.finish == Finish::kFailed) {
    try {
      std::rethrow_exception(piece.error);
    } catch (...) {
      fail_request(job);
    }
  } else {
    piece.sequence = job.index;
    metrics_.generated_tokens += piece.token ? 1 : 0;
    mailbox.pieces.push_back(std::move(piece));
    mailbox.unfinished -= ends ? 1 : 0;
    metrics_.inferences += ends ? 1 : 0;
  }
  if (mailbox.is_ready()) mailbox.filled.notify_one();
  if (ends) retire(sequence);
}

void Engine::retire(int64_t sequence) {
  const Job job = std::move(running_.extract(sequence).mapped());
  generator_.cancel(sequence);
  if (job.kept) kept_.keep(std::move(*job.kept));
  if (!job.adapter.folder.empty()) held_.unpin(job.adapter.key);
  metrics_.infer_time += microseconds_since(job.since);
}

// In a catch block.
void Engine::fail_request(const Job& job) {
  const Refusal refusal = current_refusal();
  job.mailbox->fail({refusal.status, folder_.hide_path(refusal.what())});
}

}  // namespace wick::serve
