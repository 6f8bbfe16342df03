// TCP connections that carry short messages, with a deadline on every wait.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "runtime/descriptor.h"

namespace wick::dist {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline Deadline in_seconds(double seconds) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

struct Endpoint {
  std::string host;
  int port = 0;

  std::string text() const;
  // Of a numeric host.
  bool is_loopback() const { return host.starts_with("127.") || host == "::1"; }
};

// Port 0 takes any free one.
Descriptor listen_at(const Endpoint& endpoint);
// With a numeric host.
Endpoint own_end(const Descriptor& socket);
// Whether one of the descriptors became readable in time. Negative ones are left out.
bool await_any(const std::vector<int>& descriptors, Deadline deadline);

enum class Kind : char { kHello = 'w', kWelcome, kHere, kWaiting = 'a', kGo, kBroken, kLeaving, kFailed };

struct Message {
  Kind kind;
  std::string text{};
};

class Link {
 public:
  Link() = default;
  explicit Link(Descriptor socket);
  // One attempt. If it fails the link is closed, and `cause` says why.
  static Link connect(const Endpoint& endpoint, Deadline deadline, std::string& cause);

  bool is_open() const { return static_cast<bool>(socket_); }
  const Descriptor& socket() const { return socket_; }
  // A peer that has gone is noticed when reading.
  void send(const Message& message, Deadline deadline) const;
  // Takes in what has arrived, and gives the next message, if that is whole. It closes the link at the end of its data.
  std::optional<Message> take();
  // The same, waiting for one.
  std::optional<Message> receive(Deadline deadline);

 private:
  Descriptor socket_;
  std::string arrived_;
};

}  // namespace wick::dist
