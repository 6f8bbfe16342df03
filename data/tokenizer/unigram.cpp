// The Unigram model: finds the tokens whose scores have the highest sum, by Viterbi's algorithm.
#include <charconv>
#include <cmath>

#include "data/tokenizer/model.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data::tokenizing {
namespace {

constexpr double kUnknownPenalty = 10;

// Rust's JSON reader rounds a number's digits to a double before it divides by a power of ten, which is often one bit
// off. That bit decides between paths of the same tokens in another order, as in a row of dots.
double as_rust_reads(double score) {
  if (std::abs(score) < 1e-5 || std::abs(score) >= 1e16) return score;
  char text[32];
  const char* end = std::to_chars(text, std::end(text), std::abs(score), std::chars_format::fixed).ptr;
  uint64_t digits = 0;
  double divisor = 1;
  bool in_fraction = false;
  for (const char digit : std::string_view(text, end)) {
    if (in_fraction) divisor *= 10;
    if (digit != '.') digits = digits * 10 + (digit - '0');
    in_fraction |= digit == '.';
  }
  return std::copysign(static_cast<double>(digits) / divisor, score);
}

class Unigram final : public TokenModel {
 public:
  explicit Unigram(const ModelSource& source);

  void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const override;

 private:
  void find_paths(const Piece& word, const PlainText& plain, std::vector<ModelScratch::Path>& paths) const;

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;         // by id
  std::array<size_t, 256> longest_{};  // of the tokens that start with each byte
  ByteFallback fallback_;
  int32_t unknown_ = kNoToken;
  double unknown_score_ = 0;
};

Unigram::Unigram(const ModelSource& source) : vocabulary_(source.vocabulary), fallback_(source) {
  const std::string& where = source.file.where();
  if (vocabulary_.size() == 0) fail(where, "the vocabulary is empty");
  if (vocabulary_.longest() > kLongestToken) fail(where, "a Unigram token has more than ", kLongestToken, " bytes");
  scores_.reserve(vocabulary_.size());
  for (const Json& entry : source.file["vocab"].items()) {
    const std::vector<Json> parts = entry.items();
    scores_.push_back(source.exact_scores ? parts[1].real() : as_rust_reads(parts[1].real()));
    if (const std::string_view token = parts[0].text(); !token.empty()) {
      size_t& longest = longest_[static_cast<unsigned char>(token[0])];
      longest = std::max(longest, token.size());
    }
  }
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  if (const Json id = source.options["unk_id"]; !id.is_null()) {
    unknown_ = static_cast<int32_t>(id.integer(0, vocabulary_.size() - 1));
  }
}

// paths[i] becomes the best way to spell the first i bytes. Of two that are as good, the first stays.
void Unigram::find_paths(const Piece& word, const PlainText& plain, std::vector<ModelScratch::Path>& paths) const {
  const std::string_view text = word.text;
  paths.assign(text.size() + 1, {});
  for (size_t next = 0; next < text.size();) {
    const size_t begin = next;
    next_character(text, next);
    const auto offer = [&](int32_t id, double score, size_t end) {
      score += paths[begin].score;
      if (paths[end].id == kNoToken || score > paths[end].score) paths[end] = {score, id, static_cast<uint32_t>(begin)};
    };
    bool is_known = false;
    const size_t last = std::min(text.size(), begin + longest_[static_cast<unsigned char>(text[begin])]);
    for (size_t end = next; end <= last; ++end) {
      if (end < text.size() && is_continuation(text[end])) continue;
      const int32_t id = vocabulary_.find(text.substr(begin, end - begin));
      if (id == kNoToken || (end != next && !plain.allows(id, word, begin, end))) continue;
      offer(id, scores_[id], end);
      is_known |= end == next;
    }
    if (!is_known) offer(unknown_ == kNoToken ? kMostTokens : unknown_, unknown_score_, next);
  }
}

void Unigram::encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
  const auto& paths = scratch.paths;
  auto& tokens = scratch.tokens;
  find_paths(word, plain, scratch.paths);
  const size_t before = tokens.size();
  for (auto end = static_cast<uint32_t>(word.text.size()); end > 0;) {
    const int32_t id = paths[end].id;
    uint32_t begin = paths[end].begin;
    while (id == unknown_ && begin > 0 && paths[begin].id == unknown_) begin = paths[begin].begin;
    const std::string_view bytes = word.text.substr(begin, end - begin);
    if (id == kMostTokens) fail("encode", "the tokenizer has no token for ", quote(bytes), ", and no unk_id");
    if (id == unknown_ && bytes != vocabulary_.spelling(id) && fallback_.covers(bytes)) {
      for (size_t i = bytes.size(); i > 0; --i) tokens.push_back({fallback_.id(bytes[i - 1]), begin, end});
    } else {
      tokens.push_back({id, begin, end});
    }
    end = begin;
  }
  std::reverse(tokens.begin() + static_cast<ptrdiff_t>(before), tokens.end());
}

}  // namespace

std::unique_ptr<const TokenModel> read_unigram(const ModelSource& source) { return std::make_unique<Unigram>(source); }

}  // namespace wick::data::tokenizing
