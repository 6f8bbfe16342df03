// Renames keys, fills in what Ollama knows of Gemma 3 without being told, and drops what serves only images.
#include "formats/gguf/ollama.h"

#include <algorithm>

#include "formats/gguf/tokenizer_kinds.h"

namespace wick::gguf {
namespace {

constexpr const char* kVisionDepth = "gemma3.vision.block_count";
constexpr const char* kGlobalBase = "gemma3.rope.global.freq_base";
constexpr const char* kLocalBase = "gemma3.rope.local.freq_base";

constexpr std::pair<const char*, const char*> kRenamed[] = {
    {kGlobalBase, "gemma3.rope.freq_base"},
    {kLocalBase, "gemma3.rope.freq_base_swa"},
    {"gemma3.rope.scaling.beta_fast", "gemma3.rope.scaling.yarn_beta_fast"},
    {"gemma3.rope.scaling.beta_slow", "gemma3.rope.scaling.yarn_beta_slow"}};

void shorten_list(Metadata& metadata, const std::string& key, int64_t size) {
  if (!metadata.has(key) || metadata.values.at(key).size <= size) return;
  Value& list = metadata.values.at(key);
  int64_t bytes = size * size_of(list.type);
  if (list.type == ValueType::kString) {
    const std::string_view last = metadata.required(&Metadata::texts, key)[size - 1];
    bytes = last.data() - list.bytes.data() + std::ssize(last);
  }
  list.bytes.resize(bytes);
  list.size = size;
}

}  // namespace

void translate_ollama(File& file) {
  Metadata& metadata = file.metadata;
  if (!metadata.has(kVisionDepth) && !metadata.has(kGlobalBase) && !metadata.has(kLocalBase)) return;
  std::map<std::string, Value>& keys = metadata.values;
  // The converter that wrote this base also gave every model Gemma 2's cap, which Gemma 3 does not have.
  if (metadata.has(kGlobalBase)) keys.erase("gemma3.final_logit_softcapping");
  for (const auto& [from, to] : kRenamed) {
    if (metadata.has(from)) keys.try_emplace(to, keys.at(from));
  }
  keys.try_emplace("gemma3.attention.layer_norm_rms_epsilon", Value::real(1e-6));
  keys.try_emplace("gemma3.rope.freq_base", Value::real(1e6));
  keys.try_emplace(tokenizer_key("add_space_prefix"), Value::flag(false));
  // The sizes that read images are also those whose context is stretched.
  if (metadata.has(kVisionDepth)) keys.try_emplace("gemma3.rope.scaling.factor", Value::real(8));

  std::erase_if(file.tensors, [](const TensorInfo& tensor) {
    return tensor.name.starts_with("v.") || tensor.name.starts_with("mm.");
  });
  // The token of an image may have no row.
  const auto embedding = std::ranges::find(file.tensors, "token_embd.weight", &TensorInfo::name);
  if (embedding == file.tensors.end()) return;
  for (const char* list : {"tokens", "scores", "token_type"})
    shorten_list(metadata, tokenizer_key(list), embedding->shape[0]);
}

}  // namespace wick::gguf
