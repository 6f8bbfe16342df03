// The models of a server, and the routes that lead to them.
#pragma once

#include <list>
#include <memory>

#include "serve/batcher.h"
#include "serve/http.h"
#include "serve/language_service.h"

namespace wick::serve {

struct Served {
  Served(std::string model_name, std::shared_ptr<Deployable> deployable, const ServerOptions& options);

  Metrics& metrics() { return language != nullptr ? language->metrics() : own_metrics; }

  std::string name;
  std::shared_ptr<Deployable> model;
  Signature signature;
  LanguageService* language;  // the same model, if it is one
  Metrics own_metrics;
  std::unique_ptr<Batcher> batcher;  // if it is not
};

struct Repository {
  // Null if there is none.
  Served* find(std::string_view name);
  // Empty if the server is ready for requests. Every route that speaks of readiness asks this.
  std::string why_not_ready() const;

  ServerOptions options;
  std::list<Served> models{};
  std::atomic<bool> is_stopping = false;
};

// Fails with 405 unless the request has this method.
void require_method(const HttpRequest& request, const char* method);
// Fails with 503 unless the server is ready.
void require_ready(const Repository& repository);

// Fails with 400, as the model is not what the route needs, and names the routes for what it is.
[[noreturn]] void reject_kind(const Served& served, std::string_view needed);
// Null unless the model is a text encoder that embeds or ranks.
const char* encoder_route(const Served& served);

// All that starts with /v2.
HttpReply route_kserve(Repository& repository, const HttpRequest& request);
// All that starts with /v1, but for the next two.
HttpReply route_openai(Repository& repository, const HttpRequest& request);
HttpReply route_embeddings(Repository& repository, const HttpRequest& request);
HttpReply route_rerank(Repository& repository, const HttpRequest& request);
HttpReply route_metrics(Repository& repository);

// The entries of /v1/models for the text encoders, by their names.
std::vector<std::pair<std::string, Json>> list_encoders(const Repository& repository);

}  // namespace wick::serve
