// Where a model's weights come from: tensors by name, read when they are asked for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "wick/models/hub.h"
#include "wick/tensor.h"
#include "wick/weight_type.h"

namespace wick::formats {

/// The tensors of a checkpoint. It knows which were never asked for, since those mean that the network is another one.
/// A format derives from it, lists what it has with offer(), and supplies read() and read_rows().
class WeightSource {
 public:
  /// What is known of a tensor before it is read.
  struct Entry {
    std::string name;                                 ///< As the checkpoint spells it.
    DType dtype = kFloat32;                           ///< As it is stored, or float32 for blocks.
    Shape shape;                                      ///< Empty for a single number.
    std::string where;                                ///< Its file and its name, to start a message with.
    Quantization quantization = Quantization::kNone;  ///< The format of a matrix that is stored in blocks.
    bool is_out_by_in = false;  ///< Whether a linear weight is [out, in] even in a family that stores it transposed.

    /// How it is stored.
    WeightType type() const { return quantization == Quantization::kNone ? WeightType(dtype) : quantization; }
  };

  virtual ~WeightSource() = default;
  WeightSource(const WeightSource&) = delete;
  WeightSource& operator=(const WeightSource&) = delete;

  /// All that it has, by name.
  const std::map<std::string, Entry>& entries() const { return entries_; }
  /// Whether it has a tensor of this name, or any whose name goes on from it with a dot.
  bool has(const std::string& name) const;
  /// The entry of a tensor, which now counts as used. Throws unless it is there, has this shape, and holds floats or,
  /// without `floats`, integers.
  const Entry& take(const std::string& name, const Shape& shape, strict::Bool floats = true);
  /// Counts tensors as used without reading them. One * in the pattern stands for any text.
  void ignore(const std::string& pattern);
  /// Throws if there is a tensor that was neither taken nor ignored.
  void check_all_taken() const;

  /// The values, on the CPU and in memory of their own.
  virtual Tensor read(const Entry& entry) const = 0;
  /// The same for some slices of the first dimension.
  virtual Tensor read_rows(const Entry& entry, int64_t first, int64_t count) const = 0;
  /// Some rows of a quantized matrix as they are stored: uint8 [count, bytes]. A format that has such must supply it.
  virtual Tensor read_blocks(const Entry& entry, int64_t first, int64_t count) const;

 protected:
  /// `where` names the checkpoint in messages.
  explicit WeightSource(std::string where) : where_(std::move(where)) {}
  /// Lists a tensor. Throws if the name is in use.
  void offer(Entry entry);

 private:
  std::string where_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> taken_;
};

/// One safetensors file.
std::shared_ptr<WeightSource> open_safetensors(const std::string& path);
/// A model's model.safetensors, or the shards that its model.safetensors.index.json lists.
std::shared_ptr<WeightSource> open_safetensors(hub::Repository& repository);

}  // namespace wick::formats
