// A file has "NAME.lora_a" and "NAME.lora_b" for a tensor of the base, and one alpha, which each rank divides. B's rows
// are in the order of that tensor's, and the token embedding's A is transposed.
#include "formats/gguf/adapter.h"

#include <filesystem>

#include "formats/folder.h"
#include "formats/gguf/file.h"
#include "nn/lora_names.h"
#include "nn/paths.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick::gguf {
namespace {

constexpr const char* kTypeKey = "general.type";
constexpr const char* kArchitectureKey = "general.architecture";
constexpr const char* kKindKey = "adapter.type";
constexpr const char* kAlphaKey = "adapter.lora.alpha";
constexpr const char* kInvocationKey = "adapter.alora.invocation_tokens";
constexpr const char* kEmbedding = "token_embd.weight";
constexpr const char* kHead = "output.weight";
constexpr const char* kSuffixA = ".lora_a";
constexpr const char* kSuffixB = ".lora_b";

bool has_tied_head(const Layout& base, const nn::Adapters& adapters) {
  const auto weight = [&](const char* name) {
    const std::optional<Place> place = base.of_file_name(name);
    return place ? adapters.base_weight(nn::parent_of(place->in_model)).values : Tensor();
  };
  const Tensor head = weight(kHead);
  const Tensor embedding = weight(kEmbedding);
  return !head.defined() || (embedding.defined() && head.data_ptr() == embedding.data_ptr());
}

Place place_of(const std::string& module, const Layout& base, const nn::Adapters& adapters) {
  const std::optional<Place> place = base.of_model_name(module + ".weight");
  const bool is_an_end = place && (place->in_file == kEmbedding || place->in_file == kHead);
  if (!place || (place->layer < 0 && !is_an_end))
    fail(quote(module), "llama.cpp applies no adapter to this module, so a GGUF file cannot have one for it");
  if (is_an_end && has_tied_head(base, adapters)) {
    fail(quote(module), "the head is tied to the embedding, and llama.cpp can then adapt neither, so a GGUF file ",
         "cannot have an adapter for it");
  }
  return *place;
}

// The base itself is a GGUF file too, and one slip away.
void check_replaceable(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code missing;
  if (!fs::is_directory(fs::absolute(path, missing).parent_path(), missing))
    fail(printable(path), "cannot write it, as there is no such folder");
  if (!fs::exists(path, missing) || (fs::is_regular_file(path, missing) && fs::is_empty(path, missing))) return;
  if (!is_gguf(path) || File(path).metadata.text(kTypeKey) != "adapter")
    fail(printable(path), "this is not an adapter's GGUF file, so it is not replaced");
}

void check_header(const Metadata& metadata, const Layout& base) {
  if (metadata.text(kTypeKey) != "adapter") fail(metadata.where, "this GGUF file is not an adapter");
  if (const std::string kind = metadata.required(&Metadata::text, kKindKey); kind != "lora")
    fail(metadata.where, "it is an adapter of the type ", quote(kind), ", and wick has \"lora\"");
  if (metadata.has(kInvocationKey)) fail(metadata.where, "wick does not implement ", kInvocationKey);
  if (const std::string own = metadata.required(&Metadata::text, kArchitectureKey); own != base.architecture())
    fail(metadata.where, "it is for the architecture ", quote(own), ", but the model's is ", base.architecture());
}

NamedTensors matrices_in_file(const Layout& base, const nn::Adapters& adapters, const std::string& name) {
  const NoGradGuard no_grad;
  const nn::LoraConfig& config = adapters.config(name);
  const nn::lora::Rules rules(config);
  const double alpha = static_cast<float>(config.lora_alpha);
  NamedTensors matrices;
  for (const auto& [saved, values] : adapters.state_dict(name)) {
    const auto [module, is_a] = nn::parse_adapter_name(saved);
    const Place place = place_of(module, base, adapters);
    const Tensor matrix = values.to(TensorOptions(kCPU).dtype(kFloat32));
    if (is_a) {
      matrices[place.in_file + kSuffixA] = place.in_file == kEmbedding ? matrix.t() : matrix;
      continue;
    }
    // B takes up what rsLoRA or an alpha_pattern adds to the file's scale. An alpha of 0 stands for a scale of 1.
    const double scale = alpha == 0 ? 1 : alpha / static_cast<double>(matrix.size(1));
    matrices[place.in_file + kSuffixB] = place.to_file(matrix * (rules.scale(module) / scale));
  }
  return matrices;
}

}  // namespace

bool is_path_for_file(const std::string& path) {
  std::error_code missing;
  return has_extension(path) && !std::filesystem::is_directory(path, missing);
}

void check_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name) {
  for (const auto& entry : adapters.state_dict(name))
    place_of(nn::parse_adapter_name(entry.first).module, base, adapters);
  check_replaceable(path);
}

void write_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name) {
  check_adapter(path, base, adapters, name);
  const NamedTensors matrices = matrices_in_file(base, adapters, name);
  std::vector<TensorInfo> tensors;
  for (const auto& [in_file, matrix] : matrices) tensors.push_back({in_file, kFloat32, matrix.sizes()});
  const Metadata metadata{.values = {{kArchitectureKey, Value::text(base.architecture())},
                                     {kTypeKey, Value::text("adapter")},
                                     {kKindKey, Value::text("lora")},
                                     {kAlphaKey, Value::real(adapters.config(name).lora_alpha)}}};
  write(path, metadata, tensors, [&](const TensorInfo& tensor, const Sink& sink) { sink(matrices.at(tensor.name)); });
}

bool holds_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name) {
  const File file(path);
  const NamedTensors matrices = matrices_in_file(base, adapters, name);
  return std::ranges::all_of(file.tensors, [&](const TensorInfo& tensor) {
    const auto own = matrices.find(tensor.name);
    return own != matrices.end() && tensor.type == kFloat32 && tensor.shape == own->second.sizes() &&
           equal(file.read_rows(tensor, 0, tensor.shape[0]), own->second);
  });
}

void read_adapter(const std::string& path, const Layout& base, nn::Adapters& adapters, const std::string& name) {
  const File file(path);
  const std::string& where = file.metadata.where;
  check_header(file.metadata, base);
  const double alpha = file.metadata.real(kAlphaKey).value_or(0);
  nn::LoraConfig config;
  NamedTensors matrices;
  for (const TensorInfo& tensor : file.tensors) {
    const bool is_a = tensor.name.ends_with(kSuffixA);
    const std::optional<Place> place = base.of_file_name(nn::parent_of(tensor.name));
    if (!place || !place->in_model.ends_with(".weight") || (!is_a && !tensor.name.ends_with(kSuffixB)))
      fail(where, quote(tensor.name), " is not the lora_a or lora_b of a weight that the model can have");
    const std::string module = nn::parent_of(place->in_model);
    const CompactMatrix weight = adapters.base_weight(module);
    if (!weight.values.defined()) fail(where, "the model has no matrix for ", quote(tensor.name));
    const bool is_table = place->in_file == kEmbedding;
    const int64_t size = weight.sizes()[is_a == is_table ? 0 : 1];
    if (tensor.shape.size() != 2 || tensor.shape[is_a && !is_table ? 1 : 0] != size)
      fail(where, quote(tensor.name), " is ", tensor.shape, ", which does not fit the model's ", weight.sizes());

    const Tensor rows = file.read_rows(tensor, 0, tensor.shape[0]);
    const Tensor matrix = tensor.type.is_quantized() ? widen(from_blocks(rows, tensor.type.quantization)) : rows;
    matrices[nn::lora::tensor_name(module, is_table, is_a)] = !is_a      ? place->to_model(matrix)
                                                              : is_table ? matrix.t()
                                                                         : matrix;
    if (is_a) continue;
    const int64_t rank = matrix.size(1);
    if (config.target_modules.empty()) {
      config.r = rank;
      config.lora_alpha = alpha == 0 ? static_cast<double>(rank) : alpha;
    }
    config.target_modules.push_back(module);
    if (rank != config.r) config.rank_pattern.emplace_back(module, rank);
    if (rank != config.r && alpha == 0) config.alpha_pattern.emplace_back(module, rank);
  }
  if (config.target_modules.empty()) fail(where, "the adapter has no lora_b");
  blaming(path, [&] { adapters.add(name, config, matrices); });
}

}  // namespace wick::gguf
