// Has cpp-httplib parse requests and write replies, over connections whose limits are ours.
#include "serve/http.h"

#include <httplib.h>

#include <charconv>
#include <csignal>

#include "serve/chunks.h"
#include "serve/listener.h"

namespace wick::serve {
namespace {

// All the bodies that are held at once may be so many times the limit of one. Small ones always get in, or a few
// stalled uploads would shut everyone out.
constexpr int64_t kBodiesAtOnce = 8;
constexpr int64_t kSmallBody = 64 << 10;

// A Connection as cpp-httplib wants one, and the state of its present request.
class Exchange final : public httplib::Stream {
 public:
  Exchange(Connection& client, Count& all_bodies) : connection(client), all_bodies_(all_bodies) { current = this; }
  ~Exchange() override {
    all_bodies_ -= std::ssize(body);
    current = nullptr;
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  ssize_t read(char* to, size_t size) override {
    const int64_t count = connection.read(to, size);
    return count > 0 && chunks && !chunks->accepts({to, static_cast<size_t>(count)}) ? -1 : count;
  }
  ssize_t write(const char* from, size_t size) override {
    return connection.write({from, size}) ? static_cast<ssize_t>(size) : -1;
  }
  socket_t socket() const override { return connection.socket(); }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // Which of these it asks for depends on its version. read() and write() do the waiting.
  // NOLINTBEGIN(modernize-use-override, clang-diagnostic-inconsistent-missing-override)
  virtual bool is_readable() const { return true; }
  virtual bool is_writable() const { return true; }
  virtual bool wait_readable() const { return true; }
  virtual bool wait_writable() const { return true; }
  virtual time_t duration() const { return 0; }
  // NOLINTEND(modernize-use-override, clang-diagnostic-inconsistent-missing-override)

  // Gives all the bytes of bodies that are then held.
  int64_t add_to_body(std::string_view bytes) {
    body += bytes;
    return all_bodies_ += std::ssize(bytes);
  }

  static inline thread_local Exchange* current = nullptr;
  Connection& connection;
  std::string body;
  std::optional<ChunkFraming> chunks;
  bool awaits_leave = false;  // to send its body
  bool is_in_step = false;    // whether the request has been read to its very end, so that another can follow
  Status status = kBadRequest;
  std::string summary = "a request that is not HTTP";

 private:
  Count& all_bodies_;
};

// The length that a request declares, or -1 if it comes in chunks.
int64_t declared_length(const httplib::Request& request) {
  const size_t lengths = request.get_header_value_count("Content-Length");
  if (request.has_header("Transfer-Encoding")) {
    if (lengths > 0 || strcasecmp(request.get_header_value("Transfer-Encoding").c_str(), "chunked") != 0) {
      reject("a body needs either a Content-Length or the Transfer-Encoding chunked");
    }
    return -1;
  }
  const std::string text = lengths == 0 ? "0" : request.get_header_value("Content-Length");
  int64_t length = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), length).ptr;
  if (lengths > 1 || length < 0 || end != text.data() + text.size()) reject("the Content-Length is not one number");
  return length;
}

// Its constructor ignores SIGPIPE for the whole process, which is not a library's to decide. We never raise it.
struct KeptSignal {
  KeptSignal() { sigaction(SIGPIPE, nullptr, &action); }
  void restore() const { sigaction(SIGPIPE, &action, nullptr); }
  struct sigaction action {};
};

}  // namespace

struct HttpServer::State : KeptSignal, httplib::Server {
  State(const ServerOptions& given, HttpServer::Handler handle, Explainer explainer)
      : options(given), handler(std::move(handle)), explain(explainer), listener((restore(), given)) {
    svr_sock_ = listener.socket();  // it streams only while this is set
    set_payload_max_length(SIZE_MAX);
    set_keep_alive_timeout(static_cast<time_t>(options.timeout_seconds));
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      answer(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    Post("[^]*", [this](const httplib::Request& request, httplib::Response& response,
                        const httplib::ContentReader& reader) { answer(request, response, &reader); });
    // What it refuses by itself has no body.
    set_error_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (!response.body.empty()) return;
      const auto status = Exchange::current->status = static_cast<Status>(response.status);
      response.set_content(explain(request.path, {status, "the request line or a header is malformed"}),
                           "application/json");
    });
    set_post_routing_handler([this](const httplib::Request& /*request*/, httplib::Response& response) {
      response.headers.erase("Keep-Alive");
      if (Exchange::current->is_in_step && !listener.is_closing()) return;
      response.headers.erase("Connection");
      response.set_header("Connection", "close");
    });
    listener.start([this](Connection& connection) { serve(connection); },
                   [this](Connection& connection) {
                     say(connection, {kUnavailable,
                                      concat("the server has its limit of ", options.max_connections, " connections")});
                   });
  }

  void log(Status status, const std::string& summary) const {
    if (options.on_request) options.on_request(status, concat(static_cast<int>(status), " ", summary));
  }

  // For a connection whose request is never read.
  void say(Connection& connection, const Refusal& refusal) const {
    const std::string body = explain("", refusal);
    connection.write(concat("HTTP/1.1 ", static_cast<int>(refusal.status),
                            " Refused\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ",
                            body.size(), "\r\n\r\n", body));
    connection.flush();
    log(refusal.status, refusal.what());
  }

  // Later versions want the addresses too.
  template <class Self>
  static bool process(Self& self, Exchange& exchange, bool& closed,
                      const std::function<void(httplib::Request&)>& prepare) {
    if constexpr (requires { self.process_request(exchange, false, closed, prepare); }) {
      return self.process_request(exchange, false, closed, prepare);
    } else {
      return self.process_request(exchange, "", 0, "", 0, false, closed, prepare);
    }
  }

  void serve(Connection& connection) {
    // Replies are sent whole and uncompressed, and a body is asked for only once it is wanted.
    const auto prepare = [](httplib::Request& request) {
      request.ranges.clear();
      request.headers.erase("Accept-Encoding");
      Exchange::current->awaits_leave = request.headers.erase("Expect") > 0;
    };
    for (bool goes_on = true; goes_on;) {
      try {
        // Chunks add to the bytes of a body.
        if (!connection.await_request(2 * (options.max_body_bytes + int64_t{kLongestHead}))) return;
      } catch (const Refusal& refusal) {
        say(connection, refusal);
        return connection.linger();
      }
      Exchange exchange(connection, all_bodies);
      bool closed = false;
      goes_on = process(*this, exchange, closed, prepare);
      goes_on = connection.flush() && goes_on && !closed && exchange.is_in_step && !listener.is_closing();
      log(exchange.status, exchange.summary);
      if (!exchange.is_in_step) connection.linger();
    }
  }

  void read_body(Exchange& exchange, const httplib::Request& request, const httplib::ContentReader& reader) const {
    const int64_t limit = options.max_body_bytes;
    if (request.is_multipart_form_data()) refuse(kWrongMedium, "the body must be JSON, not a form");
    const std::string encoding = request.get_header_value("Content-Encoding");
    if (!encoding.empty() && encoding != "gzip" && encoding != "deflate" && encoding != "identity") {
      refuse(kWrongMedium, "the Content-Encoding must be gzip or deflate, not ", quote(encoding));
    }
    const int64_t length = declared_length(request);
    if (length < 0) exchange.chunks.emplace();
    Status problem = length > limit ? kTooLarge : kOk;
    if (problem == kOk && exchange.awaits_leave) exchange.connection.write("HTTP/1.1 100 Continue\r\n\r\n");
    exchange.is_in_step = problem == kOk && reader([&](const char* bytes, size_t size) {
                            const int64_t held = exchange.add_to_body({bytes, size});
                            if (held > kBodiesAtOnce * limit && std::ssize(exchange.body) > kSmallBody)
                              problem = kUnavailable;
                            if (std::ssize(exchange.body) > limit) problem = kTooLarge;
                            return problem == kOk;
                          });
    if (problem == kTooLarge) refuse(problem, "the body is over the limit of ", limit, " bytes");
    if (problem == kUnavailable) refuse(problem, "the server holds too many large requests");
    if (exchange.connection.timed_out()) refuse(kTimedOut, "the request did not arrive in time");
    if (!exchange.is_in_step) reject("the body is cut short, or its chunks or its compression are broken");
  }

  void stream(const httplib::Request& request, httplib::Response& response, HttpReply reply) const {
    const auto provide = [this, path = request.path, events = std::move(reply.events)](size_t /*offset*/,
                                                                                       httplib::DataSink& sink) {
      Exchange& exchange = *Exchange::current;
      const auto send = [&](const std::string& data) {
        const std::string event = concat("data: ", data, "\n\n");
        return sink.write(event.data(), event.size()) && exchange.connection.flush();
      };
      try {
        events([&](const std::string& data) {
          if (!send(data) || exchange.connection.is_gone()) refuse(kClientGone, "the client left");
        });
      } catch (...) {
        const Refusal refusal = current_refusal();
        exchange.status = refusal.status;
        exchange.summary += ": " + printable(refusal.what());
        send(explain(path, refusal));
      }
      sink.done();
      return true;
    };
    response.set_header("Cache-Control", "no-cache");
    response.set_chunked_content_provider("text/event-stream; charset=utf-8", provide);
  }

  void answer(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader* reader) const {
    Exchange& exchange = *Exchange::current;
    exchange.summary = concat(printable(request.method), " ", quote(request.path));
    const auto header = [&request](const char* name) {
      return request.has_header(name) ? std::optional(request.get_header_value(name)) : std::nullopt;
    };
    const auto body = [&]() -> std::string_view {
      if (!exchange.is_in_step && reader != nullptr) read_body(exchange, request, *std::exchange(reader, nullptr));
      return exchange.body;
    };
    try {
      exchange.is_in_step = declared_length(request) == 0;
      HttpReply reply = handler({request.method == "HEAD" ? "GET" : request.method, request.path, header, body,
                                 [&exchange] { return exchange.connection.is_gone(); }});
      response.status = exchange.status = kOk;
      for (const auto& [name, value] : reply.headers) response.set_header(name, value);
      if (reply.events) return stream(request, response, std::move(reply));
      response.set_header("Content-Type", reply.type);
      response.body = std::move(reply.body);
    } catch (...) {
      const Refusal refusal = current_refusal();
      response.status = exchange.status = refusal.status;
      exchange.summary += ": " + printable(refusal.what());
      response.set_content(explain(request.path, refusal), "application/json");
      if (refusal.status == kUnauthorized) response.set_header("WWW-Authenticate", "Bearer");
    }
  }

  const ServerOptions& options;
  HttpServer::Handler handler;
  Explainer explain;
  Count all_bodies = 0;
  Listener listener;  // last, so that its threads end first
};

HttpServer::HttpServer(const ServerOptions& options, Handler handler, Explainer explain)
    : state_(std::make_unique<State>(options, std::move(handler), explain)) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return state_->listener.port(); }

}  // namespace wick::serve
