// Pairs the lines of .src and .tgt files, and tells their tags from their other tokens.
#include "data/text/token_files.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

Example parse_source(std::string_view text, const std::string& where) {
  Example example;
  for (std::string& token : split_words(text)) {
    const bool opens_tag = token.size() > 1 && token.starts_with('<');
    if (opens_tag && !token.ends_with('>')) fail(where, "the tag ", quote(token), " does not end with >");
    (opens_tag ? example.tags : example.lemma).push_back(std::move(token));
  }
  if (example.lemma.empty()) fail(where, "the lemma is empty");
  return example;
}

Example parse_source(const Line& line, const TextFile& file) {
  Example example = parse_source(line.text, location(file.path, line.number));
  example.line = line.number;
  return example;
}

Corpus empty_corpus(const TextFile& source) {
  if (source.filled_count == 0) fail(printable(source.path), "the file holds no examples");
  return {.path = source.path, .format = Format::kTokens};
}

// A line that is blank in one file alone is half a pair, unless that file is simply the longer by its blank lines.
void check_alignment(const TextFile& source, const TextFile& target, std::vector<std::string>& notes) {
  constexpr int64_t kEnded = INT64_MAX;
  Lines sources = source.lines();
  Lines targets = target.lines();
  int64_t in_source = 0;
  int64_t in_target = 0;
  while (in_source == in_target) {
    if (in_source == kEnded) return;
    in_source = sources.next().value_or(Line{kEnded}).number;
    in_target = targets.next().value_or(Line{kEnded}).number;
  }

  const TextFile& lacking = in_target < in_source ? source : target;
  const TextFile& other = in_target < in_source ? target : source;
  const int64_t line = std::min(in_source, in_target);
  const bool other_has_gaps = other.last_filled != other.filled_count;
  if (lacking.filled_count == other.filled_count && !other_has_gaps && lacking.line_count > other.line_count) {
    notes.push_back(
        concat(location(lacking.path, line), ": skipped blank lines that ", printable(other.path), " lacks"));
    return;
  }
  fail(location(lacking.path, line), line > lacking.line_count ? "the file ends before this line" : "the line is empty",
       ", but not in ", printable(other.path), "; they hold ", lacking.filled_count, " and ", other.filled_count,
       " examples");
}

}  // namespace

bool is_source_path(const std::string& path) { return path.ends_with(".src") || path.ends_with(".SRC"); }
bool is_target_path(const std::string& path) { return path.ends_with(".tgt") || path.ends_with(".TGT"); }

std::string partner_path(const std::string& path) {
  const std::string stem = path.substr(0, path.size() - 3);
  std::string same_case = stem + (is_source_path(path) ? "tgt" : "src");
  std::string other_case = stem + (is_source_path(path) ? "TGT" : "SRC");
  if (path.ends_with('C') || path.ends_with('T')) std::swap(same_case, other_case);
  return access(same_case.c_str(), F_OK) != 0 && access(other_case.c_str(), F_OK) == 0 ? other_case : same_case;
}

Corpus parse_sources(const TextFile& source) {
  Corpus corpus = empty_corpus(source);
  for (Lines lines = source.lines(); const std::optional<Line> line = lines.next();) {
    corpus.examples.push_back(parse_source(*line, source));
  }
  return corpus;
}

Corpus parse_token_pair(const TextFile& source, const TextFile& target) {
  Corpus corpus = empty_corpus(source);
  check_alignment(source, target, corpus.notes);
  Lines forms = target.lines();
  for (Lines lines = source.lines(); const std::optional<Line> line = lines.next();) {
    Example example = parse_source(*line, source);
    example.form = split_words(forms.next().value_or(Line()).text);
    corpus.examples.push_back(example);
  }
  return corpus;
}

Example parse_token_query(const std::string& lemma, const std::string& tags, const std::string& where) {
  std::string line = lemma;
  // A shell takes < and > for itself, so they may be left out.
  for (const std::string& tag : split_words(tags)) line += tag.starts_with('<') ? ' ' + tag : concat(" <", tag, '>');
  return parse_source(line, where);
}

}  // namespace wick::data
