// Makes a tokenizer and its settings from a file's keys, with the stages that give llama.cpp's ids.
#include <algorithm>
#include <cfloat>

#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/contents.h"
#include "data/tokenizer/steps.h"
#include "formats/gguf/tokenizer.h"
#include "formats/gguf/tokenizer_kinds.h"
#include "runtime/join.h"
#include "runtime/utf8.h"

namespace wick::gguf {
namespace {

using enum TokenType;
using data::tokenizing::Fields;
using data::tokenizing::replace;
using data::tokenizing::sequence;
using data::tokenizing::step;

// llama.cpp matches these whole and ends a text at them, whatever their type. The second kind is also plain markup, as
// HTML's </s> is to Qwen and Gemma, and here ends a text only as a control token.
constexpr std::string_view kEnds[] = {
    "<|endoftext|>", "<|end_of_text|>", "<|im_end|>",    "<|eot_id|>",         "<|eom_id|>",
    "<|eot|>",       "<|end|>",         "<end_of_turn>", "<end_of_utterance>", "<｜end▁of▁sentence｜>"};
constexpr std::string_view kLikelyEnds[] = {"</s>", "<eos>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]"};

// The name of a key that holds a list, once it is known that the list is not too long to be read.
std::string list_key(const Metadata& metadata, std::string_view name) {
  std::string key = tokenizer_key(name);
  if (metadata.has(key) && metadata.values.at(key).size > data::tokenizing::kMostTokens)
    fail(metadata.where, quote(key), " has more than ", data::tokenizing::kMostTokens, " items");
  return key;
}

// The tokens with their types, and the ids of the special ones.
class Tokens {
 public:
  explicit Tokens(const Metadata& metadata)
      : texts(metadata.required(&Metadata::texts, list_key(metadata, "tokens"))), metadata_(metadata) {
    if (texts.empty()) fail(metadata.where, "the list of tokens is empty");
    types.resize(texts.size(), kNormal);
    const std::vector<int64_t> numbers = one_for_each(&Metadata::integers, "token_type");
    std::ranges::transform(numbers, types.begin(), [](int64_t number) {
      return number >= 0 && number <= static_cast<int64_t>(kByte) ? static_cast<TokenType>(number) : kUndefined;
    });
    read_roles();
    read_ends();
  }

  // A list that is as long as the tokens, or empty if the file lacks it.
  template <class T>
  std::vector<T> one_for_each(std::optional<std::vector<T>> (Metadata::*getter)(const std::string&) const,
                              std::string_view name) const {
    const std::string key = tokenizer_key(name);
    if (!metadata_.has(key)) return {};
    if (const int64_t size = metadata_.values.at(key).size; size != std::ssize(texts))
      fail(metadata_.where, quote(key), " has ", size, " items for ", texts.size(), " tokens");
    return metadata_.required(getter, key);
  }

  bool is_added(int64_t id) const {
    return types[id] == kControl || types[id] == kUnknown || types[id] == kUserDefined;
  }

  // Transformers takes each token that has a role for a special one, so an ordinary token is given none.
  std::map<std::string, std::string> special_tokens() const {
    std::map<std::string, std::string> named;
    for (const auto& [role, id] : roles) {
      if (is_added(id)) named[role] = texts[id];
    }
    return named;
  }

  std::vector<std::string_view> texts;  // empty for an id that only pads the vocabulary
  std::vector<TokenType> types;
  std::map<std::string, int64_t> roles;
  std::vector<int64_t> ends;

 private:
  bool is_token(int64_t id) const { return id >= 0 && id < std::ssize(texts); }

  // Converters have written -1 for none, with a sign or without.
  std::optional<int64_t> checked(std::optional<int64_t> id, std::string_view name) const {
    if (!id || *id == -1 || *id == UINT32_MAX) return {};
    if (!is_token(*id))
      fail(metadata_.where, quote(tokenizer_key(name)), " is ", *id, ", and there are ", texts.size(), " tokens");
    return id;
  }

  void read_roles() {
    if (metadata_.text(tokenizer_key("model")) == "llama" && is_token(2))
      roles = {{"unk_token", 0}, {"bos_token", 1}, {"eos_token", 2}};
    for (const auto& [name, key] : kRoles) {
      // Nothing but these two depends on a role, so another that is out of range is passed over, as in llama.cpp.
      const bool is_needed = name == "bos_token" || name == "eos_token";
      std::optional<int64_t> id = metadata_.integer(tokenizer_key(key));
      if (is_needed) id = checked(id, key);
      if (id && is_token(*id)) roles[std::string(name)] = *id;
      const auto role = roles.find(std::string(name));
      if (role == roles.end()) continue;
      const std::string_view text = texts[role->second];
      if (!is_utf8(text)) fail(metadata_.where, "token ", role->second, " is not UTF-8: ", quote(text));
      // A chat template spells those two, so they must be found in a text.
      if (is_added(role->second) || (is_needed && data::tokenizing::looks_like_markup(text)))
        types[role->second] = kControl;
    }
  }

  void read_ends() {
    std::vector<bool> is_end(texts.size());
    const auto add = [&](std::optional<int64_t> id) {
      if (!id || is_end[*id]) return;
      is_end[*id] = true;
      ends.push_back(*id);
    };
    if (roles.contains("eos_token")) add(roles.at("eos_token"));
    for (const char* name : {"eot_token_id", "eom_token_id", "eos_token_ids"}) {
      for (const int64_t id : metadata_.integers(list_key(metadata_, name)).value_or(std::vector<int64_t>()))
        add(checked(id, name));
    }
    for (int64_t id = 0; id < std::ssize(texts); ++id) {
      std::string_view& text = texts[id];
      if (!text.ends_with('>') && !text.ends_with(']')) continue;
      if (types[id] == kUnused && text.starts_with("[PAD")) text = {};
      const bool is_likely = std::ranges::count(kLikelyEnds, text) > 0;
      if (std::ranges::count(kEnds, text) > 0 || (is_likely && types[id] == kControl)) {
        types[id] = kControl;
        add(id);
      } else if (is_likely) {
        types[id] = kUserDefined;
      }
    }
  }

  const Metadata& metadata_;
};

std::optional<PreTokenizerKind> find_pre_tokenizer(const Metadata& metadata) {
  const std::string name = metadata.text(tokenizer_key("pre")).value_or("");
  for (const PreTokenizerKind& kind : pre_tokenizer_kinds()) {
    if (std::ranges::count(kind.names, name.empty() ? "default" : name) > 0) return kind;
  }
  return {};
}

bool adds_bos_by_default(const Metadata& metadata) {
  return metadata.text(tokenizer_key("model")) == "llama" ||
         find_pre_tokenizer(metadata).value_or(PreTokenizerKind()).adds_bos;
}

// llama.cpp puts BOS before a conversation as before any text, so some converters take it out of the template.
std::string with_bos(const std::string& source, std::string_view bos) {
  const bool is_there = source.find("bos_token") != std::string::npos || source.find(bos) != std::string::npos;
  return is_there ? source : "{{ bos_token }}" + source;
}

std::map<std::string, std::string> settings_files(const Metadata& metadata, const Tokens& tokens) {
  // Under this class Transformers leaves the stages as they are.
  Fields config = {{"tokenizer_class", "PreTrainedTokenizerFast"}, {"clean_up_tokenization_spaces", false}};
  for (const auto& [role, text] : tokens.special_tokens()) {
    if (!text.empty()) config.emplace_back(role, text);
  }
  const std::string bos = tokens.special_tokens()["bos_token"];
  const bool adds_bos = !bos.empty() && bos.size() <= data::tokenizing::kLongestToken &&
                        metadata.flag(tokenizer_key("add_bos_token")).value_or(adds_bos_by_default(metadata));
  std::vector<Json> templates;
  for (const auto& [key, value] : metadata.values) {
    const bool is_default = key == kChatTemplateKey;
    if (!is_default && !key.starts_with(concat(kChatTemplateKey, '.'))) continue;
    const std::string source = metadata.required(&Metadata::text, key);
    if (source.find('{') == std::string::npos) continue;  // it only names one that llama.cpp has built in
    const std::string name = is_default ? "default" : key.substr(kChatTemplateKey.size() + 1);
    templates.push_back(Json::object({{"name", name}, {"template", adds_bos ? with_bos(source, bos) : source}}));
  }
  const bool is_plain = templates.size() == 1 && templates[0]["name"] == "default";
  if (!templates.empty())
    config.emplace_back("chat_template", is_plain ? templates[0]["template"] : Json::array(templates));
  return {{"tokenizer_config.json", Json::object(config).indented()}};
}

Fields byte_level_stages(const Metadata& metadata, const Tokens& tokens) {
  const std::optional<PreTokenizerKind> found = find_pre_tokenizer(metadata);
  if (!found) {
    fail(metadata.where, "the pre-tokenizer ", quote(metadata.required(&Metadata::text, tokenizer_key("pre"))),
         " is not supported; wick has ",
         join(pre_tokenizer_kinds(), ", ", [](const PreTokenizerKind& kind) { return join(kind.names, ", "); }));
  }
  const PreTokenizerKind& kind = *found;
  const Json bytes = step("ByteLevel", {{"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}});
  std::vector<Json> steps;
  steps.reserve(kind.patterns.size() + 2);
  for (const std::string& pattern : kind.patterns) {
    steps.push_back(
        step("Split", {{"pattern", Json::object({{"Regex", pattern}})}, {"behavior", "Isolated"}, {"invert", false}}));
  }
  steps.push_back(bytes);
  if (const Json gaps = gap_step(tokens.texts); !gaps.is_null()) steps.push_back(gaps);
  return {{"pre_tokenizer", sequence("pretokenizers", steps)},
          {"model", step("BPE", {{"ignore_merges", kind.ignores_merges}, {"merges", Json::array({})}})},
          {"decoder", bytes}};
}

// The space goes before each stretch of text between added tokens, even if that starts with one.
Fields sentencepiece_stages(const Metadata& metadata, const Tokens& tokens) {
  std::vector<Json> normalizers = {replace(" ", "▁")};
  std::vector<Json> decoders = {replace("▁", " "), step("ByteFallback"), step("Fuse")};
  if (metadata.flag(tokenizer_key("add_space_prefix")).value_or(true)) {
    normalizers.insert(normalizers.begin(), step("Prepend", {{"prepend", "▁"}}));
    decoders.push_back(step("Strip", {{"content", " "}, {"start", 1}, {"stop", 0}}));
  }
  Fields model = {{"byte_fallback", true}};
  if (const auto unknown = tokens.roles.find("unk_token");
      unknown != tokens.roles.end() && !tokens.texts[unknown->second].empty())
    model.emplace_back("unk_token", std::string(tokens.texts[unknown->second]));
  return {{"normalizer", sequence("normalizers", normalizers)},
          {"model", step("BPE", model)},
          {"decoder", sequence("decoders", decoders)}};
}

// Puts BOS before each text and EOS after it, if the file asks for them.
Json post_processor(const Metadata& metadata, const Tokens& tokens) {
  Fields specials;
  const auto is_added = [&](const std::string& role, bool by_default) {
    const std::string key = tokenizer_key("add_" + role);
    const auto found = tokens.roles.find(role);
    const bool has_token = found != tokens.roles.end() && !tokens.texts[found->second].empty();
    if (!metadata.flag(key).value_or(by_default && has_token)) return std::optional<std::string>();
    if (!has_token) fail(metadata.where, quote(key), " is true, and the file has no such token");
    const std::string text(tokens.texts[found->second]);
    specials.emplace_back(
        text, Json::object({{"id", text}, {"ids", Json::array({found->second})}, {"tokens", std::vector{text}}}));
    return std::optional(text);
  };
  const std::optional<std::string> bos = is_added("bos_token", adds_bos_by_default(metadata));
  const std::optional<std::string> eos = is_added("eos_token", false);
  if (specials.empty()) return nullptr;
  std::vector<Json> slots;
  const auto add_text = [&](const char* name, int type_id) {
    const auto add = [&](const char* kind, const std::string& id) {
      slots.push_back(Json::object({{kind, Json::object({{"id", id}, {"type_id", type_id}})}}));
    };
    if (bos) add("SpecialToken", *bos);
    add("Sequence", name);
    if (eos) add("SpecialToken", *eos);
    return Json::array(slots);
  };
  const Json single = add_text("A", 0);
  return step("TemplateProcessing",
              {{"single", single}, {"pair", add_text("B", 1)}, {"special_tokens", Json::object(specials)}});
}

}  // namespace

TextSettings read_text_settings(const Metadata& metadata) {
  if (!metadata.has(tokenizer_key("tokens"))) return {};
  const Tokens tokens(metadata);
  TextSettings settings{.files = settings_files(metadata, tokens), .end_of_text = tokens.ends};
  if (tokens.roles.contains("bos_token")) settings.bos = tokens.roles.at("bos_token");
  return settings;
}

data::Tokenizer read_tokenizer(const Metadata& metadata) {
  const std::string model = metadata.text(tokenizer_key("model")).value_or("none");
  if (model == "none" || model == "no_vocab") fail(metadata.where, "the file has no tokenizer");
  if (model != "gpt2" && model != "llama")
    fail(metadata.where, "the tokenizer model ", quote(model), " is not supported; wick has gpt2 and llama");
  const Tokens tokens(metadata);
  Fields stages;
  std::vector<std::string_view> merges;
  std::vector<float> scores;
  if (model == "gpt2") {
    stages = byte_level_stages(metadata, tokens);
    merges = metadata.required(&Metadata::texts, list_key(metadata, "merges"));
  } else {
    stages = sentencepiece_stages(metadata, tokens);
    scores.resize(tokens.texts.size());
    std::ranges::transform(tokens.one_for_each(&Metadata::reals, "scores"), scores.begin(), [](double score) {
      return static_cast<float>(std::clamp<double>(score, -FLT_MAX, FLT_MAX));
    });
  }
  stages.emplace_back("post_processor", post_processor(metadata, tokens));

  // Parsed again so that messages name the file.
  data::TokenizerLists lists{.stages = Json::parse(Json::object(stages).compact(), metadata.where),
                             .tokens = tokens.texts,
                             .merges = merges,
                             .scores = scores,
                             .roles = tokens.special_tokens(),
                             .files = settings_files(metadata, tokens)};
  for (int64_t id = 0; id < std::ssize(tokens.texts); ++id) {
    if (tokens.is_added(id))
      lists.added.push_back({.content = std::string(tokens.texts[id]), .special = tokens.types[id] != kUserDefined});
  }
  return data::TokenizerContents::make(std::move(lists));
}

}  // namespace wick::gguf
