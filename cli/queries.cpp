// Tells files from words among the arguments. docs/command-line.md gives the rules.
#include "cli/queries.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "cli/commands.h"
#include "data/text/token_files.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

bool is_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
}

// Whether nobody would mean this as a word.
bool is_surely_a_file(const std::string& argument) {
  for (const char* ending : {".tsv", ".csv", ".txt", ".src", ".tgt"}) {
    if (argument.ends_with(ending)) return true;
  }
  return argument == "-" || (argument.find_first_of("/.") != std::string::npos && is_file(argument));
}

bool has_tab(const std::string& argument) { return argument.find('\t') != std::string::npos; }

bool is_word(const std::string& argument) { return !has_tab(argument) && !is_surely_a_file(argument); }

// "lemma<TAB>tags" or "lemma<TAB>form<TAB>tags".
data::Example split_at_tabs(const std::string& row, data::Format format) {
  if (std::count(row.begin(), row.end(), '\t') > 2) {
    throw UsageError(concat(quote(row), " has more columns than lemma, form and tags"));
  }
  return data::parse_query(row.substr(0, row.find('\t')), row.substr(row.rfind('\t') + 1), format);
}

// "lemma tags", or a whole line of a .src file. A lemma may hold spaces too, so the model must know the tags.
std::optional<data::Example> split_at_space(const std::string& text, const models::Inflector& model) {
  const size_t space = text.rfind(' ');
  if (space == std::string::npos) return {};
  try {
    const data::Example query = model.format() == data::Format::kTokens
                                    ? data::parse_query(text, "", model.format())
                                    : data::parse_query(text.substr(0, space), text.substr(space + 1));
    const auto known = [&](const std::string& tag) { return model.vocabularies().source.tag_id(tag) != data::kUnk; };
    if (!query.tags.empty() && std::all_of(query.tags.begin(), query.tags.end(), known)) return query;
  } catch (const Error&) {
    // Then it is a lemma.
  }
  return {};
}

// Standard input has no name to tell its format by, so it is taken to be the model's.
data::Corpus read_standard_input(data::Format format) {
  constexpr const char* kPath = "/dev/stdin";
  return format == data::Format::kTokens ? data::parse_sources(data::read_text(kPath)) : data::read_queries(kPath);
}

}  // namespace

std::vector<data::Corpus> read_inputs(const std::vector<std::string>& inputs, const models::Inflector& model) {
  std::vector<data::Corpus> corpora;
  const auto add_query = [&](const data::Example& query) {
    if (corpora.empty() || !corpora.back().path.empty()) corpora.push_back({.format = model.format()});
    corpora.back().examples.push_back(query);
  };

  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    const std::string& argument = *input;
    // A word that happens to name a file is still a word if the words from here on make whole pairs.
    const auto words = [&] { return std::find_if_not(input, inputs.end(), is_word) - input; };
    if (has_tab(argument)) {
      add_query(split_at_tabs(argument, model.format()));
    } else if (is_surely_a_file(argument) || (is_file(argument) && words() % 2 == 1)) {
      corpora.push_back(argument == "-" ? read_standard_input(model.format()) : data::read_queries(argument));
    } else if (const std::optional query = split_at_space(argument, model)) {
      add_query(*query);
    } else if (input + 1 != inputs.end() && is_word(input[1])) {
      add_query(data::parse_query(argument, *++input, model.format()));
    } else {
      throw UsageError(
          concat(quote(argument), " is not a file, and as a lemma it lacks its tags, as in: walk 'V;PST'"));
    }
  }
  return corpora;
}

}  // namespace wick::cli
