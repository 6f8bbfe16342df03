// Dynamic batching: a thread that runs one model on all the requests that arrived while it was busy.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "serve/metrics.h"
#include "serve/refusal.h"
#include "serve/specs.h"

namespace wick::serve {

class Batcher {
 public:
  Batcher(Deployable& model, const Signature& signature, Metrics& metrics, int64_t max_queue);
  // No call of infer() may be running.
  ~Batcher();
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;

  // Waits for the outputs of checked inputs. A request whose client leaves while it is queued is dropped.
  Values infer(Values inputs, const IsGone& is_gone);

 private:
  struct Job;
  using Jobs = std::vector<std::shared_ptr<Job>>;

  void work();
  Jobs take_batch();
  void run(const Jobs& batch);

  Deployable& model_;
  const Signature& signature_;
  Metrics& metrics_;
  int64_t max_queue_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::shared_ptr<Job>> queue_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace wick::serve
