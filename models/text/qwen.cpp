// Qwen. Qwen2 is Llama with biases on its queries, keys and values, and Qwen3 has a norm on each query and key instead.
#include "wick/models/llama.h"

namespace wick::models {
namespace {

Config with_qwen_defaults(const Config& file) {
  return file.with_defaults({{"vocab_size", 151936},
                             {"intermediate_size", 22016},
                             {"max_position_embeddings", 32768},
                             {"num_key_value_heads", 32},
                             {"sliding_window", 4096},
                             {"max_window_layers", 28}});
}

// The window is off unless use_sliding_window is set, and then only the layers from max_window_layers on have it.
std::vector<bool> qwen_sliding_layers(const Config& config, int64_t depth) {
  const bool has_window = config.flag("use_sliding_window", false) && config.has("sliding_window");
  return sliding_layers(config, depth, [&](int64_t layer) {
    return has_window && layer >= config["max_window_layers"].integer(0, INT32_MAX);
  });
}

int64_t qwen_window(const Config& config) {
  config.require(config.flag("use_sliding_window", false), "layer_types has a window, but use_sliding_window is off");
  return config.size("sliding_window", 0);
}

struct Qwen2 final : LlamaDecoder {
  Qwen2(const Scope& at, const Config& file) {
    const Config config = with_qwen_defaults(file);
    const LlamaParts llama(config, {.query_key_value = true});
    const std::vector<bool> slides = qwen_sliding_layers(config, llama.depth);
    build(at, config, llama, [&](Attention& attention, const Scope& /*at*/, int64_t layer) {
      if (slides[layer]) attention.window = qwen_window(config);
    });
  }
};

struct Qwen3 final : LlamaDecoder {
  Qwen3(const Scope& at, const Config& file) {
    const Config config = with_qwen_defaults(file).with_defaults({{"head_dim", 128}});
    const bool bias = config.flag("attention_bias", false);
    const LlamaParts llama(config, {.query_key_value = bias, .output = bias});
    const std::vector<bool> slides = qwen_sliding_layers(config, llama.depth);
    build(at, config, llama, [&](Attention& attention, const Scope& place, int64_t layer) {
      attention.query_norm = place.rms_norm("q_norm", llama.head_size, llama.eps);
      attention.key_norm = place.rms_norm("k_norm", llama.head_size, llama.eps);
      if (slides[layer]) attention.window = qwen_window(config);
    });
  }
};

}  // namespace

constinit const Architecture kQwen2 = Architecture::of<Qwen2>("qwen2", "Qwen2ForCausalLM");
constinit const Architecture kQwen3 = Architecture::of<Qwen3>("qwen3", "Qwen3ForCausalLM");

}  // namespace wick::models
