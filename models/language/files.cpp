// Makes, loads and saves a LanguageModel.
#include <filesystem>

#include "models/folder.h"
#include "models/language/config.h"
#include "models/language/state.h"
#include "wick/models/peft.h"

namespace wick::models {
namespace {

std::unique_ptr<Decoder> make_decoder(const LanguageModelConfig& config, const LanguageModelOptions& options,
                                      WeightFiles* files) {
  Weights weights(config, options, files);
  std::unique_ptr<Decoder> decoder =
      config.model_type == "gpt2" ? make_gpt2(config, weights) : make_llama(config, weights);
  if (files != nullptr) files->check_all_taken();
  return decoder;
}

// The state as Transformers holds it.
NamedTensors stored_weights(const nn::Module& network, bool is_gpt2) {
  NamedTensors weights = network.state_dict(false);
  for (auto& [name, values] : weights) {
    if (name.find(".base_layer.") != std::string::npos)
      fail("save", "the model has adapters: merge() one, or remove() them");
    if (values.dtype() == kInt8) values = widen({values, weights.at(name + "_scales")});
    if (is_gpt2 && name.starts_with("transformer.h.") && name.ends_with(".weight") && values.dim() == 2)
      values = values.t();
  }
  std::erase_if(weights, [](const auto& entry) { return entry.first.ends_with("_scales"); });
  return weights;
}

}  // namespace

LanguageModel::State::State(LanguageModelConfig shape, const LanguageModelOptions& options, WeightFiles* files)
    : config(completed(std::move(shape))),
      decoder(make_decoder(config, options, files)),
      adapters(*decoder, "lm_head") {}

LanguageModel::LanguageModel(const LanguageModelConfig& config, const LanguageModelOptions& options,
                             std::optional<data::Tokenizer> tokenizer)
    : state_(std::make_shared<State>(config, options, nullptr)) {
  state_->tokenizer = std::move(tokenizer);
}

LanguageModel LanguageModel::load(const std::string& model, const LanguageModelOptions& options) {
  hub::Repository repository(model);
  return load(repository, options);
}

LanguageModel LanguageModel::load(hub::Repository& repository, const LanguageModelOptions& options) {
  check_available(options.device);
  if (repository.is_local()) check_model_folder(repository.folder());
  const std::string config_path = repository.file(kConfigFile);
  LanguageModelConfig config = read_language_config(JsonFile(config_path));
  blaming(config_path, [&] { completed(config); });
  if (const std::optional<std::string> path = repository.optional_file("generation_config.json")) {
    const std::vector<int64_t> eos = one_or_more_integers(JsonFile(*path), "eos_token_id");
    if (!eos.empty()) config.eos = eos;
  }

  // A small model's config often keeps the ids of the large one that it was modelled on.
  const auto is_no_token = [&config](int64_t id) { return id < 0 || id >= config.vocab_size; };
  std::erase_if(config.eos, is_no_token);
  if (config.bos && is_no_token(*config.bos)) config.bos.reset();

  WeightFiles files(repository);
  const auto state = std::make_shared<State>(config, options, &files);
  state->decoder->eval();
  std::error_code ignored;
  state->name =
      repository.is_local() ? std::filesystem::absolute(repository.folder(), ignored).string() : repository.id();
  // Token ids can be run without it.
  try {
    state->tokenizer = data::Tokenizer::load(repository.file(kTokenizerFile));
  } catch (const Error& error) {
    state->why_no_tokenizer = error.what();
  }
  return LanguageModel(state);
}

void LanguageModel::save(const std::string& folder) const {
  LanguageModelConfig config = state_->config;
  const bool is_gpt2 = config.model_type == "gpt2";
  const NamedTensors weights = stored_weights(network(), is_gpt2);
  config.tie_embeddings = !weights.contains("lm_head.weight");  // merging may have untied them
  const DType dtype = weights.at(is_gpt2 ? "transformer.wte.weight" : "model.embed_tokens.weight").dtype();
  write_model(folder, weights, to_json(config, dtype));
  if (has_tokenizer()) tokenizer().save(path_in(folder, kTokenizerFile));
}

void LanguageModel::save_adapter(const std::string& name, const std::string& folder) const {
  models::save_adapter(adapters(), name, folder, {state_->name, "CAUSAL_LM", config().model_type == "gpt2"});
}

}  // namespace wick::models
