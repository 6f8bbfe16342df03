// The TagTransformer's own properties and its decoding. pytorch_parity_test.cpp checks its numbers.
#include "wick/models/tag_transformer.h"

#include <cmath>

#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/nn/init.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::models {
namespace {

using data::kBos;
using data::kEos;
using test::check_close;
using Ids = std::vector<int64_t>;

// Source ids 4 to 8 are characters and 9 to 11 tags. Target ids 4 to 6 are characters.
constexpr TagTransformerOptions kTiny{.src_vocab_size = 12,
                                      .tgt_vocab_size = 7,
                                      .num_tags = 3,
                                      .embed_dim = 16,
                                      .num_heads = 2,
                                      .dim_feedforward = 24,
                                      .tie_target_embedding = false};

data::PackedSequences pack(const std::vector<Ids>& sequences) {
  Ids tokens;
  Ids lengths;
  for (const Ids& sequence : sequences) {
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    lengths.push_back(static_cast<int64_t>(sequence.size()));
  }
  return {tensor(tokens), Packing(lengths)};
}

// Log-probabilities of what follows each token of BOS + `tokens`, without any cache.
Tensor uncached(TagTransformer& model, const Ids& source, Ids tokens) {
  tokens.insert(tokens.begin(), kBos);
  return log_softmax(model.logits(pack({source}), pack({tokens})), -1);
}

double score(TagTransformer& model, const Ids& source, const Ids& tokens) {
  const Tensor log_p = uncached(model, source, tokens);
  auto total = log_p[-1][kEos].item<double>();
  for (size_t i = 0; i < tokens.size(); ++i) total += log_p[static_cast<int64_t>(i)][tokens[i]].item<double>();
  return total;
}

const std::vector<Ids> kSources{{1, 9, 4, 5, 2}, {1, 10, 11, 8, 2}, {1, 6, 2}, {1, 11, 7, 7, 4, 8, 5, 2}};

TEST_CASE("the order of tags does not matter, that of characters does, and neighbours in a batch do not") {
  manual_seed(0);
  TagTransformer model(kTiny);
  model.eval();
  const Tensor expected = uncached(model, {1, 9, 11, 4, 5, 2}, {4, 6});
  check_close(uncached(model, {1, 11, 9, 4, 5, 2}, {4, 6}), expected, 1e-5, 1e-5);
  CHECK(!allclose(uncached(model, {1, 9, 11, 5, 4, 2}, {4, 6}), expected, 1e-3, 1e-3));
  const Tensor batched = model.logits(pack({kSources[3], {1, 9, 11, 4, 5, 2}}), pack({{1}, {1, 4, 6}}));
  check_close(log_softmax(batched.slice(0, 1), -1), expected, 1e-5, 1e-5);
}

TEST_CASE("weights start as in the reference") {
  const NamedTensors state = TagTransformer({.src_vocab_size = 400, .tgt_vocab_size = 400}).state_dict();
  const Tensor& embedding = state.at("src_embed.weight");
  check_close(embedding[0], zeros(256));
  check_close(sqrt(mean(embedding * embedding)), tensor(1.0 / 16), 0.02);
  check_close(abs(state.at("encoder.layers.0.linear1.weight")).max(), tensor(std::sqrt(6.0 / 1280)), 0.01);
  check_close(state.at("decoder.layers.1.linear2.bias"), zeros(256));
  check_close(state.at("decoder.layers.1.linear2.weight"), state.at("decoder.layers.0.linear2.weight"), 0, 0);
  CHECK(state.at("final_out.weight").data_ptr() == state.at("trg_embed.weight").data_ptr());
}

TEST_CASE("cached greedy decoding picks what the uncached model ranks first") {
  int finished = 0;
  int cut_off = 0;
  for (uint64_t seed = 0; seed < 6; ++seed) {
    manual_seed(seed);
    TagTransformer model(kTiny);
    const std::vector<Hypothesis> results = model.decode(pack(kSources), {.max_length = 6});
    CHECK(model.is_training());
    model.eval();
    for (size_t i = 0; i < kSources.size(); ++i) {
      const Tensor allowed = tensor({2, 4, 5, 6});
      const Tensor best = argmax(index_select(uncached(model, kSources[i], results[i].tokens), 1, allowed), 1);
      Ids expected = index_select(allowed, 0, best).to_vector<int64_t>();
      if (results[i].finished) CHECK(expected.back() == kEos);
      if (!results[i].finished) CHECK(results[i].tokens.size() == 6);
      expected.pop_back();
      CHECK(results[i].tokens == expected);
      ++(results[i].finished ? finished : cut_off);
    }
  }
  CHECK(finished > 0);
  CHECK(cut_off > 0);
}

TEST_CASE("a beam wide enough for everything finds the most likely sequence") {
  std::vector<Ids> candidates{{}};
  for (size_t i = 0; candidates[i].size() < 3; ++i) {
    for (const int64_t token : {4, 5, 6}) candidates.emplace_back(candidates[i]).push_back(token);
  }
  size_t longest = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    manual_seed(seed);
    TagTransformer model(kTiny);
    model.eval();
    model.state_dict().at("final_out.weight").mul_(8);  // sharp choices, so that the empty sequence does not always win
    const std::vector<Hypothesis> results = model.decode(pack(kSources), {.beam_size = 200, .max_length = 4});
    for (size_t i = 0; i < kSources.size(); ++i) {
      double best = -HUGE_VAL;
      for (const Ids& tokens : candidates) best = std::max(best, score(model, kSources[i], tokens));
      CHECK(results[i].finished);
      CHECK(results[i].log_probability == doctest::Approx(best).epsilon(1e-4));
      CHECK(score(model, kSources[i], results[i].tokens) == doctest::Approx(best).epsilon(1e-4));
      longest = std::max(longest, results[i].tokens.size());
    }
  }
  CHECK(longest >= 2);
}

TEST_CASE("a batch with nothing to predict has a loss of zero and zero gradients") {
  TagTransformer model(kTiny);
  const Tensor loss = model.loss({pack({kSources[0]}), pack({{kBos}})});
  loss.backward();
  CHECK(loss.item<float>() == 0);
  for (const Tensor& parameter : model.parameters()) check_close(parameter.grad(), zeros_like(parameter), 0, 0);
  CHECK(model.decode(pack({})).empty());
}

TEST_CASE("training steps give the same bits on any thread count, and soon ask the system for no memory") {
  const auto batch = [](int64_t size) {
    return data::PackedBatch{pack(std::vector<Ids>(size, kSources[3])), pack(std::vector<Ids>(size, {1, 4, 6, 5, 2}))};
  };
  TagTransformerOptions options = kTiny;
  options.embed_dim = 64;
  TagTransformer model(options);
  const auto gradients = [&](int threads, DType precision, int64_t size) {
    set_num_threads(threads);
    manual_seed(1);
    model.zero_grad();
    autocast(precision, [&] { return model.loss(batch(size)); }).backward();
    std::vector<Tensor> all;
    for (const Tensor& parameter : model.parameters()) all.push_back(parameter.grad().flatten());
    return cat(all);
  };
  const int threads = get_num_threads();
  for (const DType precision : {kFloat32, kFloat16})
    CHECK(equal(gradients(1, precision, 90), gradients(3, precision, 90)));
  const int64_t requests = memory_stats().system_allocations;
  for (const int64_t size : {61, 83, 70}) gradients(3, kFloat32, size);
  CHECK(memory_stats().system_allocations == requests);
  set_num_threads(threads);
}

}  // namespace
}  // namespace wick::models
