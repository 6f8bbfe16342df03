// The Server: which routes answer, and how errors read.
#include "wick/serve/server.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <tuple>

#include "serve/access.h"
#include "serve/audio.h"
#include "serve/routes.h"
#include "wick/cuda.h"
#include "wick/json.h"

namespace wick::serve {
namespace {

constexpr int64_t kLargestLimit = int64_t{1} << 40;

bool is_under(std::string_view path, std::string_view top) { return path == top || path.starts_with(concat(top, "/")); }

// Empty unless only a new process can serve again.
std::string why_not_live() {
  const std::optional<std::string> error = cuda::sticky_error();
  return error ? "the server must be restarted, since a GPU has failed: " + *error : "";
}

HttpReply route(Repository& repository, const HttpRequest& request) {
  const std::string& path = request.path;
  if (repository.options.api_key.empty()) refuse_web_pages(request, repository.options.host);
  if (path == "/health" || path == "/v2/health/live" || path == "/v2/health/ready") {
    require_method(request, "GET");
    if (path != "/v2/health/live") require_ready(repository);
    if (const std::string reason = why_not_live(); !reason.empty()) refuse(kUnavailable, reason);
    return {};
  }
  if (!repository.options.api_key.empty()) require_key(request, repository.options.api_key);
  if (is_under(path, "/v1/audio")) return route_audio(repository, request);
  request.body();  // now, or an error would have to close the connection
  if (is_under(path, "/v1") || is_under(path, "/v2")) {
    if (!request.query.empty()) reject("this server takes no parameters in the URL: ", quote(request.query));
    if (path == "/v1/embeddings") return route_embeddings(repository, request);
    if (path == "/v1/rerank" || path == "/v2/rerank") return route_rerank(repository, request);
    return is_under(path, "/v1") ? route_openai(repository, request) : route_kserve(repository, request);
  }
  if (path != "/metrics") refuse(kNotFound, "there is no route ", quote(path));
  require_method(request, "GET");
  return route_metrics(repository);
}

std::string explain(std::string_view path, const Refusal& refusal) {
  if (!is_under(path, "/v1")) return Json::object({{"error", refusal.what()}}).compact();
  const Status status = refusal.status;
  const char* type = status == kNotFound       ? "NotFoundError"
                     : status == kUnauthorized ? "AuthenticationError"
                     : status < kInternalError ? "BadRequestError"
                                               : "InternalServerError";
  return Json::object(
             {{"error",
               Json::object(
                   {{"message", refusal.what()}, {"type", type}, {"param", nullptr}, {"code", int64_t{status}}})}})
      .compact();
}

}  // namespace

Served::Served(std::string model_name, std::shared_ptr<Deployable> deployable, const ServerOptions& options)
    : name(std::move(model_name)),
      model(std::move(deployable)),
      signature(*model),
      language(dynamic_cast<LanguageService*>(model.get())) {
  if (language == nullptr) batcher = std::make_unique<Batcher>(*model, signature, own_metrics, options.max_queue);
  if (language != nullptr) signature.most_strings = std::max(options.max_queue, kMostStops);
}

Served* Repository::find(std::string_view name) {
  const auto found =
      std::find_if(models.begin(), models.end(), [&](const Served& served) { return served.name == name; });
  return found == models.end() ? nullptr : &*found;
}

std::string Repository::why_not_ready() const { return is_stopping ? "the server is stopping" : why_not_live(); }

void require_ready(const Repository& repository) {
  if (const std::string reason = repository.why_not_ready(); !reason.empty()) refuse(kUnavailable, reason);
}

void require_method(const HttpRequest& request, const char* method) {
  if (request.method != method) refuse(kWrongMethod, "this route takes ", method, ", not ", quote(request.method));
}

struct Server::State {
  explicit State(ServerOptions options) : repository{std::move(options)} {}

  const pid_t process = getpid();  // a forked child has none of the threads, and shares the sockets
  Repository repository;
  bool started = false;
  std::mutex stopping;
  std::unique_ptr<HttpServer> http;
};

Server::Server(ServerOptions options) {
  if (options.host.empty() || options.port < 0 || options.port > UINT16_MAX)
    fail("Server", "it needs a host, and a port from 0 to 65535");
  for (const int64_t limit :
       {options.max_body_bytes, options.max_elements, options.max_queue, options.max_connections}) {
    if (limit < 1 || limit > kLargestLimit)
      fail("Server", "each limit must be from 1 to ", kLargestLimit, ", not ", limit);
  }
  if (!(options.timeout_seconds > 0 && options.timeout_seconds <= 1e6))
    fail("Server", "the timeout cannot be ", options.timeout_seconds, " seconds");
  // A header is decoded and trimmed on its way, so another key could never match.
  if (!std::all_of(options.api_key.begin(), options.api_key.end(),
                   [](char c) { return c > ' ' && c < 0x7F && c != '%'; })) {
    fail("Server", "the API key must be printable ASCII, without spaces and %");
  }
  state_ = std::make_unique<State>(std::move(options));
}

Server::~Server() {
  if (state_->process != getpid()) std::ignore = state_.release();
}

void Server::add(const std::string& name, std::shared_ptr<Deployable> model) {
  Repository& repository = state_->repository;
  if (state_->started) fail("Server", "models must be added before start()");
  if (!model) fail("Server", "the model ", quote(name), " is null");
  constexpr std::string_view kAllowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";
  if (name.empty() || name.find_first_not_of(kAllowed) != std::string::npos)
    fail("Server", "a model's name may hold letters, digits and -_. but is ", quote(name));
  for (const Served& served : repository.models) {
    if (served.name == name || served.model == model)
      fail("Server", "the name or the model ", quote(name), " has been added already");
  }
  repository.models.emplace_back(name, std::move(model), repository.options);
}

int Server::start() {
  if (state_->process != getpid()) fail("Server", "it was made before a fork; make it in the process that serves");
  if (state_->started) fail("Server", "it has been started before");
  Repository& repository = state_->repository;
  state_->http = std::make_unique<HttpServer>(
      repository.options, [&repository](const HttpRequest& request) { return route(repository, request); }, explain);
  state_->started = true;
  return state_->http->port();
}

void Server::stop() {
  if (state_->process != getpid()) return;
  if (is_server_thread) fail("Server", "stop() waits for the models and for on_request, so they cannot call it");
  const std::lock_guard lock(state_->stopping);
  state_->repository.is_stopping = state_->started;
  state_->http.reset();
}

}  // namespace wick::serve
