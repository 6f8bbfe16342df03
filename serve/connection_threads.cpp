// Counts the connections, finds their sockets, and enforces their deadlines from a thread of its own.
#include "serve/connection_threads.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>

namespace wick::serve {
namespace {

// A client that is turned away may still be sending, and hears why only if that is read. So many get a thread for it.
constexpr int64_t kMostTurnedAway = 64;

bool has_option(int socket, int level, int name, int wanted) {
  int value = -1;
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0 && value == wanted;
}

}  // namespace

Address address_of(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0) {
    getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host, port};
}

void log_request(const ServerOptions& options, Status status, const std::string& summary) {
  try {
    if (options.on_request) options.on_request(status, concat(static_cast<int>(status), " ", summary));
  } catch (...) {
    // There is nobody to tell, and the other requests go on.
  }
}

ConnectionThreads::ConnectionThreads(Address address, const ServerOptions& options, Explainer explain)
    : address_(std::move(address)), options_(options), explain_(explain), watchdog_(&ConnectionThreads::watch, this) {}

ConnectionThreads::~ConnectionThreads() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  watchdog_.join();
}

void ConnectionThreads::watch() {
  std::unique_lock lock(mutex_);
  while (!closing_ || !workers_.empty()) {
    changed_.wait(lock, [this] { return closing_ || !workers_.empty(); });
    changed_.wait_for(lock, kClientCheckInterval, [this] { return workers_.empty(); });
    workers_.remove_if([](Worker& worker) { return worker.ended && (worker.thread.join(), true); });
    try {
      for (Worker& worker : workers_) worker.connection.enforce();
    } catch (const std::bad_alloc&) {
      // The next round tries again.
    }
  }
}

// cpp-httplib does not say which socket it has accepted. It is the only connection to our address that still lacks
// TCP_NODELAY, which each gets here. Descriptors are given out from the lowest, so the search is short.
int ConnectionThreads::claim_socket() const {
  for (int socket = 0; socket < sysconf(_SC_OPEN_MAX); ++socket) {
    if (!has_option(socket, IPPROTO_TCP, TCP_NODELAY, 0) || !has_option(socket, SOL_SOCKET, SO_ACCEPTCONN, 0)) continue;
    const auto [host, port] = address_of(socket);
    const bool is_ipv4 = host.find(':') == std::string::npos;
    if (port != address_.port || (host != address_.host && address_.host != (is_ipv4 ? "0.0.0.0" : "::"))) continue;
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return socket;
  }
  return -1;
}

void ConnectionThreads::start(const Serve& serve) {
  const int socket = claim_socket();
  try {
    std::list<Worker> added;
    Worker& worker = added.emplace_back(socket, options_.timeout_seconds, explain_);
    std::unique_lock lock(mutex_);
    const auto count = [this](bool serves) {
      return std::count_if(workers_.begin(), workers_.end(),
                           [&](const Worker& one) { return one.serves == serves && !one.ended; });
    };
    worker.serves = count(true) < options_.max_connections;
    const bool gets_thread = worker.serves || count(false) < kMostTurnedAway;
    lock.unlock();
    if (!worker.serves) {
      const Refusal refusal(kUnavailable,
                            concat("the server has its limit of ", options_.max_connections, " connections"));
      worker.connection.say("", refusal);
      log_request(options_, refusal.status, refusal.what());
    }
    if (gets_thread) {
      worker.thread = std::thread([&worker, serve] {
        is_server_thread = true;
        if (!worker.serves) worker.connection.hang_up(true);
        serve(worker.connection);
        worker.ended = true;
      });
      lock.lock();
      if (workers_.empty()) changed_.notify_one();
      return workers_.splice(workers_.end(), added);
    }
  } catch (const std::exception&) {
    // There is no memory or no thread for it.
  }
  Connection dropped(socket, options_.timeout_seconds, explain_);
  dropped.hang_up(false);
  serve(dropped);
}

}  // namespace wick::serve
