// Whole steps of decoding, with random models of real shapes. Their rate is that at which they get through the weights.
#include <memory>

#include "bench/harness.h"
#include "wick/models/language_model.h"
#include "wick/random.h"

namespace wick::bench {
namespace {

using kernels::Backend;
using models::LanguageModel;
using models::LanguageModelConfig;

// The cache starts with a prompt of the first length, and goes back to it on reaching the second.
constexpr int64_t kPrompt = 16;
constexpr int64_t kLongest = 144;

// Of the matrices alone. The embedding is read whole, since it is the head too.
double weight_bytes(const LanguageModelConfig& config, DType dtype) {
  const int64_t attention = 2 * (config.heads + config.key_value_heads) * config.head_size;
  const int64_t feed_forward = (config.model_type == "gpt2" ? 2 : 3) * config.intermediate_size;
  const int64_t count = (config.layers * (attention + feed_forward) + config.vocab_size) * config.hidden_size;
  return static_cast<double>(count) * (dtype == kInt8 ? 1.125 : static_cast<double>(element_size(dtype)));
}

struct Decoding {
  Decoding(const LanguageModelConfig& config, DType dtype, Device device) : model(config, {dtype, device}) {
    model.network().eval();
    model.next_logits({.sequences = {std::vector<int64_t>(kPrompt, 7)}, .caches = {&start}});
  }

  Tensor step() {
    models::TokenBatch batch;
    for (models::SequenceCache& cache : caches) {
      if (cache.length() == 0 || cache.length() == kLongest) cache = start;
      batch.sequences.push_back({11});
      batch.caches.push_back(&cache);
    }
    return model.next_logits(batch);
  }

  LanguageModel model;
  models::SequenceCache start;
  std::vector<models::SequenceCache> caches;
};

void add_model(const std::string& name, const LanguageModelConfig& config, DType dtype, int64_t sequences = 1) {
  Case& added = cases().emplace_back(Case{concat("decode/", name, "/", dtype, "/x", sequences),
                                          {Backend::kCuda, kernels::best_cpu_backend(), Backend::kReference},
                                          {.bytes = weight_bytes(config, dtype)}});
  added.rivals = false;
  added.prepare = [config, dtype, sequences, name, reference = added.backends.size() - 1](Arrays& arrays) {
    // The reference and the variant share a model, which is slow to make.
    static std::pair<std::string, std::shared_ptr<Decoding>> last;
    const NoGradGuard no_grad;
    if (const std::string wanted = concat(name, dtype, arrays.device()); last.first != wanted) {
      last = {wanted, nullptr};
      manual_seed(1);
      last.second = std::make_shared<Decoding>(config, dtype, arrays.device());
    }
    last.second->caches.assign(sequences, {});
    arrays.result(config.vocab_size, kFloat32);
    const auto run = [decoding = last.second, logits = arrays.results().back(), reference](size_t variant) {
      const NoGradGuard still_no_grad;
      if (variant == reference) decoding->caches.resize(1);  // they are all alike
      set_kernel_variant(variant == reference ? "reference" : "");
      logits.copy_(decoding->step()[-1]);
      set_kernel_variant("");
    };
    return Call{[](size_t /*variant*/) { return true; }, run};
  };
}

}  // namespace

void add_decoding_cases() {
  const LanguageModelConfig gpt2 = {.intermediate_size = 3072, .key_value_heads = 12, .head_size = 64};
  const LanguageModelConfig smol = {.model_type = "llama",
                                    .vocab_size = 49152,
                                    .layers = 30,
                                    .hidden_size = 576,
                                    .intermediate_size = 1536,
                                    .heads = 9,
                                    .key_value_heads = 3,
                                    .head_size = 64};
  for (const DType dtype : {kFloat32, kFloat16, kInt8}) {
    add_model("gpt2", gpt2, dtype);
    if (dtype == kFloat32) add_model("gpt2", gpt2, dtype, 16);
    add_model("smollm2-135m", smol, dtype);
  }
}

}  // namespace wick::bench
