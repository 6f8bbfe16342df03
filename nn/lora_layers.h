// The modules that LoRA puts into a tree.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn::lora {

// Neighbouring rows of a batch that run with one adapter.
struct Run {
  std::string adapter;
  int64_t rows = 0;
};

// Which adapters a forward pass runs with.
struct Selection {
  std::string adapter{};    // for all rows
  std::vector<Run> runs{};  // if there are any, they count instead
  int64_t dim = 0;
};

// All wrappers of a model share one.
class Choice {
 public:
  const std::string& active() const { return active_->adapter; }
  void activate(const std::string& name) { active_ = std::make_shared<Selection>(Selection{name}); }
  // Counts instead of the active adapter, on this thread alone, for as long as the result is held.
  [[nodiscard]] std::shared_ptr<const void> select(Selection selection) const;
  // What counts now. A checkpointed function gets the same in both its runs.
  std::shared_ptr<const Selection> current() const;

 private:
  std::shared_ptr<const Selection> active_ = std::make_shared<Selection>();
};

// What LoRA needs to know of a module that it can wrap.
struct Target {
  enum Kind : uint8_t { kUnsupported, kLinear, kEmbedding, kAttention, kConv };
  Kind kind = kUnsupported;
  int64_t inputs = 0;  // an embedding's are its rows, and a convolution's are channels
  int64_t outputs = 0;
  TensorOptions options{};  // for an adapter's matrices
  Shape kernel{};           // a convolution's, which A has too, while B's is 1 x 1
};

// A wrapper is described by what it wraps.
Target describe(const Module& module);
// The weight of a linear or embedding module, or an undefined one.
CompactMatrix weight_of(const Module& module);

// What one adapter adds to one module: scale B A.
struct Update : Module {
  Update(const Tensor& first, const Tensor& second, double factor, double p)
      : a(register_parameter("A", first)), b(register_parameter("B", second)), scale(factor), dropout(p) {}

  const Tensor a;  // [rank, inputs]
  const Tensor b;  // [outputs, rank]
  const double scale;
  const double dropout;
};

// What the wrappers of all kinds of module share.
class Wrapper {
 public:
  virtual ~Wrapper() = default;

  virtual void attach(const std::string& adapter, std::shared_ptr<Update> update) = 0;
  virtual void detach(const std::string& adapter) = 0;
  // A plain module: the wrapped one itself, or with an update a new one whose weight includes it.
  virtual std::shared_ptr<Module> unwrapped(const Update* update) = 0;

  // Null if the adapter leaves this module alone.
  const Update* find(const std::string& adapter) const;
  bool is_empty() const { return updates_.empty(); }
  const Choice& choice() const { return *choice_; }

 protected:
  explicit Wrapper(std::shared_ptr<const Choice> choice) : choice_(std::move(choice)) {}

  std::map<std::string, std::shared_ptr<Update>> updates_;

 private:
  std::shared_ptr<const Choice> choice_;
};

// A Wrapper that can take the place of `base`, which describe() must support.
std::shared_ptr<Module> wrap(const std::shared_ptr<Module>& base, std::shared_ptr<const Choice> choice);

}  // namespace wick::nn::lora
