// Combines tokenizer_config.json, special_tokens_map.json and added_tokens.json as AutoTokenizer does.
#include "data/tokenizer/tokenizer_settings.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::data::tokenizing {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestFile = int64_t{16} << 20;
constexpr size_t kMostRoles = 256;  // since each token is compared with all

// A JSON object beside the tokenizer. One that is not there is empty.
class Sibling {
 public:
  Sibling(const std::string& tokenizer, const char* name)
      : path_(fs::path(tokenizer).replace_filename(name)), bytes_(read()) {}

  Json parse() const { return Json::parse(bytes_.value_or("{}"), printable(path_)); }
  void keep_in(TokenizerSettings& settings) const {
    if (bytes_) settings.files.emplace(fs::path(path_).filename(), *bytes_);
  }

 private:
  std::optional<std::string> read() const {
    std::error_code unknown;
    if (!fs::exists(fs::symlink_status(path_, unknown))) return std::nullopt;
    return read_file(path_, kLargestFile);
  }

  std::string path_;
  std::optional<std::string> bytes_;
};

// A plain string is a special token.
TokenEntry read_entry(const Json& item, bool is_special = false) {
  if (item.is(JsonKind::kString)) return {.content = std::string(item.text()), .special = true};
  const bool special = is_special || item["special"].boolean(false);
  return {.content = std::string(item["content"].text()),
          .special = special,
          .normalized = item["normalized"].boolean(!special),
          .single_word = item["single_word"].boolean(false),
          .lstrip = item["lstrip"].boolean(false),
          .rstrip = item["rstrip"].boolean(false)};
}

std::vector<Json> items_of(const Json& list) { return list.is_null() ? std::vector<Json>() : list.items(); }

// The file is the model's, and a tokenizer does without it if it is broken.
Json read_model_config(const Sibling& file) {
  try {
    if (Json parsed = file.parse(); parsed.is(JsonKind::kObject)) return parsed;
  } catch (const Error&) {  // as if it were not there
  }
  return Json::object({});
}

// Transformers writes 1e30 for no limit.
std::optional<int64_t> read_max_length(const Json& config) {
  const Json length = config["model_max_length"].is_missing() ? config["max_len"] : config["model_max_length"];
  if (!length.is(JsonKind::kNumber) || length.real() < 1 || length.real() > INT32_MAX) return std::nullopt;
  return static_cast<int64_t>(length.real());
}

// The special tokens: those with a role such as "pad_token", and then the others.
class SpecialTokens {
 public:
  explicit SpecialTokens(const TokenizerClass* type) {
    for (size_t i = 0; i < std::size(kRoles); ++i) {
      roles_.emplace_back(kRoles[i], TokenEntry{.content = std::string(type ? type->tokens[i] : ""), .special = true});
    }
  }

  // A later file wins.
  void read(const Json& file, bool are_special) {
    for (const Json& field : file.fields()) {
      const bool is_token = field.is(JsonKind::kString) || field.is(JsonKind::kObject) || field.is_null();
      if (is_token && field.name().ends_with("_token")) assign(field, are_special);
    }
    const Json extra = file["extra_special_tokens"];
    if (extra.is(JsonKind::kObject)) {
      for (const Json& field : extra.fields()) assign(field, are_special);
    }
    const bool has_list = extra.is(JsonKind::kArray) && !extra.is_empty();
    for (const Json& item : items_of(has_list ? extra : file["additional_special_tokens"])) {
      other_contents_.insert(others_.emplace_back(read_entry(item, are_special)).content);
    }
  }

  bool has_role(const std::string& content) const {
    return std::ranges::any_of(roles_, [&](const auto& role) { return role.second.content == content; });
  }
  bool contains(const std::string& content) const { return has_role(content) || other_contents_.contains(content); }
  std::map<std::string, std::string> by_role() const {
    std::map<std::string, std::string> tokens;
    for (const auto& [role, token] : roles_) {
      if (!token.content.empty()) tokens[role] = token.content;
    }
    return tokens;
  }
  std::vector<TokenEntry> all() const {
    std::vector<TokenEntry> tokens;
    for (const auto& [role, token] : roles_) tokens.emplace_back(token).special = true;
    tokens.insert(tokens.end(), others_.begin(), others_.end());
    return tokens;
  }

 private:
  void assign(const Json& field, bool is_special) {
    auto role = std::ranges::find(roles_, field.name(), &Role::first);
    if (role == roles_.end()) role = roles_.emplace(role, field.name(), TokenEntry());
    if (roles_.size() > kMostRoles) fail(field.where(), "more than ", kMostRoles, " special tokens have a name");
    role->second = field.is_null() ? TokenEntry() : read_entry(field, is_special);
  }

  using Role = std::pair<std::string, TokenEntry>;  // with no content if it is not filled
  std::vector<Role> roles_;
  std::vector<TokenEntry> others_;
  std::set<std::string> other_contents_;
};

// The ids that the files give only put the tokens in order.
using ById = std::map<int64_t, TokenEntry>;

ById read_decoder(const Json& decoder) {
  ById tokens;
  for (const Json& field : decoder.fields()) {
    const std::string_view digits = field.name();
    int64_t id = -1;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), id).ptr != digits.data() + digits.size() ||
        id < 0) {
      fail(decoder.where(), "in \"added_tokens_decoder\", ", quote(digits), " is no id");
    }
    tokens[id] = read_entry(field);
  }
  return tokens;
}

// What stood in place of "added_tokens_decoder" before there was one.
ById read_older_tokens(const Json& ids, const Json& root, const SpecialTokens& specials) {
  ById tokens;
  for (const Json& field : ids.fields()) {
    const std::string content(field.name());
    const bool special = specials.contains(content);
    tokens[field.integer(0, INT32_MAX)] = {.content = content, .special = special, .normalized = !special};
  }
  for (const Json& item : items_of(root["added_tokens"])) {
    if (!item["id"].is_null()) tokens[item["id"].integer(0, INT32_MAX)] = read_entry(item);
  }
  return tokens;
}

void add_tokens(std::vector<TokenEntry>& added, const ById& listed, const SpecialTokens& specials) {
  std::set<std::string> present;
  for (const TokenEntry& token : added) present.insert(token.content);
  for (const auto& [id, token] : listed) {
    present.insert(token.content);
    added.emplace_back(token).special |= specials.has_role(token.content);
  }
  for (const TokenEntry& token : specials.all()) {
    if (present.insert(token.content).second) added.push_back(token);
  }
}

}  // namespace

TokenizerSettings read_settings(const Json& root, const std::string& path, bool has_siblings) {
  TokenizerSettings settings{.stages = stages_of(root)};
  for (const Json& item : items_of(root["added_tokens"])) settings.added.push_back(read_entry(item));
  settings.truncates_left = root.has("truncation") && root["truncation"]["direction"] == "Left";
  if (!has_siblings) return settings;
  const Sibling model(path, "config.json");
  const Sibling config_file(path, "tokenizer_config.json");
  const Sibling roles(path, "special_tokens_map.json");
  const Sibling ids(path, "added_tokens.json");
  for (const Sibling* file : {&config_file, &roles, &ids}) file->keep_in(settings);
  const Json config = config_file.parse();
  settings.max_length = read_max_length(config);
  settings.split_special_tokens = config["split_special_tokens"].boolean(false);
  settings.cleans_up_spaces = config["clean_up_tokenization_spaces"].boolean(false) && settings.stages.type != "BPE";
  if (config.has("truncation_side")) settings.truncates_left = config["truncation_side"] == "left";

  const TokenizerClass* type = find_class(root, config, read_model_config(model));
  if (!type && settings.files.empty()) return settings;
  SpecialTokens specials(type);
  specials.read(config, false);
  const Json decoder = config["added_tokens_decoder"];
  if (decoder.is_null()) specials.read(roles.parse(), true);
  settings.roles = specials.by_role();
  if (type) {
    settings.added.clear();
    settings.stages.is_rebuilt = true;
    type->rebuild(config, settings.roles, settings.stages);
  }
  add_tokens(settings.added, decoder.is_null() ? read_older_tokens(ids.parse(), root, specials) : read_decoder(decoder),
             specials);
  return settings;
}

}  // namespace wick::data::tokenizing
