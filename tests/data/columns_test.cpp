// Files of columns read the same however they were saved, and broken ones are refused with their line.
#include "data/text/columns.h"

#include "runtime/fail.h"
#include "runtime/join.h"
#include "tests/data/spell.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using namespace std::string_literals;
using data::Forms;
using Strings = std::vector<std::string>;

const std::string kFirst = "walk\twalked\tV;PST\n";
const std::string kRest = "café\tlos cafés\tN;PL\n𐌰語\tਊਉ\tV;3\n";
const std::string kClean = kFirst + kRest;
const std::string kSpelled = "walk|walked|V+PST\ncafé|los cafés|N+PL\n𐌰語|ਊਉ|V+3\n";

data::Corpus parse(const std::string& bytes, Forms forms = Forms::kRequired) {
  return data::parse_columns(data::decode_text(bytes, "f"), forms);
}

void check_clean(const std::string& bytes, const Strings& notes = {}) {
  INFO(bytes);
  const data::Corpus corpus = parse(bytes);
  CHECK(spell(corpus) == kSpelled);
  CHECK(join(corpus.notes, "\n") == join(notes, "\n"));
}

void check_refused(const std::string& bytes, const std::string& message, Forms forms = Forms::kRequired) {
  INFO(bytes);
  check_throws([&] { parse(bytes, forms); }, message);
}

std::string replaced(std::string text, const std::string& old_part, const std::string& new_part) {
  for (size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size()) {
    text.replace(at, old_part.size(), new_part);
  }
  return text;
}

std::string utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_CASE("a word is cut into code points and spaces") {
  const TempDir folder;
  const data::Corpus corpus = data::read_corpus(folder.write("a.tsv", "\nné語\tn é\tN;PL\n"));
  REQUIRE(corpus.examples.size() == 1);
  CHECK(corpus.examples[0].lemma == Strings{"n", "é", "語"});
  CHECK(corpus.examples[0].form == Strings{"n", " ", "é"});
  CHECK(data::join_tags(corpus.examples[0].tags, corpus.format) == "N;PL");
  CHECK(corpus.examples[0].line == 2);
}

TEST_CASE("encodings and line ends make no difference") {
  check_clean(kClean);
  check_clean("\xEF\xBB\xBF" + kFirst + "\xEF\xBB\xBF" + kRest);
  for (const char* end : {"\r\n", "\r", "\r\r\n", "\n\n", "\n \t \n", "\t\t\n"})
    check_clean(replaced(kClean, "\n", end));
  check_clean(kClean.substr(0, kClean.size() - 1));
  const std::u16string wide = u"walk\twalked\tV;PST\r\ncafé\tlos cafés\tN;PL\r\n𐌰語\tਊਉ\tV;3\r\n";
  for (const bool big_endian : {false, true}) {
    check_clean(utf16(u"\uFEFF" + wide, big_endian));
    // Without its mark, UTF-16 is not guessed.
    check_refused(utf16(wide, big_endian), "f:1: not UTF-8: \\x00");
    check_refused(utf16(wide, big_endian), "; save the text as UTF-8");
  }
}

TEST_CASE("accents and stray spaces make no difference") {
  check_clean(replaced(kClean, "é", "e\u0301"));
  check_clean(replaced(replaced(kClean, "\t", " \t\u00A0"), ";", " ; "));
  check_clean(replaced(kClean, " ", " \u00A0"));
  check_clean(replaced(kClean, "\n", ";\n"));
  CHECK(spell(parse("\u1112\u1161\tمی\u200Cرود\tV")) == "하|می\u200Cرود|V\n");
}

TEST_CASE("separators and quoting make no difference") {
  const std::string quoted = replaced(replaced('"' + kClean, "\t", "\"\t\""), "\n", "\"\n\"") + '"';
  for (const std::string separator : {"\t", ",", ";", ", ", " ; "}) {
    check_clean(replaced(quoted, "\t", separator));
    check_clean(replaced(replaced(quoted, "\t", separator), "\n", concat(separator, '\n', separator, '\n')));
  }
  check_clean(replaced(kClean, "\t", ","));
  check_clean("sep=;\r\n" + replaced(quoted, "\t", ";"));
  check_clean('\t' + replaced(kClean, "\n", "\n\t"));
  CHECK(spell(parse("\"a,b\",\"say \"\"x\"\"\",V;1")) == "a,b|say \"x\"|V+1\n");
  CHECK(spell(parse("a,b;c,d;\"V;1\"")) == "a,b|c,d|V+1\n");
  CHECK(spell(parse("a\"b\tc,d\tV;1")) == "a\"b|c,d|V+1\n");
}

TEST_CASE("headers and titles are skipped with a note") {
  const std::string header = "Lemma\tInflected form\tFeatures\n";
  check_clean(header + kClean, {"f:1: skipped the header row"});
  check_clean(header + kFirst + header + kRest,
              {"f:1: skipped the header row", "f:3: skipped a repeat of the header row"});
  check_clean("verbs\tand nouns\n" + header + kClean,
              {"f:1: skipped the title \"verbs and nouns\"", "f:2: skipped the header row"});
  check_clean("lemma\tform\tgrammar\n" + kClean,
              {"f:1: skipped the header row", "f:1: took the column \"grammar\" for the tags"});
  for (const std::string title : {"Some words, part 3", "Words", "# saved today", "a few words"}) {
    check_clean(concat(title, "\t\t\n", kClean), {"f:1: skipped the title \"" + title + '"'});
  }
  check_clean("単語\n\n" + kClean, {"f:1: skipped the title \"単語\""});
  check_clean(",TAGS,form,source,lemma\n0,V;PST,walked,x,walk\n1,N;PL,los cafés,,café\n2,V;3,ਊਉ,y,𐌰語",
              {"f:1: skipped the header row", "f:1: ignored column 1, \"\"", "f:1: ignored column 4, \"source\""});
}

TEST_CASE("a first example that resembles a header is kept") {
  for (const char* row : {"form\tforms\tN;PL\n", "tag\ttags\tN\n", "word\tword\tN\n", "#a\t#as\tN;PL\n"}) {
    CHECK(parse(row + kClean).examples.size() == 4);
  }
}

TEST_CASE("a broken first example is not taken for a title") {
  for (const char* row :
       {"go\twent\n", "go\n", "go went\n", "go went PAST\n", "Go went V;PST\n", "Go,went,V\n", "Haus\tHäuser\n\n"}) {
    check_refused(row + kClean, "f:1: expected 3 columns");
  }
  check_refused("Haus\nMaus\tMäuse\tN;PL\n", "f:1: expected 3 columns");
  check_refused("\twent\tV;PST\n" + kClean, "f:1: the lemma is empty");
  check_refused("Wort\tBeugung\tMerkmale\n" + kClean, "f:1: cannot tell whether");
  check_refused(kFirst + "lemma\tform\ttags\n" + kRest, "f:2: a header row among the examples");
}

TEST_CASE("a broken row is refused with its line and cause") {
  const auto check = [](const std::string& row, const std::string& cause) {
    check_refused(kFirst + "\r\n" + row + '\n' + kRest, "f:3: " + cause);
  };
  check("go\twent", "expected 3 columns (lemma, form, tags) separated by tabs, but found 2: \"go | went\"");
  check("go\twent\tV\tPST", "expected 3 columns (lemma, form, tags) separated by tabs, but found 4");
  check("go\t \tV;PST", "the form is empty");
  check("go\twent\tV;;PST", "an empty tag");
  check("go\tV;PST\twent", "\"V;PST\" looks like tags");
  check("\"go\twent\tV;PST", "a quote is not closed");
  check("\"go\"x\twent\tV;PST", "text follows a closing quote");
  check("\"g\to\"\twent\tV;PST", "the lemma \"g\\to\" holds a tab");
  check("#NAME?\twent\tV;PST", "the lemma is the spreadsheet error");
  check("caf\xe9\tx\tN", "not UTF-8: \\xe9");
  check("go\x1b[0m\twent\tV", "control character \\x1b in \"go\\x1b[0m");
  check("go\0\twent\tV"s, "not UTF-8: \\x00");
  check(std::string(16385, 'a'), "the line has 16385 bytes, and the limit is 16384");
  check('a' + replaced(std::string(31, '.'), ".", "\u0301"), "more than 30 combining marks");
}

TEST_CASE("a broken file is refused with its cause") {
  for (const char* bytes : {"", "\n \n", "sep=,\n,,\n", "lemma,form,tags\n"}) {
    check_throws([&] { parse(bytes); }, "f: the file holds no examples");
  }
  check_refused("PK\x03\x04", "f: the file is a spreadsheet");
  check_refused("walk;walked;V;PST\n", "f:1: expected 3 columns");
  check_refused("walk,V;3;SG\n", "f:1: expected 3 columns");
  check_refused("walk;walked;V,3,SG\n", "f:1: \"walk;walked;V\" looks like tags");
  check_refused("lemma,tags,remarks\nwalk,V,x\n", "f:1: the header names no form column");
  check_refused("lemma,form,form,tags\na,b,c,V\n", "f:1: two columns are called \"form\"");
  check_refused(utf16(u"\uFEFFa\tb\tV\nc\td\tV"s + char16_t{0xD800}, false), "f:2: broken UTF-16");
  check_refused(utf16(u"\uFEFFa\tb\tV\n", true) + 'x', "f:2: broken UTF-16");
  const TempDir folder;
  std::filesystem::resize_file(folder.write("big", ""), data::kLargestTextFile + 1);
  check_throws([&] { data::read_corpus(folder.path("big")); }, "big: the file is larger than the limit");
}

TEST_CASE("tags with no semicolons between them get a note") {
  CHECK(parse("go\twent\tV PST").notes ==
        Strings{"f:1: read \"V PST\" as one tag, since only semicolons separate tags"});
}

TEST_CASE("queries need no form") {
  for (const char* bytes : {"go\tV;PST\nbe\tV", "go\twent\tV;PST\nbe\t\tV", "tags,lemma\nV;PST,go\nV,be",
                            "word,tags\ngo,V;PST\nbe,V", "go;\"V;PST\"\nbe;V"}) {
    CHECK(spell(parse(bytes, Forms::kIgnored)) == "go||V+PST\nbe||V\n");
  }
  check_refused(kClean + "go\twent\n", "f:4: expected 3 columns", Forms::kIgnored);
  check_refused("\tV;PST\n", "f:1: expected 3 columns (lemma, form, tags) separated by tabs", Forms::kIgnored);
  check_refused("go;V;PST\n", "f:1: cannot tell whether the second column", Forms::kIgnored);
  CHECK(spell(data::parse_query(" cafe\u0301  noir", "N; PL")) == "café noir||N+PL");
  check_throws([] { data::parse_query(" ", "N"); }, "the lemma is empty");
  check_throws([] { data::parse_query("go", ""); }, "query \"go\": the list of tags is empty");
  check_throws([] { data::parse_query("g\xffo", "N"); }, "not UTF-8");
}

}  // namespace
}  // namespace wick::test
