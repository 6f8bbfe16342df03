// Before each collective, every rank tells rank 0 what it is about to do. Neither Gloo nor NCCL can say which rank has
// ended or is late, and calls that do not match make the one abort and the other hang.
#pragma once

#include "dist/rendezvous.h"

namespace wick::dist {

// What all ranks are told of a failure. It names the rank at fault.
struct GroupFailure {
  std::string reason;
};

// For one thread. After a GroupFailure it is of no more use.
class RollCall {
 public:
  explicit RollCall(const GroupOptions& options);

  const std::string& address() const { return address_; }

  // Returns once all ranks have come with the same description of a call.
  void agree(const std::string& call) { gather(call, ""); }
  // The same, giving each rank's bytes.
  std::vector<std::string> gather(const std::string& call, const std::string& bytes);
  // During a collective: throws if a rank is known to have failed. It does not wait.
  void check();
  // Returns once `descriptor` is readable, and passes failures on meanwhile.
  void watch_until(int descriptor);
  // After a collective has broken off: finds out who is at fault.
  [[noreturn]] void blame(const std::string& cause);
  [[noreturn]] void announce(const std::string& reason);
  // Gives the others a moment to finish the last collective, whose bytes could be lost if this rank closed first.
  void leave() noexcept;

 private:
  // These run on rank 0.
  void listen_to_all();
  std::vector<int> await_all(double seconds);
  // And this on the others.
  std::optional<Message> await_answer(double seconds);

  int rank_;
  double timeout_;
  std::string address_;
  std::vector<Link> links_;
  std::vector<std::optional<Message>> heard_;  // and not yet acted on
};

}  // namespace wick::dist
