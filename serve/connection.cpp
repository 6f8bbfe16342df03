// Peeks at a request's head before cpp-httplib reads it, and shuts the socket down under a read or write that is late.
#include "serve/connection.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <utility>

namespace wick::serve {
namespace {

// cpp-httplib buffers a chunk's size line of any length. So it may read only this much that adds nothing to the body.
constexpr int64_t kMostFraming = 64 << 10;
constexpr std::chrono::seconds kLingerTime{1};
constexpr std::chrono::milliseconds kPeekInterval{2};
constexpr const char* kLate = "the request did not arrive in time";

}  // namespace

Connection::Connection(int socket, double timeout_seconds, Explainer explain)
    : socket_(socket),
      timeout_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(timeout_seconds))),
      explain_(explain) {}

bool Connection::wait_for(int16_t events, std::chrono::milliseconds time) const {
  pollfd watched = {socket_, events, 0};
  return poll(&watched, 1, static_cast<int>(time.count())) > 0;
}

int64_t Connection::bytes_received() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size);
  return static_cast<int64_t>(info.tcpi_bytes_received);
}

bool Connection::await_request(const std::atomic<bool>& is_closing) {
  for (const Clock::time_point end = Clock::now() + timeout_; !wait_for(POLLIN, kClientCheckInterval);) {
    if (is_closing || Clock::now() > end) return false;
  }
  deadline_ = Clock::now() + timeout_;
  char bytes[kLongestHead];
  for (bool has_ended = false; !has_ended; has_ended = wait_for(POLLRDHUP, kPeekInterval)) {
    const ssize_t count = recv(socket_, bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT);
    if (count <= 0) break;
    constexpr std::string_view kEmptyLine = "\n\r\n";
    if (const size_t end = std::string_view(bytes, count).find(kEmptyLine); end != std::string_view::npos) {
      request_bytes_ += static_cast<int64_t>(end + kEmptyLine.size());
      return true;
    }
    if (count == std::ssize(bytes))
      refuse(kHeadTooLarge, "the request line and headers are over ", kLongestHead, " bytes long");
    if (Clock::now() > deadline_) refuse(kTimedOut, kLate);
  }
  return false;
}

bool Connection::ends_after(int64_t body_bytes) { return bytes_received() == (request_bytes_ += body_bytes); }

bool Connection::has_unread() const { return wait_for(POLLIN, {}); }

bool Connection::is_gone() const { return wait_for(POLLRDHUP, {}); }

void Connection::watch_body(std::string_view path) {
  const std::lock_guard lock(mutex_);
  path_ = path;
  received_at_progress_ = request_bytes_;
  watched_ = Watched::kBody;
}

void Connection::watch_write() {
  const std::lock_guard lock(mutex_);
  deadline_ = Clock::now() + timeout_;
  watched_ = Watched::kWrite;
}

std::optional<Refusal> Connection::unwatch() {
  const std::lock_guard lock(mutex_);
  watched_ = Watched::kNothing;
  return refusal_;
}

void Connection::enforce() {
  const std::lock_guard lock(mutex_);
  if (watched_ == Watched::kNothing) return;
  const bool is_late = Clock::now() > deadline_;
  if (watched_ == Watched::kBody) {
    const int64_t received = bytes_received();
    int unread = 0;
    ioctl(socket_, FIONREAD, &unread);
    if (progressed_.exchange(false)) received_at_progress_ = received;
    if (!is_late && received - unread <= received_at_progress_ + kMostFraming) return;
    refusal_ =
        is_late ? Refusal(kTimedOut, kLate) : Refusal(kBadRequest, "the body's chunks or compression are broken");
    say(path_, *refusal_);
  } else if (!is_late) {
    return;
  }
  watched_ = Watched::kNothing;
  hang_up(false);
}

void Connection::set_cork(bool on) const {
  const int value = on ? 1 : 0;
  setsockopt(socket_, IPPROTO_TCP, TCP_CORK, &value, sizeof value);
}

void Connection::say(std::string_view path, const Refusal& refusal) const {
  const std::string body = explain_(path, refusal);
  const std::string reply =
      concat("HTTP/1.1 ", static_cast<int>(refusal.status),
             " Refused\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ", body.size(),
             "\r\n\r\n", body);
  send(socket_, reply.data(), reply.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Connection::hang_up(bool lingers) {
  is_hung_up_ = true;
  shutdown(socket_, SHUT_WR);
  char dropped[1 << 16];
  for (const Clock::time_point end = Clock::now() + kLingerTime; lingers && Clock::now() < end;) {
    if (wait_for(POLLIN, kClientCheckInterval) && recv(socket_, dropped, sizeof dropped, MSG_DONTWAIT) <= 0) break;
  }
  shutdown(socket_, SHUT_RD);
}

}  // namespace wick::serve
