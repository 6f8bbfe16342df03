// Pairs of .src and .tgt files.
#include "tests/data/spell.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

const std::string kSource = "g o <V;PST>\n<N> <PL> ch é # <\n";
const std::string kTarget = "w e n t\nch é <s>\n";
const std::string kSpelled = "g o|w e n t|<V;PST>\nch é # <|ch é <s>|<N>+<PL>\n";

data::Corpus read_pair(const std::string& source, const std::string& target) {
  const TempDir folder;
  folder.write("a.tgt", target);
  return data::read_corpus(folder.write("a.src", source));
}

TEST_CASE("either token file finds the other") {
  const TempDir folder;
  const std::string source = folder.write("a.src", kSource);
  check_throws([&] { data::read_corpus(source); }, "a.tgt: cannot open");
  CHECK(spell(data::read_queries(source)) == "g o||<V;PST>\nch é # <||<N>+<PL>\n");
  const std::string target = folder.write("a.TGT", kTarget);
  CHECK(spell(data::read_corpus(source)) == kSpelled);
  CHECK(spell(data::read_corpus(target)) == kSpelled);
  CHECK(spell(data::read_corpus(source, folder.write("other", kTarget))) == kSpelled);
}

TEST_CASE("token files read the same however they were saved") {
  CHECK(spell(read_pair("\xEF\xBB\xBF g\to  <V;PST> \r\n<N> <PL>\u00A0ch e\u0301 # <", kTarget + "\n\n")) == kSpelled);
  const data::Corpus both_blank = read_pair('\n' + kSource, " \n" + kTarget);
  CHECK(spell(both_blank) == kSpelled);
  CHECK(both_blank.examples[1].line == 3);
  CHECK(both_blank.notes.empty());
  const data::Corpus one_blank = read_pair(kSource, "w e n t\n\nch é <s>\n");
  CHECK(spell(one_blank) == kSpelled);
  REQUIRE(one_blank.notes.size() == 1);
  CHECK(one_blank.notes[0].find("a.tgt:2: skipped blank lines") != std::string::npos);
}

TEST_CASE("half a pair is refused with its line") {
  check_throws([] { read_pair("a\nb\nc\n", "A\n\nC\n"); }, "a.tgt:2: the line is empty, but not in");
  check_throws([] { read_pair("a\n\nc\n", "A\nB\n\n"); }, "a.src:2: the line is empty, but not in");
  check_throws([] { read_pair("a\nb\n", "A\n"); }, "a.tgt:2: the file ends before this line");
  check_throws([] { read_pair("a\n", "A\nB\n"); }, "they hold 1 and 2 examples");
  check_throws([] { read_pair("a\n<V>\n", "A\nB\n"); }, "a.src:2: the lemma is empty");
  check_throws([] { read_pair("a <V; PST>\n", "A\n"); }, "a.src:1: the tag \"<V;\" does not end with >");
  check_throws([] { read_pair("", ""); }, "a.src: the file holds no examples");
}

TEST_CASE("a query in tokens may leave out the angle brackets") {
  const data::Format format = data::Format::kTokens;
  CHECK(spell(data::parse_query("g e\u0301", "<V;PST> 3", format), format) == "g é||<V;PST>+<3>");
  CHECK(data::join_tags({"<V>", "<3>"}, format) == "<V> <3>");
}

}  // namespace
}  // namespace wick::test
