// HTTP, as the routes see it. Only http.cpp knows cpp-httplib.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/connection.h"
#include "serve/form.h"
#include "wick/serve/server.h"

namespace wick::serve {

struct HttpRequest {
  std::string method;  // HEAD comes as GET
  std::string path;    // decoded, without its query
  std::string query;   // as it was sent, without the "?"
  // The hosts that it is addressed to, with their ports: in its target, if that is a whole URL, and in each Host
  // header.
  std::vector<std::string> hosts;
  std::string server_address;  // what the server listens on, in numbers
  std::function<std::optional<std::string>(const char* name)> header;
  // Reads the body when first called, so that a request can be refused without that. It throws a Refusal.
  std::function<std::string_view()> body;
  // In place of body(), for multipart/form-data. It can be called once, and the bytes last as long as the request.
  std::function<std::vector<FormPart>()> form;
  IsGone is_gone;
};

// Sends one server-sent event. It throws a Refusal once the client has gone.
using SendEvent = std::function<void(const std::string& data)>;

struct HttpReply {
  std::string body{};
  const char* type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers{};
  // In place of a body. It runs after the headers have gone out, and the request's functions still work.
  std::function<void(const SendEvent&)> events{};
};

class HttpServer {
 public:
  // It may throw, and is called by many threads at once.
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  // Starts to listen. The options must outlive it.
  HttpServer(const ServerOptions& options, Handler handler, Explainer explain);
  // Stops listening, and waits for the requests that have begun.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wick::serve
