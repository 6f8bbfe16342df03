// A client's socket, with a deadline and a limit on all that is read from it.
#pragma once

#include <string>
#include <string_view>

#include "serve/metrics.h"
#include "serve/refusal.h"

namespace wick::serve {

inline constexpr size_t kLongestHead = 8192;  // the request line and the headers together

class Connection {
 public:
  // Owns `socket`. The descriptor `closing` becomes readable when the server stops.
  Connection(int socket, int closing, double timeout_seconds);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Waits until the head of the next request is here, and starts that request's clock. False if none will come. It
  // throws a Refusal for a head that is too slow or too long.
  bool await_request(int64_t most_bytes);

  // As recv(). It gives -1 past the request's deadline, or past its `most_bytes`.
  int64_t read(char* to, size_t size);
  bool timed_out() const { return timed_out_; }

  // Writes gather until flush(), so that a small reply is one packet. False if the client does not take them.
  bool write(std::string_view bytes);
  bool flush();

  bool is_gone() const;
  int socket() const { return socket_; }
  // Closing with unread bytes would reset the connection, and the client might lose the reply. This drops them first.
  void linger();

 private:
  bool wait_for(int16_t events, Clock::time_point deadline, bool heed_closing) const;
  bool receive(bool heed_closing);
  bool send_all(std::string_view bytes);

  int socket_;
  int closing_;
  Clock::duration timeout_;
  Clock::time_point deadline_;
  int64_t budget_ = 0;
  bool timed_out_ = false;
  bool broken_ = false;
  std::string in_;
  size_t consumed_ = 0;  // of in_
  std::string out_;
};

}  // namespace wick::serve
