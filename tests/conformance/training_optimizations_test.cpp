// What a PyTorch user tries on a new install before training: mixed precision, data loading and the model's size.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/autograd.h"
#include "wick/data.h"
#include "wick/models/tag_transformer.h"
#include "wick/modes.h"
#include "wick/optim.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using Words = std::vector<std::string>;
using Ids = std::vector<int64_t>;

struct TokenFiles {
  TempDir folder;
  std::string source_path = folder.write("train.src", "hello world\ntest sequence\n");
  std::string target_path = folder.write("train.tgt", "hola mundo\nsecuencia prueba\n");
  data::Vocabulary source = data::build_vocabulary(source_path);
  data::Vocabulary target = data::build_vocabulary(target_path);
  data::MorphologicalDataset dataset{source_path, target_path, source, target, 10};
};

data::PaddedBatch collate(const std::vector<data::SequencePair>& pairs) { return data::collate_padded_to(pairs, 10); }

// Both examples, in either order, with each source beside its own target.
void check_batch(const data::PaddedBatch& batch) {
  const Tensor order = batch.src[1][0].item<int64_t>() == 4 ? tensor({0, 1}) : tensor({1, 0});
  const auto check = [&](const Tensor& actual, const Tensor& tokens) {
    CHECK(actual.dtype() == kInt64);
    check_close(actual, cat({tokens.index_select(0, order).t(), zeros({6, 2}, kInt64)}), 0, 0);
  };
  check(batch.src, tensor({{1, 4, 7, 2}, {1, 6, 5, 2}}));
  check(batch.tgt, tensor({{1, 4, 5, 2}, {1, 7, 6, 2}}));
  check(batch.src_mask, ones({2, 4}, kInt64));
  check(batch.tgt_mask, ones({2, 4}, kInt64));
}

TEST_SUITE_BEGIN("training optimizations");

TEST_CASE("a GradScaler scales the loss and unscales the step") {
  optim::GradScaler scaler;
  const Tensor weight = tensor({1.0, 2.0}).requires_grad_();
  optim::SGD optimizer({weight}, {.lr = 0.25});
  const Tensor scaled = scaler.scale(sum(weight * weight));
  CHECK(scaled.item<float>() == 5 * 65536);
  scaled.backward();
  scaler.step(optimizer);
  scaler.update();
  check_close(weight, tensor({0.5, 1.0}), 0, 0);
}

TEST_CASE("under autocast a product of float32 inputs comes out in float16") {
  // Element (i, j) is the sum over k of (10 i + k) / 16 * (j + 1), and the inputs are exact in float16.
  const Tensor a = arange(100.0).view({10, 10}) / 16;
  const Tensor b = arange(1.0, 11.0).expand({10, 10});
  const Tensor product = autocast(kFloat16, [&] { return matmul(a, b); });
  CHECK(a.dtype() == kFloat32);
  CHECK(product.dtype() == kFloat16);
  check_close(product, (100 * arange(10.0).unsqueeze(1) + 45) / 16 * b, 0x1p-11, 0);
}

TEST_CASE_FIXTURE(TokenFiles, "vocabularies and a dataset are built from token files") {
  CHECK(source.characters() == Words{"hello", "sequence", "test", "world"});
  CHECK(target.characters() == Words{"hola", "mundo", "prueba", "secuencia"});
  CHECK(source.size() == 8);
  REQUIRE(dataset.size() == 2);
  CHECK(source.decode(dataset.get(0).source) == Words{"<BOS>", "hello", "world", "<EOS>"});
  CHECK(dataset.get(1).target == Ids{data::kBos, 7, 6, data::kEos});
}

TEST_CASE_FIXTURE(TokenFiles, "a DataLoader yields sources and targets with their masks") {
  data::LoaderOptions options{.batch_size = 2, .shuffle = true, .drop_last = true};
  SUBCASE("in the caller's thread") { options.num_workers = 0; }
  SUBCASE("with workers") { options.num_workers = 2; }
  SUBCASE("with persistent workers and pinned memory") {
    options.num_workers = 2;
    options.persistent_workers = options.pin_memory = true;
  }
  data::DataLoader loader(dataset, collate, options);
  Ids first_words;
  for (int epoch = 0; epoch < 16; ++epoch) {
    for (const data::PaddedBatch& batch : loader) {
      check_batch(batch);
      CHECK(batch.src.is_pinned() == (options.pin_memory && cuda::is_available()));
      first_words.push_back(batch.src[1][0].item<int64_t>());
    }
  }
  CHECK(first_words.size() == 16);
  CHECK_MESSAGE(std::count(first_words.begin(), first_words.end(), first_words[0]) < 16, "the order never changed");
}

TEST_CASE("cuDNN's switches can be set") {
  for (const bool on : {true, false}) {
    cudnn::set_benchmark(on);
    CHECK(cudnn::benchmark() == on);
    CHECK_FALSE(cudnn::deterministic());
  }
  for (const bool on : {true, false}) {
    cudnn::set_deterministic(on);
    CHECK(cudnn::deterministic() == on);
    CHECK_FALSE(cudnn::benchmark());
  }
}

TEST_CASE("cuDNN's switches take effect") {
  if (cudnn::version() == 0 || !cuda::is_available()) return skip("it needs a GPU and cuDNN");
  const Tensor x = randn({4, 8, 12, 12});
  const Tensor weight = randn({8, 8, 3, 3}).requires_grad_();
  const auto gradient_on = [&](Device device) {
    return autograd::grad({sum(square(conv2d(x.to(device), weight.to(device))))}, {weight})[0];
  };
  cudnn::set_deterministic(true);
  for (const bool benchmark : {true, false}) {
    cudnn::set_benchmark(benchmark);
    check_close(gradient_on(kCUDA), gradient_on(kCPU), 1e-4, 0.1);
    CHECK(equal(gradient_on(kCUDA), gradient_on(kCUDA)));
  }
  cudnn::set_deterministic(false);
}

TEST_CASE("a tensor goes to the GPU without blocking") {
  if (!cuda::is_available()) return skip("it needs a GPU");
  const Tensor host = randn({100, 100});
  const Tensor moved = host.to(kCUDA, /*non_blocking=*/true);
  CHECK(moved.device().is_cuda());
  check_close(moved, host, 0, 0);
}

TEST_CASE("a TagTransformer has the reference's number of parameters") {
  models::TagTransformer model({.src_vocab_size = 1000,
                                .tgt_vocab_size = 1000,
                                .num_tags = 5,
                                .embed_dim = 256,
                                .num_heads = 4,
                                .dim_feedforward = 1024,
                                .encoder_layers = 2,
                                .decoder_layers = 2,
                                .dropout = 0.1,
                                .label_smoothing = 0.1,
                                .tie_target_embedding = true});
  CHECK(model.count_nb_params() == 4'200'936);

  const Tensor src = tensor({{1}, {997}, {4}, {2}});
  const Tensor tgt = tensor({{1}, {5}, {2}});
  const Tensor probabilities = exp(model.forward(src, ones_like(src), tgt, ones_like(tgt)));
  CHECK(probabilities.sizes() == Shape{3, 1, 1000});
  check_close(sum(probabilities, 2), ones({3, 1}));
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
