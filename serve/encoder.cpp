// A text encoder as a deployable, and the routes /v1/embeddings and /v1/rerank, which go through its batcher.
#include <openssl/evp.h>

#include <ctime>
#include <random>

#include "models/encoder/results.h"
#include "serve/request_scan.h"
#include "serve/routes.h"
#include "wick/serve/models.h"

namespace wick::serve {
namespace {

using models::EncoderInput;
using models::HeadKind;
using Texts = std::vector<std::string>;

constexpr int64_t kLongestText = 1 << 20;
constexpr int64_t kLongestQuery = 1 << 16;    // it is read again with each document
constexpr int64_t kMostTexts = 2048;          // in a request, as at OpenAI
constexpr int64_t kMostQueryBytes = 1 << 22;  // in all those readings together
constexpr int64_t kBatchRows = 256;
constexpr int64_t kNoToken = -1;

class DeployedEncoder final : public Deployable {
 public:
  explicit DeployedEncoder(models::TextEncoder model) : model_(std::move(model)) {}

  const models::TextEncoder& model() const { return model_; }
  const models::TextEncoderConfig& config() const { return model_.config(); }
  bool embeds() const { return config().head == HeadKind::kNone; }
  bool ranks() const { return config().head == HeadKind::kSequence && config().labels.size() == 1; }

  std::vector<TensorSpec> inputs() const override {
    const TensorSpec text{
        .name = "text", .shape = -1, .is_text = true, .optional = embeds(), .max_string_bytes = kLongestText};
    if (embeds()) return {text, {.name = "input_ids", .shape = {-1, -1}, .dtype = kInt64, .optional = true}};
    if (config().head == HeadKind::kTokens) return {text};
    return {text,
            {.name = "text_pair", .shape = -1, .is_text = true, .optional = true, .max_string_bytes = kLongestText}};
  }
  std::vector<TensorSpec> outputs() const override {
    const TensorSpec tokens{"tokens", -1, kInt64};
    const TensorSpec truncated{"truncated_tokens", -1, kInt64};
    const Shape scores = {-1, std::ssize(config().labels)};
    if (embeds()) return {{"embedding", {-1, config().dimensions}}, tokens, truncated};
    if (config().head == HeadKind::kTokens) return {{.name = "entities", .shape = -1, .is_text = true}};
    return {{"logits", scores}, {"scores", scores}, {.name = "label", .shape = -1, .is_text = true}, tokens, truncated};
  }
  int64_t max_batch_size() const override { return kBatchRows; }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    const std::vector<EncoderInput> inputs = blaming_request([&] { return tokenize(values); });
    std::vector<int64_t> counts;
    std::vector<int64_t> cuts;
    for (const EncoderInput& input : inputs) {
      counts.push_back(std::ssize(input.ids));
      cuts.push_back(input.truncated);
    }
    if (embeds())
      return {
          {"embedding", model_.embed_tokens(inputs)}, {"tokens", tensor(counts)}, {"truncated_tokens", tensor(cuts)}};

    Texts found;
    if (config().head == HeadKind::kTokens) {
      const Texts& texts = values.at("text").strings();
      for (const auto& entities : model_.find_entities(texts))
        found.push_back(models::entities_json(entities, texts[found.size()]).compact());
      return {{"entities", found}};
    }
    const Tensor logits = model_.predict(inputs);
    const Tensor scores =
        ranks() && values.contains("text_pair") ? model_.relevance(logits) : model_.probabilities(logits);
    for (const int64_t index : argmax(logits, 1).to_vector<int64_t>()) found.push_back(config().labels[index]);
    return {{"logits", logits},
            {"scores", scores},
            {"label", found},
            {"tokens", tensor(counts)},
            {"truncated_tokens", tensor(cuts)}};
  }

 private:
  std::vector<EncoderInput> tokenize(const Values& values) const {
    if (values.contains("text") == values.contains("input_ids")) reject(R"(give either "text" or "input_ids")");
    std::vector<EncoderInput> inputs;
    if (values.contains("input_ids")) {
      for (const Tensor& row : values.at("input_ids").tensor().unbind()) {
        std::vector<int64_t>& ids = inputs.emplace_back(EncoderInput{row.to_vector<int64_t>()}).ids;
        while (!ids.empty() && ids.back() == kNoToken) ids.pop_back();
      }
    } else {
      for (const std::string& text : values.at("text").strings()) {
        inputs.push_back(embeds() ? model_.tokenize_to_embed(text)
                         : values.contains("text_pair")
                             ? model_.tokenize_pair(text, values.at("text_pair").strings()[inputs.size()])
                             : model_.tokenize(text));
      }
    }
    for (const EncoderInput& input : inputs) model_.check(input);
    return inputs;
  }

  models::TextEncoder model_;
};

const DeployedEncoder* encoder_of(const Served& served) {
  return dynamic_cast<const DeployedEncoder*>(served.model.get());
}

// The model that a request names, or else the first that is able.
Served& choose(Repository& repository, const Json& name, bool (DeployedEncoder::*is_able)() const, const char* job) {
  const auto fits = [&](const Served& served) {
    return encoder_of(served) != nullptr && (encoder_of(served)->*is_able)();
  };
  if (!name.is_set()) {
    const auto found = std::ranges::find_if(repository.models, fits);
    if (found == repository.models.end()) refuse(kNotFound, "this server has no model that ", job);
    return *found;
  }
  Served* served = repository.find(name.text());
  if (served == nullptr) refuse(kNotFound, "The model ", quote(name.text()), " does not exist.");
  if (!fits(*served)) reject_kind(*served, concat("a model that ", job));
  return *served;
}

// Runs so many rows a batch at a time, so that other requests get their turns, and joins one of the outputs.
struct Outcome {
  Outcome(Served& served, const HttpRequest& http, int64_t rows, const char* output,
          const std::function<Values(int64_t first, int64_t count)>& inputs_of) {
    std::vector<Tensor> parts;
    for (int64_t first = 0; first < rows; first += kBatchRows) {
      if (first > 0 && http.is_gone()) refuse(kClientGone, "the client left");
      const Values outputs = served.batcher->infer(inputs_of(first, std::min(kBatchRows, rows - first)), http.is_gone);
      parts.push_back(outputs.at(output).tensor());
      tokens += sum(outputs.at("tokens").tensor()).item<int64_t>();
      for (const int64_t cut : outputs.at("truncated_tokens").tensor().to_vector<int64_t>()) truncated.push_back(cut);
    }
    values = cat(parts);
  }

  Tensor values;
  int64_t tokens = 0;
  std::vector<int64_t> truncated;  // how many tokens each row has lost
};

Texts part_of(const Texts& texts, int64_t first, int64_t count) {
  return {texts.begin() + first, texts.begin() + first + count};
}

// The "input" of a request for embeddings: a text, token ids, or a list of one of those kinds.
struct EmbeddingInput {
  EmbeddingInput(Bulk input, const models::TextEncoderConfig& config, int64_t most_rows) {
    const bool has_ids = input.starts_with_number() || input.starts_with_array();
    const auto read_one = [&] {
      if (rows() == most_rows) reject("\"input\" may have at most ", most_rows, " items");
      if (!has_ids) {
        texts.emplace_back(input.take("input").text());
        return;
      }
      std::vector<int64_t>& own = ids.emplace_back();
      input.for_each([&] {
        if (std::ssize(own) == config.context)
          reject("the model takes ", config.context, " tokens, but an input has more");
        own.push_back(input.take_integer("input", 0, config.vocab_size - 1));
      });
    };
    if (input.is_array() && !input.starts_with_number()) {
      input.for_each(read_one);
    } else {
      read_one();
    }
    if (rows() == 0) reject("\"input\" is empty");
  }

  int64_t rows() const { return std::ssize(texts) + std::ssize(ids); }

  Values part(int64_t first, int64_t count) const {
    if (ids.empty()) return {{"text", part_of(texts, first, count)}};
    size_t longest = 0;
    for (int64_t i = 0; i < count; ++i) longest = std::max(longest, ids[first + i].size());
    const Tensor padded = full({count, static_cast<int64_t>(longest)}, kNoToken, kInt64);
    for (int64_t i = 0; i < count; ++i) std::ranges::copy(ids[first + i], padded.data_ptr<int64_t>() + i * longest);
    return {{"input_ids", padded}};
  }

  Texts texts;
  std::vector<std::vector<int64_t>> ids;
};

std::string base64_of(const Tensor& vector) {
  const Tensor dense = vector.contiguous();
  std::string text((dense.nbytes() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), static_cast<const unsigned char*>(dense.data_ptr()),
                  static_cast<int>(dense.nbytes()));
  return text;
}

}  // namespace

std::shared_ptr<Deployable> deploy(models::TextEncoder model) {
  return std::make_shared<DeployedEncoder>(std::move(model));
}

const char* encoder_route(const Served& served) {
  const DeployedEncoder* encoder = encoder_of(served);
  if (encoder == nullptr) return nullptr;
  if (encoder->embeds()) return "/v1/embeddings";
  return encoder->ranks() ? "/v1/rerank" : nullptr;
}

HttpReply route_embeddings(Repository& repository, const HttpRequest& request) {
  require_method(request, "POST");
  const Json root = parse_object(request.body(), repository.options.max_elements, "input");
  allow_only(root, {"dimensions", "encoding_format", "input", "model", "user"});
  Served& served = choose(repository, root["model"], &DeployedEncoder::embeds, "embeds texts");
  CountedRequest counted(served.metrics());
  const DeployedEncoder& encoder = *encoder_of(served);
  const int64_t all = encoder.config().dimensions;
  const int64_t dimensions = root.has("dimensions") ? root["dimensions"].integer(1, all) : all;
  const Json format = root["encoding_format"].value_or("float");
  if (format != "float" && format != "base64")
    reject("the encoding_format must be float or base64, not ", format.compact());
  const EmbeddingInput input(Bulk(request.body(), root["input"], kLongestText), encoder.config(),
                             std::clamp<int64_t>(repository.options.max_elements / all, 1, kMostTexts));

  const Outcome outcome(served, request, input.rows(), "embedding",
                        [&](int64_t first, int64_t count) { return input.part(first, count); });
  const Tensor embeddings = encoder.model().shorten(outcome.values, dimensions);
  std::string body = R"({"object":"list","data":[)";
  for (int64_t i = 0; i < input.rows(); ++i) {
    const std::string values = format == "base64" ? concat('"', base64_of(embeddings[i]), '"')
                                                  : concat('[', models::floats_text(embeddings[i], ','), ']');
    body += concat(i == 0 ? "" : ",", R"({"object":"embedding","index":)", i, R"(,"embedding":)", values);
    body += outcome.truncated[i] > 0 ? concat(R"(,"truncated_tokens":)", outcome.truncated[i], '}') : "}";
  }
  const Json usage = Json::object({{"prompt_tokens", outcome.tokens}, {"total_tokens", outcome.tokens}});
  body += concat(R"(],"model":)", Json(served.name).compact(), R"(,"usage":)", usage.compact(), '}');
  counted.succeed();
  return {std::move(body)};
}

HttpReply route_rerank(Repository& repository, const HttpRequest& request) {
  require_method(request, "POST");
  // Once the values have been counted, the whole tree is known to be little larger than the text.
  allow_only(parse_object(request.body(), 8 * kMostTexts, "documents"),
             {"documents", "model", "query", "return_documents", "top_n", "user"});
  const Json root = Json::parse(request.body());
  Served& served = choose(repository, root["model"], &DeployedEncoder::ranks, "ranks documents");
  CountedRequest counted(served.metrics());
  const auto text_of = [](const Json& field, int64_t longest) {
    const std::string_view text = (field.is(JsonKind::kObject) ? field["text"] : field).text();
    if (std::ssize(text) > longest)
      reject("a string of ", text.size(), " bytes is too long for ", quote(field.name()), ", which takes ", longest);
    return std::string(text);
  };
  const std::string query = text_of(root["query"], kLongestQuery);
  const int64_t top = root.has("top_n") ? root["top_n"].integer(1, INT32_MAX) : kMostTexts;
  const bool echoes = root["return_documents"].boolean(true);
  Texts documents;
  for (const Json& document : root["documents"].items()) documents.push_back(text_of(document, kLongestText));
  if (documents.empty() || std::ssize(documents) > kMostTexts)
    reject("there must be from 1 to ", kMostTexts, " documents, not ", documents.size());
  if (std::ssize(query) * std::ssize(documents) > kMostQueryBytes) {
    reject("a query of ", query.size(), " bytes may have at most ", kMostQueryBytes / std::ssize(query),
           " documents, not ", documents.size());
  }

  const Outcome outcome(served, request, std::ssize(documents), "logits", [&](int64_t first, int64_t count) {
    return Values{{"text", Texts(count, query)}, {"text_pair", part_of(documents, first, count)}};
  });
  const std::vector<double> scores = encoder_of(served)->model().relevance(outcome.values).to_vector<double>();
  std::vector<Json> results;
  for (const int64_t i : argsort(outcome.values.flatten(), 0, true).slice(0, 0, top).to_vector<int64_t>()) {
    std::vector<std::pair<std::string, Json>> fields = {{"index", i}, {"relevance_score", scores[i]}};
    if (outcome.truncated[i] > 0) fields.emplace_back("truncated_tokens", outcome.truncated[i]);
    if (echoes) fields.emplace_back("document", Json::object({{"text", documents[i]}}));
    results.push_back(Json::object(fields));
  }
  counted.succeed();
  return {Json::object({{"id", concat("rerank-", std::random_device()())},
                        {"model", served.name},
                        {"results", Json::array(results)},
                        {"usage", Json::object({{"total_tokens", outcome.tokens}})}})
              .compact()};
}

std::vector<std::pair<std::string, Json>> list_encoders(const Repository& repository) {
  static const int64_t created = std::time(nullptr);
  std::vector<std::pair<std::string, Json>> all;
  for (const Served& served : repository.models) {
    if (encoder_of(served) == nullptr) continue;
    const models::TextEncoderConfig& config = encoder_of(served)->config();
    all.emplace_back(served.name, Json::object({{"id", served.name},
                                                {"object", "model"},
                                                {"created", created},
                                                {"owned_by", "wick"},
                                                {"parent", nullptr},
                                                {"max_model_len", config.max_length.value_or(config.context)}}));
  }
  return all;
}

}  // namespace wick::serve
