// Pairs the lines of .src and .tgt files, and tells their tags from their other tokens.
#include "data/token_files.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "data/unicode.h"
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

bool has_gaps(const TextFile& file) {
  return !file.lines.empty() && file.lines.back().number != static_cast<int64_t>(file.lines.size());
}

// A line that is blank in one file alone is half a pair, unless that file is simply the longer by its blank lines.
void check_alignment(const TextFile& source, const TextFile& target, std::vector<std::string>& notes) {
  const auto [in_source, in_target] =
      std::mismatch(source.lines.begin(), source.lines.end(), target.lines.begin(), target.lines.end(),
                    [](const Line& a, const Line& b) { return a.number == b.number; });
  const bool source_ended = in_source == source.lines.end();
  const bool target_ended = in_target == target.lines.end();
  if (source_ended && target_ended) return;

  const bool source_lacks = source_ended || (!target_ended && in_target->number < in_source->number);
  const TextFile& lacking = source_lacks ? source : target;
  const TextFile& other = source_lacks ? target : source;
  const int64_t line = (source_lacks ? in_target : in_source)->number;
  if (lacking.lines.size() == other.lines.size() && !has_gaps(other) && lacking.line_count > other.line_count) {
    notes.push_back(
        concat(location(lacking.path, line), ": skipped blank lines that ", printable(other.path), " lacks"));
    return;
  }
  fail(location(lacking.path, line), line > lacking.line_count ? "the file ends before this line" : "the line is empty",
       ", but not in ", printable(other.path), "; they hold ", lacking.lines.size(), " and ", other.lines.size(),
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
  if (source.lines.empty()) fail(printable(source.path), "the file holds no examples");
  Corpus corpus{.path = source.path, .format = Format::kTokens};
  for (const auto& [number, text] : source.lines) {
    corpus.examples.push_back(parse_source(text, location(source.path, number)));
    corpus.examples.back().line = number;
  }
  return corpus;
}

Corpus parse_token_pair(const TextFile& source, const TextFile& target) {
  Corpus corpus = parse_sources(source);
  check_alignment(source, target, corpus.notes);
  for (size_t i = 0; i < corpus.examples.size(); ++i) corpus.examples[i].form = split_words(target.lines[i].text);
  return corpus;
}

Example parse_token_query(const std::string& lemma, const std::string& tags, const std::string& where) {
  std::string line = lemma;
  // A shell takes < and > for itself, so they may be left out.
  for (const std::string& tag : split_words(tags)) line += tag.starts_with('<') ? ' ' + tag : concat(" <", tag, '>');
  return parse_source(line, where);
}

}  // namespace wick::data
