// Loads a tokenizer, and chains its stages: added tokens, normalizer, pre-tokenizer, model, post-processor and decoder.
#include "wick/data/tokenizer.h"

#include <filesystem>
#include <utility>

#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/contents.h"
#include "data/tokenizer/decoder.h"
#include "data/tokenizer/model.h"
#include "data/tokenizer/normalizer.h"
#include "data/tokenizer/post_processor.h"
#include "data/tokenizer/pre_tokenizer.h"
#include "data/tokenizer/tokenizer_settings.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::data {

using namespace tokenizing;

namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestFile = int64_t{128} << 20;
constexpr const char* kJsonFile = "tokenizer.json";
constexpr const char* kLinesFile = "vocab.txt";

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

fs::path file_in(const fs::path& folder) {
  std::error_code unknown;
  for (const char* name : {kJsonFile, kLinesFile}) {
    if (fs::exists(fs::symlink_status(folder / name, unknown))) return folder / name;
  }
  fail(printable(folder.string()), "the folder has no ", kJsonFile, " and no ", kLinesFile);
}

void check_size(std::string_view what, size_t size) {
  if (size > INT32_MAX) fail("encode", what, " has ", size, " bytes, and the limit is ", INT32_MAX);
}

// Each byte comes from the character that it is part of.
std::vector<SourceRange> own_sources(std::string_view text) {
  check_size("the text", text.size());
  std::vector<SourceRange> sources;
  sources.reserve(text.size());
  for (size_t next = 0; next < text.size();) {
    const auto begin = static_cast<uint32_t>(next);
    next_character(text, next);
    sources.resize(next, {begin, static_cast<uint32_t>(next)});
  }
  return sources;
}

std::vector<SourceRange> in_order(std::vector<ByteRange> ranges, size_t text_size) {
  check_size("the text", text_size);
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<SourceRange> result;
  for (const auto [begin, end] : ranges) {
    if (begin > end || end > text_size) {
      fail("encode_prompt", "the range from ", begin, " to ", end, " is not within the text's ", text_size, " bytes");
    }
    if (begin == end) continue;
    if (result.empty() || result.back().end < begin) result.push_back({static_cast<uint32_t>(begin), 0});
    result.back().end = std::max(result.back().end, static_cast<uint32_t>(end));
  }
  return result;
}

}  // namespace

struct Tokenizer::State {
  struct Added {
    std::string spelling;
    bool special = false;
  };
  struct Token {
    int32_t id;
    SourceRange source;
    int64_t word;
    std::string_view spelling;  // for an added token, with the white space that it swallowed
  };
  using Take = std::function<void(const Token&)>;

  State(const Json& root, Vocabulary tokens, TokenizerSettings read, std::span<const std::string_view> merges = {},
        std::span<const float> scores = {})
      : vocabulary(std::move(tokens)),
        settings(std::move(read)),
        normalizer(settings.stages.normalizer),
        pre_tokenizer(settings.stages.pre_tokenizer,
                      settings.stages.type == "BPE" && !settings.stages.options["byte_fallback"].boolean(false)),
        model(read_model(settings.stages.type, {.vocabulary = vocabulary,
                                                .file = root["model"],
                                                .options = settings.stages.options,
                                                .takes_bytes = pre_tokenizer.gives_bytes(),
                                                .exact_scores = settings.stages.is_rebuilt,
                                                .merges = merges,
                                                .scores = scores})),
        decoder(settings.stages.decoder, settings.cleans_up_spaces),
        size(vocabulary.size()) {
    add_tokens(root.where());
    post_processor = PostProcessor(settings.stages.post_processor, [&](const Json& name, const Json& id) {
      const int32_t found = id.is_null() ? find(name.text()) : kNoToken;
      return found != kNoToken ? found : id.integer(0, size - 1);
    });
    // The stages would keep the whole parsed file alive, and these copies do not.
    const Json& options = settings.stages.options;
    stages = Json::object({{"normalizer", settings.stages.normalizer},
                           {"pre_tokenizer", settings.stages.pre_tokenizer},
                           {"model", Json::object({{"type", settings.stages.type},
                                                   {"byte_fallback", options["byte_fallback"]},
                                                   {"ignore_merges", options["ignore_merges"]}})}});
    settings.stages = {nullptr, nullptr, nullptr, nullptr, nullptr, nullptr};
  }

  void add_tokens(const std::string& where) {
    std::map<std::string_view, const TokenEntry*> entries;
    int32_t next_id = vocabulary.count();
    for (const TokenEntry& item : settings.added) {
      const std::string_view content = item.content;
      if (content.empty()) continue;
      if (content.size() > kLongestToken) fail(where, "an added token has more than ", kLongestToken, " bytes");
      entries[content] = &item;
      // Hugging Face disregards the id in the file, and numbers new tokens from the end of the vocabulary.
      const auto entry = added_ids.emplace(content, vocabulary.find(content)).first;
      if (entry->second == kNoToken) entry->second = next_id++;
      size = std::max<int64_t>(size, entry->second + 1);
    }
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normalized;
    for (const auto& [content, item] : entries) {
      std::optional<Rewrite> storage;
      AddedToken token{.text = std::string(item->normalized ? normalizer.run({content}, storage).text : content),
                       .id = added_ids.find(content)->second,
                       .single_word = item->single_word,
                       .strip_left = item->lstrip,
                       .strip_right = item->rstrip,
                       .is_text = item->special && settings.split_special_tokens};
      // Hugging Face decodes to the normalized text, and then knows a special token only by its original one.
      added[token.id] = {token.text, item->special && token.text == content};
      if (item->special || looks_like_markup(content)) controls.push_back(token.id);
      (item->normalized ? normalized : raw).push_back(std::move(token));
    }
    std::ranges::sort(controls);
    raw_tokens = AddedTokens(std::move(raw));
    normalized_tokens = AddedTokens(std::move(normalized));
  }

  int32_t find(std::string_view token) const {
    const auto found = added_ids.find(token);
    return found != added_ids.end() ? found->second : vocabulary.find(token);
  }

  // The tokens of a text, without the template's. They have their sources only if those are asked for.
  void for_each_token(std::string_view text, const PlainText& plain, bool with_sources, const Take& take) const {
    if (const size_t offset = find_invalid_utf8(text); offset != std::string_view::npos) {
      fail("encode", "the text is not UTF-8 at byte offset ", offset, ": ", quote(text.substr(offset, 16)));
    }
    // Only the sources tell whether a normalizer has removed the start of the text.
    with_sources |= !plain.ranges.empty() || (pre_tokenizer.marks_the_start() && !normalizer.is_empty());
    const std::vector<SourceRange> sources = own_sources(with_sources ? text : "");
    ModelScratch scratch;
    int64_t word_count = 0;
    const PreTokenizer::Visit take_word = [&](const Piece& word) {
      check_size("a word", word.text.size());
      scratch.tokens.clear();
      model->encode(word, plain, scratch);
      for (const auto [id, begin, end] : scratch.tokens) {
        take({id, word.source(begin, end), word_count, vocabulary.spelling(id)});
      }
      ++word_count;
    };
    const std::function<void(int32_t, const Piece&)> take_added = [&](int32_t id, const Piece& match) {
      take({id, match.source(0, match.text.size()), word_count++, match.text});
    };
    raw_tokens.split({text, with_sources ? sources.data() : nullptr, true}, plain, take_added, [&](const Piece& raw) {
      std::optional<Rewrite> storage;
      normalized_tokens.split(normalizer.run(raw, storage), plain, take_added,
                              [&](const Piece& rest) { pre_tokenizer.for_each_word(rest, take_word); });
    });
  }

  void for_each_id(std::string_view text, const PlainText& plain, bool add_special_tokens,
                   const std::function<void(int64_t)>& take) const {
    for (const PostProcessor::Slot& slot : post_processor.single()) {
      if (slot.sequence == 0) for_each_token(text, plain, false, [&](const Token& token) { take(token.id); });
      if (slot.sequence < 0 && add_special_tokens) take(slot.id);
    }
  }

  Encoding tokenize(std::initializer_list<std::string_view> texts, const TokenizeOptions& options) const {
    std::vector<Encoding> parts;
    for (const std::string_view text : texts) {
      Encoding& part = parts.emplace_back();
      for_each_token(text, {}, options.with_offsets, [&](const Token& token) {
        if (options.with_offsets) {
          const ByteRange offsets{token.source.begin, token.source.end};
          part.offsets.push_back(post_processor.trim(offsets, token.spelling, text, part.ids.empty()));
        }
        part.ids.push_back(token.id);
        part.words.push_back(token.word);
      });
    }
    return post_processor.join(parts, options, settings.truncates_left);
  }

  Vocabulary vocabulary;
  TokenizerSettings settings;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  std::unique_ptr<const TokenModel> model;
  PostProcessor post_processor;
  TokenDecoder decoder;
  int64_t size;
  std::map<int64_t, Added> added;
  std::map<std::string, int32_t, std::less<>> added_ids;
  std::vector<int32_t> controls;  // what plain text must not become
  AddedTokens raw_tokens;         // matched before the text is normalized
  AddedTokens normalized_tokens;  // and after
  Json stages = nullptr;          // see TokenizerContents
  std::string file;               // for save(), which must work when the original is gone; none if made from lists
  bool is_lines = false;          // whether that is a vocab.txt
};

Tokenizer::Tokenizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Tokenizer Tokenizer::load(const std::string& path) {
  const fs::path source = is_folder(path) ? file_in(path) : fs::path(path);
  const std::string where = printable(source.string());
  const bool is_lines = source.filename() == kLinesFile;
  std::string file = read_file(source, kLargestFile);
  const Json root = Json::parse(is_lines ? R"({"model": {"type": "WordPiece"}})" : std::string_view(file), where);
  check_model_type(model_type(root["model"]));
  Vocabulary vocabulary = is_lines ? Vocabulary(file, where) : Vocabulary(root["model"]["vocab"]);
  auto state = std::make_shared<State>(root, std::move(vocabulary),
                                       read_settings(root, source, is_lines || source.filename() == kJsonFile));
  state->file = std::move(file);
  state->is_lines = is_lines;
  return Tokenizer(std::move(state));
}

Tokenizer TokenizerContents::make(TokenizerLists lists) {
  const Json& root = lists.stages;
  TokenizerSettings settings{.stages = stages_of(root),
                             .added = std::move(lists.added),
                             .roles = std::move(lists.roles),
                             .max_length = {},
                             .files = std::move(lists.files)};
  auto state = std::make_shared<Tokenizer::State>(root, Vocabulary(lists.tokens, root.where()), std::move(settings),
                                                  lists.merges, lists.scores);
  state->stages = root;
  return Tokenizer(std::move(state));
}

TokenizerContents TokenizerContents::of(const Tokenizer& tokenizer) {
  const Tokenizer::State& state = *tokenizer.state_;
  TokenizerContents contents{.stages = state.stages,
                             .merges = state.model->merges(),
                             .scores = state.model->scores(),
                             .splits_special_tokens = state.settings.split_special_tokens};
  for (int64_t id = 0; id < state.size; ++id) contents.tokens.push_back(state.vocabulary.spelling(id));
  for (const TokenEntry& entry : state.settings.added) {
    if (entry.content.empty()) continue;
    const int32_t id = state.find(entry.content);
    contents.tokens[id] = entry.content;
    contents.added[id] = entry;
  }
  std::vector<int64_t>* side = &contents.before;
  for (const PostProcessor::Slot& slot : state.post_processor.single()) {
    slot.sequence < 0 ? side->push_back(slot.id) : void(side = &contents.after);
  }
  return contents;
}

void Tokenizer::save(const std::string& path) const {
  const bool has_file = state_->is_lines || !state_->file.empty();
  const std::string made = has_file ? "" : TokenizerContents::of(*this).json();
  const std::string& file = has_file ? state_->file : made;
  const fs::path given = path;
  const bool is_usual = given.filename() == kJsonFile || (state_->is_lines && given.filename() == kLinesFile);
  if (!is_usual && !is_folder(given)) {
    if (state_->is_lines) fail(printable(path), "a tokenizer from a ", kLinesFile, " is saved into a folder");
    return write_file(path, file);
  }
  const fs::path folder = is_usual ? given.parent_path() : given;
  for (const auto& [name, bytes] : state_->settings.files) write_file(folder / name, bytes);
  write_file(folder / (state_->is_lines ? kLinesFile : kJsonFile), file);
}

std::vector<int64_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  std::vector<int64_t> ids;
  for_each_id(text, add_special_tokens, [&](int64_t id) { ids.push_back(id); });
  return ids;
}

void Tokenizer::for_each_id(std::string_view text, bool add_special_tokens,
                            const std::function<void(int64_t)>& take) const {
  state_->for_each_id(text, {}, add_special_tokens, take);
}

std::vector<int64_t> Tokenizer::encode_prompt(std::string_view text, const std::vector<ByteRange>& plain,
                                              bool add_special_tokens) const {
  std::vector<int64_t> ids;
  state_->for_each_id(text, {in_order(plain, text.size()), state_->controls}, add_special_tokens,
                      [&](int64_t id) { ids.push_back(id); });
  return ids;
}

Encoding Tokenizer::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return state_->tokenize({text}, options);
}

Encoding Tokenizer::tokenize_pair(std::string_view first, std::string_view second,
                                  const TokenizeOptions& options) const {
  return state_->tokenize({first, second}, options);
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
  const int32_t id = state_->find(token);
  if (id == kNoToken) return std::nullopt;
  return id;
}

std::string_view Tokenizer::spelling(int64_t id) const {
  if (id < 0) return {};
  const auto found = state_->added.find(id);
  return found != state_->added.end() ? found->second.spelling : state_->vocabulary.spelling(id);
}

bool Tokenizer::is_special(int64_t id) const {
  const auto found = state_->added.find(id);
  return found != state_->added.end() && found->second.special;
}

const std::map<std::string, std::string>& Tokenizer::special_tokens() const { return state_->settings.roles; }

std::optional<int64_t> Tokenizer::max_length() const { return state_->settings.max_length; }

TextStream::TextStream(Tokenizer tokenizer, bool skip_special_tokens)
    : tokenizer_(std::move(tokenizer)), skip_special_tokens_(skip_special_tokens) {}

std::string TextStream::add(int64_t id) {
  if (id < 0) fail("decode", "the id ", id, " is negative");
  const std::string_view token = tokenizer_.spelling(id);
  if (token.empty() || (skip_special_tokens_ && tokenizer_.is_special(id))) return "";
  return tokenizer_.state_->decoder.add(token, memories_);
}

std::string TextStream::finish() { return tokenizer_.state_->decoder.finish(memories_); }

}  // namespace wick::data
