// Non-blocking reads and writes that wait in poll().
#include "serve/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace wick::serve {
namespace {

constexpr size_t kBufferBytes = 64 << 10;
constexpr std::chrono::seconds kLingerTime{1};

bool may_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(int socket, int closing, double timeout_seconds)
    : socket_(socket),
      closing_(closing),
      timeout_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(timeout_seconds))) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::~Connection() { close(socket_); }

// What the socket has counts before the server's closing, so a request that has been sent is still served.
bool Connection::wait_for(int16_t events, Clock::time_point deadline, bool heed_closing) const {
  pollfd watched[] = {{socket_, events, 0}, {closing_, POLLIN, 0}};
  while (true) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    const int ready = poll(watched, heed_closing ? 2 : 1, static_cast<int>(std::min<int64_t>(left, INT32_MAX)));
    if (ready > 0 || (ready < 0 && !may_retry())) return watched[0].revents != 0;
  }
}

// Adds at least a byte to the buffer, unless the client is gone or the time is up.
bool Connection::receive(bool heed_closing) {
  in_.erase(0, std::exchange(consumed_, 0));
  char bytes[kBufferBytes];
  while (wait_for(POLLIN, deadline_, heed_closing)) {
    const ssize_t count = recv(socket_, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0) in_.append(bytes, count);
    if (count >= 0 || !may_retry()) return count > 0;
  }
  timed_out_ = true;
  return false;
}

bool Connection::await_request(int64_t most_bytes) {
  budget_ = most_bytes;
  deadline_ = Clock::now() + timeout_;
  if (consumed_ == in_.size() && !receive(true)) return false;
  deadline_ = Clock::now() + timeout_;
  while (std::string_view(in_).substr(consumed_, kLongestHead).find("\r\n\r\n") == std::string_view::npos) {
    if (in_.size() - consumed_ >= kLongestHead)
      refuse(kHeadTooLarge, "the request line and headers are over ", kLongestHead, " bytes long");
    if (receive(false)) continue;
    if (timed_out_) refuse(kTimedOut, "the request did not arrive in time");
    return false;
  }
  return true;
}

int64_t Connection::read(char* to, size_t size) {
  // A client that asked for "100 Continue" waits for it.
  if (budget_ <= 0 || (consumed_ == in_.size() && !(flush() && receive(false)))) return -1;
  const size_t count = in_.copy(to, size, consumed_);
  consumed_ += count;
  budget_ -= static_cast<int64_t>(count);
  return static_cast<int64_t>(count);
}

bool Connection::send_all(std::string_view bytes) {
  const Clock::time_point deadline = Clock::now() + timeout_;
  while (!bytes.empty() && !broken_) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) bytes.remove_prefix(count);
    broken_ = count < 0 && !(may_retry() && wait_for(POLLOUT, deadline, false));
  }
  return !broken_;
}

bool Connection::write(std::string_view bytes) {
  if (out_.size() + bytes.size() > kBufferBytes) return flush() && send_all(bytes);
  out_ += bytes;
  return !broken_;
}

bool Connection::flush() {
  send_all(out_);
  out_.clear();
  return !broken_;
}

bool Connection::is_gone() const {
  pollfd watched = {socket_, POLLRDHUP, 0};
  return broken_ || poll(&watched, 1, 0) > 0;
}

void Connection::linger() {
  shutdown(socket_, SHUT_WR);
  deadline_ = Clock::now() + kLingerTime;
  do {
    consumed_ = in_.size();
  } while (!broken_ && receive(false));
}

}  // namespace wick::serve
