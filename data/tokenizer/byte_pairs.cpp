// Byte-pair encoding: merges the bytes or characters of a word in the order of their ranks.
#include <bitset>
#include <optional>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/model.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data::tokenizing {
namespace {

// From this many symbols on, a word is cut where no merge reaches across. To SentencePiece a whole text is one word.
constexpr size_t kShortRun = 16;

// A merge is "a b" or ["a", "b"].
std::pair<std::string_view, std::string_view> merge_parts(const Json& merge, uint32_t rank) {
  if (merge.is(JsonKind::kArray)) {
    const std::vector<Json> parts = merge.items();
    if (parts.size() == 2) return {parts[0].text(), parts[1].text()};
  } else if (const std::string_view text = merge.text(); std::ranges::count(text, ' ') == 1) {
    return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
  }
  fail(merge.where(), "merge ", rank + 1, " is not a pair of tokens");
}

class BytePairs final : public TokenModel {
 public:
  explicit BytePairs(const ModelSource& source);

  void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const override;

 private:
  struct Merge {
    int32_t left = kNoToken;
    int32_t right = kNoToken;
    int32_t merged = kNoToken;
    uint32_t rank = 0;
  };

  void read_merges(const Json& merges);
  // Where a merge is in the table, or else the free place where it belongs.
  size_t merge_slot(int32_t left, int32_t right) const;
  // The two bytes that meet between two tokens.
  size_t seam(int32_t left, int32_t right) const;
  int32_t find_word(std::string_view word, std::string& spelling) const;
  void merge_symbols(const Piece& word, const PlainText& plain, ModelScratch& scratch) const;

  const Vocabulary& vocabulary_;
  std::vector<Merge> merges_;            // a hash table
  std::bitset<256 * 256> seams_;         // those that some merge closes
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
  read_merges(source.file["merges"]);
  bool has_all_bytes = true;
  for (int byte = 0; byte < 256; ++byte) {
    std::string character;
    append_character(character, takes_bytes_ ? byte_character(static_cast<unsigned char>(byte)) : byte);
    byte_ids_[byte] = vocabulary_.find(character);
    has_all_bytes &= (takes_bytes_ ? byte_ids_[byte] : fallback_.id(static_cast<char>(byte))) != kNoToken;
  }
  if (options.has("unk_token") && !has_all_bytes) unknown_ = read_unknown_token(source);
}

void BytePairs::read_merges(const Json& merges) {
  const std::vector<Json> items = merges.items();
  merges_.resize(table_size(items.size()));
  std::string joined;
  uint32_t rank = 0;
  for (const Json& item : items) {
    if (item.is(JsonKind::kString) && item.text().starts_with("#version")) continue;  // the header of a merges.txt
    const auto id_of = [&](std::string_view token) {
      const int32_t id = vocabulary_.find(token);
      if (id == kNoToken) fail(item.where(), "merge ", rank + 1, " needs ", quote(token), ", which is not a token");
      return id;
    };
    const auto [left, right] = merge_parts(item, rank);
    const Merge merge{id_of(left), id_of(right), id_of(joined.assign(left).append(right)), rank};
    merges_[merge_slot(merge.left, merge.right)] = merge;
    seams_.set(seam(merge.left, merge.right));
    ++rank;
  }
}

size_t BytePairs::merge_slot(int32_t left, int32_t right) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  for (size_t slot = (static_cast<uint64_t>(left) * kMostTokens + right) * kGoldenRatio >> 36;; ++slot) {
    slot &= merges_.size() - 1;
    const Merge& merge = merges_[slot];
    if (merge.merged == kNoToken || (merge.left == left && merge.right == right)) return slot;
  }
}

size_t BytePairs::seam(int32_t left, int32_t right) const {
  const std::string_view before = vocabulary_.spelling(left);
  const std::string_view after = vocabulary_.spelling(right);
  if (before.empty() || after.empty()) return 0;
  return static_cast<unsigned char>(before.back()) * 256U + static_cast<unsigned char>(after.front());
}

int32_t BytePairs::find_word(std::string_view word, std::string& spelling) const {
  if (word.size() > vocabulary_.longest()) return kNoToken;
  if (!takes_bytes_) return vocabulary_.find(word);
  spelling.clear();
  for (const char byte : word) append_character(spelling, byte_character(byte));
  return vocabulary_.find(spelling);
}

// The symbols form a linked list and the possible merges a heap, so that a word of n bytes takes n log n steps.
void BytePairs::merge_symbols(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
  auto& symbols = scratch.symbols;
  auto& queue = scratch.queue;
  const auto end = static_cast<int32_t>(symbols.size());
  const auto is_later = [](const auto& one, const auto& other) { return one.order > other.order; };
  const auto merge_at = [&](int32_t position) {
    if (position < 0 || symbols[position].token.id == kNoToken || symbols[position].next == end) return Merge{};
    const WordToken& left = symbols[position].token;
    const WordToken& right = symbols[symbols[position].next].token;
    const Merge& merge = merges_[merge_slot(left.id, right.id)];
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

void BytePairs::encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
  const std::string_view text = word.text;
  if (const int32_t id = ignore_merges_ ? find_word(text, scratch.spelling) : kNoToken;
      id != kNoToken && plain.allows(id, word, 0, text.size())) {
    return scratch.tokens.push_back({id, 0, static_cast<uint32_t>(text.size())});
  }
  auto& symbols = scratch.symbols;
  const auto add = [&](const WordToken& token) {
    if (symbols.size() >= kShortRun && !seams_[seam(symbols.back().token.id, token.id)]) {
      merge_symbols(word, plain, scratch);
    }
    const auto position = static_cast<int32_t>(symbols.size());
    symbols.push_back({token, position - 1, position + 1});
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
  merge_symbols(word, plain, scratch);
}

}  // namespace

std::unique_ptr<const TokenModel> read_byte_pairs(const ModelSource& source) {
  return std::make_unique<BytePairs>(source);
}

}  // namespace wick::data::tokenizing
