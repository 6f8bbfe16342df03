// `wick predict` with an inflector: a row of lemma, form and tags for each query.
#include <set>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "models/json.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

struct Row {
  std::string lemma;
  std::string tags;
  models::Inflection result;
};

void note_unknown(const std::vector<Row>& rows, std::vector<std::string> models::Inflection::*list, const char* kind) {
  constexpr size_t kMostShown = 20;
  std::set<std::string> unknown;
  std::string shown;
  for (const Row& row : rows) {
    for (const std::string& token : row.result.*list) {
      if (unknown.insert(token).second && unknown.size() <= kMostShown) shown += " " + quote(token);
    }
  }
  if (unknown.size() > kMostShown) shown += concat(" and ", unknown.size() - kMostShown, " more");
  if (!unknown.empty()) print_note(concat(kind, " that the model has never seen were read as unknown:", shown));
}

void note_unfinished(const std::vector<Row>& rows) {
  int64_t count = 0;
  for (const Row& row : rows) count += row.result.finished ? 0 : 1;
  if (count > 0) print_note(concat(count, " of ", rows.size(), " forms did not end, and were cut at the length limit"));
}

Json to_json(const Row& row) {
  return Json::object({{"lemma", row.lemma},
                       {"tags", row.tags},
                       {"form", row.result.form},
                       {"log_probability", row.result.log_probability},
                       {"finished", row.result.finished},
                       {"unknown_characters", row.result.unknown_characters},
                       {"unknown_tags", row.result.unknown_tags}});
}

}  // namespace

void predict(models::Inflector& model, const Arguments& arguments) {
  std::vector<Row> rows;
  for (const data::Corpus& queries : read_inputs(arguments.inputs, model)) {
    for (const std::string& note : queries.notes) print_note(note);
    std::vector<models::Inflection> results = model.predict(queries, arguments.decode);
    for (size_t i = 0; i < results.size(); ++i) {
      const data::Example& query = queries.examples[i];
      rows.push_back({data::join_word(query.lemma, queries.format), data::join_tags(query.tags, queries.format),
                      std::move(results[i])});
    }
  }
  note_unknown(rows, &models::Inflection::unknown_characters, "characters");
  note_unknown(rows, &models::Inflection::unknown_tags, "tags");
  note_unfinished(rows);

  if (arguments.json) {
    std::vector<Json> predictions;
    predictions.reserve(rows.size());
    for (const Row& row : rows) predictions.push_back(to_json(row));
    print(Json::object({{"predictions", Json::array(predictions)}}).line());
  } else {
    std::string text;
    for (const Row& row : rows)
      text += concat(as_text(row.lemma), '\t', as_text(row.result.form), '\t', as_text(row.tags), '\n');
    print(text);
  }
}

}  // namespace wick::cli
