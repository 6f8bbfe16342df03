// Reads the files of sentence-transformers, and runs its pooling and later modules.
#include "models/encoder/sentence_modules.h"

#include <cmath>

#include "formats/folder.h"
#include "runtime/join.h"
#include "wick/models/config.h"
#include "wick/models/scope.h"

namespace wick::models {
namespace {

constexpr size_t kMostModules = 16;

// In the order of Pooling, which is also the one in which older files join them: each mode's name and its older switch.
constexpr std::pair<const char*, const char*> kPoolings[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"}};

Config kept_config(hub::Repository& repository, Origin& origin, const std::string& file) {
  const std::optional<std::string> path = origin.keep(repository, file);
  return Config(path ? Json::read(*path) : Json::object({}));
}

// The class without its package, which has moved between releases.
std::string_view class_of(const Json& module) {
  const std::string_view type = module["type"].text();
  return type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : type;
}

std::string folder_of(const Json& module) {
  const std::string name(module["path"].text());
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
    module["path"].refuse("it must name a folder beside " + std::string(kModulesFile));
  return name + '/';
}

void read_model_settings(SentenceModules& modules, const Config& file) {
  if (file.has("prompts")) {
    for (const Json& prompt : file["prompts"].fields())
      modules.prompts[std::string(prompt.name())] = prompt.is_null() ? "" : prompt.text();
  }
  if (file.has("default_prompt_name")) {
    const auto found = modules.prompts.find(std::string(file["default_prompt_name"].text()));
    file.require(found != modules.prompts.end(), "the default_prompt_name is not among the prompts");
    modules.default_prompt = found->second;
  }
  modules.score_activation = file["activation_fn"];
}

void read_transformer(SentenceModules& modules, const Config& file) {
  for (const char* name : {"query_length", "document_length", "query_expansion", "processing_kwargs", "config_args",
                           "config_kwargs", "tokenizer_args", "processor_kwargs", "tokenizer_name_or_path"})
    file.refuse_if_set(name);
  if (const Json output = file["module_output_name"];
      output.is_set() && output != "token_embeddings" && output != "scores")
    output.refuse("it has token_embeddings and scores");
  if (file.has("max_seq_length")) modules.max_length = file.size("max_seq_length", 1);
  modules.lower_case = file.flag("do_lower_case", false);
}

void read_pooling(SentenceModules& modules, const Config& file) {
  std::vector<Pooling> modes;
  const Json named = file["pooling_mode"];
  for (const Json& mode :
       named.is(JsonKind::kArray) ? named.items() : std::vector<Json>(named.is_null() ? 0 : 1, named)) {
    const auto* found = std::ranges::find_if(kPoolings, [&](const auto& row) { return mode.text() == row.first; });
    if (found == std::end(kPoolings))
      mode.refuse("it has " + join(kPoolings, ", ", [](const auto& row) { return row.first; }));
    modes.push_back(static_cast<Pooling>(found - kPoolings));
  }
  file.require(modes.size() <= std::size(kPoolings), "a pooling mode comes twice");
  for (size_t i = 0; named.is_null() && i < std::size(kPoolings); ++i) {
    if (file.flag(kPoolings[i].second, false)) modes.push_back(static_cast<Pooling>(i));
  }
  if (!modes.empty()) modules.poolings = modes;
  modules.pools_prompt = file.flag("include_prompt", true);
  modules.dimensions *= std::ssize(modules.poolings);
}

void read_dense(SentenceModules& modules, const Config& file, const Scope& at) {
  const int64_t inputs = modules.dimensions;
  const int64_t outputs = file.size("out_features", 0);
  const nn::Slot<nn::Layer> linear = at.linear("linear", inputs, outputs, {.bias = file.flag("bias", true)});
  const auto activation = torch_activation(file["activation_function"].value_or("torch.nn.Tanh"));
  const bool adds_input = file.flag("use_residual", false);
  nn::Slot<nn::Layer> shortcut;
  if (adds_input && inputs != outputs) shortcut = at.linear("residual", inputs, outputs, {.bias = false});
  modules.steps.emplace_back([=](const Tensor& x) {
    const Tensor y = activation(linear(x));
    return adds_input ? y + (shortcut ? shortcut(x) : x) : y;
  });
  modules.dimensions = outputs;
}

void read_later_module(SentenceModules& modules, const Json& module, hub::Repository& repository, Origin& origin,
                       Device device) {
  const std::string_view type = class_of(module);
  if (type != "Dense" && type != "LayerNorm" && type != "Normalize" && type != "Dropout")
    module["type"].refuse_as("the module",
                             "after Transformer and Pooling it has Dense, Dropout, LayerNorm and Normalize");
  const std::string folder = folder_of(module);
  const Config file = kept_config(repository, origin, folder + kConfigFile);
  for (const char* name : {"module_input_name", "module_output_name"}) {
    if (file.has(name) && file[name] != "sentence_embedding") file[name].refuse("it has sentence_embedding");
  }
  if (type == "Dropout") return;
  modules.is_normalized = type == "Normalize";
  if (type == "Normalize") {
    modules.steps.emplace_back(normalize_rows);
    return;
  }
  const auto source =
      formats::open_safetensors(safetensors_file(repository, folder + kWeightsFile, folder + "pytorch_model.bin"));
  origin.keep(repository, folder + kWeightsFile);
  const Scope at(source, {kFloat32, device});
  if (type == "Dense") {
    read_dense(modules, file, at);
  } else {
    modules.steps.emplace_back(at.layer_norm("norm", modules.dimensions, 1e-5));
  }
  source->check_all_taken();
}

// All modes but the maximum are weighted sums, and so one product for the whole batch.
Tensor pool(Pooling mode, const Tensor& states, const Packing& packing, const std::vector<int64_t>& skipped) {
  std::vector<Tensor> maxima;
  const Tensor weights = zeros({mode == Pooling::kMax ? 0 : packing.sequences(), packing.tokens()});
  for (int64_t i = 0; i < packing.sequences(); ++i) {
    const int64_t length = packing.length(i);
    const int64_t first = std::min(skipped[i], length - 1);
    if (mode == Pooling::kMax) {
      maxima.push_back(amax(states.narrow(0, packing.offsets()[i] + first, length - first), 0));
      continue;
    }
    const auto count = static_cast<double>(length - first);
    const double place_sum = count * static_cast<double>(first + 1 + length) / 2;
    float* row = weights.data_ptr<float>() + i * packing.tokens() + packing.offsets()[i];
    if (mode == Pooling::kFirst || mode == Pooling::kLast) {
      row[mode == Pooling::kFirst ? first : length - 1] = 1;
      continue;
    }
    for (int64_t j = first; j < length; ++j) {
      row[j] = static_cast<float>(mode == Pooling::kMean         ? 1 / count
                                  : mode == Pooling::kMeanByRoot ? 1 / std::sqrt(count)
                                                                 : static_cast<double>(j + 1) / place_sum);
    }
  }
  return mode == Pooling::kMax ? stack(maxima) : matmul(weights.to(states.device()), states);
}

}  // namespace

void SentenceModules::read(hub::Repository& repository, Origin& origin, Device device) {
  const std::optional<std::string> path = origin.keep(repository, kModulesFile);
  if (!path) return;
  const std::vector<Json> list = Json::parse(origin.files.at(kModulesFile), printable(*path)).items();
  if (list.empty() || list.size() > kMostModules)
    fail(printable(*path), "expected from 1 to ", kMostModules, " modules");
  if (class_of(list[0]) != "Transformer") list[0]["type"].refuse_as("the first module", "it has Transformer");
  if (list[0]["path"].is_set())
    list[0]["path"].refuse("the encoder's files must lie beside " + std::string(kModulesFile));

  const Config settings = kept_config(repository, origin, "config_sentence_transformers.json");
  read_model_settings(*this, settings);
  // The first releases named this file after the architecture.
  const std::string usual = "sentence_bert_config.json";
  const std::string older = concat("sentence_", (*origin.config)["model_type"].text(), "_config.json");
  read_transformer(*this, kept_config(repository, origin, repository.optional_file(usual) ? usual : older));
  if (list.size() > 1) {
    if (class_of(list[1]) != "Pooling") list[1]["type"].refuse_as("the second module", "it has Pooling");
    repository.file(folder_of(list[1]) + kConfigFile);
    read_pooling(*this, kept_config(repository, origin, folder_of(list[1]) + kConfigFile));
  }
  for (size_t i = 2; i < list.size(); ++i) read_later_module(*this, list[i], repository, origin, device);
  if (const int64_t kept = settings.size("truncate_dim", dimensions); kept < dimensions) {
    steps.emplace_back([kept](const Tensor& x) { return x.narrow(1, 0, kept); });
    dimensions = kept;
  }
}

Tensor SentenceModules::operator()(const Tensor& states, const Packing& packing,
                                   const std::vector<int64_t>& prompt_tokens) const {
  const std::vector<int64_t> skipped = pools_prompt ? std::vector<int64_t>(prompt_tokens.size()) : prompt_tokens;
  std::vector<Tensor> parts;
  parts.reserve(poolings.size());
  for (const Pooling mode : poolings) parts.push_back(pool(mode, states, packing, skipped));
  Tensor x = cat(parts, 1);
  for (const auto& step : steps) x = step(x);
  return x;
}

Tensor normalize_rows(const Tensor& x) { return x / norm(x, 2.0, 1, true).clamp_min(1e-12); }

std::function<Tensor(const Tensor&)> torch_activation(const Json& name) {
  const std::string_view path = name.text();
  const std::string_view type = path.starts_with("torch.") ? path.substr(path.rfind('.') + 1) : "";
  if (type == "Identity") return [](const Tensor& x) { return x; };
  if (type == "Tanh") return [](const Tensor& x) { return tanh(x); };
  if (type == "Sigmoid") return [](const Tensor& x) { return sigmoid(x); };
  if (type == "ReLU") return [](const Tensor& x) { return relu(x); };
  if (type == "GELU") return [](const Tensor& x) { return gelu(x); };
  name.refuse("it has PyTorch's GELU, Identity, ReLU, Sigmoid and Tanh");
}

}  // namespace wick::models
