// Reads the four forms of a vocabulary.
#include "data/tokenizer/vocabulary.h"

#include "data/tokenizer/characters.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data::tokenizing {

Vocabulary::Vocabulary(const Json& vocab) {
  const bool has_scores = vocab.is(JsonKind::kArray);
  const std::vector<Json> tokens = has_scores ? vocab.items() : vocab.fields();
  reserve(tokens.size(), vocab.where());
  for (const Json& token : tokens) {
    if (has_scores) {
      const std::vector<Json> parts = token.items();
      if (parts.size() != 2) fail(vocab.where(), "entry ", size() + 1, " of \"vocab\" is not a token and its score");
      add(parts[0].text(), size());
      continue;
    }
    const auto id = static_cast<int32_t>(token.integer(0, kMostTokens - 1));
    if (!spelling(id).empty()) {
      fail(token.where(), "the tokens ", quote(spelling(id)), " and ", quote(token.name()), " both have the id ", id);
    }
    add(token.name(), id);
  }
  if (has_scores) count_ = size();
  spellings_.shrink_to_fit();
}

Vocabulary::Vocabulary(std::string_view lines, const std::string& where) {
  if (const size_t offset = find_invalid_utf8(lines); offset != std::string_view::npos) {
    fail(where, "line ", 1 + std::ranges::count(lines.substr(0, offset), '\n'), " is not UTF-8");
  }
  if (lines.starts_with("\uFEFF")) lines.remove_prefix(3);
  reserve(1 + std::ranges::count(lines, '\n'), where);
  while (!lines.empty()) {
    const size_t length = std::min(lines.find('\n'), lines.size());
    size_t end = 0;  // without white space
    for (size_t next = 0; next < length;) {
      if (!is_white_space(next_character(lines, next))) end = next;
    }
    add(lines.substr(0, end), size());
    lines.remove_prefix(std::min(length + 1, lines.size()));
  }
}

Vocabulary::Vocabulary(std::span<const std::string_view> tokens, const std::string& where) {
  reserve(tokens.size(), where);
  size_t bytes = 0;
  for (const std::string_view token : tokens) bytes += token.size();
  spellings_.reserve(bytes);
  for (int32_t id = 0; id < std::ssize(tokens); ++id) {
    const std::string_view token = tokens[id];
    if (token.empty()) continue;
    if (!is_utf8(token)) fail(where, "token ", id, " is not UTF-8: ", quote(token));
    const int32_t count = count_;
    add(token, id);
    if (count_ == count)
      fail(where, "the tokens ", std::ranges::find(tokens, token) - tokens.begin(), " and ", id, " are both ",
           quote(token));
  }
}

void Vocabulary::reserve(size_t tokens, const std::string& where) {
  if (tokens > kMostTokens) fail(where, "the vocabulary has more than ", kMostTokens, " tokens");
  table_.assign(table_size(tokens + tokens / 2), kNoToken);
  spans_.reserve(tokens);
}

void Vocabulary::add(std::string_view spelling, int32_t id) {
  if (id >= size()) spans_.resize(id + 1);
  spans_[id] = {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(spelling.size())};
  spellings_ += spelling;
  longest_ = std::max(longest_, spelling.size());
  const size_t hashed = hash(spelling);
  int32_t& entry = table_[slot(spelling, hashed)];
  count_ += entry == kNoToken;
  entry = tag(hashed) | id;
}

size_t Vocabulary::probe(size_t slot, size_t hash) const {
  for (;; ++slot) {
    slot &= table_.size() - 1;
    if (table_[slot] == kNoToken || (table_[slot] & -kMostTokens) == tag(hash)) return slot;
  }
}

size_t Vocabulary::slot(std::string_view spelling, size_t hash) const {
  for (size_t slot = hash;; ++slot) {
    slot = probe(slot, hash);
    if (table_[slot] == kNoToken || this->spelling(id_in(table_[slot])) == spelling) return slot;
  }
}

// Each pass prefetches what the next one reads: the table, the spans, and the spellings.
void Vocabulary::find(std::span<const std::string_view> spellings, std::span<int32_t> ids) const {
  size_t hashes[kBatch];
  for (size_t i = 0; i < spellings.size(); ++i) {
    hashes[i] = hash(spellings[i]);
    __builtin_prefetch(&table_[hashes[i] & (table_.size() - 1)]);
  }
  for (size_t i = 0; i < spellings.size(); ++i) {
    ids[i] = id_in(table_[probe(hashes[i], hashes[i])]);
    if (ids[i] != kNoToken) __builtin_prefetch(&spans_[ids[i]]);
  }
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (ids[i] != kNoToken) __builtin_prefetch(spelling(ids[i]).data());
  }
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (ids[i] != kNoToken && spelling(ids[i]) != spellings[i]) ids[i] = find(spellings[i]);
  }
}

}  // namespace wick::data::tokenizing
