// Compact matrices, language models and adapters on a GPU.
#include "tests/gpu/gpu.h"
#include "tests/kernels/random_blocks.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/blocks.h"
#include "wick/models/generation.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

CompactMatrix random_matrix(Quantization format, int64_t rows, int64_t columns, Dice& dice) {
  const Tensor bytes = tensor(random_blocks(format, rows, columns, dice));
  return from_blocks(bytes.view({rows, WeightType(format).bytes(columns)}), format);
}

// About half of the steps have an outlier, and so a remainder.
Tensor with_outliers(const Shape& shape) { return randn(shape) * (1 + 999 * (rand(shape) < 0.03).to(kFloat32)); }

// Holds each rung to the CPU's reference, which rounds the activations in the same way.
void check_product(const CompactMatrix& weight, const Tensor& x, const Tensor& bias = {},
                   const Epilogue& epilogue = {}) {
  const auto product = [&](Device device, const char* variant) {
    const auto moved = [device](const Tensor& t) { return t.defined() ? t.to(device) : t; };
    set_kernel_variant(variant);
    manual_seed(5);
    const Tensor y = compact_linear(moved(x), weight.to(device), moved(bias),
                                    {epilogue.activation, epilogue.dropout, moved(epilogue.residual)});
    set_kernel_variant("");
    return y.cpu();
  };
  const Tensor expected = product(kCPU, "reference");
  const Tensor finite = where(isfinite(expected), expected, 0);
  const double size = expected.numel() > 0 ? amax(abs(finite)).item<double>() : 0;
  for (const char* variant : {"cublas", "cuda_registers", "cuda"}) {
    if (variant == std::string("cublas") && x.size(0) <= 64) continue;
    INFO(std::string(to_string(weight.type())), " in ", std::string(variant), ": ", x.size(0), " x ", weight.sizes()[0],
         " x ", x.size(1));
    const Tensor actual = product(kCUDA, variant);
    CHECK(equal(isnan(actual), isnan(expected)));
    check_close(where(isnan(actual), 0, actual), finite, expected.dtype() == kFloat32 ? 0 : epsilon(expected.dtype()),
                32 * 0x1p-23 * size);
  }
}

TEST_CASE("products with a matrix of 16-bit floats agree with the CPU on every rung") {
  NEEDS_GPUS(1);
  manual_seed(1);
  for (const Shape& shape : {Shape{3, 9, 64}, Shape{1, 3, 1056}, Shape{7, 70, 32}}) {
    const CompactMatrix weight = compact(randn({shape[1], shape[2]}).to(kCUDA), kFloat16);
    const Function product = [&](const Tensors& x) {
      return x[0].is_cuda() ? compact_linear(x[0], weight, x[1]) : linear(x[0], widen(weight).to(x[0].options()), x[1]);
    };
    check_on_gpu(product, {randn({shape[0], shape[2]}), randn(shape[1])}, kFloat32, {"", "cuda_shared", "cuda"});
  }
}

TEST_CASE("every block format gives the CPU's values, products and gradients") {
  NEEDS_GPUS(1);
  manual_seed(2);
  Dice dice(2);
  for (const Quantization format : block_formats()) {
    INFO(std::string(to_string(format)));
    const CompactMatrix weight = random_matrix(format, 37, 512, dice);
    const CompactMatrix moved = weight.to(kCUDA);
    CHECK(equal(widen(moved).cpu(), widen(weight)));
    const Tensor ids = randint(37, {35});
    CHECK(equal(compact_embedding(moved, ids.to(kCUDA)).cpu(), compact_embedding(weight, ids)));
    check_product(weight, randn({3, 512}), randn(37));
    check_product(random_matrix(format, 5, 1024, dice), randn({1, 1024}));

    const Tensor x = randn({2, 512}).to(kCUDA).requires_grad_();
    const Tensor upstream = randn({2, 37});
    check_close(autograd::grad({compact_linear(x, moved)}, {x}, {upstream.to(kCUDA)})[0],
                matmul(upstream, widen(weight)), 1e-5, 1e-5);
  }
}

TEST_CASE("quantized products take any size, with slices of long rows and strips of many") {
  NEEDS_GPUS(1);
  manual_seed(3);
  Dice dice(3);
  for (const Shape& shape : {Shape{0, 5, 32}, Shape{70, 0, 32}, Shape{70, 5, 0}, Shape{1, 33, 32}, Shape{1, 3, 928},
                             Shape{9, 3, 1056}, Shape{65, 35, 64}}) {
    check_product(random_matrix(kQ5_1, shape[1], shape[2], dice), randn({shape[0], shape[2]}), randn(shape[1]));
  }
  check_product(random_matrix(kQ4_K, 3, 1280, dice), randn({1, 1280}));

  const CompactMatrix tall = random_matrix(kQ4_0, 4099, 32, dice);
  const Tensor x = randn({65, 32});
  const Tensor bias = randn(4099);
  check_close(compact_linear(x.to(kCUDA), tall.to(kCUDA), bias.to(kCUDA)), compact_linear(x, tall, bias), 1e-5, 1e-5);
}

TEST_CASE("quantized products keep the values beside an outlier, as on the CPU") {
  NEEDS_GPUS(1);
  manual_seed(7);
  Dice dice(7);
  for (const Quantization format : block_formats())
    check_product(random_matrix(format, 5, 256, dice), with_outliers({2, 256}));
  for (const Shape& shape : {Shape{1, 33, 2304}, Shape{9, 3, 320}, Shape{65, 3, 64}})
    check_product(random_matrix(kQ5_1, shape[1], shape[2], dice), with_outliers({shape[0], shape[2]}));
}

TEST_CASE("quantized products fuse the epilogue, and keep a value that is not finite to its own token") {
  NEEDS_GPUS(1);
  manual_seed(4);
  Dice dice(4);
  const CompactMatrix weight = random_matrix(kQ8_0, 9, 64, dice);
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    const Tensor x = randn({66, 64}, dtype);
    x[1][40].fill_(NAN);
    x[9][3].fill_(-INFINITY);
    x[10].fill_(0);
    check_product(weight, x, randn(9),
                  {.activation = Activation::kGelu, .dropout = 0.25, .residual = randn({66, 9}, dtype)});
  }
}

TEST_CASE("a token has the same bits alone as in a small batch") {
  NEEDS_GPUS(1);
  manual_seed(5);
  Dice dice(5);
  for (const int64_t columns : {1024, 1280}) {
    const CompactMatrix weight = random_matrix(kQ6_K, 5, columns, dice).to(kCUDA);
    const Tensor x = with_outliers({9, columns}).to(kCUDA);
    CHECK(equal(compact_linear(x[6], weight), compact_linear(x, weight)[6]));
  }
}

TEST_CASE("attention reads a cache of float16 with queries of float32") {
  NEEDS_GPUS(1);
  const NoGradGuard no_grad;
  manual_seed(6);
  const Tensor q = randn({45, 4, 16});
  const Tensor k = randn({45, 2, 16});
  const Tensor v = randn({45, 2, 16});
  const AttentionOptions options{.causal = Causal::kBottomRight};
  const auto heads_first = [](const Tensor& x) { return x.to(kFloat64).transpose(0, 1); };
  const Tensor expected = attention(heads_first(q), heads_first(k.to(kFloat16)), heads_first(v.to(kFloat16)), options);

  std::vector<nn::KeyValueCache> caches(1);
  caches[0].set_policy({.rounding = nn::KeyValueCache::Rounding::kFloat16});
  for (const int64_t count : {5, 1, 38, 1}) {
    const auto added = [count, first = caches[0].length()](const Tensor& x) { return x.narrow(0, first, count); };
    const auto moved = [&](const Tensor& x) { return added(x).to(kCUDA); };
    check_close(models::attend({Packing({count}), {}, {&caches}}, moved(q), moved(k), moved(v), options),
                added(expected.transpose(0, 1)).flatten(1).to(kFloat32), 0, 2e-6);
  }
  CHECK(caches[0].bytes_per_position() == 2 * 2 * 16 * 2);
}

TEST_CASE("a value too large for float16 makes a cache on a GPU float32") {
  NEEDS_GPUS(1);
  const NoGradGuard no_grad;
  const TempDir folder;
  const models::LanguageModel original = tiny_model("llama", {{"num_hidden_layers", 1}});
  original.network().state_dict().at("model.layers.0.self_attn.v_proj.weight").mul_(1e7);
  original.save(folder.path());
  const auto model = models::LanguageModel::load(folder.path(), {.device = kCUDA, .kv_cache = kFloat16});
  models::SequenceCache cache;
  check_close(model.logits({.sequences = {{1, 2}}, .caches = {&cache}}), original.logits({{{1, 2}}}), 0, 0.02);
  CHECK(cache.bytes_per_token() == 2 * 16 * 4);
}

TEST_CASE("a language model with adapters generates and learns on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  for (const auto& [type, weights] : {std::pair("gpt2", kFloat32), std::pair("llama", kInt8)}) {
    const TempDir folder;
    const models::LanguageModel original = tiny_model(type, {{"num_hidden_layers", 1}});
    original.save(folder.path());
    add_random_adapter(original.adapters(), "a",
                       {.r = 2, .target_modules = {"c_attn", "q_proj", "wte", "embed_tokens"}});
    original.save_adapter("a", folder.path());

    const auto results = [&folder, dtype = weights](Device device) {
      const auto model = models::LanguageModel::load(folder.path(), {dtype, device});
      models::load_adapter(model.adapters(), "a", folder.path());
      model.set_checkpointing(true);
      const Tensor loss = model.loss({{bytes_of("some")}, {bytes_of("text"), 2}}, Reduction::kMean, {"a", ""});
      Tensors all = autograd::grad({loss}, model.adapters().parameters("a"));
      all.insert(all.end(), {loss, tensor(models::generate(model, {"ab"}, {.max_tokens = 2})[0].tokens)});
      return all;
    };
    const Tensors expected = results(kCPU);
    const Tensors actual = results(kCUDA);
    for (size_t i = 0; i < actual.size(); ++i) check_close(actual[i], expected[i], 1e-4, 1e-4);
  }
}

}  // namespace
}  // namespace wick::test
