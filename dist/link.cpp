// Non-blocking sockets. A message is its kind, four bytes of length and its text.
#include "dist/link.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::dist {
namespace {

constexpr size_t kHeadBytes = 1 + sizeof(uint32_t);
constexpr size_t kLongestMessage = 256 << 20;

bool await(std::vector<pollfd> watched, Deadline deadline) {
  while (true) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (poll(watched.data(), watched.size(), static_cast<int>(std::clamp<int64_t>(left, 0, 60'000))) > 0) return true;
    if (left <= 0) return false;
  }
}

// Gives the first socket for one of the endpoint's addresses for which `use` gives 0 and not an errno.
template <class Use>
Descriptor first_socket(const Endpoint& endpoint, std::string& cause, const Use& use) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), concat(endpoint.port).c_str(), &hints, &found); error != 0) {
    cause = gai_strerror(error);
    return {};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    if (socket) setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    const int error = socket ? use(socket.get(), *address) : errno;
    if (error == 0) return socket;
    cause = system_error_text(error);
    if (error == EADDRINUSE) break;
  }
  return {};
}

}  // namespace

std::string Endpoint::text() const {
  return concat(host.find(':') == std::string::npos ? printable(host) : "[" + printable(host) + "]", ":", port);
}

Descriptor listen_at(const Endpoint& endpoint) {
  std::string cause;
  Descriptor socket = first_socket(endpoint, cause, [](int candidate, const addrinfo& address) {
    return bind(candidate, address.ai_addr, address.ai_addrlen) == 0 && listen(candidate, SOMAXCONN) == 0 ? 0 : errno;
  });
  if (!socket) fail("cannot listen on " + endpoint.text(), cause);
  return socket;
}

Endpoint own_end(const Descriptor& socket) {
  sockaddr_in6 address{};  // whose port lies where IPv4's does
  socklen_t size = sizeof address;
  char host[NI_MAXHOST];
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (getsockname(socket.get(), any, &size) != 0 ||
      getnameinfo(any, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0) {
    fail("getsockname", system_error_text());
  }
  return {host, ntohs(address.sin6_port)};
}

bool await_any(const std::vector<int>& descriptors, Deadline deadline) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  return await(std::move(watched), deadline);
}

Link::Link(Descriptor socket) : socket_(std::move(socket)) {
  const int on = 1;
  if (socket_) setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Link Link::connect(const Endpoint& endpoint, Deadline deadline, std::string& cause) {
  return Link(first_socket(endpoint, cause, [deadline](int socket, const addrinfo& address) {
    if (::connect(socket, address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
    int error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (await({{socket, POLLOUT, 0}}, deadline)) getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
  }));
}

void Link::send(const Message& message, Deadline deadline) const {
  std::string bytes(kHeadBytes, static_cast<char>(message.kind));
  const uint32_t length = htonl(static_cast<uint32_t>(message.text.size()));
  std::memcpy(&bytes[1], &length, sizeof length);
  bytes += message.text;
  for (std::string_view rest = bytes; socket_ && !rest.empty();) {
    const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && !((errno == EAGAIN || errno == EINTR) && await({{socket_.get(), POLLOUT, 0}}, deadline))) return;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::optional<Message> Link::take() {
  while (socket_) {
    if (arrived_.size() >= kHeadBytes) {
      uint32_t length = 0;
      std::memcpy(&length, &arrived_[1], sizeof length);
      length = ntohl(length);
      if (length > kLongestMessage) break;
      if (arrived_.size() >= kHeadBytes + length) {
        Message message{static_cast<Kind>(arrived_[0]), arrived_.substr(kHeadBytes, length)};
        arrived_.erase(0, kHeadBytes + length);
        return message;
      }
    }
    char bytes[4096];
    const ssize_t count = recv(socket_.get(), bytes, sizeof bytes, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {};
    if (count <= 0) break;
    arrived_.append(bytes, count);
  }
  socket_ = {};
  return {};
}

std::optional<Message> Link::receive(Deadline deadline) {
  std::optional<Message> message = take();
  while (!message && socket_ && await_any({socket_.get()}, deadline)) message = take();
  return message;
}

}  // namespace wick::dist
