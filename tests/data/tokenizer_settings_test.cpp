// The files beside a tokenizer.json count as they do for AutoTokenizer, with which interop/ compares them.
#include <map>

#include "tests/support/byte_tokenizer.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data/tokenizer.h"

namespace wick::test {
namespace {

using data::Tokenizer;
using Ids = std::vector<int64_t>;

constexpr const char* kConfig = "tokenizer_config.json";

Tokenizer load_with(const std::map<std::string, std::string>& files, const std::string& model_type = "gpt2") {
  const TempDir folder;
  folder.write("config.json", R"({"model_type": ")" + model_type + "\"}");
  for (const auto& [name, json] : files) folder.write(name, json);
  return Tokenizer::load(folder.write("tokenizer.json", byte_tokenizer_json()));
}

TEST_CASE("tokenizer settings: add_prefix_space counts for the classes that read it") {
  const std::string spaced = R"({"add_prefix_space": true})";
  CHECK(load_with({{kConfig, spaced}}).encode("a b") == Ids{' ', 'a', ' ', 'b'});
  CHECK(load_with({{kConfig, spaced}}, "llama").encode("a") == Ids{'a'});
  const auto of_class = [](const std::string& name, const char* model_type) {
    return load_with({{kConfig, R"({"add_prefix_space": true, "tokenizer_class": ")" + name + "\"}"}}, model_type);
  };
  CHECK(of_class("GPT2TokenizerFast", "llama").encode("a") == Ids{' ', 'a'});
  CHECK(of_class("PreTrainedTokenizerFast", "gpt2").encode("a") == Ids{'a'});
}

TEST_CASE("tokenizer settings: a token in added_tokens_decoder alone is one id") {
  for (const char* model_type : {"gpt2", "llama"}) {
    const Tokenizer tokenizer = load_with({{kConfig, R"({"added_tokens_decoder": {
        "1000": {"content": "<b>", "lstrip": true}, "257": {"content": "<a>", "special": true},
        "256": {"content": "<|endoftext|>", "special": true, "rstrip": true}}})"}},
                                          model_type);
    CHECK(tokenizer.encode("<a> <b><|endoftext|> x") == Ids{257, 258, 256, 'x'});
    CHECK(tokenizer.decode({257, 258}, true) == "<b>");
    CHECK(tokenizer.size() == 259);
  }
}

TEST_CASE("tokenizer settings: special tokens are added in the order of their roles") {
  const Tokenizer tokenizer = load_with({{kConfig, R"({"additional_special_tokens": ["<x>"], "image_token": "<i>",
      "pad_token": {"__type": "AddedToken", "content": "<p>", "lstrip": true}, "bos_token": "<s>", "sep_token": null})"}});
  CHECK(tokenizer.encode("<s> <p><i><x>") == Ids{257, 258, 259, 260});
  CHECK(tokenizer.decode({257, 258, 259, 260, 'a'}, true) == "a");
}

TEST_CASE("tokenizer settings: the older files count unless there is an added_tokens_decoder") {
  std::map<std::string, std::string> files = {
      {"added_tokens.json", R"({"<b>": 258, "<a>": 257})"},
      {"special_tokens_map.json", R"({"pad_token": "<b>", "mask_token": "<m>"})"}};
  CHECK(load_with(files).encode("<a><b><m>") == Ids{257, 258, 259});
  CHECK(load_with(files).decode({257, 258, 259}, true) == "<a>");
  files[kConfig] = R"({"added_tokens_decoder": {}})";
  CHECK(load_with(files).encode("<a><m>").size() == 6);
}

TEST_CASE("tokenizer settings: special tokens can be split, and the template alone adds BOS and EOS") {
  CHECK(load_with({{kConfig, R"({"split_special_tokens": true})"}}).encode("<|endoftext|>").size() == 13);
  CHECK(load_with({{kConfig, R"({"add_bos_token": true, "add_eos_token": true})"}}).encode("a") == Ids{'a'});
}

TEST_CASE("tokenizer settings: they are saved too, and a broken file is named") {
  const TempDir folder;
  load_with({{kConfig, R"({"add_prefix_space": true})"}, {"added_tokens.json", R"({"<a>": 257})"}})
      .save(folder.path("tokenizer.json"));
  CHECK(Tokenizer::load(folder.path("tokenizer.json")).encode("a<a>") == Ids{' ', 'a', 257});
  // They belong to tokenizer.json, and to no other file in its folder.
  CHECK(Tokenizer::load(folder.write("other.json", byte_tokenizer_json())).encode("a") == Ids{'a'});
  check_throws([] { load_with({{kConfig, "{"}}); }, "tokenizer_config.json: not valid JSON");
  check_throws(
      [] {
        load_with({{kConfig, R"({"added_tokens_decoder": {"x": {"content": "a"}}})"}});
      },
      "\"x\" is no id");
}

TEST_CASE("tokenizer settings: the special tokens that have a name are few") {
  std::string config = R"({"eos_token": "a")";
  for (int i = 0; i < 300; ++i) config += ", \"n" + std::to_string(i) + R"(_token": "a")";
  check_throws([&] { load_with({{kConfig, config + "}"}}); }, "more than 256 special tokens have a name");
}

}  // namespace
}  // namespace wick::test
