// The language model in a GGUF file, or in the parts of a split one, as a source of weights.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "formats/gguf/file.h"
#include "formats/gguf/layout.h"
#include "wick/formats/weight_source.h"

namespace wick::gguf {

// What divides each rotary frequency. It belongs to the config, and not to the weights.
inline constexpr const char* kRopeFactors = "rope_freqs.weight";

struct StoredTensor : TensorInfo {
  Tensor rows(int64_t first, int64_t count) const { return file->read_rows(*this, first, count); }
  // Floats of those, or of a vector all.
  Tensor values(int64_t first, int64_t count) const;

  std::shared_ptr<const File> file;
};

struct ModelFile {
  // Reads the headers. Fails for a file that holds anything but a decoder that wick has, and says what it holds.
  ModelFile(hub::Repository& repository, const std::string& name);

  // One that must be there.
  const StoredTensor& tensor(const std::string& name) const;

  Metadata metadata;
  const FamilyRow* row = nullptr;
  std::map<std::string, StoredTensor> tensors;  // without an output.weight that only repeats the embedding
};

// The weights under Transformers' names and in its order of rows, for the config that the metadata stands for.
std::shared_ptr<formats::WeightSource> open_weights(const ModelFile& file, const Json& config);

}  // namespace wick::gguf
