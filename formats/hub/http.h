// Single HTTP requests through libcurl. Redirects are left to the caller, so that each one's token is decided here.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "formats/hub/settings.h"

namespace wick::hub {

inline constexpr int kMostRedirects = 10;

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string redirect;                        // the whole address that a status of 3xx points to
  std::string failure;                         // why there is no answer, or only part of one
  bool is_broken = false;                      // whether that is the network's fault, which may pass

  // Whether the server says that it cannot answer now.
  bool is_busy() const { return status == 408 || status == 429 || status >= 500; }
  bool is_worth_retrying() const { return is_broken || is_busy(); }
  // Empty if it is missing.
  std::string header(const std::string& name) const;
  // -1 unless the header is a count.
  int64_t number(const std::string& name) const;
};

class Connection {
 public:
  // Gets the body of a successful response, piece by piece. It may throw.
  using Receiver = std::function<void(const Response&, std::string_view bytes)>;

  explicit Connection(const Settings& settings) : settings_(settings) {}
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Response head(const std::string& url) { return send(url, 0, nullptr); }
  // Asks for the bytes from `offset` on.
  Response get(const std::string& url, int64_t offset, const Receiver& receive) { return send(url, offset, &receive); }

  // Whether the scheme, the host and the port are the endpoint's. No other address gets the token.
  bool is_endpoint(const std::string& url) const;
  // The endpoint's host, for messages.
  std::string host() const;
  // What went wrong, in a few words that are safe to show.
  std::string describe(const Response& response) const;

 private:
  Response send(const std::string& url, int64_t offset, const Receiver* receive);

  const Settings& settings_;
  void* handle_ = nullptr;
};

// Percent-encodes all but letters, digits, "-._~" and the characters in `kept`.
std::string escape_url(std::string_view text, std::string_view kept = "");

}  // namespace wick::hub
