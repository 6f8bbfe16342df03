// Puts the examples of a TensorSet through an ONNX model, and compares its first output with their targets.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/fail.h"
#include "wick/onnx/model.h"
#include "wick/train/onnx.h"

namespace wick::train {

inline constexpr const char* kTarget = "target";

// Calls `visit` on all values of one tensor of a set, a few examples at a time.
void for_each_strip(const TensorSet& set, const std::string& name, const std::function<void(const Tensor&)>& visit);

// The highest learning rate for a model that has been tuned in this way.
double default_onnx_lr(const onnx::Model& model, onnx::Tune tune);

class OnnxExamples {
 public:
  // Throws unless the set fits the model, which must be tuned, and which it runs once to see its output.
  OnnxExamples(const onnx::Model& model, Loss loss, TensorSet set);

  int64_t size() const { return size_; }
  // How many of `count` examples the model takes at once.
  int64_t pass_size(int64_t count) const { return most_ == 0 ? count : std::min(count, most_); }
  // For as many as that. `checkpointing` is read as each pass begins.
  Batch load(const std::vector<int64_t>& examples, const bool& checkpointing) const;
  // The accuracy or the mean squared error. Its batches shrink until they fit in memory.
  double score(std::span<const int64_t> examples) const;

 private:
  // How a tensor of the set becomes an input.
  enum class Feed : uint8_t { kBatch, kOneExample, kWhole };

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(set_.where, parts...);
  }
  Feed feed_of(const onnx::TensorSpec& spec) const;
  Tensor probe();
  void match_classes(const Tensor& output);
  void check_targets() const;
  void check_values() const;

  Tensor gather(const std::string& name, std::span<const int64_t> examples) const;
  Tensor output(std::vector<int64_t> examples) const;
  // [examples, classes, positions] for classes, and else [examples, values].
  Tensor predictions(const std::vector<int64_t>& examples) const;
  // The same, or [examples, positions] for labels.
  Tensor targets(const std::vector<int64_t>& examples) const;

  const onnx::Model& model_;
  Loss loss_;
  TensorSet set_;
  int64_t size_ = 0;
  std::vector<Feed> feeds_;
  int64_t fixed_batch_ = 0;  // the only size that the graph takes, if it has one
  int64_t most_ = 0;         // examples in a pass, or 0 for any number
  int64_t class_axis_ = 1;
  int64_t classes_ = 0;
  bool has_labels_ = false;
  bool is_binary_ = false;
  bool gives_probabilities_ = false;
};

}  // namespace wick::train
