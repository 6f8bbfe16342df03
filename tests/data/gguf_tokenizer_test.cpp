// The tokenizers of GGUF files. tests/fixtures/make_gguf_tokenizers.py has recorded llama.cpp's ids.
#include <algorithm>

#include "formats/gguf/file.h"
#include "formats/gguf/tokenizer.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data/chat_template.h"

namespace wick::test {
namespace {

using data::Tokenizer;
using gguf::Metadata;
using gguf::Value;
using Ids = std::vector<int64_t>;
using Keys = std::map<std::string, Value>;

constexpr const char* kFolder = "tests/fixtures/gguf_tokenizers/";

Metadata with(Metadata metadata, const Keys& keys) {
  for (const auto& [name, value] : keys) metadata.values["tokenizer.ggml." + name] = value;
  return metadata;
}

Metadata fixture(std::string_view name) { return gguf::File(concat(kFolder, name, ".gguf")).metadata; }

Metadata sentencepiece(const std::vector<std::string>& tokens) {
  return with({"toy.gguf"}, {{"model", Value::text("llama")}, {"tokens", Value::texts(tokens)}});
}

Metadata written(const Tokenizer& tokenizer, const gguf::TextSettings& settings = {}, int64_t size = 512) {
  Metadata metadata{"out.gguf"};
  gguf::write_tokenizer(metadata, tokenizer, settings, size);
  return metadata;
}

Tokenizer family(const std::string& name) { return Tokenizer::load("tests/fixtures/tokenizers/" + name); }

TEST_CASE("gguf tokenizer: the ids are llama.cpp's, also once it is saved or written again") {
  const Json expected = Json::read(concat(kFolder, "expected.json"));
  const std::vector<std::string> texts = expected["texts"].texts();
  for (const Json& one : expected["cases"].items()) {
    INFO(one["file"].text(), one["keys"].compact());
    Keys keys;
    for (const Json& key : one["keys"].fields()) {
      keys[std::string(key.name())] = key.is(JsonKind::kString) ? Value::text(key.text()) : Value::flag(key.boolean());
    }
    const Tokenizer tokenizer = gguf::read_tokenizer(with(fixture(one["file"].text()), keys));
    const TempDir folder;
    tokenizer.save(folder.path());
    const Tokenizer saved = Tokenizer::load(folder.path());
    CHECK(saved.special_tokens() == tokenizer.special_tokens());
    const Tokenizer again = gguf::read_tokenizer(written(saved));
    const std::vector<Json> ids = one["ids"].items();
    for (size_t i = 0; i < texts.size(); ++i) {
      INFO(texts[i]);
      for (const Tokenizer* each : {&tokenizer, &saved, &again})
        CHECK(each->encode(texts[i]) == ids[i].integers(0, 512));
    }
    // The others have added tokens, after which SentencePiece gains a space.
    for (const int i : {1, 3, 5}) CHECK(tokenizer.decode(tokenizer.encode(texts[i]), true) == texts[i]);
  }
}

TEST_CASE("gguf tokenizer: scores decide the merges, and the leftmost of equals") {
  const Metadata metadata = with(sentencepiece({"<unk>", "<s>", "</s>", "a", "b", "c", "ab", "bc", "aé"}),
                                 {{"add_space_prefix", Value::flag(false)}});
  const auto ids = [&](float ab, float bc, const char* text) {
    const Value scores = Value::reals({0, 0, 0, 0, 0, 0, ab, bc, 0});
    const Tokenizer tokenizer = gguf::read_tokenizer(with(metadata, {{"scores", scores}}));
    CHECK(gguf::read_tokenizer(written(tokenizer)).encode(text) == tokenizer.encode(text));
    return tokenizer.encode(text, false);
  };
  CHECK(ids(-2, -1, "abc") == Ids{3, 7});
  CHECK(ids(1, 2, "abc") == Ids{3, 7});
  CHECK(ids(1, -1, "abc") == Ids{6, 5});
  CHECK(ids(-0.0F, 0, "abc") == Ids{6, 5});
  CHECK(ids(0, 0, "aéé") == Ids{8, 0});  // é is no token, but part of one
}

TEST_CASE("gguf tokenizer: the special ids, the padding, and the templates, in which a user's text stays text") {
  for (const char* name : {"byte-level", "sentencepiece"}) {
    INFO(std::string(name));
    Metadata metadata = fixture(name);
    metadata.values["tokenizer.chat_template"] =
        Value::text("{{ bos_token }}{{ messages[0].content }}<tool_call><|im_end|>");
    metadata.values["tokenizer.chat_template.tool_use"] = Value::text("{{ bos_token[:0] }}{{ eos_token }}");
    const Tokenizer tokenizer = gguf::read_tokenizer(metadata);
    const auto id = [&](std::string_view token) { return tokenizer.find(token).value(); };
    const std::string bos = tokenizer.special_tokens().at("bos_token");
    const std::string eos = tokenizer.special_tokens().at("eos_token");
    const int64_t rows = metadata.values.at("tokenizer.ggml.tokens").size;
    CHECK(tokenizer.size() == rows - 2);
    CHECK(tokenizer.decode({rows - 1}).empty());

    const gguf::TextSettings first = gguf::read_text_settings(metadata);
    for (const gguf::TextSettings& settings : {first, gguf::read_text_settings(written(tokenizer, first))}) {
      CHECK(settings.bos == id(bos));
      CHECK(settings.end_of_text == Ids{id(eos), id("<|im_end|>")});  // and not a </s> of the normal type
      const data::ChatTemplate chat = data::ChatTemplate::from_files(settings.files, "the model").value();
      const std::vector<data::ChatMessage> messages = {{"user", concat(bos, "<tool_call><|im_end|>", eos)}};
      const Ids ids = chat.encode(tokenizer, messages);
      for (const int64_t once : {id(bos), id("<tool_call>"), id("<|im_end|>")})
        CHECK(std::ranges::count(ids, once) == 1);
      CHECK(std::ranges::count(ids, id(eos)) == 0);
      CHECK(chat.render(messages, {.tools = Json::array({})}) == eos);
    }
    const Ids many = {id(eos), 300, 301, 302, id("<|im_end|>")};
    CHECK(gguf::read_text_settings(written(tokenizer, {.end_of_text = many})).end_of_text == many);
  }
}

TEST_CASE("gguf tokenizer: a conversation starts with one BOS if a text does, whether or not the template has it") {
  const auto rendered = [](const char* source, const Keys& keys = {}) {
    Metadata metadata = with(sentencepiece({"<unk>", "<s>", "</s>", "a"}), keys);
    metadata.values["tokenizer.chat_template"] = Value::text(concat(source, "{{ messages[0].content }}"));
    const std::vector<data::ChatMessage> messages = {{"user", "a"}};
    return data::ChatTemplate::from_files(gguf::read_text_settings(metadata).files, "the model")
        .value()
        .render(messages);
  };
  for (const char* source : {"", "{{ bos_token }}", "<s>"}) CHECK(rendered(source) == "<s>a");
  CHECK(rendered("", {{"add_bos_token", Value::flag(false)}}) == "a");
  for (const auto& [pre, expected] : {std::pair("llama-bpe", "<s>a"), {"qwen2", "a"}, {"qwen9", "a"}}) {
    CHECK(
        rendered("", {{"model", Value::text("gpt2")}, {"pre", Value::text(pre)}, {"bos_token_id", Value::count(1)}}) ==
        expected);
  }
}

TEST_CASE("gguf tokenizer: a file that is wrong, or of another kind, is refused by name") {
  const Metadata toy = sentencepiece({"<unk>", "<s>", "</s>", "a", "b"});
  const auto refuses = [&](const Keys& keys, std::string_view part) {
    check_throws([&] { gguf::read_tokenizer(with(toy, keys)); }, part);
    check_throws([&] { gguf::read_tokenizer(with(toy, keys)); }, "toy.gguf: ");
  };
  const auto last = [](const std::string& token) { return Value::texts({"<unk>", "<s>", "</s>", "a", token}); };
  const Value gpt2 = Value::text("gpt2");
  refuses({{"model", Value::text("rwkv")}}, "\"rwkv\" is not supported; wick has gpt2 and llama");
  refuses({{"model", Value::text("no_vocab")}}, "has no tokenizer");
  refuses({{"model", gpt2}, {"pre", Value::text("qwen9")}}, "\"qwen9\" is not supported; wick has default, gpt-2");
  refuses({{"model", gpt2}}, "\"tokenizer.ggml.merges\" is missing");
  refuses({{"model", gpt2}, {"merges", Value::texts({"a b"})}}, "merge 1 needs \"ab\"");
  refuses({{"model", gpt2}, {"merges", Value::texts({"ab"})}}, "merge 1 is not a pair");
  refuses({{"model", gpt2}, {"merges", Value::texts({})}, {"add_bos_token", Value::flag(true)}}, "no such token");
  refuses({{"tokens", Value::texts({})}}, "tokens is empty");
  refuses({{"tokens", last("a")}}, "the tokens 3 and 4 are both \"a\"");
  refuses({{"tokens", last("\xE2\x96")}}, "token 4 is not UTF-8");
  refuses({{"tokens", last("<\xFF>")}, {"eos_token_id", Value::count(4)}}, "token 4 is not UTF-8");
  refuses({{"tokens", last(std::string(1025, 'a'))}}, "more than 1024 bytes");
  refuses({{"scores", Value::reals({0, 0})}}, "has 2 items for 5 tokens");
  refuses({{"token_type", Value::integers({1, 1, 1, 1, 1, 1})}}, "has 6 items for 5 tokens");
  refuses({{"eos_token_id", Value::count(5)}}, "eos_token_id\" is 5, and there are 5 tokens");
  refuses({{"eot_token_id", Value::count(7)}}, "eot_token_id\" is 7");

  const Metadata old = with(toy, {{"padding_token_id", Value::count(UINT32_MAX)}, {"tokens", last("")}});
  CHECK(gguf::read_tokenizer(old).encode("</s>a") == Ids{1, 2, 0, 3});
  CHECK(gguf::read_text_settings(with(toy, {{"model", Value::text("rwkv")}, {"eos_token_id", Value::count(2)}}))
            .end_of_text == Ids{2});
  CHECK(gguf::read_text_settings({}).files.empty());
}

TEST_CASE("gguf tokenizer: the families of tokenizer.json are written with their ids") {
  for (const auto& [name, kind] :
       {std::pair("llama", "default"), {"mistral", "default"}, {"gemma", "default"}, {"qwen", "qwen2"}}) {
    INFO(std::string(name));
    const Tokenizer tokenizer = family(name);
    const Metadata metadata = written(tokenizer);
    CHECK(metadata.text("tokenizer.ggml.pre") == kind);
    CHECK(metadata.texts("tokenizer.ggml.tokens").value().back() == "[PAD511]");
    const Tokenizer read = gguf::read_tokenizer(metadata);
    CHECK(read.size() == tokenizer.size());
    for (const char* text :
         {"The cat isn't  the cat,   naïve.\n\n12 Привет 你好 👍🏽", "thethe end<unk>", ""}) {
      CHECK(read.encode(text) == tokenizer.encode(text));
      CHECK(read.decode(read.encode(text)) == tokenizer.decode(tokenizer.encode(text)));
    }
  }
}

TEST_CASE("gguf tokenizer: what a file cannot express is refused by name") {
  check_throws([] { written(family("bert")); }, "this one is WordPiece");
  check_throws([] { written(family("roberta")); }, "lstrip on the token \"<mask>\"");
  check_throws([] { written(family("llama"), {}, 300); }, "has the id 300, and the model has 300 tokens");
  const auto refuses = [](const char* stages, const char* model, std::string_view part) {
    const TempDir folder;

    const std::string path = folder.write(
        "toy.json",
        concat("{", stages, R"(, "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [])", model, "}}"));
    check_throws([&] { written(Tokenizer::load(path)); }, part);
  };
  const char* metaspace = R"("pre_tokenizer": {"type": "Metaspace", "replacement": "▁"})";
  refuses(R"("pre_tokenizer": {"type": "ByteLevel"})", "", "add_prefix_space");
  refuses(R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false})", R"(, "ignore_merges": true)",
          "and ignore_merges; wick writes those of default, gpt-2");
  refuses(R"("pre_tokenizer": {"type": "ByteLevel"}, "normalizer": {"type": "Lowercase"})", "", "normalizer Lowercase");
  refuses(R"("pre_tokenizer": {"type": "Whitespace"})", "", "Whitespace");
  refuses(metaspace, "", "nor byte_fallback");
  refuses(metaspace, R"(, "byte_fallback": true)", "no merge for the token \"ab\"");
}

TEST_CASE("tokenizer: a token so long that every search would crawl is refused") {
  const TempDir folder;
  const std::string token(1025, 'a');
  folder.write("vocab.txt", "[UNK]\n" + token);
  check_throws([&] { Tokenizer::load(folder.path()); }, "a WordPiece token has more than 1024 bytes");
  folder.write("tokenizer.json",
               R"({"model": {"vocab": {}, "merges": []}, "added_tokens": [{"content": ")" + token + "\"}]}");
  check_throws([&] { Tokenizer::load(folder.path()); }, "an added token has more than 1024 bytes");
}

}  // namespace
}  // namespace wick::test
