// Reads a BPE model, and merges the bytes of a word in the order of their ranks.
#include "data/tokenizer/byte_pairs.h"

#include <algorithm>
#include <bit>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

// The visible characters of Latin-1 spell themselves, and the other 68 bytes take the characters from U+0100 on.
struct Alphabet {
  std::array<int16_t, 256> character_of{};
  std::array<int16_t, 256 + 68> byte_of{};  // or -1
};

constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.byte_of.fill(-1);
  int16_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    alphabet.character_of[byte] = is_visible ? byte : spare++;
    alphabet.byte_of[alphabet.character_of[byte]] = byte;
  }
  return alphabet;
}();

size_t table_size(size_t entries) { return std::bit_ceil(entries + entries / 2 + 1); }

void refuse_other_models(const Json& model) {
  // The oldest files name no type.
  const Json type = model["type"];
  if (!type.is_null() && type.text() != "BPE") type.refuse_as("the model type", "wick has byte-level BPE");
  if (model["byte_fallback"].boolean(false)) {
    model["byte_fallback"].refuse_as("byte_fallback", "wick has byte-level BPE, not SentencePiece's");
  }
  if (model.has("dropout") && model["dropout"].real() != 0) model["dropout"].refuse_as("dropout");
  for (const char* name : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[name].is_null() && !model[name].text().empty()) model[name].refuse_as(name);
  }
}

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

}  // namespace

void append_token_bytes(std::string& bytes, std::string_view spelling) {
  const size_t start = bytes.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const auto code = static_cast<size_t>(take_code_point(rest));
    if (code >= kAlphabet.byte_of.size() || kAlphabet.byte_of[code] < 0) {
      bytes.resize(start);
      bytes += spelling;
      return;
    }
    bytes += static_cast<char>(kAlphabet.byte_of[code]);
  }
}

BytePairs::BytePairs(const Json& model) {
  refuse_other_models(model);
  fuse_unknown_ = model["fuse_unk"].boolean(false);
  ignore_merges_ = model["ignore_merges"].boolean(false);
  read_vocabulary(model["vocab"]);
  read_merges(model["merges"]);
  for (int byte = 0; byte < 256; ++byte) {
    std::string character;
    append_character(character, kAlphabet.character_of[byte]);
    byte_ids_[byte] = find(character);
  }
  if (const Json unknown = model["unk_token"]; !unknown.is_null() && std::ranges::count(byte_ids_, kNoToken) > 0) {
    unknown_ = find(unknown.text());
    if (unknown_ == kNoToken) fail(model.where(), "the vocabulary lacks its unk_token ", quote(unknown.text()));
  }
}

void BytePairs::read_vocabulary(const Json& vocabulary) {
  const std::vector<Json> tokens = vocabulary.fields();
  id_table_.assign(table_size(tokens.size()), kNoToken);
  spans_.reserve(tokens.size());
  for (const Json& token : tokens) {
    const auto id = static_cast<int32_t>(token.integer(0, kMostTokens - 1));
    if (!spelling(id).empty()) {
      fail(token.where(), "the tokens ", quote(spelling(id)), " and ", quote(token.name()), " both have the id ", id);
    }
    if (id >= size()) spans_.resize(id + 1);
    spans_[id] = {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(token.name().size())};
    spellings_ += token.name();
    id_table_[id_slot(token.name())] = id;
    ++count_;
  }
  spellings_.shrink_to_fit();
}

void BytePairs::read_merges(const Json& merges) {
  const std::vector<Json> items = merges.items();
  merge_table_.resize(table_size(items.size()));
  std::string joined;
  uint32_t rank = 0;
  for (const Json& item : items) {
    if (item.is(JsonKind::kString) && item.text().starts_with("#version")) continue;  // the header of a merges.txt
    const auto id_of = [&](std::string_view token) {
      const int32_t id = find(token);
      if (id == kNoToken) fail(item.where(), "merge ", rank + 1, " needs ", quote(token), ", which is not a token");
      return id;
    };
    const auto [left, right] = merge_parts(item, rank);
    const Merge merge{id_of(left), id_of(right), id_of(joined.assign(left).append(right)), rank};
    merge_table_[merge_slot(merge.left, merge.right)] = merge;
    ++rank;
  }
}

std::string_view BytePairs::spelling(int64_t id) const {
  if (id >= size()) return {};
  return {spellings_.data() + spans_[id].start, spans_[id].size};
}

size_t BytePairs::id_slot(std::string_view spelling) const {
  for (size_t slot = std::hash<std::string_view>()(spelling);; ++slot) {
    slot &= id_table_.size() - 1;
    if (id_table_[slot] == kNoToken || this->spelling(id_table_[slot]) == spelling) return slot;
  }
}

size_t BytePairs::merge_slot(int32_t left, int32_t right) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  for (size_t slot = (static_cast<uint64_t>(left) * kMostTokens + right) * kGoldenRatio >> 36;; ++slot) {
    slot &= merge_table_.size() - 1;
    const Merge& merge = merge_table_[slot];
    if (merge.merged == kNoToken || (merge.left == left && merge.right == right)) return slot;
  }
}

// The symbols form a linked list and the possible merges a heap, so that a word of n bytes takes n log n steps.
void BytePairs::merge_symbols(Scratch& scratch) const {
  auto& symbols = scratch.symbols;
  auto& queue = scratch.queue;
  const auto end = static_cast<int32_t>(symbols.size());
  const auto is_later = [](const auto& one, const auto& other) { return one.order > other.order; };
  const auto merge_at = [&](int32_t position) {
    if (position < 0 || symbols[position].id == kNoToken || symbols[position].next == end) return Merge{};
    return merge_table_[merge_slot(symbols[position].id, symbols[symbols[position].next].id)];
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
    Scratch::Symbol& left = symbols[position];
    Scratch::Symbol& right = symbols[left.next];
    left.id = merged;
    left.next = right.next;
    right.id = kNoToken;
    if (left.next != end) symbols[left.next].previous = position;
    offer(left.previous);
    offer(position);
  }
}

void BytePairs::encode(std::string_view word, Scratch& scratch, std::vector<int64_t>& ids) const {
  if (word.size() > INT32_MAX) fail("encode", "a word has ", word.size(), " bytes, and the limit is ", INT32_MAX);
  if (ignore_merges_) {
    scratch.spelling.clear();
    for (const unsigned char byte : word) append_character(scratch.spelling, kAlphabet.character_of[byte]);
    if (const int32_t id = find(scratch.spelling); id != kNoToken) return ids.push_back(id);
  }
  scratch.symbols.clear();
  bool after_unknown = false;
  for (const unsigned char byte : word) {
    // With no unk token a byte that has no id is dropped, and its neighbours may then merge, as in Hugging Face.
    const bool is_unknown = byte_ids_[byte] == kNoToken;
    const int32_t id = !is_unknown ? byte_ids_[byte] : fuse_unknown_ && after_unknown ? kNoToken : unknown_;
    const auto position = static_cast<int32_t>(scratch.symbols.size());
    if (id != kNoToken) scratch.symbols.push_back({id, position - 1, position + 1});
    after_unknown = is_unknown;
  }
  merge_symbols(scratch);
  for (const Scratch::Symbol& symbol : scratch.symbols) {
    if (symbol.id != kNoToken) ids.push_back(symbol.id);
  }
}

}  // namespace wick::data
