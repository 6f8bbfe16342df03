// Gathers the tensors of a model's files, and undoes what llama.cpp's converter has done to them.
#include "formats/gguf/model.h"

#include <cstring>

#include "formats/gguf/ollama.h"
#include "kernels/buffer.h"
#include "wick/compact.h"
#include "wick/ops.h"

namespace wick::gguf {
namespace {

constexpr int64_t kStripBytes = 1 << 19;

const FamilyRow& decoder_family(const Metadata& metadata) {
  const std::string& where = metadata.where;
  const std::string type = content_of(metadata);
  if (type == "adapter") fail(where, "this is a LoRA adapter, not a model: name its base, and add the adapter to that");
  if (type == "mmproj")
    fail(where, "this is a multimodal projector (mmproj), not a model: name the language model that it goes with");
  if (type != "model") fail(where, "this is not a model: its general.type is ", quote(type));
  const std::string architecture = metadata.required(&Metadata::text, "general.architecture");
  if (metadata.flag(architecture + ".attention.causal") == false ||
      metadata.integer(architecture + ".pooling_type").value_or(0) != 0) {
    fail(where, "this is an encoder or an embedding model, of the architecture ", quote(architecture),
         ", and from GGUF files wick reads only models that generate text");
  }
  return family_of(architecture, where);
}

bool ends_in_zeros(const File& file, const TensorInfo& tensor) {
  const Tensor row = file.read_rows(tensor, tensor.shape.numel() / tensor.shape.back() - 1, 1);
  const std::string_view bytes(static_cast<const char*>(row.data_ptr()), row.nbytes());
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

// Some programs give a download its whole size first. Either sign alone can be a model's: a head may be padded with
// zeros, and a block may be switched off. Gemma's norms, which start at 0, have 1 added in a file.
void check_filled(const File& file) {
  if (file.tensors.empty() || !ends_in_zeros(file, file.tensors.back())) return;
  for (const TensorInfo& tensor : file.tensors) {
    if (tensor.name.ends_with("norm.weight") && ends_in_zeros(file, tensor)) {
      fail(file.metadata.where, "it looks like an unfinished download: the tensor ", quote(tensor.name),
           " and the end of the file are all zeros");
    }
  }
}

bool have_same_bytes(const StoredTensor& a, const StoredTensor& b) {
  if (a.type != b.type || a.shape != b.shape || a.shape.size() != 2) return false;
  const int64_t step = kernels::ceil_div(kStripBytes, a.row_bytes());
  for (int64_t first = 0; first < a.shape[0]; first += step) {
    const int64_t count = std::min(step, a.shape[0] - first);
    if (std::memcmp(a.rows(first, count).data_ptr(), b.rows(first, count).data_ptr(), count * a.row_bytes()) != 0)
      return false;
  }
  return true;
}

// The converter can put a layer's queries, keys and values into one tensor, of which they are then runs of rows.
void split_projections(std::map<std::string, StoredTensor>& tensors, const Metadata& metadata) {
  constexpr std::string_view kFused = ".attn_qkv.";
  for (const auto& [name, whole] : std::map(tensors)) {
    const size_t at = name.find(kFused);
    const auto output = tensors.find(name.substr(0, at) + ".attn_output.weight");
    if (at == std::string::npos || output == tensors.end()) continue;
    const int64_t queries = output->second.shape.back();
    const int64_t keys = (whole.shape[0] - queries) / 2;
    if (keys < 1 || queries + 2 * keys != whole.shape[0] || (whole.shape.size() == 1 && whole.type.is_quantized()))
      fail(metadata.where, "the tensor ", quote(name), " cannot be cut into queries, keys and values");
    StoredTensor part = whole;
    for (const char* projection : {".attn_q.", ".attn_k.", ".attn_v."}) {
      part.name = std::string(name).replace(at, kFused.size(), projection);
      part.shape[0] = part.offset == whole.offset ? queries : keys;
      if (!tensors.emplace(part.name, part).second)
        fail(metadata.where, "the tensor ", quote(part.name), " is there twice");
      part.offset += part.bytes();
    }
    tensors.erase(name);
  }
}

class GgufSource final : public formats::WeightSource {
 public:
  explicit GgufSource(const std::string& where) : WeightSource(where), file_name_(where) {}

  // One without a file is all zeros.
  void add(const Place& place, const StoredTensor& tensor) {
    const std::string where = concat(file_name_, ": ", quote(place.in_file));
    offer({place.in_model, tensor.type.dtype, tensor.shape, where, tensor.type.quantization, true});
    stored_.emplace(place.in_model, std::pair(place, tensor));
  }

  Tensor read(const Entry& entry) const override { return read_rows(entry, 0, entry.shape[0]); }

  Tensor read_rows(const Entry& entry, int64_t first, int64_t count) const override {
    const auto& [place, tensor] = stored_.at(entry.name);
    if (!tensor.file) return zeros(count);
    if (entry.shape.size() > 1) return in_model_order(entry, first, count, &StoredTensor::values);
    const Tensor values = place.to_model(tensor.values(0, 1).view(entry.shape)).narrow(0, first, count);
    return place.adds_one ? values.to(kFloat32) - 1 : values;
  }

  Tensor read_blocks(const Entry& entry, int64_t first, int64_t count) const override {
    return in_model_order(entry, first, count, &StoredTensor::rows);
  }

 private:
  // Rows move within their heads, so whole ones are read.
  Tensor in_model_order(const Entry& entry, int64_t first, int64_t count, decltype(&StoredTensor::rows) reader) const {
    const auto& [place, tensor] = stored_.at(entry.name);
    if (place.interleaved == 0) return (tensor.*reader)(first, count);
    const int64_t start = first - first % place.interleaved;
    const int64_t end = kernels::round_up(first + count, place.interleaved);
    return place.to_model((tensor.*reader)(start, end - start)).narrow(0, first - start, count);
  }

  std::string file_name_;
  std::map<std::string, std::pair<Place, StoredTensor>> stored_;
};

}  // namespace

Tensor StoredTensor::values(int64_t first, int64_t count) const {
  return type.is_quantized() ? widen(from_blocks(rows(first, count), type.quantization)) : rows(first, count);
}

ModelFile::ModelFile(hub::Repository& repository, const std::string& name) {
  const auto add_part = [&](const std::string& part) {
    const auto file = std::make_shared<File>(repository.file(part));
    translate_ollama(*file);
    for (const TensorInfo& tensor : file->tensors) {
      file->check_readable(tensor);
      if (!tensors.emplace(tensor.name, StoredTensor{tensor, file}).second)
        fail(file->metadata.where, "the tensor ", quote(tensor.name), " is in another part too");
    }
    check_filled(*file);
    return std::move(file->metadata);
  };
  metadata = add_part(name);
  const std::string& where = metadata.where;
  if (metadata.integer("split.no").value_or(0) != 0)
    fail(where, "this is a later part of a split model: name the first");
  row = &decoder_family(metadata);

  const int64_t parts = metadata.integer("split.count").value_or(1);
  std::optional<Split> split = Split::of(name);
  if (parts > 1 && (!split || split->count != parts))
    fail(where, "the model has ", parts, " parts, so this one's name must end in ", Split{"", 1, parts}.name());
  for (int64_t i = 1; i < parts; ++i) {
    split->number = i + 1;
    const Metadata part = add_part(split->name());
    if (part.integer("split.no") != i || part.integer("split.count") != parts)
      fail(part.where, "this is not part ", i + 1, " of ", parts);
  }
  if (tensors.empty()) fail(where, "the file has no tensors, only metadata such as a vocabulary");

  if (row->family != kGpt2) split_projections(tensors, metadata);
  const auto head = tensors.find("output.weight");
  if (head != tensors.end() && have_same_bytes(head->second, tensor("token_embd.weight"))) tensors.erase(head);
}

const StoredTensor& ModelFile::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail(metadata.where, "the tensor ", quote(name), " is missing");
  return found->second;
}

std::shared_ptr<formats::WeightSource> open_weights(const ModelFile& file, const Json& config) {
  const Layout layout(config);
  const bool is_gpt2 = layout.family() == kGpt2;
  const int64_t depth = config[is_gpt2 ? "n_layer" : "num_hidden_layers"].integer(1, INT32_MAX);
  const auto source = std::make_shared<GgufSource>(file.metadata.where);
  std::map<std::string, StoredTensor> left = file.tensors;
  left.erase(kRopeFactors);
  int64_t outputs = 0;  // of the last weight
  for (const Place& place : layout.places(depth)) {
    const std::string& name = place.in_file;
    if (left.erase(name) == 0 && name == "output.weight") continue;
    if (name.ends_with(".weight") || is_gpt2 || file.tensors.contains(name)) {
      source->add(place, file.tensor(name));
      outputs = file.tensor(name).shape[0];
    } else if (layout.family() == kQwen2 ||
               config[name.find(".attn_") != std::string::npos ? "attention_bias" : "mlp_bias"].is_set()) {
      // llama.cpp takes each bias by itself, and a config only groups of them.
      source->add(place, {{name, kFloat32, outputs}, nullptr});
    }
  }
  if (!left.empty()) {
    fail(file.metadata.where, "wick's ", layout.architecture(), " of ", depth, " layers has no use for the tensor ",
         quote(left.begin()->first));
  }
  return source;
}

}  // namespace wick::gguf
