// A thread for each connection that cpp-httplib accepts, in place of its fixed pool, which a few idle clients can fill.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <thread>

#include "serve/connection.h"
#include "wick/serve/server.h"

namespace wick::serve {

// A socket's own end, in numbers.
struct Address {
  std::string host;
  std::string port;
};

Address address_of(int socket);

class ConnectionThreads {
 public:
  // It must close the socket, and not throw.
  using Serve = std::function<void(Connection&)>;

  // `address` is where cpp-httplib listens.
  ConnectionThreads(Address address, const ServerOptions& options, Explainer explain);
  // Waits for all connections to end.
  ~ConnectionThreads();
  ConnectionThreads(const ConnectionThreads&) = delete;
  ConnectionThreads& operator=(const ConnectionThreads&) = delete;

  // For the connection that has just been accepted. One too many is refused and hung up on before `serve` gets it.
  void start(const Serve& serve);

 private:
  struct Worker {
    Worker(int socket, double timeout_seconds, Explainer explain) : connection(socket, timeout_seconds, explain) {}

    Connection connection;
    bool serves = true;
    std::atomic<bool> ended = false;
    std::thread thread;
  };

  int claim_socket() const;
  void watch();

  const Address address_;
  const ServerOptions& options_;
  const Explainer explain_;

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::list<Worker> workers_;
  bool closing_ = false;
  std::thread watchdog_;
};

// Tells ServerOptions::on_request.
void log_request(const ServerOptions& options, Status status, const std::string& summary);

}  // namespace wick::serve
