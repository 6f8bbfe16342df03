// Accepts connections. cpp-httplib's own loop has a fixed pool that a few idle clients can fill, and a backlog of five.
#include "serve/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

namespace wick::serve {
namespace {

// A client that is turned away may still be sending, and hears why only if that is read. So many get a thread for it.
constexpr int64_t kMostTurnedAway = 64;

int listen_on(const std::string& host, int port) {
  const std::string where = concat("cannot listen on ", printable(host), ":", port);
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), concat(port).c_str(), &hints, &found); error != 0)
    fail(where, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);
  int cause = 0;
  for (const addrinfo* address = found; address != nullptr && cause != EADDRINUSE; address = address->ai_next) {
    const int socket = ::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (socket >= 0 && bind(socket, address->ai_addr, address->ai_addrlen) == 0 && listen(socket, SOMAXCONN) == 0)
      return socket;
    cause = errno;
    close(socket);
  }
  fail(where, std::generic_category().message(cause));
}

}  // namespace

Listener::Listener(const ServerOptions& options)
    : options_(options), socket_(listen_on(options.host, options.port)), closing_(eventfd(0, EFD_CLOEXEC)) {
  sockaddr_in6 address{};  // whose port lies where IPv4's does
  socklen_t size = sizeof address;
  if (closing_ < 0 || getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    const int cause = errno;
    close(socket_);
    fail("Server", std::generic_category().message(cause));
  }
  port_ = ntohs(address.sin6_port);
}

Listener::~Listener() {
  is_closing_ = true;
  eventfd_write(closing_, 1);
  if (acceptor_.joinable()) acceptor_.join();
  close(socket_);
  for (Worker& worker : workers_) worker.thread.join();
  close(closing_);
}

void Listener::start(std::function<void(Connection&)> serve, std::function<void(Connection&)> turn_away) {
  serve_ = std::move(serve);
  turn_away_ = std::move(turn_away);
  acceptor_ = std::thread([this] {
    is_server_thread = true;
    pollfd watched[] = {{socket_, POLLIN, 0}, {closing_, POLLIN, 0}};
    while (!is_closing_) {
      try {
        if (poll(watched, 2, -1) > 0 && watched[0].revents != 0) accept_one();
      } catch (const std::exception&) {
        // There was no memory or no thread for this connection, which has been closed.
      }
    }
  });
}

void Listener::accept_one() {
  workers_.remove_if([](Worker& worker) { return worker.ended && (worker.thread.join(), true); });
  const int client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
  if (client < 0) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(kClientCheckInterval);
    return;
  }
  auto connection = std::make_unique<Connection>(client, closing_, options_.timeout_seconds);
  const int64_t served = std::count_if(workers_.begin(), workers_.end(), [](const Worker& one) { return one.serves; });
  const bool serves = served < options_.max_connections;
  if (!serves) turn_away_(*connection);
  if (!serves && std::ssize(workers_) - served >= kMostTurnedAway) return;

  std::list<Worker> added(1);
  Worker& worker = added.front();
  worker.serves = serves;
  worker.thread = std::thread([this, &worker, connection = std::move(connection)]() mutable {
    is_server_thread = true;
    try {
      worker.serves ? serve_(*connection) : connection->linger();
    } catch (...) {
      // It could not even be told why. The other connections go on.
    }
    worker.ended = true;
    connection.reset();
  });
  workers_.splice(workers_.end(), added);
}

}  // namespace wick::serve
