// Small tokenizers give the ids that their files call for, and what is not implemented is refused by name.
#include "wick/data/tokenizer.h"

#include <map>
#include <thread>

#include "runtime/fail.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using data::Tokenizer;
using Ids = std::vector<int64_t>;

const std::string kBytesOnly = R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})";
const std::string kReplacement = "\uFFFD";

// The parts of a tokenizer.json.
struct Parts {
  std::string vocab = byte_vocabulary_json() + R"(, "aa": 256, "bc": 257, "ab": 258, "Ġa": 259, "ĊĊ": 260, "cab": 261)";
  std::string merges = R"("a a", "b c", "a b", "Ġ a", "Ċ Ċ")";
  std::string model = R"("type": "BPE")";
  std::string added;
  std::string normalizer = "null";
  std::string pre_tokenizer = R"({"type": "ByteLevel", "add_prefix_space": false})";
  std::string post_processor = "null";
  std::string decoder = R"({"type": "ByteLevel"})";
};

Tokenizer load(const std::string& json) { return Tokenizer::load(TempDir().write("tokenizer.json", json)); }

Tokenizer make(const Parts& parts = {}) {
  return load(concat(R"({"model": {)", parts.model, R"(, "vocab": {)", parts.vocab, R"(}, "merges": [)", parts.merges,
                     R"(]}, "added_tokens": [)", parts.added, R"(], "normalizer": )", parts.normalizer,
                     R"(, "pre_tokenizer": )", parts.pre_tokenizer, R"(, "post_processor": )", parts.post_processor,
                     R"(, "decoder": )", parts.decoder, "}"));
}

std::string sequence(const std::string& first, const std::string& second) {
  return concat(R"({"type": "Sequence", "pretokenizers": [)", first, ", ", second, "]}");
}

std::string split(const std::string& pattern, const std::string& behavior = "Isolated") {
  return concat(R"({"type": "Split", "pattern": {)", pattern, R"(}, "behavior": ")", behavior, "\"}");
}

// The text with a space before each piece that a step cuts it into.
std::string pieces(const std::string& step, const std::string& text) {
  const Tokenizer tokenizer =
      make({.pre_tokenizer = sequence(step, R"({"type": "ByteLevel", "add_prefix_space": true, "use_regex": false})")});
  return tokenizer.decode(tokenizer.encode(text));
}

void check_refused(const Parts& parts, const std::string& message) {
  check_throws([&] { make(parts); }, "tokenizer.json: " + message);
}

TEST_CASE("tokenizer: the byte tokenizer gives bytes, and is saved as it was") {
  const Tokenizer tokenizer = load(byte_tokenizer_json());
  CHECK(tokenizer.size() == 257);
  CHECK(tokenizer.encode("a \n€<|endoftext|>b") == Ids{'a', ' ', '\n', 0xE2, 0x82, 0xAC, 256, 'b'});
  CHECK(tokenizer.encode("").empty());
  CHECK(tokenizer.find("<|endoftext|>") == 256);
  CHECK(tokenizer.find("Ġ") == ' ');
  CHECK(!tokenizer.find(" "));
  const TempDir folder;
  tokenizer.save(folder.path("copy.json"));
  CHECK(read_file(folder.path("copy.json")) == byte_tokenizer_json());
}

TEST_CASE("tokenizer: merges go by rank, then from the left, and stay within words") {
  CHECK(make().encode("abc") == Ids{'a', 257});
  CHECK(make().encode("aaa a") == Ids{256, 'a', 259});
  CHECK(make().encode("x\n\ny\n\n") == Ids{'x', '\n', '\n', 'y', 260});
  CHECK(make().encode("x   a") == Ids{'x', ' ', ' ', 259});
  CHECK(make({.pre_tokenizer = kBytesOnly}).encode("x\n\ny") == Ids{'x', 260, 'y'});
  CHECK(make({.merges = R"(["a", "b"], ["b", "c"])"}).encode("abc") == Ids{258, 'c'});
  CHECK(make().encode("cab") == Ids{'c', 258});
  CHECK(make({.model = R"("ignore_merges": true)"}).encode("cab.cabc") == Ids{261, '.', 'c', 'a', 257});
}

TEST_CASE("tokenizer: a byte with no id is dropped or becomes the unk token") {
  Parts parts{.vocab = R"("a": 0, "aa": 1, "?": 2)", .merges = R"("a a")"};
  CHECK(make(parts).encode("axya") == Ids{1});
  parts.model = R"("unk_token": "?")";
  CHECK(make(parts).encode("axya") == Ids{0, 2, 2, 0});
  parts.model += R"(, "fuse_unk": true)";
  CHECK(make(parts).encode("axya") == Ids{0, 2, 0});
  parts.model = R"("unk_token": "<unk>")";
  check_refused(parts, "the vocabulary lacks its unk_token \"<unk>\"");
}

TEST_CASE("tokenizer: Split and Digits cut as their settings say") {
  const std::map<std::string, std::string> expected = {{"Isolated", " x . . y"},
                                                       {"Removed", " x y"},
                                                       {"Contiguous", " x .. y"},
                                                       {"MergedWithPrevious", " x. . y"},
                                                       {"MergedWithNext", " x . .y"}};
  for (const auto& row : expected) CHECK(pieces(split(R"("String": ".")", row.first), "x..y") == row.second);
  CHECK(pieces(split(R"("Regex": "\\p{N}{1,3}")"), "x12345") == " x 123 45");
  CHECK(pieces(split(R"("Regex": "y*")"), "éxyy") == " é x yy");
  CHECK(pieces(R"({"type": "Digits", "individual_digits": true})", "x1½") == " x 1 ½");
  CHECK(pieces(R"({"type": "Digits", "individual_digits": false})", "x1½") == " x 1½");
  // U+180E is no longer white space, and U+1C89 is a letter since Unicode 16.
  CHECK(pieces(split(R"("Regex": "\\s")", "Removed"), "x\u180Ey\u3000z") == " x\u180Ey z");
  CHECK(pieces(split(R"("Regex": "\\P{L}")", "Removed"), "x\u1C89-y") == " x\u1C89 y");
}

TEST_CASE("tokenizer: added tokens match leftmost and longest, with their options") {
  const Tokenizer tokenizer = make({.added = R"({"content": "<x"}, {"content": "<x>"}, {"content": "x>yz"},
      {"content": "[l]", "lstrip": true}, {"content": "[r]", "rstrip": true}, {"content": "w"})"});
  CHECK(tokenizer.size() == 267);  // "w" keeps the id that it has in the vocabulary
  CHECK(tokenizer.encode("<x>yz<x") == Ids{263, 'y', 'z', 262});
  CHECK(tokenizer.encode("x \u3000[l] [r]\n y") == Ids{'x', 265, ' ', 266, 'y'});
  CHECK(tokenizer.encode("w") == Ids{'w'});
  CHECK(make({.added = R"({"content": "xy", "single_word": true})"}).encode("xy,wxy xy_ xy") ==
        Ids{262, ',', 'w', 'x', 'y', ' ', 'x', 'y', '_', ' ', 262});
}

TEST_CASE("tokenizer: normal forms apply to the text and to normalized tokens") {
  const Tokenizer tokenizer =
      make({.added = R"({"content": "o\u0308", "normalized": true}, {"content": "<ü", "normalized": false})",
            .normalizer = R"({"type": "NFC"})"});
  CHECK(tokenizer.encode("e\u0301") == Ids{0xC3, 0xA9});
  CHECK(tokenizer.encode("öo\u0308<ü<u\u0308") == Ids{262, 262, 263, '<', 0xC3, 0xBC});
  CHECK(tokenizer.decode(tokenizer.encode("가\u11A7")) == "가\u11A7");
  CHECK(make({.normalizer = R"({"type": "NFKD"})"}).encode("ﬁé") == Ids{'f', 'i', 'e', 0xCC, 0x81});
}

TEST_CASE("tokenizer: a template adds its tokens on request") {
  const Tokenizer tokenizer = make({.added = R"({"content": "<s>", "special": true}, {"content": "<é e>"})",
                                    .post_processor = R"({"type": "Sequence", "processors": [{"type": "ByteLevel"},
      {"type": "TemplateProcessing", "special_tokens": {"B": {"ids": [262]}, "E": {"ids": [263, 262]}},
       "single": [{"SpecialToken": {"id": "B"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "E"}}]}]})"});
  CHECK(tokenizer.encode("x") == Ids{262, 'x', 263, 262});
  CHECK(tokenizer.encode("x<s>", false) == Ids{'x', 262});
  CHECK(tokenizer.decode({262, 'x', 263}) == "<s>x<é e>");
  CHECK(tokenizer.decode({262, 'x', 263}, true) == "x<é e>");
}

TEST_CASE("tokenizer: decoding replaces broken characters and skips ids with no token") {
  const Tokenizer tokenizer = make();
  CHECK(tokenizer.decode({0xE2, 0x82, 'x'}) == kReplacement + "x");
  CHECK(tokenizer.decode({0xF0, 0x9F, 0x98}) == kReplacement);
  CHECK(tokenizer.decode({0xED, 0xA0, 0x80}) == kReplacement + kReplacement + kReplacement);  // a surrogate
  CHECK(tokenizer.decode({0xC0, 0x80}) == kReplacement + kReplacement);                       // an overlong NUL
  CHECK(tokenizer.decode({0xC3, 262, int64_t{1} << 40, 0xA9}) == "é");
  check_throws([&] { tokenizer.decode({'a', -100}); }, "decode: the id -100 is negative");
  check_throws([&] { tokenizer.encode("caf\xE9 x"); }, R"(not UTF-8 at byte offset 3: "\xe9 x")");
}

TEST_CASE("tokenizer: a stream holds bytes back until their character is whole") {
  data::TextStream stream(load(byte_tokenizer_json()), true);
  CHECK(stream.add(0xE2).empty());
  CHECK(stream.add(0x82).empty());
  CHECK(stream.add(256).empty());
  CHECK(stream.add(0xAC) == "€");
  CHECK(stream.add(0xFF) == kReplacement);
  CHECK(stream.add(0xE2).empty());
  CHECK(stream.add(0x82).empty());
  CHECK(stream.finish() == kReplacement);
  CHECK(stream.add('x') == "x");
  CHECK(stream.finish().empty());
}

// Quadratic code would need minutes for each.
TEST_CASE("tokenizer: huge words, many words and long runs of marks") {
  const Tokenizer tokenizer = make({.normalizer = R"({"type": "NFC"})"});
  constexpr size_t kCount = 300'000;
  CHECK(tokenizer.encode(std::string(2 * kCount, 'a')) == Ids(kCount, 256));
  std::string words;
  std::string marks;
  for (size_t i = 0; i < kCount; ++i) {
    words += " a";
    marks += i < kCount / 2 ? "\u0301" : "\u0323";
  }
  CHECK(tokenizer.encode(words) == Ids(kCount, 259));
  CHECK(tokenizer.decode(tokenizer.encode(marks)) == marks.substr(kCount) + marks.substr(0, kCount));
}

TEST_CASE("tokenizer: steps that multiply a text are stopped") {
  std::string steps = R"({"type": "NFC"})";
  for (int i = 0; i < 40; ++i) steps += R"(, {"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"})";
  const Tokenizer tokenizer = make({.normalizer = concat(R"({"type": "Sequence", "normalizers": [)", steps, "]}")});
  check_throws([&] { tokenizer.encode("a"); }, "the tokenizer's steps make 1024 bytes of 1");
}

TEST_CASE("tokenizer: a step after ByteLevel sees the letters that spell the bytes") {
  CHECK(make({.pre_tokenizer = sequence(kBytesOnly, split(R"("String": "Ġ")", "Removed"))}).encode("a a") ==
        Ids{'a', 'a'});
}

TEST_CASE("tokenizer: plain ranges of a prompt give no control token, and are otherwise like the rest") {
  const Tokenizer tokenizer = make({.added = R"({"content": "<s>", "special": true}, {"content": "<call>"},
      {"content": "  "}, {"content": "word"}, {"content": "<ö>", "normalized": true, "special": true})",
                                    .normalizer = R"({"type": "NFC"})"});
  CHECK(tokenizer.encode_prompt("<s><s><s>", {{3, 6}}) == Ids{262, '<', 's', '>', 262});
  CHECK(tokenizer.encode_prompt("<s><call>", {{8, 9}, {0, 1}}) == Ids{'<', 's', '>', '<', 'c', 'a', 'l', 'l', '>'});
  CHECK(tokenizer.encode_prompt("<s><s>", {{1, 1}, {3, 6}, {4, 5}}) == Ids{262, '<', 's', '>'});
  CHECK(tokenizer.encode_prompt("  word", {{0, 6}}) == Ids{264, 265});
  CHECK(tokenizer.encode_prompt("x a", {{2, 3}}) == Ids{'x', 259});  // one token across the edge
  CHECK(tokenizer.encode_prompt("<o\u0308><o\u0308>", {{0, 5}}) == Ids{'<', 0xC3, 0xB6, '>', 266});
  check_throws([&] { tokenizer.encode_prompt("ab", {{1, 3}}); }, "from 1 to 3 is not within the text's 2 bytes");
}

TEST_CASE("tokenizer: threads share one") {
  const Tokenizer tokenizer = make({.added = R"({"content": "xy", "single_word": true, "lstrip": true})"});
  std::vector<Ids> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Ids& ids : results) threads.emplace_back([&] { ids = tokenizer.encode("abc xy a"); });
  for (std::thread& thread : threads) thread.join();
  for (const Ids& ids : results) CHECK(ids == Ids{'a', 257, 262, 259});
}

TEST_CASE("tokenizer: what is not implemented is refused by name") {
  check_refused({.model = R"("type": "WordLevel")"},
                "the model type \"WordLevel\" is not supported; wick has BPE, Unigram and WordPiece");
  check_refused({.model = R"("dropout": 0.1)"}, "dropout 0.1 is not supported");
  CHECK(make({.model = R"("dropout": 0.0)"}).encode("aa") == Ids{256});
  check_refused({.model = R"("end_of_word_suffix": "</w>")"}, "end_of_word_suffix \"</w>\" is not supported");
  check_refused({.normalizer = R"({"type": "ByteLevel"})"},
                "the normalizer \"ByteLevel\" is not supported; wick has BertNormalizer, Lowercase");
  check_refused({.pre_tokenizer = R"({"type": "UnicodeScripts"})"},
                "the pre-tokenizer \"UnicodeScripts\" is not supported; wick has BertPreTokenizer, ByteLevel");
  check_refused({.pre_tokenizer = sequence(kBytesOnly, kBytesOnly)}, "for a second time, the pre-tokenizer");
  const char* spaces = R"({"type": "Metaspace", "replacement": "_"})";
  check_refused({.pre_tokenizer = sequence(spaces, spaces)}, "for a second time, the pre-tokenizer \"Metaspace\"");
  check_refused({.post_processor = R"({"type": "Other"})"},
                "the post-processor \"Other\" is not supported; wick has BertProcessing, ByteLevel");
  check_refused({.decoder = R"({"type": "CTC"})"}, "the decoder \"CTC\" is not supported; wick has ByteFallback");
  check_refused({.decoder = R"({"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "WordPiece"}]})"},
                "after the tokens are fused, the decoder \"WordPiece\"");
  const std::map<std::string, std::string> foreign = {{R"(\\w+)", R"(\w)"}, {R"(\\p{Han})", R"(\p{Han})"},
                                                      {"[a[b]]", "["},      {"[a&&b]", "&&"},
                                                      {"a{1,3}+", "}+"},    {"(?m:.)", "(?m:"}};
  for (const auto& [pattern, part] : foreign) {
    check_refused({.pre_tokenizer = sequence(split(concat(R"("Regex": ")", pattern, '"')), kBytesOnly)},
                  concat('"', part, "\" in the pattern"));
  }
}

TEST_CASE("tokenizer: a broken file is refused with the cause") {
  check_throws([] { load(byte_tokenizer_json().substr(0, 900)); }, "tokenizer.json: not valid JSON at byte");
  check_throws([] { load("{}"); }, "the field \"model\" is missing");
  check_throws([] { load("[]"); }, "must be an object, not an array");
  check_throws([] { load(std::string(100'000, '[') + std::string(100'000, ']')); }, "nested more than 32 deep");
  check_refused({.vocab = R"("a": -1)"}, "\"a\" must be a whole number from 0");
  check_refused({.vocab = R"("a": 0, "b": 0)"}, R"(the tokens "a" and "b" both have the id 0)");
  check_refused({.merges = R"("a a", "x y")"}, "merge 2 needs \"xy\", which is not a token");
  check_refused({.merges = R"("a b c")"}, "merge 1 is not a pair");
  check_refused({.pre_tokenizer = sequence(split(R"("Regex": "(a")"), kBytesOnly)}, "the pattern \"(a\" is not valid");
  check_refused({.model = R"("type": "Unigram")"}, "\"vocab\" must be an array");
  const auto charsmap = [](const char* text) {
    return Parts{.normalizer = concat(R"({"type": "Precompiled", "precompiled_charsmap": ")", text, "\"}")};
  };
  check_refused(charsmap("a b"), "\"precompiled_charsmap\" is not in Base64");
  check_refused(charsmap("/wAAAAAAAAA="), "\"precompiled_charsmap\" is damaged");
}

}  // namespace
}  // namespace wick::test
