// Finds the assistant's turns in a rendered conversation, which are what a model learns from it.
#include <algorithm>

#include "data/chat/prompt.h"
#include "data/text/unicode.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

using jinja::Char;
using jinja::Origin;
using jinja::TextView;

// Of characters or of tokens.
struct Span {
  size_t begin;
  size_t end;
};

// OpenAI's files for fine-tuning mark a turn that is not to be learnt with a weight of 0.
bool has_no_weight(const Json& message) { return message["weight"] == 0; }

bool is_learnt(const Json& message) {
  return (message["role"].text() == "assistant" || message["role"].text() == "model") && !has_no_weight(message);
}

// The place of the first character from `from` on that `holds` for, or the end.
template <class Holds>
size_t first_where(TextView text, size_t from, const Holds& holds) {
  return std::ranges::find_if(text.begin() + static_cast<std::ptrdiff_t>(from), text.end(), holds) - text.begin();
}

// The place after the last character of a message, or 0 if it has none there.
size_t end_of(TextView text, Origin message) {
  return text.rend() - std::find_if(text.rbegin(), text.rend(), [&](Char c) { return c.origin() == message; });
}

// Where the rendering of fewer messages ends in the `whole`. It need not be a prefix of that, since templates drop old
// reasoning and move the system prompt. So the two are compared only from the end of the last message in `fewer` on,
// which is looked for before `limit`.
size_t end_in_whole(TextView fewer, TextView whole, size_t limit) {
  Origin last = kFromCaller;
  for (const Char c : fewer) last = std::max(last, c.origin());
  const TextView tail = fewer.subspan(last == kFromCaller ? 0 : end_of(fewer, last));
  const size_t anchor = last == kFromCaller ? 0 : end_of(whole.first(limit), last);
  if (anchor == 0 && last != kFromCaller) return limit;
  return std::min<size_t>(limit, std::ranges::mismatch(tail, whole.subspan(anchor)).in2 - whole.begin());
}

// No turn is passed over in silence. With a template that knows no tools, a model would learn to say nothing where it
// should call one.
void check_turns(TextView whole, std::span<const Json> messages) {
  std::vector<bool> is_shown(jinja::kLastOrigin + 1);
  for (const Char c : whole) is_shown[c.origin()] = true;
  for (size_t i = 0; i < messages.size(); ++i) {
    const Json& message = messages[i];
    const std::string role(message["role"].text());
    if (role != "assistant" && fold_name(role) == "assistant")
      jinja::refuse("message ", i + 1, " has the role ", quote(role), "; write \"assistant\" for it to be learnt");
    const bool is_empty = message["content"].is_empty() && message["tool_calls"].is_empty();
    if (is_learnt(message) && !is_empty && !is_shown[kFirstMessage + i])
      jinja::refuse("the chat template leaves out all of message ", i + 1, ", which is to be learnt");
  }
}

// A turn begins where the generation prompt before it ends, and ends where the conversation up to it does.
template <class Render>
Span find_turn(TextView whole, size_t index, const Render& render) {
  const size_t origin = kFirstMessage + index;
  const size_t content = first_where(whole, 0, [&](Char c) { return c.origin() == origin; });
  const size_t begin = index == 0 ? content : end_in_whole(render(index, true), whole, content);
  const size_t next = first_where(whole, begin, [&](Char c) { return c.origin() > origin; });
  return {begin, std::max(begin, end_in_whole(render(index + 1, false), whole, next))};
}

// A turn's tokens end with the one at which generation stops, or else with its last special one.
Span tokens_of_turn(Span turn, Prompt& prompt, const Tokenizer& tokenizer, const std::vector<int64_t>& stops) {
  const std::vector<int64_t>& ids = prompt.ids();
  const size_t begin = prompt.cut_at(turn.begin).ended;
  const auto [ended, begun] = prompt.cut_at(turn.end);
  const auto stops_at = [&](size_t i) { return i < ids.size() && std::ranges::count(stops, ids[i]) > 0; };
  for (size_t i = begin; i < ended; ++i) {
    if (stops_at(i)) return {begin, i + 1};
  }
  // White space after the last special token is no part of the turn.
  size_t end = ended;
  while (end > begin && tokenizer.decode({ids[end - 1]}).find_first_not_of(" \n") == std::string::npos) --end;
  if (end > begin && tokenizer.is_special(ids[end - 1])) return {begin, end};
  // Some models end a turn with the header of the next.
  return {begin, stops_at(ended) ? ended + 1 : begun};
}

std::vector<Span> generated_spans(TextView whole, std::span<const Json> messages) {
  const auto is_left_out = [&](Char c) {
    return c.origin() >= kFirstMessage && has_no_weight(messages[c.origin() - kFirstMessage]);
  };
  std::vector<Span> spans;
  for (size_t at = 0; (at = first_where(whole, at, &Char::is_generated)) < whole.size();) {
    const size_t end = first_where(whole, at, [](Char c) { return !c.is_generated(); });
    if (std::ranges::none_of(whole.subspan(at, end - at), is_left_out)) spans.push_back({at, end});
    at = end;
  }
  return spans;
}

TokenSequence sequence_of(const std::vector<int64_t>& ids, const std::vector<Span>& learnt) {
  TokenSequence sequence;
  int64_t done = 1;
  for (const Span span : learnt) {
    const auto begin = std::max(done, static_cast<int64_t>(span.begin));
    if (static_cast<int64_t>(span.end) <= begin) continue;
    if (done == 1) sequence.given = begin;
    if (done > 1 && begin > done) sequence.also_given.emplace_back(done, begin);
    done = static_cast<int64_t>(span.end);
  }
  if (done == 1) jinja::refuse("the conversation has no turn of the \"assistant\" to learn from");
  sequence.tokens.assign(ids.begin(), ids.begin() + done);
  return sequence;
}

}  // namespace

TokenSequence ChatTemplate::encode_example(const Tokenizer& tokenizer, const Json& messages, const ChatOptions& options,
                                           const std::vector<int64_t>& stops) const {
  const std::vector<Json> list =
      state_->suited(messages, {false, options.tools, options.variables}, tokenizer.special_tokens());
  if (list.size() > kMessagesToldApart)
    jinja::refuse("a conversation to learn from has at most ", kMessagesToldApart, " messages, not ", list.size());
  const auto render = [&](size_t count, bool add_generation_prompt) {
    return state_->render(std::span(list).first(count), {add_generation_prompt, options.tools, options.variables},
                          tokenizer.special_tokens());
  };
  const jinja::Text whole = render(list.size(), false);
  check_turns(whole, list);
  Prompt prompt(tokenizer, whole, list, state_->source);
  std::vector<Span> learnt;
  if (std::ranges::any_of(whole, &Char::is_generated)) {
    for (const Span span : generated_spans(whole, list))
      learnt.push_back({prompt.cut_at(span.begin).ended, prompt.cut_at(span.end).begun});
    return sequence_of(prompt.ids(), learnt);
  }
  for (size_t i = 0; i < list.size(); ++i) {
    if (is_learnt(list[i])) learnt.push_back(tokens_of_turn(find_turn(whole, i, render), prompt, tokenizer, stops));
  }
  return sequence_of(prompt.ids(), learnt);
}

}  // namespace wick::data
