// Serves models over HTTP to clients of Triton and of OpenAI's API. docs/serving.md lists the routes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "wick/serve/deployable.h"

namespace wick::serve {

/// 64 MiB, or a sixteenth of the memory of the machine or container if that is less.
int64_t default_body_bytes();

/// The options of a Server.
struct ServerOptions {
  std::string host = "127.0.0.1";  ///< The address to listen on. The default serves this machine alone.
  int port = 8000;                 ///< 0 takes any free one.
  std::string api_key{};           ///< If set, all but the health routes need "Authorization: Bearer KEY".

  int64_t max_body_bytes = default_body_bytes();  ///< Of a request, after decompression.
  int64_t max_elements = int64_t{1} << 24;  ///< In all the tensors of a request. A quarter as many values in JSON.
  int64_t max_queue = 128;                  ///< Requests, or sequences, that may wait for each model.
  int64_t max_connections = 256;            ///< Served at once. Further ones are refused.
  double timeout_seconds = 30;  ///< For a request to arrive whole, a reply to be taken, and a connection to idle.

  /// Gets the status and a line that is safe to print, for each request. Several threads may call it at once.
  std::function<void(int status, const std::string& line)> on_request{};
};

/// An HTTP server on threads of its own.
class Server {
 public:
  /// It does not listen until start().
  explicit Server(ServerOptions options = {});
  /// Calls stop().
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Adds a model, before start(). Its name may hold letters, digits and "-_.".
  void add(const std::string& name, std::shared_ptr<Deployable> model);
  /// Starts to listen, and gives the port.
  int start();
  /// Stops listening, finishes the requests that have begun, and returns. It cannot be started again. Any thread
  /// may call it but the server's own, which run the models and on_request. In a forked child it does nothing.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wick::serve
