// Makes, loads and saves a LanguageModel.
#include <filesystem>

#include "models/folder.h"
#include "models/language/config.h"
#include "models/language/state.h"
#include "runtime/file.h"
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

// The shape, with the first and last tokens that generating uses.
LanguageModelConfig read_settings(hub::Repository& repository, Origin& origin) {
  if (repository.is_local()) check_model_folder(repository.folder());
  const std::string config_path = repository.file(kConfigFile);
  LanguageModelConfig config = read_language_config(origin.config.emplace(Json::read(config_path)));
  blaming(config_path, [&] { completed(config); });
  if (const std::optional<std::string> path = origin.keep(repository, kGenerationFile)) {
    const Json file = Json::read(*path);
    if (file["eos_token_id"].is_set()) config.eos = one_or_more_integers(file["eos_token_id"]);
    if (file.has("bos_token_id")) config.bos = file["bos_token_id"].integer(-1, INT32_MAX);
  }

  // A small model's config often keeps the ids of the large one that it was modelled on.
  const auto is_no_token = [&config](int64_t id) { return id < 0 || id >= config.vocab_size; };
  std::erase_if(config.eos, is_no_token);
  if (config.bos && is_no_token(*config.bos)) config.bos.reset();

  std::error_code ignored;
  origin.name =
      repository.is_local() ? std::filesystem::absolute(repository.folder(), ignored).string() : repository.id();
  if (repository.revision() != "main") origin.revision = repository.revision();
  return config;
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
  const bool has_model = repository.optional_file(kConfigFile).has_value();
  const bool has_adapter = repository.optional_file(kAdapterConfigFile).has_value();
  const bool adapts = has_adapter && options.own_adapter;
  if (has_model && has_adapter && !adapts && repository.options().on_note)
    repository.options().on_note("the model's own adapter is left out");
  std::optional<hub::Repository> other = adapts ? open_base(repository) : std::nullopt;
  hub::Repository& base = other ? *other : repository;

  Origin origin;
  const LanguageModelConfig config = read_settings(base, origin);
  WeightFiles files(base);
  const auto state = std::make_shared<State>(config, options, &files);
  if (adapts) load_adapter(state->adapters, "default", repository);
  state->decoder->eval();

  // Token ids can be run without a tokenizer that is missing or cannot be read. A failed download is an error.
  hub::Repository& words = other && repository.optional_file(kTokenizerFile) ? repository : base;
  origin.keep_tokenizer_settings(words);
  const std::optional<std::string> path = words.optional_file(kTokenizerFile);
  try {
    if (!path) fail(printable(words.is_local() ? words.folder() : words.id()), "the model has no ", kTokenizerFile);
    state->tokenizer = data::Tokenizer::load(*path);
  } catch (const Error& error) {
    state->why_no_tokenizer = error.what();
    origin.keep_unread_tokenizer(words);
  }
  state->origin = std::move(origin);
  return LanguageModel(state);
}

void LanguageModel::save(const std::string& folder) const {
  const Origin& origin = state_->origin;
  if (origin.config && has_tokenizer()) origin.check_no_other_settings(folder);
  if (adapters().is_merged() && exists(path_in(folder, kAdapterConfigFile)))
    fail(printable(folder), "this folder holds an adapter, which loading would apply a second time; choose another");
  LanguageModelConfig config = state_->config;
  const bool is_gpt2 = config.model_type == "gpt2";
  const NamedTensors weights = stored_weights(network(), is_gpt2);
  config.tie_embeddings = !weights.contains("lm_head.weight");  // merging may have untied them
  const DType dtype = weights.at(is_gpt2 ? "transformer.wte.weight" : "model.embed_tokens.weight").dtype();

  write_model_files(folder, [&](const std::string& staging) {
    write_model(staging, weights, to_json(config, dtype, origin.config));
    if (has_tokenizer()) tokenizer().save(path_in(staging, kTokenizerFile));
    if (!origin.files.contains(kGenerationFile))
      write_file(path_in(staging, kGenerationFile), generation_json(config).indented());
    for (const auto& [name, bytes] : origin.files) write_file(path_in(staging, name), bytes);
  });
}

void LanguageModel::save_adapter(const std::string& name, const std::string& folder) const {
  if (adapters().is_merged() && exists(path_in(folder, kConfigFile)))
    fail(printable(folder), "this folder holds a model, to which loading would apply the adapter a second time");
  const Origin& origin = state_->origin;
  models::save_adapter(adapters(), name, folder,
                       {origin.name, "CAUSAL_LM", config().model_type == "gpt2", origin.revision});
}

}  // namespace wick::models
