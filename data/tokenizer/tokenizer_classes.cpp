// Writes the stages of each class as a tokenizer.json would have them.
#include "data/tokenizer/tokenizer_classes.h"

#include <algorithm>

#include "data/tokenizer/model.h"
#include "data/tokenizer/stage.h"
#include "data/tokenizer/steps.h"

namespace wick::data::tokenizing {
namespace {

using Roles = TokenizerClass::Roles;

constexpr const char* kQwenWords = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                   R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

Json metaspace(const char* scheme, bool split) {
  return step("Metaspace", {{"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", split}});
}

std::string token(const Json& config, const Roles& roles, const char* role) {
  if (!roles.contains(role)) fail(config.where(), "this tokenizer class needs a ", role);
  return roles.at(role);
}

// The "cls" and "sep" of a post-processor, whose ids are not yet known.
Fields frame(const Json& config, const Roles& roles, const char* cls, const char* sep) {
  return {{"cls", Json::array({token(config, roles, cls), nullptr})},
          {"sep", Json::array({token(config, roles, sep), nullptr})}};
}

void bert(const Json& config, const Roles& roles, Stages& stages) {
  const bool lowers = config["do_lower_case"].boolean(true);
  stages.normalizer = step("BertNormalizer", {{"lowercase", lowers},
                                              {"handle_chinese_chars", config["tokenize_chinese_chars"].boolean(true)},
                                              {"strip_accents", config["strip_accents"].boolean(lowers)}});
  stages.pre_tokenizer = step("BertPreTokenizer");
  stages.options = Json::object({{"unk_token", token(config, roles, "unk_token")}});
  stages.post_processor = step("BertProcessing", frame(config, roles, "cls_token", "sep_token"));
  stages.decoder = step("WordPiece");
}

void gemma(const Json& config, const Roles& roles, Stages& stages) {
  stages.normalizer = replace(" ", "▁");
  stages.pre_tokenizer = nullptr;  // it splits at spaces, of which none are left
  stages.options =
      Json::object({{"fuse_unk", true}, {"byte_fallback", true}, {"unk_token", token(config, roles, "unk_token")}});
  stages.decoder = sequence("decoders", {replace("▁", " "), step("ByteFallback")});
}

void gpt2(const Json& config, const Roles&, Stages& stages) {
  stages.normalizer = nullptr;
  stages.pre_tokenizer = step("ByteLevel", {{"add_prefix_space", config["add_prefix_space"].boolean(false)}});
  stages.options = Json::object({});
  stages.decoder = step("ByteLevel");
}

void gpt_neox(const Json& config, const Roles& roles, Stages& stages) {
  gpt2(config, roles, stages);
  stages.normalizer = step("NFC");
  stages.post_processor = nullptr;
}

void llama(const Json& config, const Roles&, Stages& stages) {
  const bool prepends = config["add_prefix_space"].boolean(true);
  stages.normalizer = nullptr;
  stages.pre_tokenizer = metaspace(!prepends ? "never" : config["legacy"].boolean(false) ? "always" : "first", false);
  stages.options = Json::object({{"fuse_unk", true}, {"byte_fallback", true}});
  const Json strip = step("Strip", {{"content", " "}, {"start", prepends ? 1 : 0}, {"stop", 0}});
  stages.decoder = sequence("decoders", {replace("▁", " "), step("ByteFallback"), step("Fuse"), strip});
}

void qwen2(const Json& config, const Roles& roles, Stages& stages) {
  gpt2(config, roles, stages);
  stages.normalizer = step("NFC");
  stages.pre_tokenizer = sequence(
      "pretokenizers",
      {step("Split", {{"pattern", Json::object({{"Regex", kQwenWords}})}, {"behavior", "Isolated"}}),
       step("ByteLevel", {{"add_prefix_space", config["add_prefix_space"].boolean(false)}, {"use_regex", false}})});
}

void roberta(const Json& config, const Roles& roles, Stages& stages) {
  gpt2(config, roles, stages);
  Fields fields = frame(config, roles, "cls_token", "sep_token");
  fields.emplace_back("trim_offsets", config["trim_offsets"].boolean(true));
  fields.emplace_back("add_prefix_space", config["add_prefix_space"].boolean(false));
  stages.post_processor = step("RobertaProcessing", fields);
}

void xlm_roberta(const Json& config, const Roles& roles, Stages& stages) {
  const std::vector<Json> steps = steps_of(stages.normalizer, "normalizers");
  const auto charsmap = std::ranges::find_if(steps, [](const Json& one) { return one["type"] == "Precompiled"; });
  stages.normalizer = charsmap == steps.end() ? Json(nullptr) : *charsmap;
  stages.decoder = metaspace(config["add_prefix_space"].boolean(true) ? "always" : "never", true);
  stages.pre_tokenizer = sequence("pretokenizers", {step("WhitespaceSplit"), stages.decoder});
  stages.options = Json::object({{"unk_id", 3}});
  stages.post_processor = step("RobertaProcessing", frame(config, roles, "bos_token", "eos_token"));
}

constexpr std::string_view kEnd = "<|endoftext|>";

constexpr TokenizerClass kClasses[] = {
    {"BertTokenizer", "WordPiece", {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}, bert},
    {"DistilBertTokenizer", "WordPiece", {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}, bert},
    {"GemmaTokenizer", "BPE", {"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"}, gemma},
    {"GPT2Tokenizer", "ByteLevel", {kEnd, kEnd, kEnd}, gpt2},
    {"GPTNeoXTokenizer", "ByteLevel", {kEnd, kEnd, kEnd, "", "<|padding|>"}, gpt_neox},
    {"LlamaTokenizer", "BPE", {"<s>", "</s>", "<unk>"}, llama},
    {"Qwen2Tokenizer", "ByteLevel", {"", kEnd, kEnd, "", kEnd}, qwen2},
    {"RobertaTokenizer", "ByteLevel", {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}, roberta},
    {"WhisperTokenizer", "ByteLevel", {kEnd, kEnd, kEnd}, gpt2},
    {"XLMRobertaTokenizer", "Unigram", {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}, xlm_roberta},
};

// The class for a "model_type" of config.json, if no file names one.
constexpr Kind<std::string_view> kUsualClasses[] = {
    {"bart", "RobertaTokenizer"},    {"bert", "BertTokenizer"},
    {"distilbert", "BertTokenizer"}, {"electra", "BertTokenizer"},
    {"gemma", "GemmaTokenizer"},     {"gemma2", "GemmaTokenizer"},
    {"gemma3", "GemmaTokenizer"},    {"gemma3_text", "GemmaTokenizer"},
    {"gpt2", "GPT2Tokenizer"},       {"gpt_neox", "GPTNeoXTokenizer"},
    {"qwen3", "Qwen2Tokenizer"},     {"roberta", "RobertaTokenizer"},
    {"whisper", "WhisperTokenizer"}, {"xlm-roberta", "XLMRobertaTokenizer"},
};
// And whichever they name. No class means the stages of the file.
constexpr Kind<std::string_view> kFixedClasses[] = {{"mistral", ""}, {"phi3", ""}, {"qwen2", "Qwen2Tokenizer"}};

std::string_view text_of(const Json& field) { return field.is(JsonKind::kString) ? field.text() : ""; }

std::string_view class_name(const Json& config, const Json& model_config) {
  const std::string_view model = text_of(model_config["model_type"]);
  for (const auto& [type, name] : kFixedClasses) {
    if (type == model) return name;
  }
  for (const Json& file : {config, model_config}) {
    const std::string_view name = text_of(file["tokenizer_class"]);
    if (!name.empty()) return name.ends_with("Fast") ? name.substr(0, name.size() - 4) : name;
  }
  for (const auto& [type, name] : kUsualClasses) {
    if (type == model) return name;
  }
  // Tokenizer::save() leaves no config.json, and this setting is then all that tells of the class.
  return model.empty() && config.has("add_prefix_space") ? "GPT2Tokenizer" : "";
}

}  // namespace

Stages stages_of(const Json& root) {
  return {root["normalizer"], root["pre_tokenizer"],  model_type(root["model"]),
          root["model"],      root["post_processor"], root["decoder"]};
}

const TokenizerClass* find_class(const Json& root, const Json& config, const Json& model_config) {
  if (!root["model"].has("vocab")) return &kClasses[0];  // a vocab.txt
  const std::vector<Json> steps = steps_of(root["pre_tokenizer"], "pretokenizers");
  const Json type = model_type(root["model"]);
  const bool has_bytes = std::ranges::any_of(steps, [](const Json& one) { return one["type"] == "ByteLevel"; });
  const TokenizerClass* found = std::ranges::find(kClasses, class_name(config, model_config), &TokenizerClass::name);
  const bool fits =
      found != std::end(kClasses) && found->model_type == (has_bytes && type == "BPE" ? "ByteLevel" : type.text());
  return fits ? found : nullptr;
}

}  // namespace wick::data::tokenizing
