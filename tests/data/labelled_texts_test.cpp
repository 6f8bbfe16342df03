// Labelled texts, in the forms that people save them in.
#include "wick/data/labelled_texts.h"

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

data::LabelledTexts read(const std::string& bytes, const data::TextColumns& columns = {}) {
  const TempDir folder;
  return data::read_labelled_texts(folder.write("data", bytes), columns);
}

std::string spelled(const data::LabelledTexts& examples) {
  std::string all;
  for (const data::LabelledText& item : examples.items) all += item.text + "=" + item.label + "|";
  return all;
}

TEST_CASE("labelled texts: tables and records of any usual form give the same examples") {
  for (const char* file :
       {"text,label\n\"a, \"\"b\"\"\",1\n\"c\nd\",0\né; f,1\n",
        "\xEF\xBB\xBF,Sentence,Class,\r\n0,\"a, \"\"b\"\"\",1.0,\r\n,,,\r\n1,\"c\r\nd\",0.0,\r\n2, é; f ,1.0,",
        "sep=;\nReviews, 2024\n\nlabel;text\n1;a, \"b\"\n0;\"c\nd\"\nlabel;text\n1;\"é; f\"\n",
        "1\ta, \"b\"\n0\t\"c\nd\"\n1\té; f\n", "Frage\tArt\na, \"b\"\t1\n\"c\nd\"\t0\né; f\t1\n",
        R"({"id": 7, "text": "a, \"b\"", "label": 1}
              {"text": "c\nd", "label": "0"}

              {"label": 1.0, "text": "\u00e9; f"})",
        R"([{"text": "a, \"b\"", "label": 1}, {"text": "c\nd", "label": 0},
               {"text": "é; f", "label": 1}])"}) {
    INFO(std::string(file));
    CHECK(spelled(read(file)) == "a, \"b\"=1|c\nd=0|é; f=1|");
  }
  CHECK(spelled(read("text\tlabel\n\"open\tx\nshut\"\ty\n\"so\" so\tx\n")) == "\"open=x|shut\"=y|\"so\" so=x|");
  CHECK(spelled(read("q,text,label,kind\na,b,c,d\n", {"Q", "kind"})) == "a=d|");
  CHECK(read("text,label\n\"a\nb\",x\n\nc,y\n").items[1].line == 5);
}

TEST_CASE("labelled texts: what is left out or joined is noted") {
  const data::LabelledTexts examples = read("id,text,label\n1,a,Yes\n2,b,\n3,,no\n4,c,yes.\n5,d,Yes\n6,e,-yes\n");
  CHECK(spelled(examples) == "a=Yes|c=Yes|d=Yes|e=-yes|");
  REQUIRE(examples.notes.size() == 3);
  CHECK(examples.notes[0].ends_with("\"id\""));
  CHECK(examples.notes[1].ends_with("line 3, line 4"));
  CHECK(examples.notes[2].ends_with(R"(elsewhere: "yes." as "Yes")"));
}

TEST_CASE("labelled texts: a last row of totals is no example") {
  for (const char* file : {"text,label\na,1\nb,1\nTotal,2\n,\n", "label;text\n1;a\n1;b\nGrand Total:;2\n",
                           "text,label\na,1\nb,1\nSUM,,2\n"}) {
    const data::LabelledTexts examples = read(file);
    CHECK(spelled(examples) == "a=1|b=1|");
    REQUIRE(examples.notes.size() == 1);
    CHECK(examples.notes[0].ends_with("line 4 is taken for a row of totals, and left out"));
  }
  CHECK(spelled(read("text,label\nsum,x\nb,y\ntotal,x\n")) == "sum=x|b=y|total=x|");
}

TEST_CASE("labelled texts: a broken or ambiguous file is an error with its line") {
  const std::string refused[][2] = {{"", "no text with a label"},
                                    {"text,label\n", "no text with a label"},
                                    {"just words\nand more\n", "expected a text and a label in each row"},
                                    {"text,label\na,x\nb, c,y\n", ":3: the row has 3 cells"},
                                    {"text,label\n\"a,x\nb,y\n\"c, d\",x\n", ":2: a quote is not closed"},
                                    {"a,b,c\n1,2,3\n", R"(among the columns "a", "b", "c"; name them)"},
                                    {"a,b\nc,d\n", "add the header"},
                                    {"id,label\n1,x\n2,x\n", "add the header"},
                                    {R"({"q": "a", "k": 1})", R"(among the fields "q", "k")"},
                                    {"{\n\"text\": \"a\"\n}", "spread over several lines"},
                                    {R"({"text": "a", "label": [1, 2]})", "must have one label"}};
  for (const auto& [file, message] : refused) check_throws([&bytes = file] { read(bytes); }, message);
}

TEST_CASE("labelled texts: labels are sorted, and matched with a model's by name or by number") {
  const data::LabelledTexts numbers = read("text,label\na,10\nb,2\nc,-1\n");
  CHECK(numbers.labels() == std::vector<std::string>{"-1", "2", "10"});
  CHECK(read("text,label\na,pos\nb,0\n").classes({"NEG", "POS"}) == std::vector<int64_t>{1, 0});
  check_throws(
      [] {
        read("text,label\na,1\nb,0\n").classes({"1", "2"});
      },
      ":3: the label \"0\" is not among the model's");
}

TEST_CASE("labelled texts: two stray quotes do not swallow the rows between them") {
  for (const char* file : {"text,label\n\"a,x\nb,y\npipe of 3\",x\nd,y\n", "label;text\nx;\"a\ny;b\nx;c\"\ny;d\n",
                           "text,label,id\n\"a,y,1\nb\",x,2\nd,y,3\n", "text,note,label\na,\"b,x\nc,d\",x\n"})
    check_throws([&] { read(file); }, "data:2: a quote opens a cell");
  CHECK(spelled(read("text,label\n\"a,b\nx\nc,x\",x\n")) == "a,b\nx\nc,x=x|");
}

}  // namespace
}  // namespace wick::test
