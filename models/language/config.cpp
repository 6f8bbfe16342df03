// Reads and checks the fields that all language models have.
#include "models/language/config.h"

#include <strings.h>

#include "formats/folder.h"
#include "wick/models/decoder.h"

namespace wick::models {
namespace {

std::vector<std::string> class_names(const Json& file) {
  return file.has("architectures") ? file["architectures"].texts() : std::vector<std::string>();
}

}  // namespace

void check_language_config(const Json& file, const Architecture& architecture) {
  const std::string own(architecture.class_name);
  for (const std::string& name : class_names(file)) {
    // The body may have been saved without its head, and Llama was once spelled LLaMA.
    const std::string_view suffix = name.ends_with("TextModel") ? "TextModel" : "Model";
    const bool is_body = name.ends_with(suffix) && own.starts_with(name.substr(0, name.size() - suffix.size()));
    if (!is_body && strcasecmp(name.c_str(), own.c_str()) != 0)
      file["architectures"].refuse(concat("it has ", own, ", but not ", quote(name)));
  }
  if (!file["is_causal"].boolean(true)) file["is_causal"].refuse();
}

// A window as long as the context hides no token.
void require_full_attention(const Config& config, int64_t context) {
  if (config["layer_types"].is_set()) {
    for (const std::string& type : config["layer_types"].texts()) {
      if (type != "full_attention") config["layer_types"].refuse("it has full_attention");
    }
    return;
  }
  for (const char* name : {"sliding_window", "attention_chunk_size"}) {
    if (config[name].is_set() && config[name].integer(1, INT32_MAX) < context) config[name].refuse();
  }
}

std::vector<bool> sliding_layers(const Config& config, int64_t depth,
                                 const std::function<bool(int64_t layer)>& by_default) {
  std::vector<bool> slides;
  if (!config.has("layer_types")) {
    for (int64_t layer = 0; layer < depth; ++layer) slides.push_back(by_default(layer));
    return slides;
  }
  for (const std::string& type : config["layer_types"].texts()) {
    slides.push_back(type == "sliding_attention");
    if (!slides.back() && type != "full_attention")
      config["layer_types"].refuse(concat("it has full_attention and sliding_attention, but not ", quote(type)));
  }
  config.require(std::ssize(slides) == depth, "there are ", std::ssize(slides), " layer_types for ", depth, " layers");
  return slides;
}

void read_special_tokens(const Json& file, LanguageModelConfig& config) {
  if (file["eos_token_id"].is_set()) config.eos = one_or_more_integers(file["eos_token_id"]);
  if (file.has("bos_token_id")) config.bos = file["bos_token_id"].integer(-1, INT32_MAX);

  // A small model's config often keeps the ids of the large one that it was modelled on.
  const auto is_no_token = [&config](int64_t id) { return id < 0 || id >= config.vocab_size; };
  std::erase_if(config.eos, is_no_token);
  if (config.bos && is_no_token(*config.bos)) config.bos.reset();
}

Json generation_json(const LanguageModelConfig& config) {
  const std::vector<Json> eos(config.eos.begin(), config.eos.end());
  return Json::object({{"bos_token_id", config.bos ? Json(*config.bos) : nullptr},
                       {"eos_token_id", eos.empty()       ? nullptr
                                        : eos.size() == 1 ? eos[0]
                                                          : Json::array(eos)}});
}

}  // namespace wick::models
