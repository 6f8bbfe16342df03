// Tells from a tokenizer's stages which of llama.cpp's it is, and writes its keys.
#include <algorithm>
#include <set>

#include "data/chat/prompt.h"
#include "data/tokenizer/contents.h"
#include "data/tokenizer/stage.h"
#include "formats/gguf/tokenizer.h"
#include "formats/gguf/tokenizer_kinds.h"
#include "runtime/join.h"

namespace wick::gguf {
namespace {

using enum TokenType;
using data::TokenizerContents;
using data::tokenizing::steps_of;

constexpr std::string_view kSpace = "▁";

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail("GGUF", "a file cannot hold a tokenizer with ", parts...);
}

void set(Metadata& metadata, std::string_view name, Value value) {
  metadata.values[tokenizer_key(name)] = std::move(value);
}

// The tokens of the file, one for each row of the embedding.
struct Tokens {
  Tokens(const TokenizerContents& contents, int64_t count) : texts(count), types(count, kNormal) {
    for (int32_t id = 0; id < std::max(count, std::ssize(contents.tokens)); ++id) {
      const std::string_view text = id < std::ssize(contents.tokens) ? contents.tokens[id] : "";
      const auto added = contents.added.find(id);
      // Gemma 3's text models have no row for the token of an image.
      if (id >= count && (text.empty() || added != contents.added.end())) continue;
      if (id >= count)
        fail("GGUF", "the token ", quote(text), " has the id ", id, ", and the model has ", count, " tokens");
      texts[id] = text.empty() ? concat("[PAD", id, ']') : std::string(text);
      if (text.empty()) types[id] = kUnused;
      if (added == contents.added.end()) continue;
      const data::tokenizing::TokenEntry& token = added->second;
      if (token.lstrip || token.rstrip || token.single_word)
        refuse(token.lstrip ? "lstrip" : token.rstrip ? "rstrip" : "single_word", " on the token ", quote(text));
      types[id] = token.special ? kControl : kUserDefined;
    }
  }

  void write(Metadata& metadata) const {
    std::set<std::string_view> seen;
    for (const std::string& text : texts) {
      if (!seen.insert(text).second) refuse("two tokens that are written ", quote(text));
    }
    std::vector<int32_t> numbers(types.size());
    std::ranges::transform(types, numbers.begin(), [](TokenType type) { return static_cast<int32_t>(type); });
    set(metadata, "tokens", Value::texts(texts));
    set(metadata, "token_type", Value::integers(numbers));
  }

  std::vector<std::string> texts;
  std::vector<TokenType> types;
};

// The pattern at which a step before ByteLevel cuts. To remove what lies between the matches is the same as to keep
// it, under the patterns that match every character, which end as GPT-2's does.
std::string pattern_of(const Json& step) {
  if (step["type"] == "Digits") return step["individual_digits"].boolean(false) ? R"(\p{N})" : R"(\p{N}+)";
  if (step["type"] == "Split" && step["pattern"].has("Regex")) {
    const std::string_view pattern = step["pattern"]["Regex"].text();
    const bool keeps_all =
        step["behavior"] == "Removed" && step["invert"].boolean(false) && pattern.ends_with(R"(|\s+(?!\S)|\s+)");
    if (step["behavior"] == "Isolated" || keeps_all) return as_in_llama_cpp(pattern);
  }
  refuse("the pre-tokenizer ", step.compact());
}

std::string_view pre_tokenizer_name(const TokenizerContents& contents, std::vector<Json> steps) {
  if (steps.back().compact() == gap_step(contents.tokens).compact()) steps.pop_back();
  const Json bytes = steps.back();
  steps.pop_back();
  if (bytes["type"] != "ByteLevel") refuse("the pre-tokenizer ", bytes["type"].text(), " after ByteLevel");
  if (bytes["add_prefix_space"].boolean(true)) refuse("add_prefix_space in ByteLevel");
  std::vector<std::string> patterns(steps.size());
  std::ranges::transform(steps, patterns.begin(), pattern_of);
  if (bytes["use_regex"].boolean(true)) patterns.emplace_back(kGpt2Words);
  const bool ignores_merges = contents.stages["model"]["ignore_merges"].boolean(false);
  const std::vector<PreTokenizerKind> kinds = pre_tokenizer_kinds();
  for (const PreTokenizerKind& kind : kinds) {
    if (kind.patterns == patterns && kind.ignores_merges == ignores_merges) return kind.names[0];
  }
  refuse(patterns.empty() ? "no pattern for its words" : "the patterns ", join(patterns, " and ", quote),
         ignores_merges ? " and ignore_merges" : "", "; wick writes those of ",
         join(kinds, ", ", [](const PreTokenizerKind& kind) { return kind.names[0]; }));
}

void write_byte_level(Metadata& metadata, const TokenizerContents& contents, const std::vector<Json>& steps) {
  // llama.cpp has no normalizer, and runs Qwen without its NFC.
  for (const Json& step : steps_of(contents.stages["normalizer"], "normalizers")) {
    if (step["type"] != "NFC") refuse("the normalizer ", step["type"].text());
  }
  set(metadata, "model", Value::text("gpt2"));
  set(metadata, "pre", Value::text(pre_tokenizer_name(contents, steps)));
  set(metadata, "clean_spaces", Value::flag(false));
  std::vector<std::string> merges;
  for (const auto& [left, right] : contents.merges) {
    std::string merge = concat(contents.tokens[left], ' ', contents.tokens[right]);
    if (std::ranges::count(merge, ' ') == 1) merges.push_back(std::move(merge));  // no word has a space left
  }
  set(metadata, "merges", Value::texts(merges));
}

// Checks that the stages only turn spaces into ▁, and tells whether they put one in front.
bool adds_space_prefix(const TokenizerContents& contents, const std::vector<Json>& steps) {
  const Json space = std::string(kSpace);
  bool replaces = false;
  bool prepends = false;
  for (const Json& step : steps_of(contents.stages["normalizer"], "normalizers")) {
    const bool is_replace = step["type"] == "Replace" && step["pattern"]["String"] == " " && step["content"] == space;
    const bool is_prepend = step["type"] == "Prepend" && step["prepend"] == space && !prepends;
    if (!is_replace && !is_prepend) refuse("the normalizer ", step["type"].text());
    (is_replace ? replaces : prepends) = true;
  }
  for (const Json& step : steps) {
    // Gemma splits at spaces when none are left.
    if (replaces && step["type"] == "Split" && step["pattern"]["String"] == " " && !step["invert"].boolean(false))
      continue;
    if (step["type"] != "Metaspace" || step["replacement"] != space) refuse("the pre-tokenizer ", step.compact());
    const auto spans_words = [&](data::tokenizing::TokenPair merge) {
      return contents.tokens[merge.second].starts_with(kSpace);
    };
    if (step["split"].boolean(true) && std::ranges::any_of(contents.merges, spans_words))
      refuse("a Metaspace that splits words which its merges would join");
    replaces = true;
    prepends |= data::tokenizing::read_prepend_scheme(step) != data::tokenizing::PrependScheme::kNever;
  }
  if (!replaces) refuse("neither a ByteLevel step nor ", kSpace, " for its spaces");
  return prepends;
}

constexpr float kNeverMerged = -1e9F;

// A token scores by the first merge that makes it. SentencePiece joins any two tokens that spell a third, so there
// must be no such third that the merges never make.
std::vector<float> scores_from_merges(const TokenizerContents& contents, const data::Tokenizer& tokenizer) {
  std::vector<float> scores(contents.tokens.size(), kNeverMerged);
  for (int64_t rank = std::ssize(contents.merges) - 1; rank >= 0; --rank) {
    const auto [left, right] = contents.merges[rank];
    const std::optional<int64_t> id = tokenizer.find(concat(contents.tokens[left], contents.tokens[right]));
    if (id) scores[*id] = static_cast<float>(-rank);
  }
  for (int32_t id = 0; id < std::ssize(scores); ++id) {
    const std::string_view text = contents.tokens[id];
    if (text.size() > data::tokenizing::kLongestToken)
      refuse("a token of more than ", data::tokenizing::kLongestToken, " bytes");
    if (scores[id] != kNeverMerged || contents.added.contains(id)) continue;
    for (size_t cut = 1; cut < text.size(); ++cut) {
      if (tokenizer.find(text.substr(0, cut)) && tokenizer.find(text.substr(cut)))
        refuse("no merge for the token ", quote(text), ", whose two halves are tokens");
    }
  }
  return scores;
}

bool is_byte_token(std::string_view text) {
  return text.size() == 6 && text.starts_with("<0x") && text.find_first_not_of("0123456789ABCDEF", 3) == 5 &&
         text[5] == '>';
}

void write_sentencepiece(Metadata& metadata, const TokenizerContents& contents, const std::vector<Json>& steps,
                         const data::Tokenizer& tokenizer, Tokens& tokens) {
  set(metadata, "model", Value::text("llama"));
  set(metadata, "pre", Value::text("default"));
  set(metadata, "add_space_prefix", Value::flag(adds_space_prefix(contents, steps)));
  const Json model = contents.stages["model"];
  if (!model["byte_fallback"].boolean(false)) refuse("neither a ByteLevel step nor byte_fallback");
  if (model["ignore_merges"].boolean(false)) refuse("ignore_merges and no ByteLevel step");
  const bool has_scores = !contents.scores.empty();
  std::vector<float> scores = has_scores ? std::vector(contents.scores.begin(), contents.scores.end())
                                         : scores_from_merges(contents, tokenizer);
  scores.resize(tokens.texts.size(), kNeverMerged);
  const std::map<std::string, std::string>& roles = tokenizer.special_tokens();
  const auto unknown = roles.find("unk_token");
  for (int32_t id = 0; id < std::ssize(scores); ++id) {
    std::string& text = tokens.texts[id];
    if (is_byte_token(text)) tokens.types[id] = kByte;
    if (unknown != roles.end() && text == unknown->second) tokens.types[id] = kUnknown;
    if (has_scores || tokens.types[id] != kUserDefined || text.find(kSpace) == std::string::npos) continue;
    // llama.cpp matches and prints a user-defined token as it is spelled. Gemma's runs of ▁ stand for spaces, and
    // reach them only through merges.
    if (contents.added.at(id).normalized) {
      for (size_t at = 0; (at = text.find(kSpace, at)) != std::string::npos;) text.replace(at, kSpace.size(), " ");
    } else if (scores[id] != kNeverMerged) {
      tokens.types[id] = kNormal;
    }
  }
  set(metadata, "scores", Value::reals(scores));
}

void write_special_ids(Metadata& metadata, const TokenizerContents& contents, const data::Tokenizer& tokenizer,
                       const TextSettings& settings, const Tokens& tokens) {
  if (contents.before.size() > 1 || contents.after.size() > 1) refuse("more than one token before or after a text");
  set(metadata, "add_bos_token", Value::flag(!contents.before.empty()));
  set(metadata, "add_eos_token", Value::flag(!contents.after.empty()));
  const auto is_token = [&](int64_t id) { return id >= 0 && id < std::ssize(tokens.texts); };
  std::vector<int64_t> ends;
  std::ranges::copy_if(settings.end_of_text, std::back_inserter(ends), is_token);

  // The template's word counts most, then that of the tokenizer's settings, then the model's.
  std::map<std::string, int64_t, std::less<>> ids;
  if (settings.bos && is_token(*settings.bos)) ids["bos_token"] = *settings.bos;
  if (!ends.empty()) ids["eos_token"] = ends[0];
  for (const auto& [role, text] : tokenizer.special_tokens()) {
    if (const int64_t id = tokenizer.find(text).value_or(-1); is_token(id)) ids[role] = id;
  }
  for (const auto& [role, side] : {std::pair("bos_token", contents.before), std::pair("eos_token", contents.after)}) {
    if (side.empty()) continue;
    if (!is_token(side[0]))
      fail("GGUF", "the ", role, " has the id ", side[0], ", and the model has ", tokens.texts.size(), " tokens");
    ids[role] = side[0];
  }
  for (const auto& [name, key] : kRoles) {
    if (const auto found = ids.find(name); found != ids.end()) set(metadata, key, Value::count(found->second));
  }

  // llama.cpp has keys for two more ends, and wick and Ollama read a list.
  if (ends.empty()) return;
  const std::vector<int32_t> all(ends.begin(), ends.end());
  std::erase(ends, ids.at("eos_token"));
  if (!ends.empty()) set(metadata, "eot_token_id", Value::count(ends[0]));
  if (ends.size() > 1) set(metadata, "eom_token_id", Value::count(ends[1]));
  if (ends.size() > 2) set(metadata, "eos_token_ids", Value::integers(all));
}

void write_chat_templates(Metadata& metadata, const TextSettings& settings) {
  std::vector<std::string> names;
  for (const auto& [name, source] : data::find_template_sources(settings.files, "the model")) {
    if (name != "default") names.push_back(name);
    metadata.values[name == "default" ? concat(kChatTemplateKey) : concat(kChatTemplateKey, '.', name)] =
        Value::text(source);
  }
  if (!names.empty()) metadata.values[concat(kChatTemplateKey, 's')] = Value::texts(names);
}

}  // namespace

void write_tokenizer(Metadata& metadata, const data::Tokenizer& tokenizer, const TextSettings& settings,
                     int64_t vocab_size) {
  const TokenizerContents contents = TokenizerContents::of(tokenizer);
  if (const Json type = contents.stages["model"]["type"]; type != "BPE")
    fail("GGUF", "wick writes BPE tokenizers, and this one is ", type.text());
  if (contents.splits_special_tokens) refuse("split_special_tokens");
  if (vocab_size < 1 || vocab_size > data::tokenizing::kMostTokens) refuse(vocab_size, " tokens");
  Tokens tokens(contents, vocab_size);
  const std::vector<Json> steps = steps_of(contents.stages["pre_tokenizer"], "pretokenizers");
  if (std::ranges::any_of(steps, [](const Json& step) { return step["type"] == "ByteLevel"; })) {
    write_byte_level(metadata, contents, steps);
  } else {
    write_sentencepiece(metadata, contents, steps, tokenizer, tokens);
  }
  write_special_ids(metadata, contents, tokenizer, settings, tokens);
  tokens.write(metadata);
  write_chat_templates(metadata, settings);
}

}  // namespace wick::gguf
