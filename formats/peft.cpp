// PEFT's files. A field that would change what the adapter computes is implemented or refused.
#include "wick/models/peft.h"

#include <algorithm>
#include <cmath>

#include "data/image/listing.h"
#include "formats/folder.h"
#include "formats/origin.h"
#include "runtime/file.h"
#include "wick/safetensors.h"

namespace wick::models {
namespace {

constexpr int64_t kLargest = 1 << 30;
constexpr std::string_view kPrefix = "base_model.model.";

// These leave the function of a saved adapter alone. As in PEFT, each layer knows its own fan_in_fan_out.
constexpr std::string_view kHarmless[] = {"auto_mapping",      "base_model_name_or_path",
                                          "eva_config",        "fan_in_fan_out",
                                          "inference_mode",    "megatron_core",
                                          "merge_weights",     "peft_version",
                                          "qalora_group_size", "revision",
                                          "runtime_config",    "task_type",
                                          "astra_config",      "corda_config",
                                          "loftq_config",      "lora_ga_config",
                                          "megatron_config",   "monteclora_config",
                                          "velora_config"};
constexpr std::string_view kRead[] = {"alpha_pattern",       "bias",
                                      "ensure_weight_tying", "exclude_modules",
                                      "init_lora_weights",   "layers_pattern",
                                      "layers_to_transform", "lora_alpha",
                                      "lora_dropout",        "modules_to_save",
                                      "peft_type",           "r",
                                      "rank_pattern",        "target_modules",
                                      "use_rslora"};
// These change it.
constexpr std::string_view kLacking[] = {
    "alora_invocation_tokens", "arrow_config", "kasa_config", "layer_replication", "lora_bias", "target_parameters",
    "trainable_token_indices", "use_bdlora",   "use_dora",    "use_qalora"};
// The other ways to start, such as PiSSA, change the base weights too.
constexpr std::string_view kPlainStarts[] = {"eva", "gaussian", "mica", "nora", "orthogonal"};

void refuse_what_is_lacking(const Json& file, const hub::Repository& source) {
  if (file["peft_type"].text() != "LORA") file["peft_type"].refuse("it has LORA");
  if (file["init_lora_weights"].is(JsonKind::kString) &&
      !is_among(data::lower_case(file["init_lora_weights"].text()), kPlainStarts)) {
    file["init_lora_weights"].refuse("such an adapter needs a changed base; PEFT can convert it to a plain one");
  }
  for (const Json& field : file.fields()) {
    const std::string_view name = field.name();
    if (!field.is_set() || is_among(name, kHarmless) || is_among(name, kRead)) continue;
    // PEFT's switches for its variants are named so, and a later release may have more.
    const bool is_switch = name.starts_with("use_") && field == true;
    if (is_switch || is_among(name, kLacking)) field.refuse();
    if (source.options().on_note)
      source.options().on_note(concat(kAdapterConfigFile, ": the unknown field ", quote(name), " is ignored"));
  }
}

// Two fields matter only if the adapter has certain weights.
void refuse_what_is_lacking(const Json& file, const NamedTensors& weights) {
  for (const auto& entry : weights) {
    const std::string& name = entry.first;
    const bool is_for_an_end = name.find("embed") != std::string::npos || name.find("lm_head") != std::string::npos;
    if (is_for_an_end && file["ensure_weight_tying"].is_set()) file["ensure_weight_tying"].refuse();
    if (name.ends_with("bias") && file.has("bias") && file["bias"].text() != "none") file["bias"].refuse();
  }
}

// VeLoRA and MonteCLoRA save state that only their training uses.
bool is_for_training(const std::string& name) {
  return name.ends_with(".lora_velora_embed") || name.find(".lora_monteclora_sampler.") != std::string::npos;
}

void read_names(const Json& field, std::vector<std::string>& names, std::string& pattern) {
  if (field.is(JsonKind::kString)) {
    pattern = field.text();
  } else if (!field.is_null()) {
    names = field.texts();
  }
}

nn::LoraConfig read_config(const Json& file) {
  nn::LoraConfig config;
  // These two decide the scale, so a null must not pass for the default.
  if (!file["r"].is_missing()) config.r = file["r"].integer(1, kLargest);
  if (!file["lora_alpha"].is_missing()) config.lora_alpha = file["lora_alpha"].real(-kLargest, kLargest);
  if (file.has("lora_dropout")) config.lora_dropout = file["lora_dropout"].real(0, 1);
  config.use_rslora = file["use_rslora"].boolean(false);
  if (!file["target_modules"].is_set()) file["target_modules"].refuse("name the modules that the adapter covers");
  read_names(file["target_modules"], config.target_modules, config.target_pattern);
  read_names(file["exclude_modules"], config.exclude_modules, config.exclude_pattern);
  config.layers_to_transform = one_or_more_integers(file["layers_to_transform"]);
  std::string layers;
  read_names(file["layers_pattern"], config.layers_pattern, layers);
  if (!layers.empty()) config.layers_pattern = {layers};
  for (const Json& rank : file["rank_pattern"].value_or(Json::object({})).fields())
    config.rank_pattern.emplace_back(rank.name(), rank.integer(1, kLargest));
  for (const Json& alpha : file["alpha_pattern"].value_or(Json::object({})).fields())
    config.alpha_pattern.emplace_back(alpha.name(), alpha.real(-kLargest, kLargest));
  return config;
}

// How far rounding to a dtype can move a value, as a share of the largest in its row.
double rounding_of(DType dtype) { return dtype == kBFloat16 ? 0x1.1p-8 : dtype == kFloat16 ? 0x1p-10 : 0; }

constexpr int64_t kComparedRows = 1024;

// Blocks may come from any quantizer, so the yardstick is the squared error that wick's own leaves in the copy. The
// whole matrix may be twice as far from the base, and a single row four times.
bool was_quantized_from(const CompactMatrix& base, const Tensor& copy) {
  const auto squares = [](const Tensor& x) { return sum(x * x, 1).to(kFloat64); };
  std::vector<Tensor> distances;
  std::vector<Tensor> errors;
  std::vector<Tensor> sizes;
  for (int64_t row = 0; row < copy.size(0); row += kComparedRows) {
    const int64_t count = std::min(kComparedRows, copy.size(0) - row);
    const Tensor theirs = copy.narrow(0, row, count).to(kFloat32);
    distances.push_back(squares(widen(base.rows(row, count)).cpu() - theirs));
    errors.push_back(squares(widen(compact(theirs, base.type())) - theirs));
    sizes.push_back(squares(theirs));
  }
  const Tensor distance = cat(distances);
  const Tensor size = cat(sizes);
  const Tensor error = cat(errors) + size * std::pow(rounding_of(copy.dtype()), 2);
  const auto whole_error = sum(error).item<double>();
  // A short row can round well by luck.
  const Tensor usual = size * (whole_error == 0 ? 0 : whole_error / sum(size).item<double>());
  return sum(distance).item<double>() <= 2 * whole_error && all(distance <= 4 * maximum(error, usual)).item<bool>();
}

bool is_copy_of(const CompactMatrix& base, const Tensor& copy) {
  if (base.sizes() != copy.sizes()) return false;
  if (base.type().is_quantized()) return was_quantized_from(base, copy);
  const DType dtype = base.values.dtype();
  const double tolerance = dtype == copy.dtype() ? 0 : rounding_of(dtype) + rounding_of(copy.dtype());
  bool same = true;
  for (int64_t row = 0; same && row < copy.size(0); row += kComparedRows) {
    const int64_t count = std::min(kComparedRows, copy.size(0) - row);
    const Tensor ours = widen(base.rows(row, count));
    const Tensor theirs = copy.narrow(0, row, count).to(ours.options());
    same = all(abs(ours - theirs) <= tolerance * amax(abs(ours), 1, true)).item<bool>();
  }
  return same;
}

// PEFT saves the embeddings beside an adapter that covers them. They can be dropped if they are the base's own.
void drop_copies_of_base(const nn::Adapters& adapters, NamedTensors& weights) {
  std::erase_if(weights, [&](const auto& entry) {
    const std::string& name = entry.first;
    if (!name.starts_with(kPrefix) || !name.ends_with(".weight") || name.find(".lora_") != std::string::npos)
      return false;
    const std::string path = name.substr(kPrefix.size());
    const CompactMatrix base =
        adapters.base_weight(path.substr(0, path.rfind(path.ends_with(".base_layer.weight") ? ".base_layer." : ".")));
    if (!base.values.defined()) return false;
    if (!is_copy_of(base, entry.second))
      fail(quote(name), "the adapter changes this weight of its base, which wick does not implement");
    return true;
  });
}

// Transformers 5 has other names for a ViT's modules than its checkpoints have, and PEFT saves an adapter under those.
std::string name_in_checkpoint(const std::string& path) {
  constexpr std::pair<std::string_view, std::string_view> kEnds[] = {
      {".attention.q_proj", ".attention.attention.query"},
      {".attention.k_proj", ".attention.attention.key"},
      {".attention.v_proj", ".attention.attention.value"},
      {".attention.o_proj", ".attention.output.dense"},
      {".mlp.fc1", ".intermediate.dense"},
      {".mlp.fc2", ".output.dense"}};
  constexpr std::string_view kLayers = "vit.layers";
  for (const auto& [theirs, ours] : kEnds) {
    if (path.starts_with(kLayers) && path.ends_with(theirs))
      return concat("vit.encoder.layer", path.substr(0, path.size() - theirs.size()).substr(kLayers.size()), ours);
  }
  return path;
}

// The config's rules for choosing modules speak of the other names, so the list of those that they chose replaces them.
void use_names_of_checkpoint(const nn::Adapters& adapters, AdapterFiles& files) {
  const auto is_renamed = [](const auto& entry) { return entry.first.find(".vit.layers.") != std::string::npos; };
  if (std::ranges::none_of(files.matrices, is_renamed)) return;
  NamedTensors matrices;
  std::vector<std::string> targets;
  bool has_changed = false;
  for (const auto& [name, values] : files.matrices) {
    const auto [module, is_a] = nn::parse_adapter_name(name);
    std::string path = name_in_checkpoint(module);
    if (path != module && !adapters.base_weight(path).values.defined()) path = module;
    has_changed |= path != module;
    if (is_a) targets.push_back(path);
    matrices[std::string(name).replace(name.find(module), module.size(), path)] = values;
  }
  if (!has_changed) return;
  const nn::LoraConfig& old = files.config;
  if (!old.rank_pattern.empty() || !old.alpha_pattern.empty())
    fail(kAdapterConfigFile, "wick lacks rank_pattern and alpha_pattern under Transformers 5's names for a ViT");
  files.config = {old.r, old.lora_alpha, old.lora_dropout, old.use_rslora, std::move(targets)};
  files.matrices = std::move(matrices);
}

Json names_or_pattern(const std::vector<std::string>& names, const std::string& pattern) {
  return !pattern.empty() ? Json(pattern) : names.empty() ? Json(nullptr) : Json(names);
}

// Fields are written sorted, but the first match counts. Empty groups in front keep the patterns in their order.
template <class Value>
Json in_order(const std::vector<std::pair<std::string, Value>>& patterns) {
  const bool sorted =
      std::is_sorted(patterns.begin(), patterns.end(), [](const auto& a, const auto& b) { return a.first <= b.first; });
  std::vector<std::pair<std::string, Json>> fields;
  for (const auto& [pattern, value] : patterns) {
    const std::string place = concat(1'000'000 + fields.size()).substr(7 - concat(patterns.size()).size());
    fields.emplace_back(sorted ? pattern : concat("(?:", place, "){0}", pattern), value);
  }
  return Json::object(fields);
}

}  // namespace

void load_adapter(nn::Adapters& adapters, const std::string& name, const std::string& source) {
  hub::Repository repository(source);
  load_adapter(adapters, name, repository);
}

void load_adapter(nn::Adapters& adapters, const std::string& name, hub::Repository& source) {
  AdapterFiles files = read_one_version(source, [&] {
    const Json modules = Json::read(source.file(kAdapterConfigFile))["modules_to_save"];
    if (modules.is_set()) modules.refuse("only a text encoder takes a head from an adapter, and only as it is loaded");
    return read_adapter(source);
  });
  blaming(source.folder() + (files.base.name.empty() ? "" : ", an adapter for " + files.base.name), [&] {
    drop_copies_of_base(adapters, files.matrices);
    use_names_of_checkpoint(adapters, files);
    adapters.add(name, files.config, files.matrices);
  });
}

AdapterFiles read_adapter(hub::Repository& source) {
  return read_one_version(source, [&] {
    const Json file = Json::read(source.file(kAdapterConfigFile));
    refuse_what_is_lacking(file, source);
    AdapterFiles files{read_adapter_base(source), read_config(file)};
    files.matrices = safetensors::load(safetensors_file(source, kAdapterWeightsFile, "adapter_model.bin")).tensors;
    if (file["modules_to_save"].is_set()) files.saved.names = file["modules_to_save"].texts();
    std::erase_if(files.matrices, [&](const auto& entry) {
      const std::string& name = entry.first;
      const auto holds_it = [&](const std::string& module) {
        return name.find('.' + module + '.') != std::string::npos;
      };
      if (!name.starts_with(kPrefix) || std::ranges::none_of(files.saved.names, holds_it)) return is_for_training(name);
      const std::string path = name.substr(kPrefix.size());
      files.saved.tensors[path] = entry.second;
      // PEFT adapts nothing inside such a module.
      if (files.config.exclude_pattern.empty()) files.config.exclude_modules.push_back(path.substr(0, path.rfind('.')));
      return true;
    });
    refuse_what_is_lacking(file, files.matrices);
    return files;
  });
}

AdapterBase read_adapter_base(hub::Repository& source) {
  const Json file = Json::read(source.file(kAdapterConfigFile));
  const auto text = [&](const char* name) {
    return std::string(file[name].is(JsonKind::kString) ? file[name].text() : "");
  };
  return {text("base_model_name_or_path"), text("task_type"), file["fan_in_fan_out"].is_set(), text("revision")};
}

void save_adapter(const nn::Adapters& adapters, const std::string& name, const std::string& folder,
                  const AdapterBase& base, const SavedModules& saved) {
  const nn::LoraConfig& config = adapters.config(name);
  if (!config.exclude_modules.empty() && !config.exclude_pattern.empty()) {
    fail("save_adapter", "PEFT's file holds either exclude_modules or exclude_pattern, not both");
  }
  const std::vector<Json> layers(config.layers_to_transform.begin(), config.layers_to_transform.end());
  const Json fields = Json::object({
      {"peft_type", "LORA"},
      {"task_type", names_or_pattern({}, base.task_type)},
      {"base_model_name_or_path", names_or_pattern({}, base.name)},
      {"revision", names_or_pattern({}, base.revision)},
      {"fan_in_fan_out", base.fan_in_fan_out},
      {"inference_mode", true},
      {"bias", "none"},
      {"r", config.r},
      {"lora_alpha", config.lora_alpha},
      {"lora_dropout", config.lora_dropout},
      {"use_rslora", config.use_rslora},
      {"target_modules", names_or_pattern(config.target_modules, config.target_pattern)},
      {"exclude_modules", names_or_pattern(config.exclude_modules, config.exclude_pattern)},
      {"modules_to_save", names_or_pattern(saved.names, "")},
      {"layers_to_transform", layers.empty() ? Json(nullptr) : Json::array(layers)},
      {"layers_pattern", layers.empty() ? Json(nullptr) : names_or_pattern(config.layers_pattern, "")},
      {"rank_pattern", in_order(config.rank_pattern)},
      {"alpha_pattern", in_order(config.alpha_pattern)},
  });
  NamedTensors weights = adapters.state_dict(name);
  for (const auto& [path, values] : saved.tensors) weights[concat(kPrefix, path)] = values.detach();
  write_model_files(folder, [&](const std::string& staging) {
    safetensors::save(path_in(staging, kAdapterWeightsFile), weights, {{"format", "pt"}});
    write_file(path_in(staging, kAdapterConfigFile), fields.indented());
  });
}

}  // namespace wick::models
