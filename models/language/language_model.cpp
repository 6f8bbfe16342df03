// Runs a LanguageModel: logits, the loss and perplexity.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/invariance.h"
#include "kernels/kernel.h"
#include "models/batches.h"
#include "models/language/chunked_loss.h"
#include "models/language/state.h"
#include "nn/inference.h"
#include "nn/quantized_weights.h"
#include "runtime/cpu_context.h"
#include "runtime/fail.h"
#include "wick/autograd.h"
#include "wick/system.h"

namespace wick::models {
namespace {

constexpr const char* kWhere = "LanguageModel";
constexpr int64_t kChunkLogits = 1 << 23;
constexpr int64_t kFewestChunkRows = 16;
constexpr int64_t kQuantizedChunkRows = 64;  // in training, where logits and their gradients would outweigh the head
constexpr int64_t kEvaluationTokens = 512;   // in a batch, unless one sequence has more
constexpr int64_t kManyTokens = 384;         // from here on, the inputs of all layers would outweigh one layer's work
constexpr int64_t kLongestWindow = 1024;

// A name for each sequence.
std::vector<std::string> adapters_for(const nn::Adapters& adapters, const std::vector<std::string>& names,
                                      size_t count) {
  if (count == 0) fail(kWhere, "the batch has no sequence");
  if (!names.empty() && names.size() != count)
    fail(kWhere, "there are ", names.size(), " adapters for ", count, " sequences");
  return names.empty() ? std::vector(count, adapters.active()) : names;
}

void check_ids(const std::vector<int64_t>& tokens, const LanguageModelConfig& config) {
  for (const int64_t token : tokens) {
    if (token < 0 || token >= config.vocab_size)
      fail(kWhere, "the token ", token, " is not among the model's ", config.vocab_size);
  }
}

// Which parts of the sequences lie within `count` tokens from `first`.
Packing part_of(const Packing& whole, int64_t first, int64_t count) {
  const auto within = [&](int64_t i) { return std::clamp(whole.offsets()[i], first, first + count); };
  std::vector<int64_t> lengths(whole.sequences());
  for (int64_t i = 0; i < whole.sequences(); ++i) lengths[i] = within(i + 1) - within(i);
  return Packing(lengths);
}

// Under a memory limit, the logits of a chunk take a sixteenth of it. Each chunk reads the whole head, so none is tiny.
int64_t chunk_rows(int64_t vocab_size, Device device) {
  const int64_t most = kChunkLogits / vocab_size + 1;
  const int64_t limit = memory_limit(device);
  return limit == 0 ? most
                    : std::min(most, std::max(limit / 16 / element_size(kFloat32) / vocab_size + 1, kFewestChunkRows));
}

Packing packing_of(const TokenBatch& batch) {
  std::vector<int64_t> lengths;
  lengths.reserve(batch.sequences.size());
  for (const std::vector<int64_t>& sequence : batch.sequences) lengths.push_back(std::ssize(sequence));
  return Packing(lengths);
}

}  // namespace

std::vector<nn::KeyValueCache>& SequenceCache::layers_for(uint64_t owner, int64_t count, DType dtype) {
  if (layers_.empty() || layers_.front().length() == 0) {
    layers_.assign(count, nn::KeyValueCache());
    owner_ = owner;
  }
  if (owner != owner_) fail(kWhere, "a cache was filled by another model or with another adapter");
  if (layers_.front().length() != length()) fail(kWhere, "a cache holds part of a step that failed");
  using Rounding = nn::KeyValueCache::Rounding;
  const Rounding rounding = dtype == kFloat32 ? Rounding::kNone
                            : is_widened_     ? Rounding::kWhereItFits
                                              : Rounding::kFloat16;
  for (nn::KeyValueCache& layer : layers_) layer.set_policy({rounding, longest_});
  return layers_;
}

int64_t SequenceCache::bytes_per_token() const {
  int64_t bytes = 0;
  for (const nn::KeyValueCache& layer : layers_) bytes += layer.bytes_per_position();
  return bytes;
}

void SequenceCache::truncate(int64_t length) {
  for (nn::KeyValueCache& layer : layers_) layer.truncate(length);
  if (length <= 0) is_widened_ = false;
}

double Perplexity::value() const { return std::exp(loss); }

const LanguageModelConfig& LanguageModel::config() const { return state_->config; }
Device LanguageModel::device() const { return state_->decoder.head->parameters().at(0).device(); }
DType LanguageModel::kv_cache_dtype() const { return state_->kv_cache; }
nn::Module& LanguageModel::network() const { return state_->decoder; }
nn::Adapters& LanguageModel::adapters() const { return state_->adapters; }
bool LanguageModel::has_tokenizer() const { return state_->text.tokenizer.has_value(); }
void LanguageModel::set_checkpointing(bool enabled) const { state_->checkpointing = enabled; }

int64_t LanguageModel::invariant_tokens() const {
  const kernels::Backend preferred = preferred_backend();
  const kernels::Backend backend = kernels::is_supported(preferred) ? preferred : kernels::best_cpu_backend();
  const bool is_simd = backend < kernels::Backend::kEigen && !device().is_cuda();
  return is_simd && state_->decoder.is_batch_invariant ? kernels::kInvariantRows : 1;
}

const data::Tokenizer& LanguageModel::tokenizer() const {
  if (!state_->text.tokenizer) throw Error(state_->text.why_no_tokenizer);
  return *state_->text.tokenizer;
}

bool LanguageModel::has_chat_template() const { return state_->text.chat_template.has_value(); }

const data::ChatTemplate& LanguageModel::chat_template() const {
  if (!state_->text.chat_template) throw Error(state_->text.why_no_chat_template);
  return *state_->text.chat_template;
}

std::vector<int64_t> LanguageModel::end_of_turn() const {
  std::vector<int64_t> ids = config().eos;
  const auto& named = tokenizer().special_tokens();
  const std::optional<int64_t> own =
      named.contains("eos_token") ? tokenizer().find(named.at("eos_token")) : std::nullopt;
  if (own && std::find(ids.begin(), ids.end(), *own) == ids.end()) ids.push_back(*own);
  return ids;
}

Tensor LanguageModel::run_layers(const TokenBatch& batch) const {
  const std::vector<std::string> names = adapters_for(adapters(), batch.adapters, batch.sequences.size());
  const std::vector<SequenceCache*>& caches = batch.caches;
  if (!caches.empty() &&
      (caches.size() != names.size() || std::set(caches.begin(), caches.end()).size() != caches.size())) {
    fail(kWhere, "each of the ", names.size(), " sequences needs a cache of its own");
  }
  Pass pass{packing_of(batch)};
  const nn::AdapterRows rows(adapters(), names, {.packing = pass.packing});
  std::vector<int64_t> tokens;
  std::vector<int64_t> positions;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::vector<int64_t>& sequence = batch.sequences[i];
    if (!caches.empty()) {
      if (caches[i] == nullptr) fail(kWhere, "a cache is null");
      pass.caches.push_back(
          &caches[i]->layers_for(adapters().identity(names[i]), std::ssize(state_->decoder.layers), kv_cache_dtype()));
    }
    const int64_t start = caches.empty() ? 0 : caches[i]->length();
    if (sequence.empty()) fail(kWhere, "sequence ", i, " is empty");
    if (start + std::ssize(sequence) > config().context) {
      fail(kWhere, "a sequence of ", start + std::ssize(sequence), " tokens does not fit the model's context of ",
           config().context);
    }
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    positions.resize(tokens.size());
    std::iota(positions.end() - std::ssize(sequence), positions.end(), start);
  }
  check_ids(tokens, config());

  Decoder& decoder = state_->decoder;
  pass.positions = tensor(positions);
  Tensor x = decoder.embed(tensor(tokens, device()), pass);
  const auto depth = std::ssize(decoder.layers);
  if (!state_->checkpointing || !is_grad_enabled()) {
    for (pass.layer = 0; pass.layer < depth; ++pass.layer) x = decoder.layers[pass.layer](x, pass);
    return x;
  }
  const auto checkpointed = [state = state_, pass](Tensor input, int64_t first, int64_t end) {
    for (Pass own = pass; first < end; ++first) {
      own.layer = first;
      input = autograd::checkpoint([state, own](const Tensor& y) { return state->decoder.layers[own.layer](y, own); },
                                   input);
    }
    return input;
  };
  // A quantized model's forward pass is cheap. Running it once more leaves only the inputs of runs of layers to keep.
  if (std::ssize(tokens) <= kManyTokens || !state_->is_quantized) return checkpointed(x, 0, depth);
  const auto run = static_cast<int64_t>(std::ceil(std::sqrt(depth)));
  for (int64_t first = 0; first < depth; first += run) {
    x = autograd::checkpoint([=](const Tensor& y) { return checkpointed(y, first, std::min(first + run, depth)); }, x);
  }
  return x;
}

// The output of the last block, before the final norm. A key or value that is too large for float16 makes it NaN. That
// sequence's cache then becomes float32, and the layers run again.
Tensor LanguageModel::hidden_states(const TokenBatch& batch) const {
  const Tensor x = run_layers(batch);
  const auto is_finite = [](const Tensor& rows) { return std::isfinite(sum(rows).item<double>()); };
  if (batch.caches.empty() || kv_cache_dtype() == kFloat32 || is_finite(x)) return x;
  const Packing packing = packing_of(batch);
  std::vector<SequenceCache*> spoilt;
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    if (!batch.caches[i]->is_widened_ && !is_finite(x.narrow(0, packing.offsets()[i], packing.length(i))))
      spoilt.push_back(batch.caches[i]);
  }
  if (spoilt.empty()) return x;
  for (int64_t i = 0; i < packing.sequences(); ++i)
    batch.caches[i]->truncate(batch.caches[i]->length() - packing.length(i));
  for (SequenceCache* cache : spoilt) cache->is_widened_ = true;
  return run_layers(batch);
}

Tensor LanguageModel::logits(const TokenBatch& batch) const {
  const Tensor x = state_->decoder.norm(hidden_states(batch));
  const nn::AdapterRows rows(adapters(), adapters_for(adapters(), batch.adapters, batch.sequences.size()),
                             {.packing = packing_of(batch)});
  return state_->decoder.logits(x);
}

Tensor LanguageModel::next_logits(const TokenBatch& batch) const {
  if (std::ranges::all_of(batch.sequences, [](const auto& tokens) { return tokens.size() == 1; })) return logits(batch);
  const Tensor all = hidden_states(batch);
  const Packing packing = packing_of(batch);
  const Tensor last = tensor(packing.offsets(), device()).slice(0, 1) - 1;
  const nn::AdapterRows rows(adapters(), adapters_for(adapters(), batch.adapters, batch.sequences.size()));
  return state_->decoder.logits(state_->decoder.norm(index_select(all, 0, last)));
}

Tensor LanguageModel::loss(const std::vector<data::TokenSequence>& sequences, Reduction reduction,
                           const std::vector<std::string>& adapters) const {
  if (reduction == Reduction::kNone) fail(kWhere, "the loss is a sum or a mean; for its terms, use logits()");
  const std::vector<std::string> names = adapters_for(state_->adapters, adapters, sequences.size());
  TokenBatch batch;
  std::vector<int64_t> scored;  // the rows that predict something
  std::vector<int64_t> targets;
  std::vector<int64_t> counts;
  int64_t row = 0;
  for (size_t i = 0; i < sequences.size(); ++i) {
    const std::vector<int64_t>& tokens = sequences[i].tokens;
    if (sequences[i].given < 1) fail(kWhere, "the first token of a sequence must be given");
    const std::vector<int64_t> predicted = sequences[i].predicted_indices();
    if (predicted.empty()) continue;
    batch.sequences.emplace_back(tokens.begin(), tokens.end() - 1);
    batch.adapters.push_back(names[i]);
    counts.push_back(std::ssize(predicted));
    for (const int64_t j : predicted) {
      targets.push_back(tokens[j]);
      scored.push_back(row + j - 1);
    }
    row += std::ssize(tokens) - 1;
  }
  if (targets.empty()) return zeros({}, device());
  check_ids(targets, config());

  Decoder& decoder = state_->decoder;
  const Tensor x = decoder.norm(index_select(hidden_states(batch), 0, tensor(scored, device())));
  const Tensor answers = tensor(targets, device());
  const Packing packing(counts);
  const auto of_chunk = [&](const Tensor& chunk, int64_t first) {
    const nn::AdapterRows rows(state_->adapters, batch.adapters, {.packing = part_of(packing, first, chunk.size(0))});
    return cross_entropy(decoder.logits(chunk), answers.narrow(0, first, chunk.size(0)),
                         {.reduction = Reduction::kSum});
  };
  int64_t most_rows = chunk_rows(config().vocab_size, device());
  if (x.requires_grad() && !device().is_cuda() && !nn::quantized_weights(*decoder.head).empty())
    most_rows = std::min(most_rows, kQuantizedChunkRows);
  const Tensor total = chunked_loss(x, most_rows, decoder.head->parameters(), of_chunk);
  return reduction == Reduction::kSum ? total : total / static_cast<double>(targets.size());
}

Perplexity LanguageModel::evaluate(const data::TokenSequences& sequences,
                                   const std::optional<std::string>& adapter) const {
  const nn::Inference inference;
  Perplexity result;
  for (auto next = sequences.begin(); next != sequences.end();) {
    std::vector<data::TokenSequence> batch;
    for (int64_t tokens = 0; next != sequences.end() && tokens < kEvaluationTokens; ++next) {
      tokens += std::ssize(batch.emplace_back(*next).tokens);
      result.tokens += std::max<int64_t>(batch.back().predicted(), 0);
    }
    in_batches(std::ssize(batch), std::ssize(batch), [&](int64_t first, int64_t size) {
      result.loss += loss({batch.begin() + first, batch.begin() + first + size}, Reduction::kSum,
                          std::vector(size, adapter.value_or(adapters().active())))
                         .item<double>();
    });
  }
  if (result.tokens == 0) fail(kWhere, "there is no token to predict");
  result.loss /= static_cast<double>(result.tokens);
  return result;
}

data::TokenSequences LanguageModel::tokenize(const data::Documents& documents, std::optional<int64_t> window) const {
  data::SequenceOptions options{window.value_or(std::min(config().context, kLongestWindow)), config().context};
  if (!config().eos.empty()) options.eos = config().eos[0];
  if (std::ranges::any_of(documents.items, [](const data::Document& document) { return document.is_conversation; })) {
    options.chat_template = &chat_template();
    options.stops = end_of_turn();
  }
  return data::tokenize_documents(documents, tokenizer(), options);
}

}  // namespace wick::models
