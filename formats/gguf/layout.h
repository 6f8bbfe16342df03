// How a GGUF file names a model's tensors and orders their rows, in both directions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wick/json.h"
#include "wick/tensor.h"

namespace wick::gguf {

// One tensor, on both sides.
struct Place {
  // Some whole heads of the tensor, or of a LoRA's B for it, with their rows in the other order. Any dtype will do,
  // also the bytes of blocks. Where the orders agree, it is the same tensor.
  Tensor to_file(const Tensor& rows) const;
  Tensor to_model(const Tensor& rows) const;

  std::string in_model;     // such as "model.layers.3.self_attn.q_proj.weight"
  std::string in_file;      // such as "blk.3.attn_q.weight"
  int64_t layer = -1;       // -1 outside the layers
  int64_t interleaved = 0;  // if not 0, the size of a head, whose two halves the file interleaves
  bool adds_one = false;    // whether the file holds 1 more than the model, as of Gemma's norms
};

// llama.cpp's architectures that wick has.
enum Family : uint8_t { kGpt2 = 1, kLlama = 2, kQwen2 = 4, kQwen3 = 8, kGemma3 = 16 };

struct FamilyRow {
  Family family;
  std::string_view architecture;  // general.architecture
  std::string_view model_type;    // of config.json
};

// The first row for a general.architecture. The error, which starts with `where`, lists those that there are.
const FamilyRow& family_of(std::string_view architecture, const std::string& where);

// That of one model. Linear weights are [out, in] in a file, as in wick's networks.
class Layout {
 public:
  // From a config.json. Fails for a family that has no GGUF form in wick.
  explicit Layout(const Json& config);

  Family family() const { return row_->family; }
  // For general.architecture.
  std::string_view architecture() const { return row_->architecture; }
  // All that a model of so many layers can have, from its embedding to its head. A bias follows its weight.
  std::vector<Place> places(int64_t depth) const;
  // By a name that ends in ".weight" or ".bias". Nothing for a tensor that the other side has no name for.
  std::optional<Place> of_model_name(const std::string& name) const;
  std::optional<Place> of_file_name(const std::string& name) const;

 private:
  std::optional<Place> find(std::string_view name, bool is_in_file) const;

  const FamilyRow* row_;
  int64_t head_size_ = 0;
};

}  // namespace wick::gguf
