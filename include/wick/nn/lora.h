// LoRA: low-rank adapters for any module tree, with PEFT's options and names. docs/lora.md describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "wick/attention.h"
#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn {

/// The fields of PEFT's LoraConfig. Where one of those is a list or a regular expression, there are two here.
struct LoraConfig {
  int64_t r = 8;                               ///< The rank of the update B A.
  double lora_alpha = 8;                       ///< The update is scaled by this over `r`.
  double lora_dropout = 0;                     ///< Of the adapter's input, in training.
  bool use_rslora = false;                     ///< Scales by alpha / sqrt(r), not by alpha / r.
  std::vector<std::string> target_modules{};   ///< Whole names, or their last parts.
  std::string target_pattern{};                ///< Instead: an expression for whole names, or "all-linear".
  std::vector<std::string> exclude_modules{};  ///< The same two, for modules to leave out.
  std::string exclude_pattern{};               ///< An expression for their whole names.
  std::vector<int64_t> layers_to_transform{};  ///< Narrows `target_modules` to the layers of these numbers.
  std::vector<std::string> layers_pattern{};   ///< What comes before that number in a name, such as "h".
  /// Expressions for the last parts of names, each with the value for such modules. The first match counts.
  std::vector<std::pair<std::string, int64_t>> rank_pattern{};
  std::vector<std::pair<std::string, double>> alpha_pattern{};  ///< The same for `lora_alpha`.
};

/// What the name of a saved tensor says.
struct AdapterTensorName {
  std::string module;  ///< Its dotted path in the model, such as "lm_head".
  bool is_a = false;   ///< Whether it is the A matrix, rather than B.
};

/// Reads a name such as "base_model.model.lm_head.lora_A.weight". Throws if it names no LoRA matrix.
AdapterTensorName parse_adapter_name(const std::string& name);

/// The named adapters of one model, which must outlive this and stay where it is. They wrap its Linear, Embedding,
/// Conv2d and MultiheadAttention modules, and the compact ones. After an error nothing has changed.
class Adapters {
 public:
  /// "all-linear" spares the module named `head`.
  explicit Adapters(Module& model, const std::string& head = "");
  Adapters(const Adapters&) = delete;
  Adapters& operator=(const Adapters&) = delete;
  /// Leaves the model as it is. Merged weights stay, and the base weights that they replaced are freed.
  ~Adapters();

  /// Adds a trainable adapter that changes nothing yet. The first one freezes the model and becomes the active one.
  void add(const std::string& name, const LoraConfig& config);
  /// The same with a copy of these matrices, which are named as in state_dict().
  void add(const std::string& name, const LoraConfig& config, const NamedTensors& weights);
  /// Removes one, and unwraps the modules that then have none.
  void remove(const std::string& name);

  /// Whether there is an adapter of this name.
  bool contains(const std::string& name) const;
  /// Those of all adapters, sorted.
  std::vector<std::string> names() const;
  /// What an adapter was added with. Throws if there is no such adapter.
  const LoraConfig& config(const std::string& name) const;
  /// Its A and B matrices themselves, for an optimizer.
  std::vector<Tensor> parameters(const std::string& name) const;
  /// Detached handles to an adapter's matrices, under the names of PEFT's files.
  NamedTensors state_dict(const std::string& name) const;
  /// The weight of the linear or embedding module at a path, without any adapter. Undefined if there is none.
  CompactMatrix base_weight(const std::string& path) const;
  /// A number that no other adapter or bare base has had, even under this name. 0 if there is no such adapter.
  uint64_t identity(const std::string& name) const;

  /// Chooses the adapter that the model runs with on all threads. An empty name is the bare base.
  void activate(const std::string& name);
  /// That adapter's name, or an empty one.
  std::string active() const;

  /// Replaces the wrapped modules by plain ones whose weights include the adapter, so that the model runs as fast as
  /// its base and can be saved as one. A tied weight is untied, and a quantized one becomes float32, since its blocks
  /// would lose most of the update. Until unmerge(), no other adapter can be used.
  void merge(const std::string& name);
  /// Brings back the very weights of the base, and the adapters.
  void unmerge();
  /// Whether merge() is in force.
  bool is_merged() const;

 private:
  friend class AdapterRows;
  struct State;
  void add(const std::string& name, const LoraConfig& config, const NamedTensors* weights);

  std::unique_ptr<State> state_;
};

/// The options of AdapterRows.
struct AdapterRowsOptions {
  int64_t dim = 0;    ///< The dimension of the batch in the inputs of the adapted modules.
  Packing packing{};  ///< For packed sequences: each name then stands for all the tokens of one.
};

/// Until it is destroyed, row i of a batch runs with the adapter names[i], or with none if that is empty. It holds
/// for the thread that made it, so threads can share a model. What is checkpointed under it runs again with its
/// adapters.
class AdapterRows {
 public:
  /// `adapters` must outlive it.
  AdapterRows(Adapters& adapters, const std::vector<std::string>& names, const AdapterRowsOptions& options = {});
  ~AdapterRows() = default;
  AdapterRows(const AdapterRows&) = delete;
  AdapterRows& operator=(const AdapterRows&) = delete;

 private:
  std::shared_ptr<const void> selection_;
};

}  // namespace wick::nn
