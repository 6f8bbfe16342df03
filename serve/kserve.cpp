// The routes of KServe's version 2, with Triton's extensions, bodies and codes.
#include <charconv>

#include "serve/infer_messages.h"
#include "serve/routes.h"
#include "wick/json.h"
#include "wick/system.h"

namespace wick::serve {
namespace {

using Names = std::vector<std::string>;

Json json_of(const Shape& shape) { return Json::array(std::vector<Json>(shape.begin(), shape.end())); }

template <class Describe>
Json describe_all(const std::vector<TensorSpec>& specs, const Describe& describe) {
  std::vector<Json> all;
  all.reserve(specs.size());
  for (const TensorSpec& spec : specs) all.push_back(describe(spec));
  return Json::array(all);
}

Json metadata(const Served& served) {
  const auto describe = [](const TensorSpec& spec) {
    return Json::object({{"name", spec.name}, {"datatype", datatype_of(spec)}, {"shape", json_of(spec.shape)}});
  };
  return Json::object({{"name", served.name},
                       {"versions", Names{"1"}},
                       {"platform", "wick"},
                       {"inputs", describe_all(served.signature.inputs, describe)},
                       {"outputs", describe_all(served.signature.outputs, describe)}});
}

// As in Triton, `dims` leaves out the dimension of the batch.
Json config(const Served& served) {
  const int64_t batch = served.signature.max_batch_size;
  const auto describe = [batch](const TensorSpec& spec) {
    return Json::object(
        {{"name", spec.name},
         {"data_type", concat("TYPE_", spec.is_text ? "STRING" : datatype_of(spec))},
         {"dims", json_of(spec.shape.slice(batch > 0 ? 1 : 0))},
         {"optional", spec.optional},
         {"format", batch > 0 && spec.shape.size() == 4 && spec.name == "input" ? "FORMAT_NCHW" : "FORMAT_NONE"}});
  };
  std::vector<std::pair<std::string, Json>> fields = {{"name", served.name},
                                                      {"platform", "wick"},
                                                      {"backend", "wick"},
                                                      {"max_batch_size", batch},
                                                      {"input", describe_all(served.signature.inputs, describe)},
                                                      {"output", describe_all(served.signature.outputs, describe)}};
  if (batch > 0) fields.emplace_back("dynamic_batching", Json::object({{"max_queue_delay_microseconds", int64_t{0}}}));
  return Json::object(fields);
}

size_t json_length(const HttpRequest& request) {
  const std::optional<std::string> text = request.header(kJsonLengthHeader);
  size_t length = request.body().size();
  if (!text) return length;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), length);
  if (error != std::errc() || end != text->data() + text->size() || length > request.body().size()) {
    reject(kJsonLengthHeader, " must be a number up to the body's ", request.body().size(), " bytes, not ",
           quote(*text));
  }
  return length;
}

HttpReply infer(Served& served, const ServerOptions& options, const HttpRequest& request) {
  Metrics& metrics = served.metrics();
  CountedRequest counted(metrics);
  Clock::time_point start = Clock::now();
  const std::string_view body = request.body();
  const size_t length = json_length(request);
  InferRequest read =
      read_infer_request(body.substr(0, length), body.substr(length), served.signature, options.max_elements);
  if (read.model_name.value_or(served.name) != served.name)
    reject("the model_name is ", quote(*read.model_name), ", but the path names ", quote(served.name));
  metrics.input_time += microseconds_since(start);

  const Values outputs = served.language != nullptr
                             ? served.language->infer(read.inputs, request.is_gone, options.max_queue)
                             : served.batcher->infer(std::move(read.inputs), request.is_gone);
  start = Clock::now();
  InferReply written = write_infer_reply(served.name, read, outputs);
  HttpReply reply{std::move(written.body)};
  if (written.json_bytes) {
    reply.type = "application/octet-stream";
    reply.headers.emplace_back(kJsonLengthHeader, concat(*written.json_bytes));
  }
  metrics.output_time += microseconds_since(start);
  counted.succeed();
  return reply;
}

// Takes "/part" off the front, and gives the part.
std::string_view take_part(std::string_view& path) {
  const size_t end = std::min(path.find('/', 1), path.size());
  const std::string_view part = path.substr(0, end).substr(end > 0 ? 1 : 0);
  path.remove_prefix(end);
  return part;
}

// `rest` is "/NAME", perhaps with "/versions/1" and an action after it.
HttpReply route_model(Repository& repository, const HttpRequest& request, std::string_view rest) {
  const std::string_view name = take_part(rest);
  std::string_view version = "1";
  if (rest.starts_with("/versions/")) {
    take_part(rest);
    version = take_part(rest);
  }
  Served* served = repository.find(name);
  const Status unknown = rest == "/ready" ? kBadRequest : kNotFound;
  if (served == nullptr) refuse(unknown, "Request for unknown model: ", quote(name), " is not found");
  if (version != "1")
    refuse(unknown, "Request for unknown model: ", quote(name), " version ", quote(version), " is not found");

  if (rest == "/infer") {
    require_method(request, "POST");
    return infer(*served, repository.options, request);
  }
  if (rest == "/generate" || rest == "/generate_stream" || rest == "/stats")
    refuse(kNotImplemented, "this server has infer, /v1/completions and /metrics instead");
  if (!rest.empty() && rest != "/ready" && rest != "/config")
    refuse(kNotFound, "there is no route ", quote(request.path));
  require_method(request, "GET");
  if (rest == "/ready") require_ready(repository);
  return {rest == "/ready" ? "" : (rest.empty() ? metadata(*served) : config(*served)).compact()};
}

}  // namespace

HttpReply route_kserve(Repository& repository, const HttpRequest& request) {
  constexpr std::string_view kModels = "/v2/models";
  const std::string_view path = request.path;
  if (path.starts_with(concat(kModels, "/"))) return route_model(repository, request, path.substr(kModels.size()));
  if (path.starts_with("/v2/repository/models/"))
    refuse(kNotImplemented, "this server's models are fixed when it starts");
  if (path == "/v2/repository/index") {
    require_method(request, "POST");
    const bool only_ready = asks_only_for_ready(request.body());
    const std::string reason = repository.why_not_ready();
    std::vector<Json> all;
    for (const Served& served : repository.models) {
      if (only_ready && !reason.empty()) break;
      all.push_back(Json::object({{"name", served.name},
                                  {"version", "1"},
                                  {"state", reason.empty() ? "READY" : "UNAVAILABLE"},
                                  {"reason", reason}}));
    }
    return {Json::array(all).compact()};
  }
  if (path != "/v2") refuse(kNotFound, "there is no route ", quote(path));
  require_method(request, "GET");
  return {Json::object({{"name", "wick"},
                        {"version", version()},
                        {"extensions", Names{"binary_tensor_data", "model_configuration", "model_repository"}}})
              .compact()};
}

}  // namespace wick::serve
