// `wick predict` with an inflector: a row of lemma, form and tags for each query.
#include <algorithm>
#include <set>
#include <utility>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/morphological_dataset.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

// So many queries are answered and printed at a time, so that a long file takes no more memory than its text.
constexpr size_t kQueriesAtOnce = 4096;

// The tokens of one kind that the model has never seen.
class Unknown {
 public:
  void add(const std::vector<std::string>& tokens) {
    for (const std::string& token : tokens) {
      if (all_.insert(token).second && all_.size() <= kMostShown) shown_ += " " + quote(token);
    }
  }

  void note(const char* kind) const {
    if (all_.empty()) return;
    print_note(concat(kind, " that the model has never seen were read as unknown:", shown_,
                      all_.size() > kMostShown ? concat(" and ", all_.size() - kMostShown, " more") : ""));
  }

 private:
  static constexpr size_t kMostShown = 20;
  std::set<std::string> all_;
  std::string shown_;
};

class Printer {
 public:
  explicit Printer(bool json) : json_(json), text_(json ? R"({"predictions":[)" : "") {}

  void add(const data::Example& query, data::Format format, const models::Inflection& result) {
    const std::string lemma = data::join_word(query.lemma, format);
    const std::string tags = data::join_tags(query.tags, format);
    if (json_) {
      if (rows_ > 0) text_ += ',';
      text_ += to_json(lemma, tags, result).compact();
    } else {
      text_ += concat(as_text(lemma), '\t', as_text(result.form), '\t', as_text(tags), '\n');
    }
    characters_.add(result.unknown_characters);
    tags_.add(result.unknown_tags);
    unfinished_ += result.finished ? 0 : 1;
    if (++rows_ % kQueriesAtOnce == 0) print(std::exchange(text_, {}));
  }

  void finish() const {
    characters_.note("characters");
    tags_.note("tags");
    if (unfinished_ > 0) {
      print_note(concat(unfinished_, " of ", rows_, " forms did not end, and were cut at the length limit"));
    }
    print(json_ ? text_ + "]}\n" : text_);
  }

 private:
  static Json to_json(const std::string& lemma, const std::string& tags, const models::Inflection& result) {
    return Json::object({{"lemma", lemma},
                         {"tags", tags},
                         {"form", result.form},
                         {"log_probability", result.log_probability},
                         {"finished", result.finished},
                         {"unknown_characters", result.unknown_characters},
                         {"unknown_tags", result.unknown_tags}});
  }

  bool json_;
  std::string text_;  // not printed yet
  size_t rows_ = 0;
  size_t unfinished_ = 0;
  Unknown characters_;
  Unknown tags_;
};

}  // namespace

void predict(models::Inflector& model, const Arguments& arguments) {
  const std::vector<data::Corpus> inputs = read_inputs(arguments.inputs, model);
  for (const data::Corpus& queries : inputs) {
    for (const std::string& note : queries.notes) print_note(note);
    // The wrong format, or a query that is too long, is an error before anything is printed.
    model.predict({.path = queries.path, .format = queries.format}, arguments.decode);
    const data::MorphologicalDataset checked(queries, model.vocabularies().source, model.vocabularies().target);
  }
  Printer printer(arguments.json);
  for (const data::Corpus& queries : inputs) {
    for (size_t first = 0; first < queries.examples.size(); first += kQueriesAtOnce) {
      data::Corpus part{.path = queries.path, .format = queries.format};
      const size_t count = std::min(kQueriesAtOnce, queries.examples.size() - first);
      for (size_t i = 0; i < count; ++i) part.examples.push_back(queries.examples[first + i]);
      const std::vector<models::Inflection> results = model.predict(part, arguments.decode);
      for (size_t i = 0; i < count; ++i) printer.add(part.examples[i], part.format, results[i]);
    }
  }
  printer.finish();
}

}  // namespace wick::cli
