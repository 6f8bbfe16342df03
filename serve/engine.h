// Continuous batching: a thread that owns a language model, and steps all running sequences together.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "serve/adapter_folder.h"
#include "serve/cache_store.h"
#include "serve/metrics.h"
#include "serve/refusal.h"
#include "serve/turn.h"
#include "wick/lru_cache.h"
#include "wick/models/generation.h"
#include "wick/serve/models.h"

namespace wick::serve {

struct Prompt {
  std::shared_ptr<const std::vector<int64_t>> tokens;  // which the copies of a prompt share
  models::GenerateOptions options;
  std::shared_ptr<const std::string> partition{};  // set if its cache is kept for the next turn
  bool is_last_copy = true;                        // which may take the cache that the others have shared
  bool is_open_ended = false;                      // whether its max_tokens is only a default
};

class Engine {
  struct Mailbox;

 public:
  // A request's end of its sequences. Dropping it cancels those that have not ended.
  class Ticket {
   public:
    Ticket(Engine& engine, std::shared_ptr<Mailbox> mailbox) : engine_(engine), mailbox_(std::move(mailbox)) {}
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // Waits for more pieces, numbered by their prompt. It gives none once all have ended, and throws if one failed.
    std::vector<models::Piece> next(const IsGone& is_gone);

   private:
    Engine& engine_;
    std::shared_ptr<Mailbox> mailbox_;
  };

  Engine(const models::LanguageModel& model, const LanguageOptions& options, const AdapterFolder& folder,
         Metrics& metrics);
  // No ticket may be left.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Queues all the prompts or none. Unless they are `streamed`, their pieces come all at once at the end. A prompt with
  // no tokens only loads the adapter.
  std::unique_ptr<Ticket> submit(std::vector<Prompt> prompts, const AdapterSource& adapter, bool streamed,
                                 int64_t max_queue);
  // Frees an adapter, if it is held and no sequence uses it. It says whether it was held.
  bool release(const AdapterSource& adapter);

 private:
  struct Job {
    Prompt prompt;
    AdapterSource adapter;
    std::shared_ptr<Mailbox> mailbox;
    int64_t index = 0;
    Clock::time_point since = Clock::now();
    std::shared_ptr<KeptCache> kept{};  // empty while the generator has what was in it
    int64_t length = 0;                 // its tokens so far
  };

  void work();
  void tidy();
  bool admit_one(std::unique_lock<std::mutex>& lock);
  void start(Job& job, std::unique_lock<std::mutex>& lock);
  void load(const AdapterSource& adapter);
  void trim_kept_caches();
  std::vector<models::Piece> step();
  bool make_room();
  void deliver(models::Piece piece);
  void retire(int64_t sequence);
  void fail_request(const Job& job);
  bool has_room_for(const AdapterSource& adapter) const;
  bool has_memory_for(const Prompt& prompt) const;

  models::LanguageModel model_;
  int64_t token_bytes_;
  LanguageOptions options_;
  const AdapterFolder& folder_;
  Metrics& metrics_;
  CacheStore kept_;
  models::TextGenerator generator_;  // for the engine's thread alone, as is the model
  std::optional<Turn> turn_;         // of the present step

  std::mutex mutex_;  // guards the rest, and the mailboxes
  std::condition_variable changed_;
  std::list<Job> waiting_;
  std::map<int64_t, Job> running_;
  LruCache<std::string, bool> held_;  // the keys of the adapters from the folder. Each running sequence pins its own.
  std::vector<std::string> evicted_;  // still to be taken out of the model
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace wick::serve
