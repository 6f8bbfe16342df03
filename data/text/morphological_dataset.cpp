// Encodes a corpus once, and gathers its sequences into batches.
#include "wick/data/morphological_dataset.h"

#include <algorithm>
#include <utility>

#include "data/text/text_file.h"
#include "data/varint.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::data {
namespace {

using Side = std::vector<int64_t> SequencePair::*;

std::string location_of(const Example& example, const Corpus& corpus) {
  if (!corpus.path.empty()) return location(corpus.path, example.line);
  return "query " + quote(join_word(example.lemma, corpus.format));
}

bool has_unknown(const std::vector<int64_t>& ids) { return std::find(ids.begin(), ids.end(), kUnk) != ids.end(); }

std::string first_unknown(const Example& example, const Vocabulary& source, const Vocabulary& target) {
  for (const std::string& tag : example.tags) {
    if (source.tag_id(tag) == kUnk) return "the tag " + quote(tag);
  }
  for (const std::string& character : example.lemma) {
    if (source.character_id(character) == kUnk) return quote(character);
  }
  for (const std::string& character : example.form) {
    if (target.character_id(character) == kUnk) return quote(character);
  }
  return "";
}

PackedSequences pack(const std::vector<SequencePair>& pairs, Side side) {
  std::vector<int64_t> lengths;
  lengths.reserve(pairs.size());
  for (const SequencePair& pair : pairs) lengths.push_back(std::ssize(pair.*side));
  const Packing packing(lengths);
  const Tensor tokens = empty(packing.tokens(), kInt64);
  auto* next = tokens.data_ptr<int64_t>();
  for (const SequencePair& pair : pairs) next = std::copy((pair.*side).begin(), (pair.*side).end(), next);
  return {tokens, packing};
}

int64_t longest(const std::vector<SequencePair>& pairs, Side side) {
  int64_t length = 0;
  for (const SequencePair& pair : pairs) length = std::max<int64_t>(length, std::ssize(pair.*side));
  return length;
}

// The ids and their mask. Plain loops fill them, so that a loader's workers never compete for the thread pool.
std::pair<Tensor, Tensor> pad(const std::vector<SequencePair>& pairs, Side side, int64_t length) {
  const int64_t batch = std::ssize(pairs);
  const Tensor ids = empty({length, batch}, kInt64);
  const Tensor mask = empty({length, batch}, kInt64);
  auto* next_id = ids.data_ptr<int64_t>();
  auto* next_mask = mask.data_ptr<int64_t>();
  for (int64_t step = 0; step < length; ++step) {
    for (const SequencePair& pair : pairs) {
      const bool real = step < std::ssize(pair.*side);
      *next_id++ = real ? (pair.*side)[step] : kPad;
      *next_mask++ = real ? 1 : 0;
    }
  }
  return {ids, mask};
}

PaddedBatch pad_both(const std::vector<SequencePair>& pairs, int64_t source_length, int64_t target_length) {
  const auto [src, src_mask] = pad(pairs, &SequencePair::source, source_length);
  const auto [tgt, tgt_mask] = pad(pairs, &SequencePair::target, target_length);
  return {src, src_mask, tgt, tgt_mask};
}

}  // namespace

std::string SequencePair::to_bytes() const {
  std::string bytes;
  put(bytes, source);
  put(bytes, target);
  return bytes;
}

SequencePair SequencePair::from_bytes(std::string_view bytes) { return {take_numbers(bytes), take_numbers(bytes)}; }

struct MorphologicalDataset::State {
  CompactList<SequencePair> pairs;
  std::vector<std::string> notes;
};

MorphologicalDataset::MorphologicalDataset(const Corpus& corpus, const Vocabulary& source, const Vocabulary& target,
                                           int64_t max_length) {
  State state{.notes = corpus.notes};
  int64_t with_unknowns = 0;
  for (const Example& example : corpus.examples) {
    const SequencePair pair{source.encode(example.lemma, example.tags), target.encode(example.form)};
    const int64_t length = std::max(std::ssize(pair.source), std::ssize(pair.target));
    if (length > max_length) {
      fail(location_of(example, corpus),
           length == std::ssize(pair.source) ? "the lemma and tags take " : "the form takes ", length,
           " tokens, counting BOS and EOS, and the limit is ", max_length);
    }
    if ((has_unknown(pair.source) || has_unknown(pair.target)) && with_unknowns++ == 0) {
      state.notes.push_back(concat(location_of(example, corpus), ": ", first_unknown(example, source, target),
                                   " is not in the vocabulary and was read as unknown"));
    }
    state.pairs.push_back(pair);
  }
  if (with_unknowns > 1) state.notes.back() += concat("; ", with_unknowns, " examples hold such tokens");
  state_ = std::make_shared<const State>(std::move(state));
}

MorphologicalDataset::MorphologicalDataset(const std::string& source_path, const std::string& target_path,
                                           const Vocabulary& source, const Vocabulary& target, int64_t max_length)
    : MorphologicalDataset(read_corpus(source_path, target_path), source, target, max_length) {}

int64_t MorphologicalDataset::size() const { return std::ssize(state_->pairs); }

SequencePair MorphologicalDataset::get(int64_t index) const {
  if (index < 0 || index >= size()) fail("MorphologicalDataset", "there is no example ", index, " among its ", size());
  return state_->pairs[index];
}

const std::vector<std::string>& MorphologicalDataset::notes() const { return state_->notes; }

PackedBatch collate_packed(const std::vector<SequencePair>& pairs) {
  return {pack(pairs, &SequencePair::source), pack(pairs, &SequencePair::target)};
}

PaddedBatch collate_padded(const std::vector<SequencePair>& pairs) {
  return pad_both(pairs, longest(pairs, &SequencePair::source), longest(pairs, &SequencePair::target));
}

PaddedBatch collate_padded_to(const std::vector<SequencePair>& pairs, int64_t length) {
  const int64_t needed = std::max(longest(pairs, &SequencePair::source), longest(pairs, &SequencePair::target));
  if (needed > length) fail("collate_padded_to", "a sequence of ", needed, " ids does not fit in ", length);
  return pad_both(pairs, length, length);
}

}  // namespace wick::data
