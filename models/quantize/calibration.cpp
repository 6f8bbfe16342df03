// Puts a tap in the place of each of a layer's linear modules, to see its input and to switch it between two weights.
#include "models/quantize/calibration.h"

#include <algorithm>
#include <set>

#include "nn/inference.h"
#include "nn/paths.h"
#include "wick/nn/compact.h"

namespace wick::models {
namespace {

constexpr int64_t kBatchTokens = 1024;

// While it lives, some modules of a network are tapped.
class Taps {
 public:
  struct Call {
    size_t matrix;
    LayerInput input;
  };
  enum class Weights : uint8_t { kExact, kRounded };

  Taps(nn::Module& network, const std::vector<Conversion>& matrices) {
    taps_.reserve(matrices.size());
    for (const Conversion& matrix : matrices) {
      const std::string path = nn::parent_of(matrix.name);
      const auto tap = std::make_shared<Tap>(*this, taps_.size());
      tap->exact = std::dynamic_pointer_cast<nn::Layer>(network.get_submodule(path));
      network.replace_submodule(path, tap);
      taps_.emplace_back(tap.get(), [&network, path](Tap* own) { network.replace_submodule(path, own->exact); });
    }
  }

  void set_rounded(size_t matrix, std::shared_ptr<nn::Layer> layer) { taps_[matrix]->rounded = std::move(layer); }
  // A linear layer with the source's bias.
  void set_rounded(size_t matrix, const CompactMatrix& weight) {
    const NamedTensors own = taps_[matrix]->exact->state_dict();
    const CompactMatrix frozen = {weight.values.detach(), weight.quantization, weight.quantized_sizes};
    set_rounded(matrix, std::make_shared<nn::CompactLinear>(frozen.to(own.at("weight").device()),
                                                            own.contains("bias") ? own.at("bias") : Tensor()));
  }

  // Runs a part of the network. With `until` it ends when that matrix is reached, and gives nothing.
  Tensor run(const std::function<Tensor()>& part, Weights weights, std::optional<size_t> until = {}) {
    calls.clear();
    weights_ = weights;
    until_ = until;
    try {
      return part();
    } catch (const Reached&) {
      return {};
    }
  }
  LayerInput input_of(size_t matrix) const { return std::ranges::find(calls, matrix, &Call::matrix)->input; }

  std::vector<Call> calls;  // of the last run

 private:
  struct Reached {};
  struct Tap final : nn::Layer {
    Tap(Taps& all, size_t index) : owner(all), matrix(index) {}
    Tensor forward(const Tensor& x) override { return forward_with(x, {}); }
    Tensor forward_with(const Tensor& x, const Epilogue& epilogue) override {
      owner.calls.push_back({matrix, {x, epilogue.activation == Activation::kNone ? epilogue.residual : Tensor()}});
      if (owner.until_ == matrix) throw Reached();
      return (owner.weights_ == Weights::kRounded && rounded ? rounded : exact)->forward_with(x, epilogue);
    }

    Taps& owner;
    size_t matrix;
    std::shared_ptr<nn::Layer> exact, rounded;
  };

  // The network owns each, until this gives its place back.
  std::vector<std::unique_ptr<Tap, std::function<void(Tap*)>>> taps_;
  Weights weights_ = Weights::kExact;
  std::optional<size_t> until_;
};

using enum Taps::Weights;

// Matrices that are given one tensor.
struct Stage {
  std::vector<size_t> matrices{};
  bool has_residual = false;
};

// Those that are to be rounded, in the order of their calls.
std::vector<Stage> stages_of(const std::vector<Taps::Call>& calls, std::set<size_t> wanted) {
  std::vector<Stage> stages;
  Tensor shared;
  for (const auto& [matrix, input] : calls) {
    if (wanted.erase(matrix) == 0) continue;
    if (!input.x.is_same(shared)) stages.emplace_back();
    stages.back().matrices.push_back(matrix);
    stages.back().has_residual = stages.back().matrices.size() == 1 && input.residual.defined();
    shared = input.x;
  }
  return stages;
}

}  // namespace

Calibration::Calibration(LanguageModel model, const data::TokenSequences& text, int64_t most_tokens, Tick tick)
    : model_(std::move(model)), tick_(std::move(tick)) {
  // A sequence's last token is only predicted.
  const auto length = [](const data::TokenSequence& sequence) { return std::ssize(sequence.tokens) - 1; };
  double total = 0;
  for (const data::TokenSequence& sequence : text) total += static_cast<double>(length(sequence));
  const double share = static_cast<double>(most_tokens) / std::max(total, 1.0);
  std::set<std::pair<int64_t, int64_t>> pairs;
  double due = 0;
  for (const data::TokenSequence& sequence : text) {
    due += share * static_cast<double>(length(sequence));
    const int64_t count = std::min(length(sequence), most_tokens - tokens_);
    if (count < 1 || static_cast<double>(tokens_) >= due) continue;
    if (batches_.empty() || batches_.back().tokens.size() + count > kBatchTokens) batches_.emplace_back();
    batches_.back().tokens.add(sequence, count);
    tokens_ += count;
    for (int64_t i = 0; i < count; ++i) pairs.emplace(i == 0 ? -1 : sequence.tokens[i - 1], sequence.tokens[i]);
  }
  if (tokens_ == 0) fail("quantize", "there is no token to calibrate on");
  samples_ = std::ssize(pairs);
}

// A table has no input to go by, and one that is tied to the head must serve both ends.
CompactMatrix Calibration::round_embedding(const Conversion& table) {
  const nn::Inference inference;
  const CompactMatrix result = convert(table, tick_);
  const CompactMatrix frozen = {result.values.detach(), result.quantization, result.quantized_sizes};
  for (Batch& batch : batches_) batch.exact = batch.tokens.embedded(model_);
  Taps taps(model_.network(), {table});
  taps.set_rounded(0, std::make_shared<nn::CompactEmbedding>(frozen.to(model_.device())));
  for (Batch& batch : batches_) batch.rounded = taps.run([&] { return batch.tokens.embedded(model_); }, kRounded);
  return result;
}

std::map<std::string, CompactMatrix> Calibration::round_layer(const std::vector<Conversion>& matrices) {
  const nn::Inference inference;
  Decoder& decoder = decoder_of(model_);
  const bool is_head = layer_ == std::ssize(decoder.layers);
  Taps taps(decoder, matrices);
  const auto run = [&](const PackedTokens& tokens, const Tensor& x, Taps::Weights weights,
                       std::optional<size_t> until) {
    tick_();
    return taps.run(
        [&] { return is_head ? decoder.logits(decoder.norm(x)) : decoder.layers[layer_](x, tokens.pass(layer_)); },
        weights, until);
  };
  std::map<std::string, CompactMatrix> results;
  const auto keep = [&](size_t i, const CompactMatrix& result) {
    results.emplace(matrices[i].name, result);
    taps.set_rounded(i, result);
  };

  // One token shows the order of the calls. Floats, and blocks that stay as they are, have nothing to gain.
  run({{0}, {0}, {1}}, batches_[0].exact.narrow(0, 0, 1), kExact, {});
  std::set<size_t> wanted;
  for (const Taps::Call& call : taps.calls) {
    const Conversion& matrix = matrices[call.matrix];
    if (matrix.type.is_quantized() && matrix.type != matrix.held.type()) wanted.insert(call.matrix);
  }
  const std::vector<Stage> stages = stages_of(taps.calls, wanted);
  for (size_t i = 0; i < matrices.size(); ++i) {
    if (!wanted.contains(i)) keep(i, convert(matrices[i], tick_));
  }

  // If the last stage needs the source's input, that run goes on to the layer's end, which saves another.
  const bool ends_in_stage = !stages.empty() && stages.back().has_residual;
  for (const Stage& stage : stages) {
    const size_t first = stage.matrices[0];
    std::vector<Conversion> sharing;
    sharing.reserve(stage.matrices.size());
    for (const size_t i : stage.matrices) sharing.push_back(matrices[i]);
    Hessian hessian(sharing);
    for (Batch& batch : batches_) {
      std::optional<LayerInput> exact;
      if (stage.has_residual) {
        const bool is_last = &stage == &stages.back();
        const Tensor output = run(batch.tokens, batch.exact, kExact, is_last ? std::nullopt : std::optional(first));
        exact = taps.input_of(first);
        if (is_last) batch.exact = output;
      }
      run(batch.tokens, batch.rounded, kRounded, first);
      hessian.add(taps.input_of(first), exact);
    }
    const std::vector<CompactMatrix> rounded = hessian.round(samples_, tick_);
    for (size_t i = 0; i < rounded.size(); ++i) keep(stage.matrices[i], rounded[i]);
  }

  if (is_head) return results;
  for (Batch& batch : batches_) {
    if (!ends_in_stage) batch.exact = run(batch.tokens, batch.exact, kExact, {});
    batch.rounded = run(batch.tokens, batch.rounded, kRounded, {});
  }
  ++layer_;
  return results;
}

}  // namespace wick::models
