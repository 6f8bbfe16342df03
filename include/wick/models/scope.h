// Builds a network layer by layer, from a checkpoint or from a fresh start. docs/architectures.md shows how.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "wick/compact.h"
#include "wick/formats/weight_source.h"
#include "wick/nn/init.h"
#include "wick/nn/layers.h"

namespace wick::models {

/// Where and how a model's weights are held.
struct WeightOptions {
  /// The type of the matrices: kFloat32, kFloat16, kBFloat16, or a block format such as kInt8 or kQ4_K. By default the
  /// file's. Only float32 ones can be trained. An embedding is not rounded to under 8 bits.
  std::optional<WeightType> weights{};
  Device device{};  ///< It holds the weights and runs the model.
};

/// The options of Scope::linear().
struct ProjectionOptions {
  bool bias = true;         ///< Whether it has one.
  bool transposed = false;  ///< Whether files hold the weight as [in, out], as GPT-2's do.
};

namespace detail {
/// A level of the module tree that only names what is below it.
struct Group : nn::Module {
  using Module::add;
  using Module::register_parameter;
  using Module::remove;
};
}  // namespace detail

/// A place in a module tree, and the same place among a checkpoint's names. One call makes a layer there: it is named,
/// registered, read, converted and moved to its device. Nothing is initialized only to be overwritten.
/// The tree belongs to the scopes, so the parts of a network need be no more than structs of the slots that they get.
/// A name may have dots.
class Scope {
 public:
  /// The top of a new tree. With no source the weights are drawn at random.
  explicit Scope(std::shared_ptr<formats::WeightSource> source = nullptr, const WeightOptions& options = {});

  /// The place below this one.
  Scope operator/(const std::string& name) const;
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }
  /// The same for the body under a head, such as "transformer". A checkpoint of the body alone lacks that name.
  Scope body(const std::string& name) const;
  /// This place with new weights, as for a head: float32 beside a checkpoint's. Those that they replace are set aside.
  Scope fresh() const;

  /// Whether its weights are drawn rather than read.
  bool is_fresh() const { return is_fresh_; }
  /// Where the weights go.
  Device device() const;
  /// Whether the checkpoint has a tensor of this name here, or any below that name.
  bool has(const std::string& name) const;
  /// Lets the checkpoint have tensors here that the network has no use for. One * stands for any text.
  void ignore(const std::string& pattern) const;
  /// Has the embedding or linear layer that will stand here share its weight with the one that will stand at `other`.
  /// A checkpoint may hold it under either name, or under both if they agree. The first made may come from add().
  void tie(const Scope& other) const;

  /// nn::Linear or, where the weights are not float32, nn::CompactLinear. A new one is normal, with deviation 0.02.
  nn::Slot<nn::Layer> linear(const std::string& name, int64_t inputs, int64_t outputs,
                             const ProjectionOptions& options = {}) const;
  /// The same for nn::Embedding and nn::CompactEmbedding.
  nn::Slot<nn::Layer> embedding(const std::string& name, int64_t rows, int64_t width) const;
  /// A small embedding, as of positions, which stays float32.
  nn::Slot<nn::Layer> table(const std::string& name, int64_t rows, int64_t width) const;
  /// nn::LayerNorm with a weight and a bias.
  nn::Slot<nn::Layer> layer_norm(const std::string& name, int64_t width, double eps) const;
  /// nn::RMSNorm with a weight.
  nn::Slot<nn::Layer> rms_norm(const std::string& name, int64_t width, double eps) const;
  /// nn::Dropout, whose rate() follows the network's mode.
  nn::Slot<nn::Dropout> dropout(const std::string& name, double p) const;
  /// A float32 parameter of the place itself. A new one is normal with this deviation, or with 0 all zeros.
  Tensor parameter(const std::string& name, const Shape& shape, double deviation = 0.02) const;

  /// Any other module, which `make` returns by value. With a checkpoint, it is made under nn::init::SkipGuard, and its
  /// parameters and buffers are then read into place. Keep the result in a Slot, here and for child().
  template <class Make, class Made = std::invoke_result_t<Make>>
  nn::detail::Added<Made> add(const std::string& name, const Make& make) const {
    const Scope at = *this / name;
    std::shared_ptr<Made> module;
    {
      const nn::init::SkipGuard skip(!is_fresh());
      module = std::make_shared<Made>(make());
    }
    at.fill(*module);
    return at.put(std::move(module));
  }
  /// A module of your own that is made as `Made(scope, arguments...)`, and then holds all that it made with that scope.
  template <class Made, class... Arguments>
  nn::detail::Added<Made> child(const std::string& name, Arguments&&... arguments) const {
    const Scope at = *this / name;
    auto module = std::make_shared<Made>(at, std::forward<Arguments>(arguments)...);
    at.attach(*module);
    return at.put(std::move(module));
  }
  /// Hands all that has been made here to a module, which lists it from then on.
  void attach(nn::Module& module) const;

  /// The weights in the whole tree that files hold transposed, by their names in the tree.
  const std::set<std::string>& transposed() const;

 private:
  struct Tree;
  template <class Made>
  nn::detail::Added<Made> put(std::shared_ptr<Made> module) const {
    return parent().add(last_name(), std::move(module));
  }
  std::string last_name() const;
  detail::Group& parent() const;
  void fill(nn::Module& module) const;
  CompactMatrix matrix(int64_t rows, int64_t columns, bool transposed, bool is_embedding) const;
  Tensor floats(const std::string& name, const Shape& shape, double deviation) const;

  std::shared_ptr<Tree> tree_;
  std::string path_;    // in the tree
  std::string stored_;  // in the checkpoint
  bool is_fresh_;
};

}  // namespace wick::models
