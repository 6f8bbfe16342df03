// Any bytes are either refused with a clear error, or give examples that read the same from a clean file.
#include "data/text/columns.h"
#include "data/text/token_files.h"
#include "runtime/join.h"
#include "tests/fuzz/expect.h"
#include "wick/data/vocabulary.h"

namespace wick::test {
namespace {

using data::Corpus;
using data::Example;

data::TextFile text_of(std::string_view bytes) { return data::decode_text(std::string(bytes), "input"); }

std::string as_cell(const std::string& text) {
  std::string cell = "\"";
  for (const char byte : text) cell.append(byte == '"' ? 2 : 1, byte);
  return cell + '"';
}

Corpus read_clean_copy(const Corpus& corpus) {
  const bool columns = corpus.format == data::Format::kColumns;
  std::string text = columns ? "sep=\t\nlemma\tform\ttags\n" : "\n";
  std::string forms = "\n";  // so that no word stands where a file's signature would
  for (const Example& example : corpus.examples) {
    const std::string lemma = data::join_word(example.lemma, corpus.format);
    const std::string form = data::join_word(example.form, corpus.format);
    const std::string tags = data::join_tags(example.tags, corpus.format);
    text += join(columns ? std::vector{as_cell(lemma), as_cell(form), as_cell(tags + ';')} : std::vector{tags, lemma},
                 "\t");
    text += '\n';
    forms += form + '\n';
  }
  return columns ? data::parse_columns(text_of(text), data::Forms::kRequired)
                 : data::parse_token_pair(text_of(text), text_of(forms));
}

void check(const Corpus& corpus, data::Forms forms) {
  expect(!corpus.examples.empty(), "a corpus has examples");
  for (const std::string& note : corpus.notes) expect(printable(note) == note, "a note is safe to print");
  const data::Vocabulary vocabulary = data::build_vocabularies(corpus).source;
  int64_t line = 0;
  for (const Example& example : corpus.examples) {
    expect(example.line > line, "examples keep their order");
    line = example.line;
    expect(!example.lemma.empty() && example.form.empty() == (forms == data::Forms::kIgnored), "no side is missing");
    const std::vector<int64_t> ids = vocabulary.encode(example.lemma);
    expect(vocabulary.decode({ids.begin() + 1, ids.end() - 1}) == example.lemma, "ids turn back into their tokens");
  }
  if (forms == data::Forms::kIgnored) return;
  const Corpus copy = read_clean_copy(corpus);
  expect(copy.examples.size() == corpus.examples.size(), "a clean copy has as many examples");
  for (size_t i = 0; i < copy.examples.size(); ++i) {
    const Example& a = corpus.examples[i];
    const Example& b = copy.examples[i];
    expect(a.lemma == b.lemma && a.form == b.form && a.tags == b.tags, "a clean copy has the same examples");
  }
}

template <class Read>
void try_reader(data::Forms forms, const Read& read) {
  Corpus corpus;
  try {
    corpus = read();
  } catch (const Error& error) {
    return expect_good_message(error, "input");
  }
  check(corpus, forms);
}

void fuzz(std::string_view bytes) {
  for (const data::Forms forms : {data::Forms::kRequired, data::Forms::kIgnored}) {
    try_reader(forms, [&] { return data::parse_columns(text_of(bytes), forms); });
  }
  // A form feed, which no good file holds, parts the .src file from the .tgt file.
  const size_t middle = bytes.find('\f');
  if (middle == std::string_view::npos) return;
  try_reader(data::Forms::kRequired, [&] {
    return data::parse_token_pair(text_of(bytes.substr(0, middle)), text_of(bytes.substr(middle + 1)));
  });
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
