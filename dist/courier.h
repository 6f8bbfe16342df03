// The thread of a process group. It runs the collectives in their order, and between them passes failures on.
#pragma once

#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "dist/transport.h"
#include "wick/cuda.h"

namespace wick::dist {

class Courier {
 public:
  using Connect = std::unique_ptr<Transport> (*)(const GroupOptions& options, RollCall& roll);

  // Returns once the ranks are connected.
  Courier(const GroupOptions& options, Connect connect);
  // Finishes what has been posted.
  ~Courier();
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;

  // `call` describes it, and must be the same on all ranks. On a GPU it runs after what the caller's stream holds now.
  std::future<void> post(std::string call, Collective collective);
  void abort(const std::string& reason);

 private:
  struct Job {
    enum Type : uint8_t { kRun, kAbort, kLeave, kQuit };

    Type type;
    std::string text{};
    Collective collective{};
    std::optional<cuda::Event> ready{};
    std::promise<void> done{};
  };

  std::future<void> add(Job job);
  void work(Connect connect, std::promise<void> connected);
  Job next_job();
  void run(const Job& job);
  template <class Step>
  void attempt(const Step& step);
  void settle(std::promise<void>& promise) const;

  GroupOptions options_;
  RollCall roll_;
  std::unique_ptr<Transport> transport_;
  std::string failure_;  // these three are for the thread alone

  std::mutex mutex_;
  std::deque<Job> jobs_;
  Descriptor posted_;  // an eventfd that counts them
  std::thread thread_;
};

}  // namespace wick::dist
