// Compares whole tokenizers with AutoTokenizer, whose results tests/fixtures/make_tokenizers.py recorded.
#include <algorithm>

#include "runtime/file.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data/tokenizer.h"
#include "wick/json.h"

namespace wick::test {
namespace {

using data::Encoding;
using data::Tokenizer;
using Ids = std::vector<int64_t>;

const std::string kFolder = "tests/fixtures/tokenizers/";

Ids described(const Encoding& tokens) {
  Ids numbers;
  for (size_t i = 0; i < tokens.ids.size(); ++i) {
    CHECK(tokens.special[i] == (tokens.sequences[i] < 0));
    numbers.insert(numbers.end(), {tokens.ids[i], tokens.type_ids[i], static_cast<int64_t>(tokens.offsets[i].begin),
                                   static_cast<int64_t>(tokens.offsets[i].end), tokens.words[i], tokens.sequences[i]});
  }
  return numbers;
}

TEST_CASE("tokenizer references: ids, texts, offsets and truncated pairs") {
  for (const std::string name :
       {"bert", "gemma", "llama", "mistral", "other-stages", "qwen", "roberta", "xlm-roberta"}) {
    CAPTURE(name);
    const Tokenizer tokenizer = Tokenizer::load(kFolder + name);
    const Json expected = Json::read(kFolder + name + "/expected.json");
    for (const Json& row : expected["cases"].items()) {
      const Ids ids = row["ids"].integers(0, INT32_MAX);
      CHECK(tokenizer.encode(row["text"].text()) == ids);
      CHECK(tokenizer.tokenize(row["text"].text(), {.with_offsets = false}).ids == ids);
      CHECK(tokenizer.decode(ids, true) == row["decoded"].text());
    }
    const Json single = expected["single"];
    CHECK(described(tokenizer.tokenize(single["text"].text())) == single["tokens"].integers(-1, INT32_MAX));
    const Json pair = expected["pair"];
    const std::vector<std::string> texts = pair["texts"].texts();
    const Encoding cut = tokenizer.tokenize_pair(texts[0], texts[1], {.max_length = pair["max_length"].integer(0, 99)});
    CHECK(described(cut) == pair["tokens"].integers(-1, INT32_MAX));
    CHECK(cut.ids.size() + cut.truncated == tokenizer.tokenize_pair(texts[0], texts[1]).ids.size());
    CHECK(tokenizer.special_tokens() == expected["special_tokens"].named_texts());
  }
}

TEST_CASE("tokenizer references: the vocabulary's own control tokens stay out of plain text") {
  for (const std::string name : {"gemma", "llama", "mistral", "xlm-roberta"}) {
    CAPTURE(name);
    const Tokenizer tokenizer = Tokenizer::load(kFolder + name);
    const int64_t control = *tokenizer.find("<s>");
    const std::string text = "<s>the <s> cat<s>";
    const Ids ids = tokenizer.encode_prompt(text, {{3, 14}});
    CHECK(std::ranges::count(ids, control) == 2);
    CHECK(tokenizer.decode({ids.begin() + 1, ids.end() - 1}) == "the <s> cat");
    CHECK(tokenizer.encode_prompt("<s>the cat\n\nsat", {{7, 13}}) == tokenizer.encode("<s>the cat\n\nsat", false));
  }
  // The normalizer makes <s> of these wide brackets.
  const Tokenizer tokenizer = Tokenizer::load(kFolder + "xlm-roberta");
  CHECK(std::ranges::count(tokenizer.encode("＜s＞", false), 0) == 1);
  CHECK(std::ranges::count(tokenizer.encode_prompt("＜s＞", {{0, 7}}), 0) == 0);
}

TEST_CASE("tokenizer references: a stream gives text as soon as it is certain") {
  const Tokenizer tokenizer = Tokenizer::load(kFolder + "llama");
  data::TextStream stream(tokenizer);
  const auto add = [&](const char* token) { return stream.add(*tokenizer.find(token)); };
  CHECK(add("▁the") == "the");
  CHECK(add("▁the") == " the");
  CHECK(add("<0xC3>").empty());
  CHECK(add("<0xA9>").empty());
  CHECK(add("▁cat") == "é cat");
  CHECK(add("<0xC3>").empty());
  CHECK(stream.finish() == "\uFFFD");
  CHECK(add("▁the") == "the");
}

// Quadratic code would need minutes for each.
TEST_CASE("tokenizer references: a long text that is one word") {
  std::string text;
  for (int i = 0; i < 20'000; ++i) text += "thecat....";
  for (const std::string name : {"llama", "xlm-roberta"}) {
    const Tokenizer tokenizer = Tokenizer::load(kFolder + name);
    CHECK((tokenizer.decode(tokenizer.encode(text), true) == text));
  }
  CHECK(Tokenizer::load(kFolder + "bert").encode(text.substr(0, 6) + std::string(200'000, 'a'), false) == Ids{1});
}

TEST_CASE("tokenizer references: lengths") {
  const Tokenizer bert = Tokenizer::load(kFolder + "bert");
  CHECK(bert.max_length() == 128);
  CHECK(Tokenizer::load(kFolder + "xlm-roberta").max_length() == 512);
  CHECK(!Tokenizer::load(kFolder + "llama").max_length());
  CHECK(bert.tokenize("the cat", {.max_length = 2}).ids == Ids{2, 3});
  CHECK(bert.tokenize_pair("the", "cat", {.add_special_tokens = false}).type_ids == Ids{0, 1});
  check_throws([&] { bert.tokenize_pair("a", "b", {.max_length = 2}); }, "the template alone has 3 tokens");
}

TEST_CASE("tokenizer references: a vocab.txt alone is BERT's, however it was saved") {
  const TempDir folder;
  check_throws([&] { Tokenizer::load(folder.path()); }, "the folder has no tokenizer.json and no vocab.txt");
  const std::string lines = "\uFEFF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\nwalk \r\n##ing";
  const Tokenizer tokenizer = Tokenizer::load(folder.write("vocab.txt", lines));
  CHECK(tokenizer.encode("Wálking[PAD] walker") == Ids{2, 5, 6, 0, 1, 3});
  const TempDir copy;
  tokenizer.save(copy.path("tokenizer.json"));
  CHECK(read_file(copy.path("vocab.txt")) == lines);
  check_throws([&] { Tokenizer::load(folder.write("vocab.txt", "[UNK]\ncaf\xE9\n")); }, "line 2 is not UTF-8");
  check_throws([&] { Tokenizer::load(folder.write("vocab.txt", "")); }, "the vocabulary lacks its unk_token");
}

}  // namespace
}  // namespace wick::test
