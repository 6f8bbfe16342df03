// The tables of families and of names, which serve both to read and to write.
#include "formats/gguf/layout.h"

#include <algorithm>
#include <charconv>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/ops.h"

namespace wick::gguf {
namespace {

constexpr FamilyRow kFamilies[] = {{kGpt2, "gpt2", "gpt2"},      {kLlama, "llama", "llama"},
                                   {kLlama, "llama", "mistral"}, {kQwen2, "qwen2", "qwen2"},
                                   {kQwen3, "qwen3", "qwen3"},   {kGemma3, "gemma3", "gemma3_text"},
                                   {kGemma3, "gemma3", "gemma3"}};

constexpr int kRotary = kLlama | kQwen2 | kQwen3 | kGemma3;

// A module, where # stands for the number of a layer.
struct Name {
  int families;
  std::string_view in_model;
  std::string_view in_file;
  int with_bias = 0;  // the families in which llama.cpp takes one
};

constexpr Name kNames[] = {{kGpt2, "transformer.wte", "token_embd"},
                           {kGpt2, "transformer.wpe", "position_embd"},
                           {kGpt2, "transformer.h.#.ln_1", "blk.#.attn_norm", kGpt2},
                           {kGpt2, "transformer.h.#.attn.c_attn", "blk.#.attn_qkv", kGpt2},
                           {kGpt2, "transformer.h.#.attn.c_proj", "blk.#.attn_output", kGpt2},
                           {kGpt2, "transformer.h.#.ln_2", "blk.#.ffn_norm", kGpt2},
                           {kGpt2, "transformer.h.#.mlp.c_fc", "blk.#.ffn_up", kGpt2},
                           {kGpt2, "transformer.h.#.mlp.c_proj", "blk.#.ffn_down", kGpt2},
                           {kGpt2, "transformer.ln_f", "output_norm", kGpt2},

                           {kRotary, "model.embed_tokens", "token_embd"},
                           {kRotary, "model.layers.#.input_layernorm", "blk.#.attn_norm"},
                           {kRotary, "model.layers.#.self_attn.q_proj", "blk.#.attn_q", kLlama | kQwen2},
                           {kRotary, "model.layers.#.self_attn.k_proj", "blk.#.attn_k", kLlama | kQwen2},
                           {kRotary, "model.layers.#.self_attn.v_proj", "blk.#.attn_v", kLlama | kQwen2},
                           {kQwen3 | kGemma3, "model.layers.#.self_attn.q_norm", "blk.#.attn_q_norm"},
                           {kQwen3 | kGemma3, "model.layers.#.self_attn.k_norm", "blk.#.attn_k_norm"},
                           {kRotary, "model.layers.#.self_attn.o_proj", "blk.#.attn_output", kLlama},
                           {kRotary & ~kGemma3, "model.layers.#.post_attention_layernorm", "blk.#.ffn_norm"},
                           {kGemma3, "model.layers.#.post_attention_layernorm", "blk.#.post_attention_norm"},
                           {kGemma3, "model.layers.#.pre_feedforward_layernorm", "blk.#.ffn_norm"},
                           {kRotary, "model.layers.#.mlp.gate_proj", "blk.#.ffn_gate", kLlama},
                           {kRotary, "model.layers.#.mlp.up_proj", "blk.#.ffn_up", kLlama},
                           {kRotary, "model.layers.#.mlp.down_proj", "blk.#.ffn_down", kLlama},
                           {kGemma3, "model.layers.#.post_feedforward_layernorm", "blk.#.post_ffw_norm"},
                           {kRotary, "model.norm", "output_norm"},

                           {kGpt2 | kRotary, "lm_head", "output"}};

// Adds the places of a module in a layer or, for -1, of one outside the layers.
void add_places(std::vector<Place>& places, const Name& name, int64_t layer, Family family, int64_t head_size) {
  if ((name.families & family) == 0 || name.in_file.starts_with("blk.") != (layer >= 0)) return;
  const auto spelled = [=](std::string_view pattern, std::string_view end) {
    std::string text = concat(pattern, end);
    return layer < 0 ? text : text.replace(text.find('#'), 1, concat(layer));
  };
  const bool turns = name.in_file.ends_with("attn_q") || name.in_file.ends_with("attn_k");
  for (const std::string_view end : {".weight", ".bias"}) {
    if (end == ".bias" && (name.with_bias & family) == 0) continue;
    places.push_back({spelled(name.in_model, end), spelled(name.in_file, end), layer, turns ? head_size : 0,
                      family == kGemma3 && name.in_file.ends_with("norm")});
  }
}

// Each head's rows are a table of [outer, inner], which is transposed.
Tensor transposed_heads(const Tensor& rows, int64_t outer, int64_t inner) {
  return rows.reshape({rows.size(0) / (outer * inner), outer, inner, -1})
      .transpose(1, 2)
      .contiguous()
      .view(rows.sizes());
}

}  // namespace

// Transformers turns feature i of a head with feature i + size / 2, and llama.cpp's Llama turns 2i with 2i + 1.
Tensor Place::to_file(const Tensor& rows) const {
  return interleaved == 0 ? rows : transposed_heads(rows, 2, interleaved / 2);
}

Tensor Place::to_model(const Tensor& rows) const {
  return interleaved == 0 ? rows : transposed_heads(rows, interleaved / 2, 2);
}

const FamilyRow& family_of(std::string_view architecture, const std::string& where) {
  const FamilyRow* row = std::ranges::find(kFamilies, architecture, &FamilyRow::architecture);
  if (row == std::end(kFamilies)) {
    fail(where, "the architecture ", quote(architecture),
         " is not among those that wick reads from GGUF files: gpt2, llama, qwen2, qwen3, gemma3");
  }
  return *row;
}

Layout::Layout(const Json& config)
    : row_(std::ranges::find(kFamilies, config["model_type"].text(), &FamilyRow::model_type)) {
  if (row_ == std::end(kFamilies)) {
    fail("GGUF", "the architecture ", quote(config["model_type"].text()),
         " is not among those that wick writes: gpt2, llama, mistral, qwen2, qwen3, gemma3, gemma3_text");
  }
  if (family() != kLlama) return;
  const auto size = [&](const char* name, int64_t otherwise) {
    return config[name].value_or(otherwise).integer(1, INT32_MAX);
  };
  head_size_ = size("head_dim", size("hidden_size", 4096) / size("num_attention_heads", 32));
}

std::vector<Place> Layout::places(int64_t depth) const {
  std::vector<Place> found;
  for (int64_t layer = -1; layer < depth; ++layer) {
    for (const Name& name : kNames) add_places(found, name, layer, family(), head_size_);
  }
  std::stable_partition(found.begin(), found.end(),
                        [](const Place& place) { return !place.in_file.starts_with("output"); });
  return found;
}

std::optional<Place> Layout::of_model_name(const std::string& name) const {
  // Gemma's text model may lie within one that also reads images.
  constexpr std::string_view kOuter = "language_model.";
  std::string inner = name;
  if (const size_t at = inner.find(kOuter); at != std::string::npos) inner.erase(at, kOuter.size());
  std::optional<Place> place = find(inner, false);
  if (place) place->in_model = name;
  return place;
}

std::optional<Place> Layout::of_file_name(const std::string& name) const { return find(name, true); }

std::optional<Place> Layout::find(std::string_view name, bool is_in_file) const {
  int64_t layer = -1;  // the first number in the name
  if (const size_t digit = name.find_first_of("0123456789"); digit != std::string_view::npos)
    std::from_chars(name.data() + digit, name.data() + name.size(), layer);
  std::vector<Place> candidates;
  for (const Name& row : kNames) add_places(candidates, row, layer, family(), head_size_);
  const auto found = std::ranges::find(candidates, name, is_in_file ? &Place::in_file : &Place::in_model);
  return found == candidates.end() ? std::nullopt : std::optional(*found);
}

}  // namespace wick::gguf
