// A bare HTTP client for servers on the loopback address. It can also send what no real client would.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <string_view>

namespace wick::test {

struct Answer {
  int status = 0;  // 0 if the server hung up without one
  std::string head{};
  std::string body{};

  bool has(std::string_view part) const { return body.find(part) != std::string::npos; }
};

class HttpClient {
 public:
  explicit HttpClient(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    connected_ = connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ~HttpClient() { close(socket_); }
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Each header ends in CR LF.
  static std::string posting(const std::string& path, const std::string& body, const std::string& headers = "") {
    return "POST " + path + " HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + headers + "\r\n" +
           body;
  }

  bool is_connected() const { return connected_; }
  Answer get(const std::string& path, const std::string& headers = "") {
    return ask("GET " + path + " HTTP/1.1\r\n" + headers + "\r\n");
  }
  Answer post(const std::string& path, const std::string& body, const std::string& headers = "") {
    return ask(posting(path, body, headers));
  }
  Answer ask(std::string_view request) {
    send(request);
    return receive();
  }

  // Whether the server took them all.
  bool send(std::string_view bytes) const {
    for (ssize_t count = 0; !bytes.empty() && (count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)) > 0;)
      bytes.remove_prefix(count);
    return bytes.empty();
  }

  // The bytes up to and with `end`, or all that come if it does not.
  std::string read_through(std::string_view end) {
    while (buffer_.find(end) == std::string::npos && fill()) continue;
    const size_t found = buffer_.find(end);
    return take(found == std::string::npos ? buffer_.size() : found + end.size());
  }

  Answer receive() {
    Answer answer{.head = read_through("\r\n\r\n")};
    if (!answer.head.starts_with("HTTP/1.1 ")) return answer;
    answer.status = std::stoi(answer.head.substr(9));
    constexpr std::string_view kLength = "\r\nContent-Length: ";
    if (const size_t at = answer.head.find(kLength); at != std::string::npos)
      answer.body = take(std::stoul(answer.head.substr(at + kLength.size())));
    for (size_t size = answer.head.find("chunked") != std::string::npos ? 1 : 0; size > 0; take(2)) {
      size = std::stoul(read_through("\r\n"), nullptr, 16);
      answer.body += take(size);
    }
    return answer;
  }

 private:
  bool fill() {
    char bytes[16384];
    const ssize_t count = recv(socket_, bytes, sizeof bytes, 0);
    if (count > 0) buffer_.append(bytes, count);
    return count > 0;
  }

  std::string take(size_t count) {
    while (buffer_.size() < count && fill()) continue;
    std::string taken = buffer_.substr(0, count);
    buffer_.erase(0, count);
    return taken;
  }

  int socket_;
  bool connected_ = false;
  std::string buffer_;
};

}  // namespace wick::test
