// The pre-tokenizers that files of wick's families name, with the patterns that give llama.cpp's words.
#include "formats/gguf/tokenizer_kinds.h"

#include <bitset>
#include <utility>

#include "data/tokenizer/characters.h"
#include "runtime/fail.h"

namespace wick::gguf {
namespace {

// Where llama.cpp only comes close to a model's own pattern, these do what it does. It folds and tells case in ASCII
// alone, so that any other letter is both upper and lower case, and no range of characters holds white space.
constexpr const char* kContraction = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])";
constexpr const char* kUpper = R"((?:(?![a-z])[\p{L}\p{M}]))";
constexpr const char* kLower = R"((?:(?![A-Z])[\p{L}\p{M}]))";
constexpr const char* kEastern = "(?:(?!\\s)[\u0800-\u9FA5\uAC00-\uD7FF])";

// The letters of DeepSeek LLM, which are most of those that have a case.
constexpr const char* kCasedLetters =
    "A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF\u0370-\u0373\u0376"
    "\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F"
    "\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77"
    "\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D"
    "\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4"
    "\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139"
    "\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D"
    "\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A"
    "\uFF41-\uFF5A\U00010400-\U0001044F\U000104B0-\U000104D3\U000104D8-\U000104FB\U00010C80-\U00010CB2"
    "\U00010CC0-\U00010CF2\U000118A0-\U000118DF\U0001E900-\U0001E943";

constexpr const char* kNumber = R"(\p{N})";
constexpr const char* kLineBreak = R"([\r\n])";
constexpr const char* kBeforeWord = R"([^\r\n\p{L}\p{N}]?)";
constexpr const char* kSpaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

// GPT-4's words, which its heirs vary in their digits and in what follows punctuation.
std::string gpt4_words(const char* digits, const char* signs = R"( ?[^\s\p{L}\p{N}]+[\r\n]*)") {
  return concat("(?:", kContraction, ")|", kBeforeWord, R"(\p{L}+|)", digits, '|', signs, kSpaces);
}

// GPT-4o's words, which also end where lower case turns to upper.
std::string cased_words(const char* digits, const std::string& ending) {
  return concat(kBeforeWord, kUpper, '*', kLower, '+', ending, '|', kBeforeWord, kUpper, '+', kLower, '*', ending, '|',
                digits, R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)", kSpaces);
}

}  // namespace

std::vector<PreTokenizerKind> pre_tokenizer_kinds() {
  constexpr const char* kThreeNumbers = R"(\p{N}{1,3})";
  return {
      {{"default"}, {R"([\p{P}\$\+<=>\^~\|]+)", kGpt2Words, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
      {{"gpt-2", "phi-2", "mpt", "olmo", "mellum", "trillion", "granite-docling"}, {kGpt2Words}},
      {{"smollm", "starcoder", "refact", "command-r", "exaone", "minerva-7b"}, {kNumber, kGpt2Words}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "midm-2.0"},
       .patterns = {gpt4_words(kThreeNumbers)},
       .ignores_merges = true,
       .adds_bos = true},
      {{"dbrx", "smaug-bpe"}, {gpt4_words(kThreeNumbers)}},
      {{"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez"}, {gpt4_words(kNumber)}},
      {{"seed-coder"}, {gpt4_words(R"(\p{N}{1})", R"( ?[^\s\p{L}\p{N}\r\n]+)")}},
      {.names = {"tekken", "pixtral"},
       .patterns = {cased_words(kNumber, "")},
       .ignores_merges = true,
       .adds_bos = true},
      {{"gpt-4o", "llama4"}, {cased_words(kThreeNumbers, concat("(?:", kContraction, ")?"))}},
      {{"deepseek-coder"}, {kLineBreak, R"(\s?\p{L}+)", R"(\s?\p{P}+)", concat(kEastern, '+'), kNumber}},
      {{"deepseek-llm"},
       {kLineBreak, concat(R"(\s?[)", kCasedLetters, "]+"), "\\s?[!-/:-~！-／：-～‘-‟、。]+", R"(\s+$)",
        concat(kEastern, '+'), R"(\p{N}+)"}},
      {{"viking"}, {R"( ?[^(\s|.,!?…。，、।۔،)]+)", kNumber}},
  };
}

std::string as_in_llama_cpp(std::string_view pattern) {
  const std::pair<std::string_view, std::string> spellings[] = {
      {"(?i:'s|'t|'re|'ve|'m|'ll|'d)", concat("(?:", kContraction, ')')},
      {R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", kUpper},
      {R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", kLower},
      {"[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]", kEastern},
      {"\u3000-。", "、。"},
      {"\r", "\\r"},
      {"\n", "\\n"},
  };
  std::string result;
  while (!pattern.empty()) {
    const auto* found =
        std::ranges::find_if(spellings, [&](const auto& one) { return pattern.starts_with(one.first); });
    const bool is_known = found != std::end(spellings);
    result += is_known ? found->second : pattern.substr(0, 1);
    pattern.remove_prefix(is_known ? found->first.size() : 1);
  }
  return result;
}

Json gap_step(std::span<const std::string_view> tokens) {
  std::bitset<0x800> is_token;  // of the characters that take up to two bytes
  for (std::string_view token : tokens) {
    const int code = token.empty() || token.size() > 2 ? -1 : take_code_point(token);
    if (code >= 0 && token.empty()) is_token.set(code);
  }
  std::string missing;
  for (int byte = 0; byte <= 0xF4; ++byte) {
    const int code = data::tokenizing::byte_character(static_cast<unsigned char>(byte));
    if (byte == 0xC0 || byte == 0xC1 || is_token[code]) continue;  // UTF-8 has no use for those two, nor past F4
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    missing += concat("\\x{", kDigits[code >> 8], kDigits[code >> 4 & 15], kDigits[code & 15], '}');
  }
  if (missing.empty()) return nullptr;
  return Json::object({{"type", "Split"},
                       {"pattern", Json::object({{"Regex", concat('[', missing, ']')}})},
                       {"behavior", "Removed"},
                       {"invert", false}});
}

}  // namespace wick::gguf
