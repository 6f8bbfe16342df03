// The kinds of decoder.
#include "data/tokenizer/decoder.h"

#include <charconv>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

using Memory = TokenDecoder::Memory;
using Step = TokenDecoder::Step;
using Tokens = TokenDecoder::Tokens;

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
// What follows a space that splitting at punctuation left. The lone apostrophe loses the space after it too.
constexpr std::string_view kClinging[] = {".", "?", "!", ",", "' ", "n't", "'m", "'s", "'ve", "'re"};

struct Chain {
  std::vector<Step> steps;
  bool is_fused = false;  // what the steps give are then parts of one token, cut anywhere
};

std::string without_spaces(std::string_view clinging) { return std::string(clinging.substr(0, clinging.find(' '))); }

// Replaces each `from`, which is not empty, and gives the size of the text after the last.
size_t replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t found = 0; (found = text.find(from, done)) != std::string::npos; done = found + from.size()) {
    result.append(text, done, found - done).append(to);
  }
  const size_t rest = text.size() - done;
  if (done > 0) text = result.append(text, done);
  return rest;
}

// A step that changes each token by itself, knowing only whether it is the first.
template <class Change>
void add_for_each(const Json& type, Chain& chain, Change change) {
  if (chain.is_fused) type.refuse_as("after the tokens are fused, the decoder");
  chain.steps.push_back({[change](std::string token, Memory& memory, Tokens& out) {
    change(token, memory.second++ == 0);
    out.push_back(std::move(token));
  }});
}

// Replaces in fused text, and so holds back an end that may become a match.
Step replace_in_stream(const std::string& from, const std::string& to) {
  const auto add = [from, to](const std::string& token, Memory& memory, Tokens& out) {
    std::string& text = memory.first += token;
    size_t held = std::min(replace_all(text, from, to), from.size() - 1);
    while (!text.ends_with(std::string_view(from).substr(0, held))) --held;
    out.push_back(text.substr(0, text.size() - held));
    text.erase(0, text.size() - held);
  };
  return {add, [](Memory& memory, Tokens& out) { out.push_back(memory.first); }};
}

// The number of bytes at the front of `bytes` that could begin a character, if they are not a whole one.
size_t unfinished_size(std::string_view bytes) {
  for (size_t size = std::min<size_t>(bytes.size(), 3); size > 0; --size) {
    // Every valid beginning can be completed by the lowest or by the highest continuation bytes.
    for (const char filler : {'\x80', '\xBF'}) {
      const std::string completed = std::string(bytes.substr(0, size)).append(3, filler);
      std::string_view rest = completed;
      if (take_code_point(rest) >= 0) return size;
    }
  }
  return 0;
}

// Takes all but an unfinished last character out of `bytes`. As Unicode recommends, one U+FFFD stands for each longest
// run that could have begun a character, and for each other stray byte.
std::string take_text(std::string& bytes) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const std::string_view start = rest;
    if (take_code_point(rest) >= 0) {
      text.append(start.data(), rest.data());
      continue;
    }
    const size_t size = unfinished_size(start);
    if (size == start.size()) {
      rest = start;
      break;
    }
    text += kReplacement;
    rest = start.substr(std::max<size_t>(size, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

void read_byte_level(const Json& step, Chain& chain) {
  if (std::exchange(chain.is_fused, true)) step["type"].refuse_as("after the tokens are fused, the decoder");
  const auto add = [](const std::string& token, Memory& memory, Tokens& out) {
    append_token_bytes(memory.first, token);
    out.push_back(take_text(memory.first));
  };
  chain.steps.push_back({add, [](Memory& memory, Tokens& out) {
                           if (!memory.first.empty()) out.emplace_back(kReplacement);
                         }});
}

// A run of tokens such as <0xE2> is text only if all of it is UTF-8, so it is held back until it ends.
void read_byte_fallback(const Json& step, Chain& chain) {
  if (chain.is_fused) step["type"].refuse_as("after the tokens are fused, the decoder");
  const auto end_run = [](Memory& memory, Tokens& out) {
    const std::string bytes = std::exchange(memory.first, {});
    if (!is_utf8(bytes)) {
      out.insert(out.end(), bytes.size(), std::string(kReplacement));
    } else if (!bytes.empty()) {
      out.push_back(bytes);
    }
  };
  const auto add = [end_run](std::string token, Memory& memory, Tokens& out) {
    unsigned char byte = 0;
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
      return memory.first.push_back(static_cast<char>(byte));
    }
    end_run(memory, out);
    out.push_back(std::move(token));
  };
  chain.steps.push_back({add, end_run});
}

void read_fuse(const Json&, Chain& chain) { chain.is_fused = true; }

std::string read_nonempty(const Json& field) {
  if (field.text().empty()) fail(field.where(), quote(field.name()), " is empty");
  return read_insertion(field);
}

void read_metaspace(const Json& step, Chain& chain) {
  const bool was_prepended = read_prepend_scheme(step) != PrependScheme::kNever;
  add_for_each(step["type"], chain,
               [was_prepended, space = read_nonempty(step["replacement"])](std::string& token, bool is_first) {
                 replace_all(token, space, is_first && was_prepended ? "" : " ");
               });
}

void read_replace(const Json& step, Chain& chain) {
  const std::string content = read_insertion(step["content"]);
  if (const Json literal = step["pattern"]["String"]; chain.is_fused && !literal.is_null()) {
    return chain.steps.push_back(replace_in_stream(read_nonempty(literal), content));
  }
  add_for_each(step["type"], chain, [content, pattern = Pattern::read(step["pattern"])](std::string& token, bool) {
    std::string result;
    size_t done = 0;
    pattern.for_each_match(token, [&](size_t begin, size_t end) {
      result.append(token, done, begin - done).append(content);
      done = end;
    });
    token = result.append(token, done);
  });
}

void read_strip(const Json& step, Chain& chain) {
  const std::string content = read_nonempty(step["content"]);
  const size_t start = step["start"].integer(0, INT32_MAX);
  const size_t stop = step["stop"].integer(0, INT32_MAX);
  if (chain.is_fused && stop > 0) step["stop"].refuse_as("after the tokens are fused, a Strip with the stop");
  chain.steps.push_back({[=, is_fused = chain.is_fused](const std::string& token, Memory& memory, Tokens& out) {
    std::string_view rest = token;
    size_t& stripped = memory.second;
    if (!is_fused) stripped = 0;
    for (; stripped < start && rest.starts_with(content); ++stripped) rest.remove_prefix(content.size());
    if (!rest.empty()) stripped = start;
    for (size_t i = 0; i < stop && rest.ends_with(content); ++i) rest.remove_suffix(content.size());
    out.emplace_back(rest);
  }});
}

void read_word_piece(const Json& step, Chain& chain) {
  const bool cleans_up = step["cleanup"].boolean(true);
  add_for_each(step["type"], chain,
               [cleans_up, prefix = read_insertion(step["prefix"].value_or("##"))](std::string& token, bool is_first) {
                 if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
                 if (!cleans_up) return;
                 for (const std::string_view end : kClinging) replace_all(token, concat(' ', end), without_spaces(end));
                 replace_all(token, " do not", " don't");
               });
}

constexpr Kind<void (*)(const Json&, Chain&)> kKinds[] = {
    {"ByteFallback", read_byte_fallback}, {"ByteLevel", read_byte_level}, {"Fuse", read_fuse},
    {"Metaspace", read_metaspace},        {"Replace", read_replace},      {"Strip", read_strip},
    {"WordPiece", read_word_piece},
};

}  // namespace

TokenDecoder::TokenDecoder(const Json& stage, bool cleans_up_spaces) {
  Chain chain;
  for (const Json& step : steps_of(stage, "decoders")) find_kind(kKinds, step["type"], "the decoder")(step, chain);
  if (stage.is_null()) {
    add_for_each(stage, chain, [](std::string& token, bool is_first) { token.insert(0, is_first ? "" : " "); });
  }
  steps_ = std::move(chain.steps);
  if (!cleans_up_spaces) return;
  for (const std::string_view end : kClinging)
    steps_.push_back(replace_in_stream(concat(' ', end), without_spaces(end)));
}

std::string TokenDecoder::add(std::string_view token, std::vector<Memory>& memories) const {
  return run({std::string(token)}, false, memories);
}

std::string TokenDecoder::finish(std::vector<Memory>& memories) const {
  std::string text = run({}, true, memories);
  memories.clear();
  return text;
}

std::string TokenDecoder::run(Tokens tokens, bool is_end, std::vector<Memory>& memories) const {
  memories.resize(steps_.size());
  size_t given = tokens.empty() ? 0 : tokens[0].size();
  for (const Memory& memory : memories) given += memory.first.size();
  for (size_t i = 0; i < steps_.size(); ++i) {
    Tokens out;
    for (std::string& token : tokens) steps_[i].add(std::move(token), memories[i], out);
    if (is_end && steps_[i].finish) steps_[i].finish(memories[i], out);
    tokens = std::move(out);
    for (const std::string& token : tokens) check_growth("decode", given, token.size());
  }
  std::string text;
  for (const std::string& token : tokens) text += token;
  return text;
}

}  // namespace wick::data::tokenizing
