// Joins the routes to cpp-httplib, which accepts connections, parses requests and writes replies.
#include "serve/http.h"

#include <httplib.h>

#include <charconv>
#include <csignal>
#include <system_error>

#include "runtime/signals.h"
#include "serve/body.h"
#include "serve/connection_threads.h"

namespace wick::serve {
namespace {

// One request and its reply.
struct Exchange {
  Exchange(Count& all_bodies, int64_t limit) : body(all_bodies, limit) {}

  Body body;
  HttpReply reply{};
  bool is_read = false;  // to the end of its body
  bool goes_on = false;  // whether another request may follow
  Status status = kOk;
  std::string summary;
};

// cpp-httplib serves a connection on one thread, and gives its handlers no handle to it.
struct Client {
  Connection& connection;
  std::optional<Exchange> exchange{};
};
thread_local Client* client = nullptr;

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

void read_body(const httplib::Request& request, const httplib::ContentReader& reader) {
  if (request.is_multipart_form_data()) refuse(kWrongMedium, "the body must be JSON, not a form");
  const std::string encoding = request.get_header_value("Content-Encoding");
  if (!encoding.empty() && encoding != "gzip" && encoding != "deflate" && encoding != "identity") {
    refuse(kWrongMedium, "the Content-Encoding must be gzip or deflate, not ", quote(encoding));
  }
  Body& body = client->exchange->body;
  body.make_room(declared_length(request));
  client->connection.watch_body(request.path);
  client->exchange->is_read = reader([&](const char* bytes, size_t size) {
    body.make_room(static_cast<int64_t>(body.bytes.size() + size));
    body.bytes.append(bytes, size);
    if (size > 0) client->connection.note_progress();
    return true;
  });
  if (const std::optional<Refusal> sent = client->connection.unwatch()) refuse(sent->status, sent->what());
  if (!client->exchange->is_read) reject("the body is cut short, or its chunks or its compression are broken");
}

std::vector<FormPart> read_form(const httplib::Request& request, const httplib::ContentReader* reader) {
  if (reader == nullptr || !request.is_multipart_form_data())
    refuse(kWrongMedium, "the body must be multipart/form-data");
  const std::string type = request.get_header_value("Content-Type");
  // Only so does cpp-httplib hand over a form's bytes as they are. Its own Request is not const.
  const_cast<httplib::Request&>(request).headers.erase("Content-Type");
  if (!client->exchange->is_read) read_body(request, *reader);
  return split_form(type, client->exchange->body.bytes);
}

// Fills in the path, the query and the hosts.
void read_target(const httplib::Request& from, HttpRequest& to) {
  to.path = from.path;
  if (const size_t mark = from.target.find('?'); mark != std::string::npos) to.query = from.target.substr(mark + 1);
  if (const size_t scheme = to.path.find("://"); scheme != std::string::npos && !to.path.starts_with('/')) {
    const size_t end = std::min(to.path.find('/', scheme + 3), to.path.size());
    to.hosts.push_back(to.path.substr(0, end).substr(scheme + 3));
    to.path.erase(0, end);
  }
  for (auto [host, end] = from.headers.equal_range("Host"); host != end; ++host) to.hosts.push_back(host->second);
}

// The hook that cpp-httplib has for a thread pool of one's own. Later versions ask enqueue() whether it took the task.
class Tasks final : public httplib::TaskQueue {
 public:
  using Taken = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

  explicit Tasks(std::function<void(std::function<void()>)> start) : start_(std::move(start)) {}
  Taken enqueue(std::function<void()> task) override {
    start_(std::move(task));
    return static_cast<Taken>(true);
  }
  void shutdown() override {}

 private:
  std::function<void(std::function<void()>)> start_;
};

// Its constructor ignores SIGPIPE for the whole process, which is not a library's to decide. Our threads block it.
std::unique_ptr<httplib::Server> new_server() {
  struct sigaction action {};
  sigaction(SIGPIPE, nullptr, &action);
  auto server = std::make_unique<httplib::Server>();
  sigaction(SIGPIPE, &action, nullptr);
  return server;
}

}  // namespace

struct HttpServer::State {
  State(const ServerOptions& given, Handler handle, Explainer explainer)
      : options(given), handler(std::move(handle)), explain(explainer) {
    // Connection has the real limits.
    const auto seconds = static_cast<time_t>(options.timeout_seconds) + 2;
    server->set_read_timeout(seconds).set_write_timeout(seconds).set_keep_alive_max_count(SIZE_MAX);
    server->set_payload_max_length(SIZE_MAX);
    server->new_task_queue = [this] {
      return new Tasks([this](const std::function<void()>& task) {
        threads->start([this, task](Connection& connection) { serve(connection, task); });
      });
    };
    set_handlers();
  }

  // Server::stop() would also drop the replies that have not begun. With the port shut, its loop ends by itself.
  ~State() {
    is_closing = true;
    shutdown(listening, SHUT_RDWR);
    if (acceptor.joinable()) acceptor.join();
    threads.reset();
    close(listening);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void set_handlers() {
    using httplib::Request, httplib::Response;
    using Handled = httplib::Server::HandlerResponse;
    server->set_pre_routing_handler([this](const Request& request, Response& response) {
      if (client->connection.is_hung_up()) return Handled::Handled;  // it has read the remains of a refused request
      if (request.method == "POST") return Handled::Unhandled;
      answer(request, response, nullptr);
      return Handled::Handled;
    });
    server->Post("[^]*", [this](const Request& request, Response& response, const httplib::ContentReader& reader) {
      answer(request, response, &reader);
    });
    server->set_expect_100_continue_handler([this](const Request& request, Response& /*response*/) {
      try {
        if (client->exchange) client->exchange->body.make_room(declared_length(request));
      } catch (...) {
        turn_away(request.path, current_refusal());
      }
      return 100;
    });
    server->set_error_handler([this](const Request& request, Response& response) {
      if (client->exchange && client->exchange->status != kOk) return;  // answer() has explained it
      turn_away(request.path, {static_cast<Status>(response.status), "the request line or a header is malformed"});
    });
    server->set_post_routing_handler([](const Request& /*request*/, Response& response) {
      if (!client->exchange) return;
      for (const char* name : {"Keep-Alive", "Connection", "Content-Type"}) response.headers.erase(name);
      response.set_header("Content-Type", client->exchange->reply.type);  // which a Range would change
      response.set_header("Connection", client->exchange->goes_on ? "keep-alive" : "close");
    });
  }

  void listen() {
    // Its own options let a second server share the port. It would also go on to a host's next address.
    int socket = -1;
    int cause = 0;
    server->set_socket_options([&](int next) {
      if (socket >= 0 && cause != EADDRINUSE) cause = errno;
      socket = next;
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    const bool is_bound = options.port == 0 ? server->bind_to_any_port(options.host) >= 0
                                            : server->bind_to_port(options.host, options.port);
    if (!is_bound && cause != EADDRINUSE) cause = errno;
    try {
      if (!is_bound || cause == EADDRINUSE) {
        fail(concat("cannot listen on ", printable(options.host), ":", options.port),
             socket < 0 ? "there is no such host" : std::generic_category().message(cause));
      }
      listening = fcntl(socket, F_DUPFD_CLOEXEC, 0);
      if (::listen(listening, SOMAXCONN) != 0)  // its own backlog is five
        fail("Server", std::generic_category().message(errno));
      address = address_of(listening);
      const SignalsBlocked blocked;
      threads.emplace(address, options, explain);
      acceptor = std::thread([this] {
        is_server_thread = true;
        server->listen_after_bind();
      });
    } catch (...) {
      if (is_bound) close(socket);
      throw;
    }
  }

  // `task` is cpp-httplib's loop over the requests of the connection.
  void serve(Connection& connection, const std::function<void()>& task) {
    Client own{connection};
    client = &own;
    await_request();
    try {
      task();
    } catch (...) {
      connection.unwatch();
      connection.hang_up(false);  // it could not even be told why, and the other connections go on
    }
    client = nullptr;
  }

  // cpp-httplib gets to see a request only once its head is whole and within the limits.
  void await_request() noexcept try {
    if (client->connection.is_hung_up()) return;
    try {
      if (!client->connection.await_request(is_closing)) return client->connection.hang_up(false);
      client->exchange.emplace(all_bodies, options.max_body_bytes);
    } catch (const Refusal& refusal) {
      turn_away("", refusal);
    }
  } catch (const std::bad_alloc&) {
    client->connection.hang_up(false);
  }

  // For a request that gets to no route.
  void turn_away(std::string_view path, const Refusal& refusal) const {
    client->exchange.reset();
    if (client->connection.is_hung_up()) return;
    client->connection.unwatch();
    client->connection.say(path, refusal);
    log_request(options, refusal.status, printable(refusal.what()));
    client->connection.hang_up(true);
  }

  // Once the reply has been written.
  void finish() noexcept {
    Connection& connection = client->connection;
    connection.unwatch();
    connection.set_cork(false);
    if (!client->exchange) return;
    const bool goes_on = client->exchange->goes_on && !is_closing;
    const bool has_unread = !client->exchange->is_read;
    log_request(options, client->exchange->status, client->exchange->summary);
    client->exchange.reset();
    goes_on ? await_request() : connection.hang_up(has_unread || connection.has_unread());
  }

  bool send_events(const std::string& path, httplib::DataSink& sink) const {
    Exchange& exchange = *client->exchange;
    Connection& connection = client->connection;
    const auto send = [&](const std::string& data) {
      const std::string event = concat("data: ", data, "\n\n");
      connection.watch_write();
      const bool is_sent = sink.write(event.data(), event.size());
      connection.unwatch();
      return is_sent;
    };
    connection.unwatch();
    try {
      exchange.reply.events([&](const std::string& data) {
        if (!send(data)) refuse(kClientGone, "the client left");
      });
    } catch (...) {
      const Refusal refusal = current_refusal();
      exchange.status = refusal.status;
      exchange.summary += ": " + printable(refusal.what());
      send(explain(path, refusal));
    }
    connection.watch_write();
    sink.done();
    return true;
  }

  // Through a provider, a reply is neither compressed nor cut into ranges, and we hear when it has been written.
  void provide(const std::string& path, httplib::Response& response) {
    HttpReply& reply = client->exchange->reply;
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    const auto written = [this](bool /*success*/) { finish(); };
    if (reply.events) {
      reply.type = "text/event-stream";
      response.set_header("Cache-Control", "no-cache");
      const auto events = [this, path](size_t /*offset*/, httplib::DataSink& sink) { return send_events(path, sink); };
      response.set_chunked_content_provider(reply.type, events, written);
    } else {
      response.set_header("Content-Length", concat(reply.body.size()));
      const auto whole = [&reply](size_t /*offset*/, httplib::DataSink& sink) {
        const bool is_sent = sink.write(reply.body.data(), reply.body.size());
        sink.done();
        return is_sent;
      };
      response.set_content_provider(reply.type, whole, written);
      client->connection.set_cork(true);
    }
    client->connection.watch_write();
  }

  void answer(const httplib::Request& request, httplib::Response& response, const httplib::ContentReader* reader) {
    Exchange& exchange = *client->exchange;
    Connection& connection = client->connection;
    exchange.summary = concat(printable(request.method), " ", quote(request.path));
    HttpRequest own;
    own.method = request.method == "HEAD" ? "GET" : request.method;
    read_target(request, own);
    own.server_address = address.host;
    own.header = [&request](const char* name) {
      return request.has_header(name) ? std::optional(request.get_header_value(name)) : std::nullopt;
    };
    own.body = [&]() -> std::string_view {
      if (!exchange.is_read && reader != nullptr) read_body(request, *std::exchange(reader, nullptr));
      return exchange.body.bytes;
    };
    own.form = [&] { return read_form(request, std::exchange(reader, nullptr)); };
    own.is_gone = [&connection] { return connection.is_gone(); };
    int64_t length = -1;
    try {
      length = declared_length(request);
      exchange.is_read = length == 0;
      exchange.reply = handler(own);
    } catch (...) {
      const Refusal refusal = current_refusal();
      exchange.status = refusal.status;
      exchange.summary += ": " + printable(refusal.what());
      exchange.reply = {explain(own.path, refusal)};
      if (refusal.status == kUnauthorized) response.set_header("WWW-Authenticate", "Bearer");
    }
    const std::string wish = request.get_header_value("Connection");
    const bool wants_more =
        request.version == "HTTP/1.0" ? wish == "Keep-Alive" : strcasecmp(wish.c_str(), "close") != 0;
    // Where a body in chunks ends is not known.
    exchange.goes_on = wants_more && !is_closing && exchange.is_read && length >= 0 && connection.ends_after(length);
    response.status = exchange.status;
    provide(own.path, response);
  }

  const ServerOptions& options;
  const Handler handler;
  const Explainer explain;
  const std::unique_ptr<httplib::Server> server = new_server();
  Count all_bodies = 0;
  std::atomic<bool> is_closing = false;
  int listening = -1;  // a descriptor of our own for cpp-httplib's socket
  Address address;
  std::optional<ConnectionThreads> threads;
  std::thread acceptor;
};

HttpServer::HttpServer(const ServerOptions& options, Handler handler, Explainer explain)
    : state_(std::make_unique<State>(options, std::move(handler), explain)) {
  state_->listen();
}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return std::stoi(state_->address.port); }

}  // namespace wick::serve
