// Makes, loads and saves a LanguageModel.
#include <filesystem>

#include "formats/folder.h"
#include "models/language/config.h"
#include "models/language/state.h"
#include "models/stored_weights.h"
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
  try {
    // A server shows these messages to its clients, so they name no folder.
    text.chat_template = data::ChatTemplate::from_files(origin.files, "the model");
  } catch (const Error& error) {
    text.why_no_chat_template = error.what();
  }
  return text;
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
      adapters(decoder, head_name) {
  read_special_tokens(fields, config);
  kv_cache = choose_kv_cache(options, decoder);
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
  const bool has_model = repository.optional_file(kConfigFile).has_value();
  const bool has_adapter = repository.optional_file(kAdapterConfigFile).has_value();
  const bool adapts = has_adapter && options.own_adapter;
  if (has_model && has_adapter && !adapts && repository.options().on_note)
    repository.options().on_note("the model's own adapter is left out");
  std::optional<hub::Repository> other = adapts ? open_base(repository) : std::nullopt;
  hub::Repository& base = other ? *other : repository;

  return read_one_version(base, [&] {
    Origin origin = Origin::of(base);
    const Architecture& row = architecture_for(*origin.config, architectures, Task::kGenerate);
    const std::optional<std::string> generation = origin.keep(base, kGenerationFile);
    const std::shared_ptr<formats::WeightSource> source = formats::open_safetensors(base);
    // The tokenizer comes first, so that the memory of its parse is free again before the weights need theirs.
    TextCodec text = read_text_codec(other && repository.optional_file(kTokenizerFile) ? repository : base, origin);
    const auto state = std::make_shared<State>(row, *origin.config, source, options);
    if (generation) read_special_tokens(Json::read(*generation), state->config);
    if (adapts) load_adapter(state->adapters, "default", repository);
    state->decoder.eval();
    state->origin = std::move(origin);
    state->text = std::move(text);
    return LanguageModel(state);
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

  std::vector<std::pair<std::string, Json>> fields;
  for (const Json& field : state_->file.fields()) {
    if (field.name() != "transformers_weights") fields.emplace_back(field.name(), field);
  }
  // These may have changed since: merging unties a head. Transformers 4 and 5 name the dtype differently.
  fields.insert(fields.end(), {{"architectures", std::vector{state_->class_name}},
                               {"tie_word_embeddings", !weights.contains(state_->head_name + ".weight")},
                               {"dtype", to_string(dtype)},
                               {"torch_dtype", to_string(dtype)}});

  write_model_files(folder, [&](const std::string& staging) {
    write_model(staging, weights, Json::object(fields));
    if (has_tokenizer()) tokenizer().save(path_in(staging, kTokenizerFile));
    if (!origin.files.contains(kGenerationFile))
      write_file(path_in(staging, kGenerationFile), generation_json(config()).indented());
    for (const auto& [name, bytes] : origin.files) {
      make_folder(std::filesystem::path(path_in(staging, name)).parent_path());
      write_file(path_in(staging, name), bytes);
    }
  });
}

void LanguageModel::save_adapter(const std::string& name, const std::string& folder) const {
  if (adapters().is_merged() && exists(path_in(folder, kConfigFile)))
    fail(printable(folder), "this folder holds a model, to which loading would apply the adapter a second time");
  const Origin& origin = state_->origin;
  models::save_adapter(adapters(), name, folder,
                       {origin.name, "CAUSAL_LM", !state_->built.transposed.empty(), origin.revision});
}

}  // namespace wick::models
