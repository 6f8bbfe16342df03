// Whole steps of decoding, with random models of real shapes. Their rate is that at which they get through the weights.
#include <memory>

#include "bench/case.h"
#include "wick/models/language_model.h"
#include "wick/random.h"

namespace wick::bench {
namespace {

using kernels::Backend;
using models::LanguageModel;

// The cache starts with a prompt of the first length, and goes back to it on reaching the second.
constexpr int64_t kPrompt = 16;
constexpr int64_t kLongest = 144;

struct Model {
  const char* type;
  int64_t vocabulary, layers, width, inner, heads, key_heads;

  Json config() const {
    return Json::object({{"model_type", type},
                         {"vocab_size", vocabulary},
                         {"num_hidden_layers", layers},
                         {"hidden_size", width},
                         {"intermediate_size", inner},
                         {"num_attention_heads", heads},
                         {"num_key_value_heads", key_heads},
                         {"tie_word_embeddings", true}});
  }

  // Of the matrices alone. The embedding is read whole, since it is the head too.
  double weight_count() const {
    const int64_t attention = 2 * (heads + key_heads) * (width / heads);
    const int64_t feed_forward = (std::string(type) == "gpt2" ? 2 : 3) * inner;
    return static_cast<double>((layers * (attention + feed_forward) + vocabulary) * width);
  }
};

constexpr Model kGpt2 = {"gpt2", 50257, 12, 768, 3072, 12, 12};
constexpr Model kSmolLm2 = {"llama", 49152, 30, 576, 1536, 9, 3};

struct Decoding {
  Decoding(const Model& shape, WeightType dtype, Device device) : model(shape.config(), {dtype, device}) {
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

void add_model(Problem& problem) {
  const Model shape = problem.form == "gpt2" ? kGpt2 : kSmolLm2;
  const WeightType dtype = problem.weights.value_or(problem.dtype);
  const int64_t sequences = problem.sizes[0];
  const double weights = shape.weight_count();
  const auto bytes = static_cast<double>(dtype.bytes(static_cast<int64_t>(weights)));
  Case& added = problem.add("decode", {2 * weights * static_cast<double>(sequences), bytes});
  for (const Backend backend : {Backend::kCuda, kernels::best_cpu_backend(), Backend::kReference}) {
    added.variants.push_back(Problem::built_in(backend, nullptr));
  }
  added.prepare = [shape, dtype, sequences, reference = added.variants.size() - 1](Arrays& arrays) {
    const NoGradGuard no_grad;
    manual_seed(1);
    const auto decoding = std::make_shared<Decoding>(shape, dtype, arrays.device());
    const auto reset = [decoding, sequences] { decoding->caches.assign(sequences, {}); };
    reset();
    // A last bit can round an activation the other way, so two right variants differ by the noise of 8 bits, about a
    // percent. The quantized kernels are held to float32's rounding in their own families.
    if (dtype.is_quantized()) arrays.bound.condition = 3000;
    arrays.result(shape.vocabulary, kFloat32);
    const auto run = [decoding, logits = arrays.results().back(), reference](size_t variant) {
      const NoGradGuard still_no_grad;
      if (variant == reference) decoding->caches.resize(1);  // they are all alike
      set_kernel_variant(variant == reference ? "reference" : "");
      logits.copy_(decoding->step()[-1]);
      set_kernel_variant("");
    };
    return Call{.can_run = [](size_t /*variant*/) { return true; }, .run = run, .reset = reset};
  };
}

}  // namespace

// The dtype is that of the weights.
Family decoding_family() {
  Family family = {"SEQUENCES", {"gpt2", "smollm2-135m"}, add_model, {{"gpt2", "16"}}};
  family.dtypes = {"float32", "float16", "q8_0"};
  for (const std::string& dtype : family.dtypes) {
    for (const std::string& model : family.forms) family.choices.push_back({model, "1", dtype});
  }
  return family;
}

}  // namespace wick::bench
