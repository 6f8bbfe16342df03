// A listening socket, and a thread for each connection to it.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "serve/connection.h"
#include "wick/serve/server.h"

namespace wick::serve {

class Listener {
 public:
  // Binds, but accepts nothing yet.
  explicit Listener(const ServerOptions& options);
  // Closes the port and the idle connections, and waits for the others.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // `serve` runs on a connection's own thread. When there are too many, `turn_away` runs instead, and must not wait.
  void start(std::function<void(Connection&)> serve, std::function<void(Connection&)> turn_away);
  int port() const { return port_; }
  int socket() const { return socket_; }
  bool is_closing() const { return is_closing_; }

 private:
  struct Worker {
    std::thread thread;
    bool serves = true;
    std::atomic<bool> ended = false;
  };

  void accept_one();

  const ServerOptions& options_;
  std::function<void(Connection&)> serve_;
  std::function<void(Connection&)> turn_away_;
  int socket_;
  int port_ = 0;
  int closing_;  // an eventfd
  std::atomic<bool> is_closing_ = false;
  std::list<Worker> workers_;
  std::thread acceptor_;
};

}  // namespace wick::serve
