// A small HTTP server on the loopback address, which answers as a test tells it to.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/fail.h"

namespace wick::test {

struct Request {
  std::string text;

  bool is_head() const { return text.starts_with("HEAD "); }
  bool has(const std::string& part) const { return text.find(part) != std::string::npos; }
};

struct Reply {
  int status = 200;       // 0 hangs up without a word, and -1 says nothing until the client does
  std::string headers{};  // each ends in CR LF
  std::string body{};
  size_t cut = std::string::npos;  // hangs up after so many bytes of the body
};

class MockServer {
 public:
  using Handler = std::function<Reply(const Request&)>;

  explicit MockServer(Handler handler) : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_, generic, size) != 0 || listen(socket_, 16) != 0 || getsockname(socket_, generic, &size) != 0) {
      fail("MockServer", "cannot listen on the loopback address");
    }
    url_ = concat("http://127.0.0.1:", ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) serve(client);
    });
  }
  ~MockServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  const std::string& url() const { return url_; }

  // Also forgets the requests so far.
  void answer_with(Handler handler) {
    const std::lock_guard lock(mutex_);
    handler_ = std::move(handler);
    requests_.clear();
  }

  // How many requests had `part` in them.
  int count(const std::string& part = "") {
    const std::lock_guard lock(mutex_);
    int found = 0;
    for (const Request& request : requests_) found += request.has(part) ? 1 : 0;
    return found;
  }

 private:
  void serve(int client) {
    Request request;
    char byte = 0;
    while (!request.text.ends_with("\r\n\r\n")) {
      if (recv(client, &byte, 1, 0) != 1) return;
      request.text += byte;
    }
    std::unique_lock lock(mutex_);
    requests_.push_back(request);
    const Reply reply = handler_(request);
    lock.unlock();
    if (reply.status < 0) recv(client, &byte, 1, 0);
    if (reply.status <= 0) return;
    const std::string text =
        concat("HTTP/1.1 ", reply.status, " Reply\r\nConnection: close\r\nContent-Length: ", reply.body.size(), "\r\n",
               reply.headers, "\r\n", request.is_head() ? "" : reply.body.substr(0, reply.cut));
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
  }

  std::mutex mutex_;
  Handler handler_;
  std::vector<Request> requests_;
  int socket_;
  std::string url_;
  std::thread thread_;
};

}  // namespace wick::test
