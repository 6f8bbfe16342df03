// The kinds of post-processor, each of which comes down to a template, and the truncation that makes room for it.
#include "data/tokenizer/post_processor.h"

#include <array>
#include <optional>
#include <utility>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

using FindId = PostProcessor::FindId;
using Slot = PostProcessor::Slot;
using Template = PostProcessor::Template;
using Templates = PostProcessor::Templates;

Slot read_token(const Json& field, const FindId& find_id) {
  const std::vector<Json> parts = field.items();
  if (parts.size() != 2) fail(field.where(), quote(field.name()), " must be a token and its id");
  return {.id = find_id(parts[0], parts[1])};
}

std::optional<Templates> read_bert(const Json& step, const FindId& find_id) {
  const Slot cls = read_token(step["cls"], find_id);
  const Slot sep = read_token(step["sep"], find_id);
  return Templates{{cls, {.sequence = 0}, sep},
                   {cls, {.sequence = 0}, sep, {.sequence = 1, .type_id = 1}, {.id = sep.id, .type_id = 1}}};
}

std::optional<Templates> read_roberta(const Json& step, const FindId& find_id) {
  const Slot cls = read_token(step["cls"], find_id);
  const Slot sep = read_token(step["sep"], find_id);
  return Templates{{cls, {.sequence = 0}, sep}, {cls, {.sequence = 0}, sep, sep, {.sequence = 1}, sep}};
}

// It changes only offsets.
std::optional<Templates> read_byte_level(const Json&, const FindId&) { return std::nullopt; }

Template read_slots(const Json& step, const char* name, int text_count, const FindId& find_id) {
  constexpr Kind<int> kSequences[] = {{"A", 0}, {"B", 1}};
  constexpr size_t kMostSlots = 1024;
  const auto type_of = [](const Json& slot) { return slot["type_id"].value_or(0).integer(0, INT32_MAX); };
  Template slots;
  for (const Json& item : step[name].items()) {
    if (const Json text = item["Sequence"]; !text.is_null()) {
      slots.push_back({.sequence = find_kind(kSequences, text["id"], "the sequence"), .type_id = type_of(text)});
      continue;
    }
    const Json token = item["SpecialToken"];
    for (const Json& id : step["special_tokens"][token["id"].text()]["ids"].items()) {
      slots.push_back({.id = find_id(token["id"], id), .type_id = type_of(token)});
    }
    if (slots.size() > kMostSlots) fail(step.where(), "a template has more than ", kMostSlots, " tokens");
  }
  for (int text = 0; text < 2; ++text) {
    const int64_t count = std::ranges::count(slots, text, &Slot::sequence);
    if (count != (text < text_count ? 1 : 0)) {
      fail(step.where(), "a ", name, " template that has ", kSequences[text].name, ' ', count,
           " times is not supported");
    }
  }
  return slots;
}

std::optional<Templates> read_template(const Json& step, const FindId& find_id) {
  Templates templates;
  templates.single = read_slots(step, "single", 1, find_id);
  templates.pair = step["pair"].is_empty() ? Template() : read_slots(step, "pair", 2, find_id);
  return templates;
}

constexpr Kind<std::optional<Templates> (*)(const Json&, const FindId&)> kKinds[] = {
    {"BertProcessing", read_bert},
    {"ByteLevel", read_byte_level},
    {"RobertaProcessing", read_roberta},
    {"TemplateProcessing", read_template},
};

// The longer text gives way first. If both must, each gets half, and the longer one or else the second what is left.
std::array<size_t, 2> longest_first(std::array<size_t, 2> sizes, size_t room) {
  if (sizes[0] + sizes[1] <= room) return sizes;
  const size_t shorter = sizes[0] > sizes[1] ? 1 : 0;
  sizes[shorter] = std::min(sizes[shorter], room / 2);
  sizes[1 - shorter] = room - sizes[shorter];
  return sizes;
}

}  // namespace

PostProcessor::PostProcessor(const Json& stage, const FindId& find_id) {
  bool has_template = false;
  for (const Json& step : steps_of(stage, "processors")) {
    const Json type = step["type"];
    if (std::optional<Templates> templates = find_kind(kKinds, type, "the post-processor")(step, find_id)) {
      if (std::exchange(has_template, true)) type.refuse_as("a second post-processor");
      templates_ = std::move(*templates);
    }
    if (step["trim_offsets"].boolean(false)) trims_.push_back(step["add_prefix_space"].boolean(true));
  }
}

ByteRange PostProcessor::trim(ByteRange offsets, std::string_view token, std::string_view text, bool is_first) const {
  if (trims_.empty()) return offsets;
  size_t characters = 0;
  size_t leading = 0;
  size_t trailing = 0;
  for (size_t next = 0; next < token.size(); ++characters) {
    const int code = next_character(token, next);
    trailing = code == byte_character(' ') || is_white_space(code) ? trailing + 1 : 0;
    if (trailing == characters + 1) leading = trailing;
  }
  for (const bool spares_prefix : trims_) {
    const bool is_spared = spares_prefix && leading == 1 && (is_first || offsets.begin == 0);
    for (size_t i = 0; !is_spared && i < leading && offsets.begin < offsets.end; ++i) {
      next_character(text, offsets.begin);
    }
    for (size_t i = 0; i < trailing && offsets.begin < offsets.end; ++i) {
      offsets.end = previous_character(text, offsets.end);
    }
  }
  return offsets;
}

Encoding PostProcessor::join(const std::vector<Encoding>& texts, const TokenizeOptions& options,
                             bool cuts_the_start) const {
  const Template& slots = texts.size() == 1 ? templates_.single : templates_.pair;
  if (slots.empty()) fail("tokenize_pair", "the tokenizer has no template for a pair");
  const int64_t added = options.add_special_tokens ? std::ssize(slots) - std::ssize(texts) : 0;
  std::array<size_t, 2> kept = {texts[0].ids.size(), texts.size() == 1 ? 0 : texts[1].ids.size()};
  if (options.max_length) {
    if (*options.max_length < added) {
      fail("tokenize", "max_length is ", *options.max_length, ", and the template alone has ", added, " tokens");
    }
    kept = longest_first(kept, *options.max_length - added);
  }
  Encoding result;
  for (const Slot& slot : slots) {
    if (slot.sequence >= 0) {
      const Encoding& text = texts[slot.sequence];
      const auto count = static_cast<ptrdiff_t>(kept[slot.sequence]);
      const ptrdiff_t cut = std::ssize(text.ids) - count;
      const auto append = [&, start = cuts_the_start ? cut : 0](auto& to, const auto& from) {
        to.insert(to.end(), from.begin() + start, from.begin() + start + count);
      };
      append(result.ids, text.ids);
      append(result.words, text.words);
      if (options.with_offsets) append(result.offsets, text.offsets);
      result.truncated += cut;
    } else if (options.add_special_tokens) {
      result.ids.push_back(slot.id);
      result.words.push_back(-1);
      if (options.with_offsets) result.offsets.emplace_back();
    }
    result.type_ids.resize(result.ids.size(), slot.type_id);
    result.sequences.resize(result.ids.size(), slot.sequence);
    result.special.resize(result.ids.size(), slot.sequence < 0);
  }
  return result;
}

}  // namespace wick::data::tokenizing
