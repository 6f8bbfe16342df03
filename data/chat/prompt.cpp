// Tokenizes a rendered conversation.
#include "data/chat/prompt.h"

#include <algorithm>

#include "data/text/unicode.h"

namespace wick::data {
namespace {

void add_range(std::vector<ByteRange>& ranges, size_t begin, size_t end) {
  if (!ranges.empty() && ranges.back().end == begin) {
    ranges.back().end = end;
  } else {
    ranges.push_back({begin, end});
  }
}

bool is_added(const Tokenizer& tokenizer, int64_t id) {
  const std::string_view spelling = tokenizer.spelling(id);
  return tokenizer.encode(spelling, false) != tokenizer.encode_prompt(spelling, {{0, spelling.size()}});
}

// DeepSeek's <｜User｜> and Qwen's <|fim_prefix|> are not declared special.
bool is_marker(const Tokenizer& tokenizer, int64_t id) {
  const std::string_view spelling = tokenizer.spelling(id);
  return tokenizer.is_special(id) || spelling.starts_with("<|") || spelling.starts_with("<｜");
}

}  // namespace

Prompt::Prompt(const Tokenizer& tokenizer, jinja::TextView text, std::span<const Json> messages,
               std::string_view source)
    : tokenizer_(tokenizer) {
  for (const jinja::Char c : text) {
    starts_.push_back(text_.size());
    append_character(text_, c.code());
    if (c.origin() != jinja::kFromTemplate) add_range(plain_, starts_.back(), text_.size());
  }
  starts_.push_back(text_.size());
  ids_ = tokenizer.encode_prompt(text_, plain_);
  if (ids_ == tokenizer.encode(text_, false)) return;
  release_ordinary_tokens(text, messages, source);
  ids_ = tokenizer.encode_prompt(text_, plain_);
}

// Some added tokens are only words, as Gemma's <table> is, and anyone may write those. The ones that the template
// spells, such as <think>, give a conversation its structure, and only the assistant may.
void Prompt::release_ordinary_tokens(jinja::TextView text, std::span<const Json> messages, std::string_view source) {
  const Encoding& tokens = unguarded_.emplace(tokenizer_.tokenize(text_, {.add_special_tokens = false}));
  std::vector<bool> is_assistant(jinja::kLastOrigin + 1);
  for (size_t i = 0; i < std::min(messages.size(), kMessagesToldApart); ++i)
    is_assistant[kFirstMessage + i] = messages[i]["role"].text() == "assistant";

  enum class Writer : uint8_t { kNobody, kAssistant, kAnyone };
  std::map<int64_t, Writer> writers;
  const auto writer_of = [&](int64_t id) {
    const auto [known, is_new] = writers.emplace(id, Writer::kNobody);
    if (is_new && !is_marker(tokenizer_, id) && is_added(tokenizer_, id))
      known->second = source.find(tokenizer_.spelling(id)) == std::string::npos ? Writer::kAnyone : Writer::kAssistant;
    return known->second;
  };

  std::vector<bool> is_released(text.size());
  for (size_t i = 0; i < tokens.ids.size(); ++i) {
    const size_t first = std::ranges::lower_bound(starts_, tokens.offsets[i].begin) - starts_.begin();
    const Writer writer = writer_of(tokens.ids[i]);
    for (size_t at = first; writer != Writer::kNobody && starts_[at] < tokens.offsets[i].end; ++at)
      is_released[at] = writer == Writer::kAnyone || is_assistant[text[at].origin()];
  }
  plain_.clear();
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at].origin() != jinja::kFromTemplate && !is_released[at]) add_range(plain_, starts_[at], starts_[at + 1]);
  }
}

Prompt::Cut Prompt::cut_at(size_t character) {
  const size_t byte = starts_[character];
  if (!unguarded_) unguarded_ = tokenizer_.tokenize(text_, {.add_special_tokens = false});
  if (unguarded_->ids == ids_) {
    const std::vector<ByteRange>& offsets = unguarded_->offsets;
    const auto count = [&](const auto& holds) -> size_t {
      return std::ranges::partition_point(offsets, holds) - offsets.begin();
    };
    return {count([&](ByteRange token) { return token.end <= byte; }),
            count([&](ByteRange token) { return token.begin < byte || token.end <= byte; })};
  }
  // Those offsets are of other tokens. This way is slower.
  std::vector<ByteRange> plain = plain_;
  for (ByteRange& range : plain) range = {std::min(range.begin, byte), std::min(range.end, byte)};
  const std::vector<int64_t> before = tokenizer_.encode_prompt(std::string_view(text_).substr(0, byte), plain);
  const size_t same = std::ranges::mismatch(before, ids_).in1 - before.begin();
  return {same, std::min(ids_.size(), same + (same < before.size() ? 1 : 0))};
}

}  // namespace wick::data
