// The running batch: which tokens each step reads, and what becomes of the scores.
#include "wick/models/generation.h"

#include <algorithm>
#include <cmath>

#include "models/language/decoder.h"
#include "models/language/generation_checks.h"
#include "models/language/sampling.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"
#include "wick/random.h"

namespace wick::models {
namespace {

constexpr const char* kWhere = "generate";
// A step reads at most so many tokens of prompts. That bounds its memory, and how long the other sequences wait.
constexpr int64_t kPromptTokens = 512;
constexpr int64_t kLargestBatch = 32;  // of generate()

void check_options(const GenerateOptions& options) {
  if (options.max_tokens < 1) fail(kWhere, "max_tokens must be at least 1, not ", options.max_tokens);
  if (!(options.temperature >= 0) || std::isinf(options.temperature))
    fail(kWhere, "the temperature cannot be ", options.temperature);
  if (options.top_k < 0) fail(kWhere, "top_k cannot be negative: ", options.top_k);
  if (!(options.top_p > 0 && options.top_p <= 1))
    fail(kWhere, "top_p must be above 0 and at most 1, not ", options.top_p);
  for (const std::string& stop : options.stop) {
    if (stop.empty()) fail(kWhere, "a stop string is empty");
    if (!is_utf8(stop)) fail(kWhere, "the stop string ", quote(stop), " is not UTF-8");
  }
}

}  // namespace

void check_generation(const std::vector<int64_t>& prompt, const GenerateOptions& options,
                      const LanguageModelConfig& config) {
  check_options(options);
  if (std::ssize(prompt) > config.context) {
    fail(kWhere, "the prompt has ", prompt.size(), " tokens, but the model's context holds ", config.context);
  }
  for (const int64_t token : prompt) {
    if (token < 0 || token >= config.vocab_size)
      fail(kWhere, "the token ", token, " is not among the model's ", config.vocab_size);
  }
}

struct TextGenerator::Sequence {
  int64_t number;
  GenerateOptions options;
  std::string adapter;
  uint64_t identity;            // of that adapter
  std::vector<int64_t> unread;  // the rest of the prompt, and later the last token
  int64_t tokens_left;
  Generator random{options.seed};
  StopFinder stops{options.stop};
  std::optional<data::TextStream> stream{};
  SequenceCache cache{};

  Piece next(std::span<const float> logits, const std::vector<int64_t>& eos) {
    Piece piece{number, choose_token(logits, options, static_cast<double>(random.next() >> 11U) * 0x1p-53)};
    if (!piece.token) return {.sequence = number, .finish = Finish::kFailed};
    unread = {*piece.token};
    const bool is_eos = !options.ignore_eos && std::find(eos.begin(), eos.end(), *piece.token) != eos.end();
    const bool is_last = is_eos || --tokens_left == 0;
    if (stream) {
      std::string text = is_eos ? "" : stream->add(*piece.token);
      if (is_last) text += stream->finish();
      piece.text = stops.add(text, is_last);
    }
    piece.finish = is_eos || stops.found() ? Finish::kStop : is_last ? Finish::kLength : Finish::kNotYet;
    return piece;
  }
};

TextGenerator::TextGenerator(LanguageModel model) : model_(std::move(model)) {}

TextGenerator::~TextGenerator() = default;

int64_t TextGenerator::add(std::vector<int64_t> prompt, const GenerateOptions& options) {
  const LanguageModelConfig& config = model_.config();
  if (prompt.empty() && !config.bos) fail(kWhere, "the prompt is empty, and the model has no BOS token to start from");
  if (prompt.empty()) prompt = {*config.bos};
  check_generation(prompt, options, config);
  const std::string adapter = options.adapter.value_or(model_.adapters().active());
  const nn::AdapterRows is_usable(model_.adapters(), {adapter});

  // The last token is not read, so it needs no place in the context.
  const int64_t tokens = std::min(options.max_tokens, config.context - std::ssize(prompt) + 1);
  // NOLINTNEXTLINE(modernize-make-unique): not every compiler can fill an aggregate through it
  std::unique_ptr<Sequence> sequence(
      new Sequence{added_, options, adapter, model_.adapters().identity(adapter), std::move(prompt), tokens});
  if (model_.has_tokenizer() || !options.stop.empty()) sequence->stream.emplace(model_.tokenizer(), true);
  running_.push_back(std::move(sequence));
  return added_++;
}

void TextGenerator::cancel(int64_t sequence) {
  std::erase_if(running_, [&](const auto& one) { return one->number == sequence; });
}

int64_t TextGenerator::size() const { return std::ssize(running_); }

std::vector<Piece> TextGenerator::step() {
  try {
    std::vector<Piece> pieces;
    std::erase_if(running_, [&](const auto& sequence) {
      const bool is_orphaned = model_.adapters().identity(sequence->adapter) != sequence->identity;
      if (is_orphaned) pieces.push_back({.sequence = sequence->number, .finish = Finish::kFailed});
      return is_orphaned;
    });
    if (!running_.empty()) advance(pieces);
    return pieces;
  } catch (...) {
    running_.clear();  // their caches may hold part of the step
    throw;
  }
}

void TextGenerator::advance(std::vector<Piece>& pieces) {
  // The oldest prompts are read first. Neighbours with one adapter then share its products.
  std::vector<std::pair<Sequence*, int64_t>> chosen;
  int64_t budget = kPromptTokens;
  for (const auto& sequence : running_) {
    const int64_t count = sequence->unread.size() == 1 ? 1 : std::min(budget, std::ssize(sequence->unread));
    if (sequence->unread.size() > 1) budget -= count;
    if (count > 0) chosen.emplace_back(sequence.get(), count);
  }
  std::stable_sort(chosen.begin(), chosen.end(),
                   [](const auto& a, const auto& b) { return a.first->adapter < b.first->adapter; });
  TokenBatch batch;
  for (const auto& [sequence, count] : chosen) {
    std::vector<int64_t>& unread = sequence->unread;
    batch.sequences.emplace_back(unread.begin(), unread.begin() + count);
    batch.adapters.push_back(sequence->adapter);
    batch.caches.push_back(&sequence->cache);
    unread.erase(unread.begin(), unread.begin() + count);
  }

  const Inference inference(model_.network());
  const Tensor logits = model_.next_logits(batch).to(TensorOptions(kCPU).dtype(kFloat32));
  const auto vocabulary = static_cast<size_t>(logits.size(1));
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (!chosen[i].first->unread.empty()) continue;
    pieces.push_back(
        chosen[i].first->next({logits.data_ptr<float>() + i * vocabulary, vocabulary}, model_.config().eos));
    if (pieces.back().finish != Finish::kNotYet) cancel(pieces.back().sequence);
  }
}

std::vector<Completion> generate(const LanguageModel& model, const std::vector<std::string>& prompts,
                                 const GenerateOptions& options, const std::function<void(const Piece&)>& on_piece) {
  std::vector<std::vector<int64_t>> encoded;
  std::vector<Completion> completions;
  for (const std::string& prompt : prompts) {
    check_generation(encoded.emplace_back(model.tokenizer().encode(prompt)), options, model.config());
    completions.push_back({.prompt_tokens = std::max<int64_t>(std::ssize(encoded.back()), 1)});
  }
  TextGenerator generator(model);
  GenerateOptions own = options;
  for (size_t next = 0; next < prompts.size() || generator.size() > 0;) {
    for (; next < prompts.size() && generator.size() < kLargestBatch; ++own.seed) generator.add(encoded[next++], own);
    for (const Piece& piece : generator.step()) {
      if (!piece.token) fail(kWhere, "the scores are not finite, as a weight is damaged, or the adapter was removed");
      Completion& completion = completions[piece.sequence];
      completion.text += piece.text;
      completion.tokens.push_back(*piece.token);
      completion.finish = piece.finish;
      if (on_piece) on_piece(piece);
    }
  }
  return completions;
}

}  // namespace wick::models
