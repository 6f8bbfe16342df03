// Compares the TagTransformer with PyTorch's, as tests/fixtures/make_tag_transformer.py recorded it.
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "wick/models/tag_transformer.h"
#include "wick/optim.h"
#include "wick/safetensors.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr double kTolerance = 1e-4;  // absolute

// A key bias has a true gradient of zero. The usual eps would let Adam scale its rounding noise up to whole steps,
// which differ between any two programs. This one is far above the noise, so every weight can be compared.
constexpr double kAdamEps = 1e-5;

// The fixture's tensors whose names start with `prefix`, named without it.
NamedTensors recorded(const std::string& prefix) {
  NamedTensors tensors;
  for (const auto& [name, tensor] : safetensors::load("tests/fixtures/tag_transformer.safetensors").tensors) {
    if (name.starts_with(prefix)) tensors[name.substr(prefix.size())] = tensor;
  }
  return tensors;
}

// The rows of padded [T, B, ...] `values` at the real tokens of `ids`, one sequence after another.
Tensor without_padding(const Tensor& values, const Tensor& ids) {
  std::vector<Tensor> sequences;
  sequences.reserve(ids.size(1));
  for (int64_t b = 0; b < ids.size(1); ++b) {
    sequences.push_back(values.select(1, b).narrow(0, 0, sum(ids.select(1, b) != data::kPad).item<int64_t>()));
  }
  return cat(sequences);
}

data::PackedSequences pack(const Tensor& ids) {
  return {without_padding(ids, ids), Packing(sum(ids != data::kPad, 0).to_vector<int64_t>())};
}

class Parity {
 public:
  Parity(bool tied, bool packed)
      : prefix_(tied ? "tied." : "untied."),
        packed_(packed),
        model_({.src_vocab_size = 14,
                .tgt_vocab_size = 11,
                .num_tags = 3,
                .embed_dim = 16,
                .num_heads = 2,
                .dim_feedforward = 20,
                .encoder_layers = tied ? 2 : 1,
                .decoder_layers = tied ? 2 : 1,
                .dropout = 0,
                .tie_target_embedding = tied}) {
    model_.load_state_dict(recorded(prefix_ + "initial."));
  }

  void check_outputs() {
    const Tensor& logits = fixture_.at(prefix_ + "logits");
    if (packed_) {
      check_close(model_.logits(pack(src_), pack(tgt_)), without_padding(logits, tgt_), 0, kTolerance);
    } else {
      check_close(padded_forward(), where((tgt_ != data::kPad).unsqueeze(2), log_softmax(logits, 2), 0), 0, kTolerance);
    }
  }

  void check_gradients() {
    loss().backward();
    check_parameters("gradient.", [](const Tensor& parameter) { return parameter.grad(); });
  }

  void check_training() {
    optim::Adam adam(model_.parameters(), {.lr = 3e-3, .betas = {0.9, 0.98}, .eps = kAdamEps});
    std::vector<float> losses;
    for (int step = 0; step < 10; ++step) {
      adam.zero_grad();
      const Tensor value = loss();
      value.backward();
      adam.step();
      losses.push_back(value.item<float>());
    }
    check_close(tensor(losses), fixture_.at(prefix_ + "losses"), 0, kTolerance);
    check_parameters("final.", [](const Tensor& parameter) { return parameter; });
  }

 private:
  Tensor padded_forward() {
    return model_.forward(src_, (src_ != data::kPad).to(kInt64), tgt_, (tgt_ != data::kPad).to(kInt64));
  }

  Tensor loss() {
    if (packed_) return model_.loss({pack(src_), pack(tgt_)});
    // Log-probabilities are their own logits.
    return cross_entropy(padded_forward().slice(0, 0, -1).flatten(0, 1), tgt_.slice(0, 1).flatten(),
                         {.ignore_index = data::kPad, .label_smoothing = 0.1});
  }

  void check_parameters(const std::string& kind, Tensor (*value_of)(const Tensor&)) {
    const NamedTensors expected = recorded(prefix_ + kind);
    REQUIRE(model_.parameters().size() == expected.size());
    for (const auto& entry : model_.named_parameters()) {
      INFO(kind, entry.first);
      check_close(value_of(entry.second), expected.at(entry.first), 0, kTolerance);
    }
  }

  std::string prefix_;
  bool packed_;
  models::TagTransformer model_;
  NamedTensors fixture_ = recorded("");
  Tensor src_ = fixture_.at("src");
  Tensor tgt_ = fixture_.at("tgt");
};

void check_every_way(void (Parity::*check)()) {
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    for (const bool tied : {true, false}) {
      for (const bool packed : {true, false}) {
        INFO(variant, ", tied: ", tied, ", packed: ", packed);
        (Parity(tied, packed).*check)();
      }
    }
  }
  set_kernel_variant("");
}

TEST_CASE("the TagTransformer's logits match PyTorch's") { check_every_way(&Parity::check_outputs); }

TEST_CASE("the TagTransformer's gradients match PyTorch's") { check_every_way(&Parity::check_gradients); }

TEST_CASE("the TagTransformer follows PyTorch for ten Adam steps") { check_every_way(&Parity::check_training); }

}  // namespace
}  // namespace wick::test
