// Makes, loads and saves a LanguageModel.
#include <filesystem>

#include "formats/folder.h"
#include "formats/gguf/adapter.h"
#include "models/language/config.h"
#include "models/language/gguf_config.h"
#include "models/language/state.h"
#include "models/stored_weights.h"
#include "nn/quantized_weights.h"
#include "runtime/file.h"
#include "wick/models/peft.h"

namespace wick::models {
namespace {

Built build_decoder(const Architecture& row, const Json& file, const std::shared_ptr<formats::WeightSource>& source,
                    const LanguageModelOptions& options) {
  check_language_config(file, row);
  Built built = build(row, file, source, {options.weights, options.device});
  const auto* decoder = dynamic_cast<const Decoder*>(built.network.get());
  if (decoder == nullptr || !decoder->embedding || decoder->layers.empty() || !decoder->norm || !decoder->head ||
      decoder->vocab_size < 1 || decoder->context < 1) {
    fail(row.model_type, "a Decoder must fill in its vocab_size, context, embedding, layers, norm and head");
  }
  return built;
}

std::string name_of(const nn::Module& part, nn::Module& network) {
  for (const auto& [name, module] : network.named_modules()) {
    if (module == &part) return name;
  }
  fail("LanguageModel", "a layer of the Decoder was made at another Scope than its own");
}

void read_chat_template(const std::map<std::string, std::string>& files, TextCodec& text) {
  try {
    // A server shows these messages to its clients, so they name no folder.
    text.chat_template = data::ChatTemplate::from_files(files, "the model");
  } catch (const Error& error) {
    text.why_no_chat_template = error.what();
  }
}

// A file that is missing or cannot be read is an error only once it is needed. A failed download is one now.
TextCodec read_text_codec(hub::Repository& repository, Origin& origin) {
  TextCodec text;
  origin.keep_tokenizer_settings(repository);
  const std::optional<std::string> path = repository.optional_file(kTokenizerFile);
  try {
    if (!path) {
      fail(printable(repository.is_local() ? repository.folder() : repository.id()), "the model has no ",
           kTokenizerFile);
    }
    text.tokenizer = data::Tokenizer::load(*path);
  } catch (const Error& error) {
    text.why_no_tokenizer = error.what();
    origin.keep_unread_tokenizer(repository);
  }
  read_chat_template(origin.files, text);
  return text;
}

// The same for a GGUF file. The settings are those that could be read.
TextCodec read_text_codec(const gguf::Metadata& metadata, gguf::TextSettings& settings) {
  TextCodec text;
  try {
    settings = gguf::read_text_settings(metadata);
    text.tokenizer = gguf::read_tokenizer(metadata);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    text.why_no_tokenizer = error.what();
  }
  read_chat_template(settings.files, text);
  return text;
}

// All of a model but its weights' values. Its tokenizer is read first, so that the memory of the parse is free again
// before the weights need theirs.
struct Checkpoint {
  const Architecture* row = nullptr;
  Origin origin{};
  std::optional<std::string> generation{};  // the path of generation_config.json
  std::shared_ptr<formats::WeightSource> source{};
  TextCodec text{};
  gguf::Metadata gguf_keys{};
};

// `adapter` is null unless it brings a tokenizer of its own.
Checkpoint open_folder(hub::Repository& base, hub::Repository* adapter, const Architectures& architectures) {
  Checkpoint found{.origin = Origin::of(base)};
  found.row = &architecture_for(*found.origin.config, architectures, Task::kGenerate);
  found.generation = found.origin.keep(base, kGenerationFile);
  found.source = formats::open_safetensors(base);
  found.text = read_text_codec(adapter != nullptr ? *adapter : base, found.origin);
  return found;
}

Checkpoint open_gguf(hub::Repository& base, const std::string& name, hub::Repository* adapter,
                     const Architectures& architectures) {
  gguf::ModelFile file(base, name);
  gguf::TextSettings settings;
  TextCodec text = read_text_codec(file.metadata, settings);
  const Json config = config_of_gguf(file, settings);
  Checkpoint found{&architecture_for(config, architectures, Task::kGenerate), Origin::of(base, config, name)};
  found.source = gguf::open_weights(file, config);
  if (adapter == nullptr) found.origin.files = std::move(settings.files);
  found.text = adapter != nullptr ? read_text_codec(*adapter, found.origin) : std::move(text);
  std::erase_if(file.metadata.values, [=](const auto& entry) {
    return !entry.first.starts_with("general.") && (adapter != nullptr || !entry.first.starts_with("tokenizer."));
  });
  found.gguf_keys = std::move(file.metadata);
  return found;
}

bool holds_model(const std::string& folder) {
  std::error_code missing;
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(folder, missing)) {
    if (gguf::has_extension(file.path().native()) && gguf::content_at(file.path()) == "model") return true;
  }
  return exists(path_in(folder, kConfigFile));
}

}  // namespace

LanguageModel::State::State(const Architecture& row, const Json& fields,
                            const std::shared_ptr<formats::WeightSource>& source, const LanguageModelOptions& options)
    : class_name(row.class_name),
      file(fields),
      built(build_decoder(row, fields, source, options)),
      decoder(static_cast<Decoder&>(*built.network)),
      head_name(name_of(*decoder.head, decoder)),
      config{std::string(row.model_type), decoder.vocab_size, decoder.context, decoder.lora_targets},
      adapters(decoder, head_name),
      is_quantized(!nn::quantized_weights(decoder).empty()),
      kv_cache(options.kv_cache.value_or(is_quantized ? kFloat16 : kFloat32)) {
  read_special_tokens(fields, config);
  if (kv_cache != kFloat16 && kv_cache != kFloat32)
    fail("LanguageModel", "a KV cache is float16 or float32, not ", kv_cache);
}

LanguageModel::LanguageModel(const Json& config, const LanguageModelOptions& options,
                             std::optional<data::Tokenizer> tokenizer, const Architectures& architectures) {
  const Json file = Json::parse(config.compact(), "LanguageModel");
  state_ = std::make_shared<State>(architecture_for(file, architectures, Task::kGenerate), file, nullptr, options);
  state_->text.tokenizer = std::move(tokenizer);
}

LanguageModel LanguageModel::load(const std::string& model, const LanguageModelOptions& options,
                                  const Architectures& architectures) {
  hub::Repository repository(model);
  return load(repository, options, architectures);
}

LanguageModel LanguageModel::load(hub::Repository& repository, const LanguageModelOptions& options,
                                  const Architectures& architectures) {
  check_available(options.device);
  // An adapter names its base, and may be replaced by one that names another.
  return read_one_version(repository, [&] {
    const bool has_adapter = repository.optional_file(kAdapterConfigFile).has_value();
    const bool adapts = has_adapter && options.own_adapter;
    if (has_adapter && !adapts && repository.options().on_note &&
        (repository.optional_file(kConfigFile) || repository.gguf_name()))
      repository.options().on_note("the model's own adapter is left out");
    std::optional<hub::Repository> other = adapts ? open_base(repository) : std::nullopt;
    hub::Repository& base = other ? *other : repository;

    return read_one_version(base, [&] {
      hub::Repository* with_tokenizer = adapts && repository.optional_file(kTokenizerFile) ? &repository : nullptr;
      const std::optional<std::string> gguf = base.gguf_name();
      Checkpoint found = gguf ? open_gguf(base, *gguf, with_tokenizer, architectures)
                              : open_folder(base, with_tokenizer, architectures);
      const auto state = std::make_shared<State>(*found.row, *found.origin.config, found.source, options);
      if (found.generation) read_special_tokens(Json::read(*found.generation), state->config);
      if (adapts) models::load_adapter(state->adapters, "default", repository);
      state->decoder.eval();
      state->origin = std::move(found.origin);
      state->text = std::move(found.text);
      state->gguf_keys = std::move(found.gguf_keys);
      return LanguageModel(state);
    });
  });
}

void LanguageModel::save(const std::string& folder) const {
  const Origin& origin = state_->origin;
  if (const std::string& part = state_->decoder.left_out; !part.empty())
    fail(printable(folder), "the model was loaded without its ", part, ", and so cannot be saved; save an adapter");
  if (origin.config && has_tokenizer()) origin.check_no_other_settings(folder);
  if (adapters().is_merged() && exists(path_in(folder, kAdapterConfigFile)))
    fail(printable(folder), "this folder holds an adapter, which loading would apply a second time; choose another");
  const NamedTensors weights = stored_weights(network(), state_->built.transposed);
  const DType dtype = weights.at(name_of(*state_->decoder.embedding, network()) + ".weight").dtype();

  // These may have changed since: merging unties a head. Transformers 4 and 5 name the dtype differently.
  const Json file = state_->file.with_fields({{"architectures", std::vector{state_->class_name}},
                                              {"tie_word_embeddings", !weights.contains(state_->head_name + ".weight")},
                                              {"dtype", to_string(dtype)},
                                              {"torch_dtype", to_string(dtype)}},
                                             {"transformers_weights"});

  write_model_files(folder, [&](const std::string& staging) {
    write_model(staging, weights, file);
    if (has_tokenizer()) tokenizer().save(path_in(staging, kTokenizerFile));
    if (!origin.files.contains(kGenerationFile))
      write_file(path_in(staging, kGenerationFile), generation_json(config()).indented());
    for (const auto& [name, bytes] : origin.files) {
      make_folder(std::filesystem::path(path_in(staging, name)).parent_path());
      write_file(path_in(staging, name), bytes);
    }
  });
}

void LanguageModel::save_adapter(const std::string& name, const std::string& path) const {
  if (gguf::is_path_for_file(path)) return gguf::write_adapter(path, gguf::Layout(state_->file), adapters(), name);
  if (adapters().is_merged() && holds_model(path))
    fail(printable(path), "this folder holds a model, to which loading would apply the adapter a second time");
  const Origin& origin = state_->origin;
  models::save_adapter(adapters(), name, path,
                       {origin.name, "CAUSAL_LM", !state_->built.transposed.empty(), origin.revision});
}

void LanguageModel::load_adapter(const std::string& name, const std::string& source) const {
  hub::Repository repository(source);
  load_adapter(name, repository);
}

void LanguageModel::load_adapter(const std::string& name, hub::Repository& source) const {
  const std::optional<std::string> file = source.optional_file(kAdapterConfigFile) ? std::nullopt : source.gguf_name();
  if (!file) return models::load_adapter(adapters(), name, source);
  gguf::read_adapter(source.file(*file), gguf::Layout(state_->file), adapters(), name);
}

}  // namespace wick::models
