// Mistral: Llama with a sliding window, so that each token sees only the last so many.
#include "wick/models/llama.h"

namespace wick::models {
namespace {

struct Mistral final : LlamaDecoder {
  Mistral(const Scope& at, const Config& file) {
    const Config config = file.with_defaults({{"intermediate_size", 14336},
                                              {"max_position_embeddings", 131072},
                                              {"num_key_value_heads", 8},
                                              {"sliding_window", 4096}});
    config.refuse_if_set("attention_chunk_size");
    const LlamaParts llama(config);
    // Later releases set the window to null, and Ministral lists the layers that have it.
    const std::vector<bool> slides =
        sliding_layers(config, llama.depth, [&](int64_t /*layer*/) { return config.has("sliding_window"); });
    build(at, config, llama, [&](Attention& attention, const Scope& /*at*/, int64_t layer) {
      if (slides[layer]) attention.window = config.size("sliding_window", 0);
    });
  }
};

}  // namespace

constinit const Architecture kMistral = Architecture::of<Mistral>("mistral", "MistralForCausalLM");

}  // namespace wick::models
