// Runs a TextEncoder: from texts to tokens, through the layers in packed batches, to embeddings, scores and entities.
#include <cmath>
#include <numeric>
#include <span>

#include "data/text/text_file.h"
#include "data/text/unicode.h"
#include "formats/folder.h"
#include "models/batches.h"
#include "models/encoder/state.h"
#include "nn/inference.h"
#include "runtime/join.h"
#include "wick/autograd.h"

namespace wick::models {
namespace {

using Inputs = std::span<const EncoderInput>;

constexpr const char* kWhere = "TextEncoder";
// A batch has at most so many tokens, unless one sequence has more.
constexpr int64_t kBatchTokens = 2048;
constexpr int64_t kGpuBatchTokens = 16384;

void require_head(const TextEncoderConfig& config, HeadKind needed) {
  if (config.head == needed) return;
  const char* own = config.head == HeadKind::kNone       ? "has no head, and only embeds texts"
                    : config.head == HeadKind::kSequence ? "classifies whole texts"
                                                         : "classifies tokens";
  fail(kWhere, "this needs a head that classifies ", needed == HeadKind::kTokens ? "tokens" : "whole texts",
       ", but the model ", own);
}

void require_one_label(const TextEncoderConfig& config) {
  require_head(config, HeadKind::kSequence);
  if (config.labels.size() != 1)
    fail(kWhere, "to rank documents, a model must give one score, but this one has ", config.labels.size(), " labels");
}

// The tokens of one text or two. With no `cut`, more than the context are an error.
data::Encoding encode(const data::Tokenizer& tokenizer, const TextEncoderConfig& config, std::optional<int64_t> cut,
                      std::string_view text, std::optional<std::string_view> second = {}, bool with_offsets = false) {
  const data::TokenizeOptions options{.max_length = std::min(cut.value_or(config.context), config.context),
                                      .with_offsets = with_offsets};
  data::Encoding tokens = second ? tokenizer.tokenize_pair(text, *second, options) : tokenizer.tokenize(text, options);
  if (tokens.truncated > 0 && !cut) {
    fail(quote(second.value_or(text)), second ? "with its first text it has " : "the text has ",
         std::ssize(tokens.ids) + tokens.truncated, " tokens, but the model takes ", config.context,
         " and does not say to cut a longer one: split it, or cut it with --max-length");
  }
  return tokens;
}

EncoderInput input_of(data::Encoding tokens, bool with_types) {
  return {std::move(tokens.ids), with_types ? std::move(tokens.type_ids) : std::vector<int64_t>(), 0, tokens.truncated};
}

Packing packing_of(Inputs inputs) {
  std::vector<int64_t> lengths;
  lengths.reserve(inputs.size());
  for (const EncoderInput& input : inputs) lengths.push_back(std::ssize(input.ids));
  return Packing(lengths);
}

// Joins what `run` gives for each batch, which has so many `columns`.
Tensor in_token_batches(Inputs inputs, Device device, int64_t columns, const std::function<Tensor(Inputs)>& run) {
  const nn::Inference inference;
  std::vector<Tensor> results = {empty({0, columns})};
  while (!inputs.empty()) {
    int64_t room = (device.is_cuda() ? kGpuBatchTokens : kBatchTokens) - std::ssize(inputs[0].ids);
    int64_t count = 1;
    while (count < std::ssize(inputs) && (room -= std::ssize(inputs[count].ids)) >= 0) ++count;
    in_batches(count, count,
               [&](int64_t first, int64_t size) { results.push_back(run(inputs.subspan(first, size)).cpu()); });
    inputs = inputs.subspan(count);
  }
  const Tensor all = cat(results);
  if (!std::isfinite(sum(all).item<double>())) fail(kWhere, "the results are not finite, so the weights are damaged");
  return all;
}

// Tokens join the entity before them if they have its label and do not begin one. "O" is no entity.
std::vector<Entity> group_entities(const data::Encoding& tokens, const Tensor& probabilities,
                                   const std::vector<std::string>& labels) {
  const auto [best, classes] = max(probabilities, 1);
  const std::vector<double> scores = best.to_vector<double>();
  const std::vector<int64_t> indices = classes.to_vector<int64_t>();
  std::vector<Entity> entities;
  std::string_view before;
  double count = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (tokens.special[i]) continue;
    const std::string_view label = labels[indices[i]];
    const std::string_view tag = label.substr(label.starts_with("B-") || label.starts_with("I-") ? 2 : 0);
    if (entities.empty() || tag != before || label.starts_with("B-")) {
      entities.push_back({std::string(label.substr(label.find('-') + 1)), 0, tokens.offsets[i]});
      count = 0;
    }
    entities.back().score += (scores[i] - entities.back().score) / ++count;
    entities.back().bytes.end = tokens.offsets[i].end;
    before = tag;
  }
  std::erase_if(entities, [](const Entity& entity) { return entity.label == "O"; });
  return entities;
}

}  // namespace

const TextEncoderConfig& TextEncoder::config() const { return state_->config; }
Device TextEncoder::device() const { return state_->some_weight.device(); }
nn::Module& TextEncoder::network() const { return state_->encoder; }
nn::Adapters& TextEncoder::adapters() const { return state_->adapters; }
const data::Tokenizer& TextEncoder::tokenizer() const { return state_->tokenizer; }
NamedTensors TextEncoder::new_parameters() const {
  return state_->has_new_head ? state_->own_head.tensors : NamedTensors();
}
void TextEncoder::set_checkpointing(bool enabled) const { state_->checkpointing = enabled; }

EncoderInput TextEncoder::State::sentence_input(std::string text, std::optional<std::string> second) const {
  if (modules.lower_case) text = data::to_lower_case(text);
  if (modules.lower_case && second) second = data::to_lower_case(*second);
  return input_of(
      encode(tokenizer, config, config.max_length ? config.max_length : tokenizer.max_length(), text, second),
      uses_types);
}

EncoderInput TextEncoder::tokenize_to_embed(std::string_view text, const EmbedOptions& options) const {
  std::string prompt = options.prompt_name ? "" : state_->modules.default_prompt;
  if (const std::string name = options.prompt_name.value_or(""); !name.empty()) {
    const auto& prompts = config().prompts;
    if (!prompts.contains(name)) {
      fail(kWhere, "the model has no prompt ", quote(name), "; it has ",
           prompts.empty() ? "none" : join(prompts, ", ", [](const auto& entry) { return quote(entry.first); }));
    }
    prompt = prompts.at(name);
  }
  EncoderInput input = state_->sentence_input(concat(prompt, text), {});
  if (!prompt.empty() && !state_->modules.pools_prompt) {
    const std::vector<int64_t> ids = state_->sentence_input(prompt, {}).ids;
    input.prompt_tokens = std::ssize(ids) - (!ids.empty() && tokenizer().is_special(ids.back()) ? 1 : 0);
  }
  return input;
}

EncoderInput TextEncoder::tokenize_pair(std::string_view first, std::string_view second) const {
  return state_->sentence_input(concat(state_->modules.default_prompt, first), std::string(second));
}

EncoderInput TextEncoder::tokenize(std::string_view text) const {
  return input_of(encode(tokenizer(), config(), config().max_length, text), state_->uses_types);
}

void TextEncoder::check(const EncoderInput& input) const {
  if (input.ids.empty() || std::ssize(input.ids) > config().context)
    fail(kWhere, "a sequence must have from 1 to ", config().context, " tokens, not ", input.ids.size());
  if (!input.types.empty() && input.types.size() != input.ids.size())
    fail(kWhere, "there are ", input.types.size(), " types for ", input.ids.size(), " tokens");
  if (input.prompt_tokens < 0) fail(kWhere, "a prompt cannot have ", input.prompt_tokens, " tokens");
  for (const int64_t id : input.ids) {
    if (id < 0 || id >= config().vocab_size)
      fail(kWhere, "the token ", id, " is not among the model's ", config().vocab_size);
  }
}

Tensor TextEncoder::hidden_states(Inputs inputs) const {
  if (inputs.empty()) fail(kWhere, "the batch has no sequence");
  std::vector<int64_t> ids;
  std::vector<int64_t> types;
  std::vector<int64_t> positions;
  for (const EncoderInput& input : inputs) {
    check(input);
    ids.insert(ids.end(), input.ids.begin(), input.ids.end());
    types.insert(types.end(), input.types.begin(), input.types.end());
    types.resize(ids.size());
    positions.resize(ids.size());
    std::iota(positions.end() - std::ssize(input.ids), positions.end(), 0);
  }
  Pass pass{packing_of(inputs), tensor(positions)};
  Tensor x = state_->encoder.embed(tensor(ids, device()), tensor(types, device()), pass);
  for (pass.layer = 0; pass.layer < std::ssize(state_->encoder.layers); ++pass.layer) {
    const auto layer = [state = state_, pass](const Tensor& input) {
      return state->encoder.layers[pass.layer](input, pass);
    };
    x = state_->checkpointing && is_grad_enabled() ? autograd::checkpoint(layer, x) : layer(x);
  }
  return x;
}

Tensor TextEncoder::head_output(Inputs inputs) const {
  const Tensor x = hidden_states(inputs);
  if (config().head == HeadKind::kTokens) return state_->encoder.head(x);
  const Tensor firsts = tensor(packing_of(inputs).offsets(), device()).slice(0, 0, std::ssize(inputs));
  return state_->encoder.head(index_select(x, 0, firsts));
}

Tensor TextEncoder::logits(const std::vector<EncoderInput>& inputs) const {
  if (config().head == HeadKind::kNone) require_head(config(), HeadKind::kSequence);
  return head_output(inputs);
}

Tensor TextEncoder::predict(const std::vector<EncoderInput>& inputs) const {
  if (config().head == HeadKind::kNone) require_head(config(), HeadKind::kSequence);
  return in_token_batches(inputs, device(), std::ssize(config().labels),
                          [this](Inputs batch) { return head_output(batch); });
}

Tensor TextEncoder::embed_tokens(const std::vector<EncoderInput>& inputs) const {
  return in_token_batches(inputs, device(), config().dimensions, [&](Inputs batch) {
    std::vector<int64_t> prompt_tokens;
    for (const EncoderInput& input : batch) prompt_tokens.push_back(input.prompt_tokens);
    return state_->modules(hidden_states(batch), packing_of(batch), prompt_tokens);
  });
}

Tensor TextEncoder::shorten(const Tensor& embeddings, std::optional<int64_t> dimensions) const {
  const int64_t all = config().dimensions;
  const int64_t kept = dimensions.value_or(all);
  if (kept < 1 || kept > all) fail(kWhere, "the dimensions must be from 1 to the model's ", all, ", not ", kept);
  const Tensor first = embeddings.narrow(1, 0, kept);
  return kept < all && state_->modules.is_normalized ? normalize_rows(first) : first.contiguous();
}

Tensor TextEncoder::probabilities(const Tensor& logits) const {
  const Json problem = state_->file["problem_type"];
  if (config().head == HeadKind::kTokens) return softmax(logits, -1);
  if (problem == "regression") return logits;
  return problem == "multi_label_classification" || config().labels.size() == 1 ? sigmoid(logits) : softmax(logits, -1);
}

Tensor TextEncoder::relevance(const Tensor& logits) const {
  require_one_label(config());
  // Three generations of sentence-transformers keep it in three places.
  const Json name = state_->modules.score_activation
                        .value_or(state_->file["sentence_transformers"].value_or(Json::object({}))["activation_fn"])
                        .value_or(state_->file["sbert_ce_default_activation_function"]);
  return name.is_null() ? sigmoid(logits) : torch_activation(name)(logits);
}

Tensor TextEncoder::embed(const std::vector<std::string>& texts, const EmbedOptions& options) const {
  std::vector<EncoderInput> inputs;
  inputs.reserve(texts.size());
  for (const std::string& text : texts) inputs.push_back(tokenize_to_embed(text, options));
  return shorten(embed_tokens(inputs), options.dimensions);
}

std::vector<Ranked> TextEncoder::rerank(std::string_view query, const std::vector<std::string>& documents) const {
  require_one_label(config());
  std::vector<EncoderInput> inputs;
  inputs.reserve(documents.size());
  for (const std::string& document : documents) inputs.push_back(tokenize_pair(query, document));
  // The logits decide the order, as a sigmoid rounds large ones to the same score.
  const Tensor logits = predict(inputs);
  const std::vector<double> scores = relevance(logits).to_vector<double>();
  std::vector<Ranked> ranked;
  for (const int64_t i : argsort(logits.flatten(), 0, true).to_vector<int64_t>())
    ranked.push_back({i, scores[i], inputs[i].truncated});
  return ranked;
}

std::vector<std::vector<LabelScore>> TextEncoder::classify(const std::vector<std::string>& texts) const {
  require_head(config(), HeadKind::kSequence);
  std::vector<EncoderInput> inputs;
  inputs.reserve(texts.size());
  for (const std::string& text : texts) inputs.push_back(tokenize(text));
  std::vector<std::vector<LabelScore>> results;
  for (const Tensor& row : probabilities(predict(inputs)).unbind()) {
    std::vector<LabelScore>& classes = results.emplace_back();
    for (const double score : row.to_vector<double>())
      classes.push_back({std::ssize(classes), score, config().labels[classes.size()]});
    std::ranges::stable_sort(classes, std::greater(), &LabelScore::score);
  }
  return results;
}

std::vector<std::vector<Entity>> TextEncoder::find_entities(const std::vector<std::string>& texts) const {
  require_head(config(), HeadKind::kTokens);
  std::vector<data::Encoding> encodings;
  std::vector<EncoderInput> inputs;
  for (const std::string& text : texts) {
    encodings.push_back(encode(tokenizer(), config(), config().max_length, text, {}, /*with_offsets=*/true));
    inputs.push_back(input_of(encodings.back(), state_->uses_types));
  }
  const Tensor all = probabilities(predict(inputs));
  std::vector<std::vector<Entity>> results;
  int64_t first = 0;
  for (const data::Encoding& tokens : encodings) {
    results.push_back(group_entities(tokens, all.narrow(0, first, std::ssize(tokens.ids)), config().labels));
    first += std::ssize(tokens.ids);
  }
  return results;
}

Accuracy TextEncoder::evaluate(const data::LabelledTexts& examples) const {
  require_head(config(), HeadKind::kSequence);
  const std::vector<std::string>& labels = config().labels;
  if (labels.size() < 2) fail(kWhere, "the model gives one score, so it has no accuracy");
  if (examples.items.empty()) fail(kWhere, "there are no examples to score");
  const std::vector<int64_t> answers = examples.classes(labels);
  std::vector<EncoderInput> inputs;
  inputs.reserve(answers.size());
  for (const data::LabelledText& example : examples.items)
    inputs.push_back(blaming(data::location(examples.path, example.line), [&] { return tokenize(example.text); }));
  return {sum(argmax(predict(inputs), 1) == tensor(answers)).item<int64_t>(), std::ssize(answers)};
}

}  // namespace wick::models
