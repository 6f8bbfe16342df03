// The limits on a client's socket that cpp-httplib lacks. It does the reading and writing, and this only looks on.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "serve/metrics.h"
#include "serve/refusal.h"

namespace wick::serve {

inline constexpr size_t kLongestHead = 8192;  // the request line and the headers together

// The body for an error at a path.
using Explainer = std::string (*)(std::string_view path, const Refusal& refusal);

class Connection {
 public:
  // The socket stays cpp-httplib's to close.
  Connection(int socket, double timeout_seconds, Explainer explain);

  // Waits until the head of the next request is here, and starts that request's clock. False if none will come, or if
  // `is_closing` was set before one began. It throws a Refusal for a head that is too slow or too long.
  bool await_request(const std::atomic<bool>& is_closing);
  // Whether all that has come so far is the requests before this one, its head, and a body of this length. cpp-httplib
  // drops what it reads past a request, so otherwise the next one might be read from its middle.
  bool ends_after(int64_t body_bytes);
  bool has_unread() const;
  bool is_gone() const;

  // cpp-httplib's timeouts start anew with each byte. From one of these until unwatch(), enforce() sets a deadline.
  void watch_body(std::string_view path);
  void watch_write();
  // Gives the refusal, if enforce() has sent one.
  std::optional<Refusal> unwatch();
  // Says that more of the body has come out of its chunks and its compression.
  void note_progress() { progressed_ = true; }
  // For another thread to call now and then. It breaks off a read or a write that is past its limit.
  void enforce();

  // Holds writes back while it is set, so that the head and the body of a small reply are one packet.
  void set_cork(bool on) const;
  // Writes a last reply, without waiting.
  void say(std::string_view path, const Refusal& refusal) const;
  // Makes cpp-httplib's reads and writes fail, so that it closes the socket. To close with unread bytes resets the
  // connection, and the client might lose the reply. So with `lingers`, they are dropped for a while first.
  void hang_up(bool lingers);
  bool is_hung_up() const { return is_hung_up_; }

 private:
  enum class Watched : uint8_t { kNothing, kBody, kWrite };

  bool wait_for(int16_t events, std::chrono::milliseconds time) const;
  int64_t bytes_received() const;

  const int socket_;
  const Clock::duration timeout_;
  const Explainer explain_;
  int64_t request_bytes_ = 0;  // of all requests so far
  std::atomic<bool> is_hung_up_ = false;
  std::atomic<bool> progressed_ = false;

  std::mutex mutex_;  // guards the rest while something is watched
  Watched watched_ = Watched::kNothing;
  Clock::time_point deadline_;
  int64_t received_at_progress_ = 0;
  std::string path_;
  std::optional<Refusal> refusal_;
};

}  // namespace wick::serve
