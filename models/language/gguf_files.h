// Writes a LanguageModel as a GGUF file, with its matrices in the types that the caller chooses.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/gguf/layout.h"
#include "wick/compact.h"
#include "wick/models/language_model.h"

namespace wick::models {

// The weight of a linear layer or of the token embedding. All else is written as float32.
struct GgufMatrix {
  std::string name;       // in the network, such as "model.layers.3.mlp.down_proj.weight"
  std::string gguf_name;  // such as "blk.3.ffn_down.weight"
  int64_t layer = -1;     // -1 for the embedding and the head
  int64_t layer_count = 0;
  Shape shape;           // [out, in]
  bool is_head = false;  // also of "token_embd.weight" if the head is tied to it, and so is not written
  CompactMatrix held;    // the model's own, not a copy
};

struct GgufOptions {
  // Called for every matrix before anything is written. By default each is written as it is held.
  std::function<WeightType(const GgufMatrix& matrix)> type_of{};
  // Called once for each matrix, in the order of gguf_matrices(). It gives it as that type, with its rows in wick's
  // order. By default they are rounded by compact().
  std::function<CompactMatrix(const GgufMatrix& matrix, WeightType type)> convert{};
  std::optional<int64_t> file_type{};  // general.file_type, by llama.cpp's numbers
  // Told where llama.cpp will run the file otherwise than wick does.
  std::function<void(const std::string&)> on_note{};
};

// The names and row orders of a model's tensors in a file, as for an adapter of it.
gguf::Layout gguf_layout(const LanguageModel& model);

// The embedding, each layer's in turn, and the head. It makes all the checks that write_gguf() makes of the model, and
// so fails early for one that GGUF cannot express, or that has adapters which are not merged.
std::vector<GgufMatrix> gguf_matrices(const LanguageModel& model);

// Writes the file atomically, one matrix at a time.
void write_gguf(const LanguageModel& model, const std::string& path, const GgufOptions& options = {});

}  // namespace wick::models
