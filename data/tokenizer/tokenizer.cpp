// Reads a tokenizer.json and chains its stages: added tokens, normal forms, words, merges and the template.
#include "wick/data/tokenizer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "data/text/normal_form.h"
#include "data/text/unicode.h"
#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/byte_pairs.h"
#include "data/tokenizer/pre_tokenizer.h"
#include "data/tokenizer/tokenizer_settings.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"
#include "wick/json.h"

namespace wick::data {
namespace {

constexpr int64_t kLargestFile = int64_t{128} << 20;
constexpr int kMostSteps = 64;
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// The steps of a stage, which is null, one step, or a Sequence that has more of them in the field `list`.
std::vector<Json> steps_of(const Json& stage, std::string_view list) {
  std::vector<Json> steps;
  if (stage.is_null()) return steps;
  std::vector<Json> waiting = {stage};
  for (int count = 0; !waiting.empty(); ++count) {
    if (count > kMostSteps) fail(stage.where(), quote(stage.name()), " has more than ", kMostSteps, " steps");
    const Json step = waiting.back();
    waiting.pop_back();
    if (step["type"].text() == "Sequence") {
      const std::vector<Json> inner = step[list].items();
      waiting.insert(waiting.end(), inner.rbegin(), inner.rend());
    } else {
      steps.push_back(step);
    }
  }
  return steps;
}

NormalForm read_normal_form(const Json& type) {
  const std::string_view name = type.text();
  if (name != "NFC" && name != "NFD" && name != "NFKC" && name != "NFKD") {
    type.refuse_as("the normalizer", "wick has NFC, NFD, NFKC and NFKD");
  }
  return {.compose = name.ends_with('C'), .compatibility = name.starts_with("NFK")};
}

void check_decoder(const Json& decoder) {
  const std::vector<Json> steps = steps_of(decoder, "decoders");
  for (const Json& step : steps) {
    if (step["type"].text() != "ByteLevel") step["type"].refuse_as("the decoder", "wick has ByteLevel");
  }
  if (steps.size() != 1) fail(decoder.where(), "a tokenizer without exactly one ByteLevel decoder is not supported");
}

// The number of bytes at the front of `bytes` that could begin a character, if they are not a whole one.
size_t unfinished_size(std::string_view bytes) {
  for (size_t size = std::min<size_t>(bytes.size(), 3); size > 0; --size) {
    // Every valid beginning can be completed by the lowest or by the highest continuation bytes.
    for (const char filler : {'\x80', '\xBF'}) {
      const std::string completed = std::string(bytes.substr(0, size)).append(3, filler);
      std::string_view rest = completed;
      if (take_code_point(rest) >= 0) return size;
    }
  }
  return 0;
}

// Takes all but an unfinished last character out of `bytes`. As Unicode recommends, one U+FFFD stands for each longest
// run that could have begun a character, and for each other stray byte.
std::string take_text(std::string& bytes) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const std::string_view start = rest;
    if (take_code_point(rest) >= 0) {
      text.append(start.data(), rest.data());
      continue;
    }
    const size_t size = unfinished_size(start);
    if (size == start.size()) {
      rest = start;
      break;
    }
    text += kReplacement;
    rest = start.substr(std::max<size_t>(size, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

}  // namespace

struct Tokenizer::State {
  struct Added {
    std::string spelling;
    bool special = false;
  };

  State(const Json& root, const std::string& path)
      : pairs(root["model"]),
        settings(read_settings(root, path)),
        words(steps_of(root["pre_tokenizer"], "pretokenizers"), root.where(), settings.add_prefix_space),
        size(pairs.size()) {
    for (const Json& step : steps_of(root["normalizer"], "normalizers")) {
      forms.push_back(read_normal_form(step["type"]));
    }
    add_tokens();
    read_post_processor(root["post_processor"]);
    check_decoder(root["decoder"]);
  }

  void add_tokens() {
    std::map<std::string_view, const TokenEntry*> entries;
    int32_t next_id = pairs.count();
    for (const TokenEntry& item : settings.added) {
      const std::string_view content = item.content;
      if (content.empty()) continue;
      entries[content] = &item;
      // Hugging Face disregards the id in the file, and numbers new tokens from the end of the vocabulary.
      const auto entry = added_ids.emplace(content, pairs.find(content)).first;
      if (entry->second == kNoToken) entry->second = next_id++;
      size = std::max<int64_t>(size, entry->second + 1);
    }
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normalized;
    for (const auto& [content, item] : entries) {
      AddedToken token{.text = item->normalized ? normalize(content) : std::string(content),
                       .id = added_ids.find(content)->second,
                       .single_word = item->single_word,
                       .strip_left = item->lstrip,
                       .strip_right = item->rstrip,
                       .is_text = item->special && settings.split_special_tokens};
      // Hugging Face decodes to the normalized text, and then knows a special token only by its original one.
      added[token.id] = {token.text, item->special && token.text == content};
      (item->normalized ? normalized : raw).push_back(std::move(token));
    }
    raw_tokens = AddedTokens(std::move(raw));
    normalized_tokens = AddedTokens(std::move(normalized));
  }

  void read_post_processor(const Json& processor) {
    bool has_template = false;
    for (const Json& step : steps_of(processor, "processors")) {
      const Json type = step["type"];
      if (type.text() == "ByteLevel") continue;  // it changes only offsets
      if (type.text() != "TemplateProcessing") {
        type.refuse_as("the post-processor", "wick has ByteLevel and TemplateProcessing");
      }
      if (std::exchange(has_template, true)) type.refuse_as("a second post-processor");
      read_template(step);
    }
  }

  void read_template(const Json& step) {
    int texts = 0;
    for (const Json& piece : step["single"].items()) {
      if (const Json sequence = piece["Sequence"]; !sequence.is_null()) {
        if (sequence["id"].text() != "A") sequence["id"].refuse_as("in a template for one text, the sequence");
        ++texts;
        continue;
      }
      for (const Json& id : step["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"].items()) {
        (texts == 0 ? prefix : suffix).push_back(id.integer(0, size - 1));
      }
    }
    if (texts != 1) fail(step.where(), "a template that has the text ", texts, " times is not supported");
  }

  std::string normalize(std::string_view text) const {
    if (forms.empty()) return std::string(text);
    std::string result;
    for (const NormalForm form : forms) text = result = to_normal_form(text, form);
    return result;
  }

  void append_bytes(std::string& bytes, int64_t id, bool skip_special) const {
    if (id < 0) fail("decode", "the id ", id, " is negative");
    const auto found = added.find(id);
    if (found == added.end()) return append_token_bytes(bytes, pairs.spelling(id));
    if (!skip_special || !found->second.special) append_token_bytes(bytes, found->second.spelling);
  }

  BytePairs pairs;
  TokenizerSettings settings;
  PreTokenizer words;
  int64_t size;
  std::vector<NormalForm> forms;
  std::map<int64_t, Added> added;
  std::map<std::string, int32_t, std::less<>> added_ids;
  AddedTokens raw_tokens;         // matched before the text is normalized
  AddedTokens normalized_tokens;  // and after
  std::vector<int64_t> prefix;
  std::vector<int64_t> suffix;
  std::string file;  // for save(), which must work when the original is gone
};

Tokenizer::Tokenizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Tokenizer Tokenizer::load(const std::string& path) {
  std::string file = read_file(path, kLargestFile);
  auto state = std::make_shared<State>(Json::parse(file, printable(path)), path);
  state->file = std::move(file);
  return Tokenizer(std::move(state));
}

void Tokenizer::save(const std::string& path) const {
  write_settings(state_->settings, path);
  write_file(path, state_->file);
}

std::vector<int64_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  std::vector<int64_t> ids;
  for_each_id(text, add_special_tokens, [&](int64_t id) { ids.push_back(id); });
  return ids;
}

void Tokenizer::for_each_id(std::string_view text, bool add_special_tokens,
                            const std::function<void(int64_t)>& take) const {
  if (const size_t offset = find_invalid_utf8(text); offset != std::string_view::npos) {
    fail("encode", "the text is not UTF-8 at byte offset ", offset, ": ", quote(text.substr(offset, 16)));
  }
  const State& state = *state_;
  std::vector<int64_t> ids;
  if (add_special_tokens) ids = state.prefix;
  BytePairs::Scratch scratch;
  const auto flush = [&] {
    for (const int64_t id : ids) take(id);
    ids.clear();
  };
  const PreTokenizer::Visit merge = [&](std::string_view word) {
    state.pairs.encode(word, scratch, ids);
    flush();
  };
  state.raw_tokens.split(text, ids, [&](std::string_view raw) {
    std::string normalized;
    if (!state.forms.empty()) raw = normalized = state.normalize(raw);
    state.normalized_tokens.split(raw, ids, [&](std::string_view plain) { state.words.for_each_word(plain, merge); });
  });
  if (add_special_tokens) ids.insert(ids.end(), state.suffix.begin(), state.suffix.end());
  flush();
}

std::string Tokenizer::decode(const std::vector<int64_t>& ids, bool skip_special_tokens) const {
  TextStream stream(*this, skip_special_tokens);
  std::string text;
  for (const int64_t id : ids) text += stream.add(id);
  text += stream.finish();
  return text;
}

int64_t Tokenizer::size() const { return state_->size; }

std::optional<int64_t> Tokenizer::find(std::string_view token) const {
  const auto added = state_->added_ids.find(token);
  const int32_t id = added != state_->added_ids.end() ? added->second : state_->pairs.find(token);
  if (id == kNoToken) return std::nullopt;
  return id;
}

TextStream::TextStream(Tokenizer tokenizer, bool skip_special_tokens)
    : tokenizer_(std::move(tokenizer)), skip_special_tokens_(skip_special_tokens) {}

std::string TextStream::add(int64_t id) {
  tokenizer_.state_->append_bytes(unfinished_, id, skip_special_tokens_);
  return take_text(unfinished_);
}

std::string TextStream::finish() { return std::string(std::exchange(unfinished_, {}).empty() ? "" : kReplacement); }

}  // namespace wick::data
