// Makes the layers of a language model from its files, or at random. No weight is made only to be overwritten.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "runtime/safetensors_reader.h"
#include "wick/compact.h"
#include "wick/models/language_model.h"

namespace wick::models {

// The tensors of model.safetensors, or of its shards.
class WeightFiles {
 public:
  struct Stored {
    std::shared_ptr<const safetensors::Reader> reader;
    safetensors::Entry entry;
    std::string where;  // starts a message about it
  };

  explicit WeightFiles(hub::Repository& repository);

  // A name may lack its first part, such as "transformer.", in a file that was saved without the head.
  bool has(const std::string& name) const { return find(name) != tensors_.end(); }
  // A floating-point tensor of this shape, which now counts as used.
  Stored take(const std::string& name, const Shape& shape);
  // Fails if there is a weight that nobody took.
  void check_all_taken() const;

 private:
  void open(const std::string& path);
  std::map<std::string, Stored>::const_iterator find(const std::string& name) const;

  std::string where_;
  std::map<std::string, Stored> tensors_;
  std::set<std::string> taken_;
};

class Weights {
 public:
  using Layer = std::shared_ptr<nn::Layer>;

  struct Ends {
    Layer embedding;
    Layer head;
  };

  // With no files the weights are random.
  Weights(const LanguageModelConfig& config, const LanguageModelOptions& options, WeightFiles* files);

  // `name` is the module's. GPT-2's files hold such a weight as [in, out].
  Layer linear(const std::string& name, int64_t inputs, int64_t outputs, bool bias);
  // The token embedding, which has this name, and lm_head.
  Ends ends(const std::string& name);
  // A small table, which stays float32.
  Layer table(const std::string& name, int64_t rows);
  // GPT-2's LayerNorm or Llama's RMSNorm.
  Layer norm(const std::string& name);

 private:
  CompactMatrix matrix(const std::string& name, int64_t rows, int64_t columns, bool transposed);
  Tensor floats(const std::string& name, const Shape& shape, const Tensor& otherwise);
  DType dtype_for(DType stored, int64_t columns) const;

  const LanguageModelConfig& config_;
  const LanguageModelOptions& options_;
  WeightFiles* files_;
};

}  // namespace wick::models
