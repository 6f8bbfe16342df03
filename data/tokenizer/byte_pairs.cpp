// Byte-pair encoding: merges the bytes or characters of a word in the order of their ranks.
#include <bit>
#include <bitset>
#include <optional>
#include <tuple>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/model.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data::tokenizing {
namespace {

// From this many symbols on, a word is cut where no merge reaches across. To SentencePiece a whole text is one word.
constexpr size_t kShortRun = 16;

struct Merge {
  int32_t left = kNoToken;
  int32_t right = kNoToken;
  int32_t merged = kNoToken;
  uint32_t rank = 0;
};

// The pairs of bytes that some merge brings together.
using Seams = std::bitset<256 * 256>;

size_t seam(char before, char after) {
  return static_cast<unsigned char>(before) * 256U + static_cast<unsigned char>(after);
}

void add_symbol(const WordToken& token, ModelScratch& scratch) {
  const auto position = static_cast<int32_t>(scratch.symbols.size());
  scratch.symbols.push_back({token, position - 1, position + 1});
}

// The symbols form a linked list and the possible merges a heap, so that a word of n bytes takes n log n steps.
// `find` gives the Merge of two neighbours.
template <class Find>
void merge_symbols(const Piece& word, const PlainText& plain, ModelScratch& scratch, const Find& find) {
  auto& symbols = scratch.symbols;
  auto& queue = scratch.queue;
  const auto end = static_cast<int32_t>(symbols.size());
  const auto is_later = [](const auto& one, const auto& other) { return one.order > other.order; };
  const auto merge_at = [&](int32_t position) {
    if (position < 0 || symbols[position].token.id == kNoToken || symbols[position].next == end) return Merge{};
    const WordToken& left = symbols[position].token;
    const WordToken& right = symbols[symbols[position].next].token;
    const Merge merge = find(left, right);
    const bool is_allowed = plain.allows(merge.merged, word, left.begin, right.end) ||
                            previous_character(word.text, right.end) == left.begin;
    return is_allowed ? merge : Merge{};
  };
  const auto offer = [&](int32_t position) {
    const Merge merge = merge_at(position);
    if (merge.merged == kNoToken) return;
    queue.push_back({uint64_t{merge.rank} << 32 | static_cast<uint32_t>(position), merge.merged});
    std::push_heap(queue.begin(), queue.end(), is_later);
  };
  for (int32_t position = 0; position < end; ++position) offer(position);
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end(), is_later);
    const auto position = static_cast<int32_t>(queue.back().order);
    const int32_t merged = queue.back().merged;
    queue.pop_back();
    if (merge_at(position).merged != merged) continue;  // another merge took one of the two first
    ModelScratch::Symbol& left = symbols[position];
    ModelScratch::Symbol& right = symbols[left.next];
    left.token = {merged, left.token.begin, right.token.end};
    left.next = right.next;
    right.token.id = kNoToken;
    if (left.next != end) symbols[left.next].previous = position;
    offer(left.previous);
    offer(position);
  }
  for (const ModelScratch::Symbol& symbol : symbols) {
    if (symbol.token.id != kNoToken) scratch.tokens.push_back(symbol.token);
  }
  symbols.clear();
}

std::vector<TokenPair> pairs_of(const std::vector<Merge>& merges) {
  std::vector<TokenPair> pairs;
  pairs.reserve(merges.size());
  for (const Merge& merge : merges) pairs.emplace_back(merge.left, merge.right);
  return pairs;
}

using Parts = std::pair<std::string_view, std::string_view>;

Parts merge_parts(std::string_view text, uint32_t rank, const std::string& where) {
  const size_t space = text.find(' ');
  if (space == std::string_view::npos || text.find(' ', space + 1) != std::string_view::npos)
    fail(where, "merge ", rank + 1, " is not a pair of tokens");
  return {text.substr(0, space), text.substr(space + 1)};
}

// A merge is "a b" or ["a", "b"].
Parts merge_parts(const Json& merge, uint32_t rank) {
  if (!merge.is(JsonKind::kArray)) return merge_parts(merge.text(), rank, merge.where());
  const std::vector<Json> parts = merge.items();
  if (parts.size() != 2) fail(merge.where(), "merge ", rank + 1, " is not a pair of tokens");
  return {parts[0].text(), parts[1].text()};
}

class BytePairs final : public TokenModel {
 public:
  explicit BytePairs(const ModelSource& source);

  void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const override;
  std::vector<TokenPair> merges() const override;

 private:
  struct ListedMerge {
    Parts parts;
    uint32_t rank;
  };

  void read_merges(const ModelSource& source);
  void add_merges(std::span<const ListedMerge> batch, const std::string& where);
  size_t first_slot(int32_t left, int32_t right) const;
  // Where a merge is in the table, or else the free place where it belongs.
  size_t merge_slot(int32_t left, int32_t right) const;
  // The two bytes that meet between two tokens.
  size_t seam_between(int32_t left, int32_t right) const;
  int32_t find_word(std::string_view word, std::string& spelling) const;

  const Vocabulary& vocabulary_;
  std::vector<Merge> merges_;  // a hash table
  Seams seams_;
  std::array<int32_t, 256> byte_ids_{};  // of symbols that are one byte
  ByteFallback fallback_;
  int32_t unknown_ = kNoToken;
  bool takes_bytes_;
  bool fuse_unknown_;
  bool ignore_merges_;  // a word that is a token is taken whole
};

BytePairs::BytePairs(const ModelSource& source)
    : vocabulary_(source.vocabulary),
      fallback_(source),
      takes_bytes_(source.takes_bytes),
      fuse_unknown_(source.options["fuse_unk"].boolean(false)),
      ignore_merges_(source.options["ignore_merges"].boolean(false)) {
  const Json& options = source.options;
  if (options.has("dropout") && options["dropout"].real() != 0) options["dropout"].refuse_as("dropout");
  for (const char* name : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (options.has(name) && !options[name].text().empty()) options[name].refuse_as(name);
  }
  read_merges(source);
  bool has_all_bytes = true;
  for (int byte = 0; byte < 256; ++byte) {
    std::string character;
    append_character(character, takes_bytes_ ? byte_character(static_cast<unsigned char>(byte)) : byte);
    byte_ids_[byte] = vocabulary_.find(character);
    has_all_bytes &= (takes_bytes_ ? byte_ids_[byte] : fallback_.id(static_cast<char>(byte))) != kNoToken;
  }
  if (options.has("unk_token") && !has_all_bytes) unknown_ = read_unknown_token(source);
}

void BytePairs::read_merges(const ModelSource& source) {
  const std::string& where = source.file.where();
  const std::vector<Json> items = source.file["merges"].items();
  merges_.resize(table_size(items.size() + source.merges.size()));
  std::vector<ListedMerge> batch;
  const auto add = [&](const Parts& parts, uint32_t rank) {
    batch.push_back({parts, rank});
    if (batch.size() < Vocabulary::kBatch / 3) return;
    add_merges(batch, where);
    batch.clear();
  };
  uint32_t rank = 0;
  for (const Json& item : items) {
    if (item.is(JsonKind::kString) && item.text().starts_with("#version")) continue;  // the header of a merges.txt
    add(merge_parts(item, rank), rank);
    ++rank;
  }
  // Of a merge that comes twice, Hugging Face takes the later rank, and llama.cpp the earlier.
  for (rank = static_cast<uint32_t>(source.merges.size()); rank-- > 0;)
    add(merge_parts(source.merges[rank], rank, where), rank);
  add_merges(batch, where);
}

// Loading waits mostly for cache misses in the two hash tables, and those of a batch overlap.
void BytePairs::add_merges(std::span<const ListedMerge> batch, const std::string& where) {
  size_t bytes = 0;
  for (const auto& [parts, rank] : batch) bytes += parts.first.size() + parts.second.size();
  std::string joined(bytes, '\0');
  std::array<std::string_view, Vocabulary::kBatch> tokens;  // the two parts of each merge, and its result
  size_t count = 0;
  char* end = joined.data();
  for (const auto& [parts, rank] : batch) {
    char* start = end;
    end = std::ranges::copy(parts.second, std::ranges::copy(parts.first, start).out).out;
    for (const std::string_view token : {parts.first, parts.second, std::string_view(start, end)})
      tokens[count++] = token;
  }
  std::array<int32_t, Vocabulary::kBatch> ids{};
  vocabulary_.find(std::span(tokens).first(count), ids);
  for (size_t i = 0; i < count; ++i) {
    if (ids[i] == kNoToken)
      fail(where, "merge ", batch[i / 3].rank + 1, " needs ", quote(tokens[i]), ", which is not a token");
  }
  for (size_t i = 0; i < count; i += 3) __builtin_prefetch(&merges_[first_slot(ids[i], ids[i + 1])]);
  for (size_t i = 0; i < count; i += 3) {
    merges_[merge_slot(ids[i], ids[i + 1])] = {ids[i], ids[i + 1], ids[i + 2], batch[i / 3].rank};
    seams_.set(seam_between(ids[i], ids[i + 1]));
  }
}

std::vector<TokenPair> BytePairs::merges() const {
  std::vector<Merge> merges = merges_;
  std::erase_if(merges, [](const Merge& merge) { return merge.merged == kNoToken; });
  std::ranges::sort(merges, {}, &Merge::rank);
  return pairs_of(merges);
}

size_t BytePairs::first_slot(int32_t left, int32_t right) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return (static_cast<uint64_t>(left) * kMostTokens + right) * kGoldenRatio >> 36 & (merges_.size() - 1);
}

size_t BytePairs::merge_slot(int32_t left, int32_t right) const {
  for (size_t slot = first_slot(left, right);; ++slot) {
    slot &= merges_.size() - 1;
    const Merge& merge = merges_[slot];
    if (merge.merged == kNoToken || (merge.left == left && merge.right == right)) return slot;
  }
}

size_t BytePairs::seam_between(int32_t left, int32_t right) const {
  const std::string_view before = vocabulary_.spelling(left);
  const std::string_view after = vocabulary_.spelling(right);
  return before.empty() || after.empty() ? 0 : seam(before.back(), after.front());
}

int32_t BytePairs::find_word(std::string_view word, std::string& spelling) const {
  if (word.size() > vocabulary_.longest()) return kNoToken;
  if (!takes_bytes_) return vocabulary_.find(word);
  spelling.clear();
  for (const char byte : word) append_character(spelling, byte_character(byte));
  return vocabulary_.find(spelling);
}

void BytePairs::encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
  const std::string_view text = word.text;
  if (const int32_t id = ignore_merges_ ? find_word(text, scratch.spelling) : kNoToken;
      id != kNoToken && plain.allows(id, word, 0, text.size())) {
    return scratch.tokens.push_back({id, 0, static_cast<uint32_t>(text.size())});
  }
  const auto& symbols = scratch.symbols;
  const auto find = [&](const WordToken& left, const WordToken& right) {
    return merges_[merge_slot(left.id, right.id)];
  };
  const auto add = [&](const WordToken& token) {
    if (symbols.size() >= kShortRun && !seams_[seam_between(symbols.back().token.id, token.id)]) {
      merge_symbols(word, plain, scratch, find);
    }
    add_symbol(token, scratch);
  };
  // With no unk token a symbol that has no id is dropped, and its neighbours may then merge, as in Hugging Face.
  std::optional<WordToken> unknown;
  const auto end_unknown = [&] {
    if (unknown) add(*unknown);
    unknown.reset();
  };
  for (size_t next = 0; next < text.size();) {
    const auto begin = static_cast<uint32_t>(next);
    takes_bytes_ ? void(++next) : void(next_character(text, next));
    const auto end = static_cast<uint32_t>(next);
    const std::string_view symbol = text.substr(begin, end - begin);
    const int32_t id = symbol.size() == 1 ? byte_ids_[static_cast<unsigned char>(symbol[0])] : vocabulary_.find(symbol);
    if (id != kNoToken) {
      end_unknown();
      add({id, begin, end});
    } else if (fallback_.covers(symbol)) {
      for (const char byte : symbol) add({fallback_.id(byte), begin, end});
    } else if (unknown && fuse_unknown_) {
      unknown->end = end;
    } else if (unknown_ != kNoToken) {
      end_unknown();
      unknown = {unknown_, begin, end};
    }
  }
  end_unknown();
  merge_symbols(word, plain, scratch, find);
}

// SentencePiece's BPE has no list of merges. Any two neighbours that spell a token merge, the highest score first.
class ScoredPairs final : public TokenModel {
 public:
  explicit ScoredPairs(const ModelSource& source);

  void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const override;
  std::vector<TokenPair> merges() const override;
  std::span<const float> scores() const override { return scores_; }

 private:
  // A character that is no token. It may yet become part of one.
  static constexpr int32_t kStray = kMostTokens;

  // The bits of a float rise with its magnitude, so this falls as the score rises. Adding 0 turns -0 into 0.
  uint32_t rank(int32_t id) const {
    const auto bits = std::bit_cast<uint32_t>(scores_[id] + 0.0F);
    return bits > INT32_MAX ? bits : INT32_MAX - bits;
  }
  void spell_strays(std::string_view text, size_t first, std::vector<WordToken>& tokens) const;

  const Vocabulary& vocabulary_;
  std::vector<float> scores_;
  Seams seams_;
  ByteFallback fallback_;
  int32_t unknown_;
};

ScoredPairs::ScoredPairs(const ModelSource& source)
    : vocabulary_(source.vocabulary),
      scores_(source.scores.begin(), source.scores.end()),
      fallback_(source),
      unknown_(source.options.has("unk_token") ? read_unknown_token(source) : kNoToken) {
  if (vocabulary_.longest() > kLongestToken)
    fail(source.file.where(), "a SentencePiece token has more than ", kLongestToken, " bytes");
  for (int32_t id = 0; id < vocabulary_.size(); ++id) {
    const std::string_view token = vocabulary_.spelling(id);
    for (size_t i = 1; i < token.size(); ++i) seams_.set(seam(token[i - 1], token[i]));
  }
}

void ScoredPairs::encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
  const std::string_view text = word.text;
  const auto find = [&](const WordToken& left, const WordToken& right) {
    const int32_t id = vocabulary_.find(text.substr(left.begin, right.end - left.begin));
    return id == kNoToken ? Merge{} : Merge{.merged = id, .rank = rank(id)};
  };
  const size_t first = scratch.tokens.size();
  for (size_t next = 0; next < text.size();) {
    const auto begin = static_cast<uint32_t>(next);
    if (scratch.symbols.size() >= kShortRun && !seams_[seam(text[begin - 1], text[begin])])
      merge_symbols(word, plain, scratch, find);
    next_character(text, next);
    const int32_t id = vocabulary_.find(text.substr(begin, next - begin));
    add_symbol({id == kNoToken ? kStray : id, begin, static_cast<uint32_t>(next)}, scratch);
  }
  merge_symbols(word, plain, scratch, find);
  spell_strays(text, first, scratch.tokens);
}

void ScoredPairs::spell_strays(std::string_view text, size_t first, std::vector<WordToken>& tokens) const {
  const auto stray =
      std::ranges::find(tokens.begin() + static_cast<ptrdiff_t>(first), tokens.end(), kStray, &WordToken::id);
  const std::vector<WordToken> rest(stray, tokens.end());
  tokens.erase(stray, tokens.end());
  for (const auto [id, begin, end] : rest) {
    const std::string_view bytes = text.substr(begin, end - begin);
    if (id != kStray) {
      tokens.push_back({id, begin, end});
    } else if (fallback_.covers(bytes)) {
      for (const char byte : bytes) tokens.push_back({fallback_.id(byte), begin, end});
    } else if (unknown_ != kNoToken) {
      tokens.push_back({unknown_, begin, end});
    }
  }
}

// Each way to cut a token into two. Of equal scores, which runs of spaces have, the leftmost pair merges first. A list
// comes closest to that if it has the longer left parts first.
std::vector<TokenPair> ScoredPairs::merges() const {
  std::vector<Merge> merges;
  for (int32_t id = 0; id < vocabulary_.size(); ++id) {
    const std::string_view token = vocabulary_.spelling(id);
    for (size_t cut = 1; cut < token.size(); ++cut) {
      const int32_t left = is_continuation(token[cut]) ? kNoToken : vocabulary_.find(token.substr(0, cut));
      const int32_t right = left == kNoToken ? kNoToken : vocabulary_.find(token.substr(cut));
      if (right != kNoToken) merges.push_back({left, right, id, rank(id)});
    }
  }
  std::ranges::sort(merges, {}, [&](const Merge& merge) {
    const auto size = [&](int32_t id) { return std::ssize(vocabulary_.spelling(id)); };
    return std::tuple(merge.rank, -size(merge.left), -size(merge.right), merge.merged);
  });
  return pairs_of(merges);
}

}  // namespace

std::unique_ptr<const TokenModel> read_byte_pairs(const ModelSource& source) {
  if (!source.scores.empty()) return std::make_unique<ScoredPairs>(source);
  return std::make_unique<BytePairs>(source);
}

}  // namespace wick::data::tokenizing
