// Loads and saves a TextEncoder, and works out which head it has.
#include "formats/folder.h"
#include "models/encoder/state.h"
#include "models/stored_weights.h"
#include "runtime/file.h"

namespace wick::models {
namespace {

using Fields = std::vector<std::pair<std::string, Json>>;

constexpr int64_t kMostLabels = 1 << 20;
constexpr const char* kNewHead = "wick_new_head";  // how load() tells an architecture; it is never saved
constexpr const char* kVocabularyFile = "vocab.txt";
constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";
constexpr const char* kTokenizerSettings[] = {kTokenizerConfigFile, "special_tokens_map.json", "added_tokens.json"};
// How the name of Transformers' class ends, in the order of HeadKind.
constexpr const char* kClassEndings[] = {"Model", "ForSequenceClassification", "ForTokenClassification"};

// A checkpoint in which an adapter's tensors stand in for the base's.
class WithSavedModules final : public formats::WeightSource {
 public:
  WithSavedModules(std::shared_ptr<WeightSource> base, const NamedTensors& saved, const std::string& where)
      : WeightSource(where), base_(std::move(base)) {
    for (const auto& [name, values] : saved) {
      const std::string in_body = name.substr(name.find('.') + 1);  // as a checkpoint of the body alone has it
      const std::string& own = base_->entries().contains(in_body) ? in_body : name;
      saved_[own] = values;
      offer({own, values.dtype(), values.sizes(), concat(where, ": ", quote(name))});
    }
    for (const auto& [name, entry] : base_->entries()) {
      if (!saved_.contains(name)) offer(entry);
    }
  }

  Tensor read(const Entry& entry) const override {
    return saved_.contains(entry.name) ? saved_.at(entry.name).clone() : base_->read(entry);
  }
  Tensor read_rows(const Entry& entry, int64_t first, int64_t count) const override {
    return saved_.contains(entry.name) ? saved_.at(entry.name).narrow(0, first, count).clone()
                                       : base_->read_rows(entry, first, count);
  }

 private:
  std::shared_ptr<WeightSource> base_;
  NamedTensors saved_;
};

std::vector<std::string> unnamed_labels(int64_t count) {
  std::vector<std::string> labels(count);
  for (int64_t i = 0; i < count; ++i) labels[i] = concat("LABEL_", i);
  return labels;
}

// The head of the config, unless the options or an adapter bring another.
HeadConfig choose_head(const Json& file, const TextEncoderOptions& options,
                       const std::optional<AdapterFiles>& adapter) {
  if (options.new_head) {
    if (options.labels.empty()) fail("TextEncoder", "a new head needs labels");
    return {HeadKind::kSequence, options.labels, true};
  }
  HeadConfig head = HeadConfig::read(Config(file));
  for (const char* bias : {"classifier.bias", "classifier.out_proj.bias"}) {
    if (!adapter || !adapter->saved.tensors.contains(bias)) continue;
    const int64_t count = adapter->saved.tensors.at(bias).numel();
    const HeadKind kind = adapter->base.task_type == "TOKEN_CLS"                                 ? HeadKind::kTokens
                          : adapter->base.task_type == "SEQ_CLS" || head.kind == HeadKind::kNone ? HeadKind::kSequence
                                                                                                 : head.kind;
    if (kind != head.kind || count != std::ssize(head.labels)) head = {kind, unnamed_labels(count)};
  }
  if (!options.labels.empty() && options.labels.size() != head.labels.size())
    fail(file.where(), "the model has ", head.labels.size(), " labels, but ", options.labels.size(),
         " names were given");
  if (!options.labels.empty()) head.labels = options.labels;
  return head;
}

// The config of the model as it is made and saved.
Json describe(const Json& file, const Architecture& row, const HeadConfig& head, std::optional<int64_t> max_length) {
  const std::string_view body = row.class_name.substr(0, row.class_name.rfind(kClassEndings[0]));
  Fields changes = {{"architectures", std::vector{concat(body, kClassEndings[static_cast<size_t>(head.kind)])}}};
  Fields names;
  Fields numbers;
  for (int64_t i = 0; i < std::ssize(head.labels); ++i) {
    names.emplace_back(concat(i), head.labels[i]);
    numbers.emplace_back(head.labels[i], i);
  }
  if (!names.empty())
    changes.insert(changes.end(), {{"id2label", Json::object(names)}, {"label2id", Json::object(numbers)}});
  if (head.is_new)
    changes.emplace_back("problem_type", head.labels.size() > 1 ? Json("single_label_classification") : nullptr);
  if (max_length) changes.emplace_back("max_seq_length", *max_length);
  return file.with_fields(changes, {"transformers_weights", "num_labels", "_num_labels"});
}

// Downloads the tokenizer, and gives the names of its files, the main one first.
std::vector<std::string> fetch_tokenizer(hub::Repository& repository) {
  std::vector<std::string> names = {repository.optional_file(kTokenizerFile) ? kTokenizerFile : kVocabularyFile};
  if (!repository.optional_file(names[0])) {
    fail(printable(repository.is_local() ? repository.folder() : repository.id()), "the model has neither a ",
         kTokenizerFile, " nor a ", kVocabularyFile);
  }
  for (const char* name : kTokenizerSettings) {
    if (repository.optional_file(name)) names.emplace_back(name);
  }
  return names;
}

bool hands_over_types(hub::Repository& repository) {
  const std::optional<std::string> path = repository.optional_file(kTokenizerConfigFile);
  const Json file = path ? Json::read(*path) : Json::object({});
  if (file.has("model_input_names")) return std::ranges::count(file["model_input_names"].texts(), "token_type_ids") > 0;
  const Json name = file["tokenizer_class"].value_or("");
  return name.text() != "TokenizersBackend" && !name.text().starts_with("PreTrainedTokenizer") &&
         !name.text().starts_with("DistilBert");
}

// An adapter may have been trained on the body alone where the checkpoint has it under a head, or the other way round.
NamedTensors for_this_tree(const NamedTensors& matrices, const nn::Adapters& adapters, const nn::Module& network) {
  const std::string top = "base_model.model.";
  const std::string first = network.named_parameters().at(0).first;
  const std::string body = first.substr(0, first.find('.') + 1);
  NamedTensors renamed;
  for (const auto& [name, values] : matrices) {
    const std::string module = nn::parse_adapter_name(name).module;
    std::string found = module;
    for (const std::string& path : {body + module, module.substr(module.find('.') + 1), module}) {
      if (adapters.base_weight(path).values.defined()) found = path;
    }
    renamed[top + found + name.substr(top.size() + module.size())] = values;
  }
  return renamed;
}

}  // namespace

HeadConfig HeadConfig::read(const Config& config) {
  HeadConfig head{.is_new = config.flag(kNewHead, false)};
  const std::string name = config["architectures"].is_set() ? config["architectures"].texts().at(0) : "Model";
  if (name.ends_with(kClassEndings[1])) {
    head.kind = HeadKind::kSequence;
  } else if (name.ends_with(kClassEndings[2])) {
    head.kind = HeadKind::kTokens;
  } else if (name.ends_with("Model") || name.ends_with("ForMaskedLM") || name.ends_with("ForPreTraining")) {
    return head;
  } else {
    config["architectures"].refuse(concat("it has encoders with no head, ForMaskedLM, ForPreTraining, ",
                                          kClassEndings[1], " and ", kClassEndings[2], ", but not ", quote(name)));
  }
  if (!config["id2label"].is_set()) {
    head.labels = unnamed_labels(config["num_labels"].value_or(2).integer(1, kMostLabels));
    return head;
  }
  const std::map<std::string, std::string> names = config["id2label"].named_texts();
  for (size_t i = 0; i < names.size(); ++i) {
    config.require(names.contains(concat(i)), concat("id2label lacks the label ", i));
    head.labels.push_back(names.at(concat(i)));
  }
  return head;
}

nn::Slot<nn::Layer> HeadConfig::linear(const Scope& at, const std::string& name, int64_t inputs,
                                       int64_t outputs) const {
  return (is_new ? at.fresh() : at).linear(name, inputs, outputs);
}

TextEncoder TextEncoder::load(const std::string& model, const TextEncoderOptions& options,
                              const Architectures& architectures) {
  hub::Repository repository(model);
  return load(repository, options, architectures);
}

TextEncoder TextEncoder::load(hub::Repository& repository, const TextEncoderOptions& options,
                              const Architectures& architectures) {
  check_available(options.device);
  // An adapter names its base, and may be replaced by one that names another.
  return read_one_version(repository, [&] {
    const bool has_adapter = repository.optional_file(kAdapterConfigFile).has_value();
    const bool adapts = has_adapter && options.own_adapter && options.adapter.empty();
    if (has_adapter && !adapts && repository.optional_file(kConfigFile) && repository.options().on_note)
      repository.options().on_note("the model's own adapter is left out");
    std::optional<hub::Repository> other = adapts ? open_base(repository) : std::nullopt;
    hub::Repository& base = other ? *other : repository;
    std::optional<hub::Repository> named;
    if (!options.adapter.empty()) named.emplace(options.adapter, repository.options());
    hub::Repository* adapter_files = named ? &*named : adapts ? &repository : nullptr;
    return read_one_version(
        base, [&] { return TextEncoder(State::read(repository, base, adapter_files, options, architectures)); });
  });
}

std::shared_ptr<TextEncoder::State> TextEncoder::State::read(hub::Repository& repository, hub::Repository& base,
                                                             hub::Repository* adapter_files,
                                                             const TextEncoderOptions& options,
                                                             const Architectures& architectures) {
  Origin origin = Origin::of(base);
  const Architecture& row = architecture_for(*origin.config, architectures, Task::kEncode);
  const std::optional<AdapterFiles> adapter =
      adapter_files != nullptr ? std::optional(read_adapter(*adapter_files)) : std::nullopt;
  const HeadConfig head = choose_head(*origin.config, options, adapter);
  const Json file = describe(*origin.config, row, head, options.max_length);

  hub::Repository& words = repository.optional_file(kTokenizerFile) ? repository : base;
  const std::vector<std::string> tokenizer_files = fetch_tokenizer(words);
  data::Tokenizer tokenizer = data::Tokenizer::load(words.file(tokenizer_files[0]));

  std::shared_ptr<formats::WeightSource> source = formats::open_safetensors(base);
  if (adapter && !adapter->saved.tensors.empty())
    source = std::make_shared<WithSavedModules>(source, adapter->saved.tensors, printable(adapter_files->folder()));
  Built built = build(row, file.with_fields({{kNewHead, head.is_new}}), source, {options.weights, options.device});
  const auto* made = dynamic_cast<const Encoder*>(built.network.get());
  if (made == nullptr || made->layers.empty() || made->vocab_size < 1 || made->context < 1 || made->width < 1 ||
      (head.kind != HeadKind::kNone && !made->head)) {
    fail(row.model_type, "an Encoder must fill in its vocab_size, context, width, layers and head");
  }

  auto state = std::make_shared<State>(std::move(built), std::move(tokenizer));
  Encoder& encoder = state->encoder;
  state->tokenizer_files = tokenizer_files;
  state->uses_types = hands_over_types(words);
  state->some_weight = encoder.parameters().at(0);
  state->modules.dimensions = encoder.width;
  state->modules.read(repository.optional_file(kModulesFile) ? repository : base, origin, options.device);
  std::optional<int64_t> max_length = state->modules.max_length;
  if (file.has("max_seq_length")) max_length = Config(file).size("max_seq_length", 1);
  if (options.max_length > encoder.context)
    fail("TextEncoder", "a max_length of ", *options.max_length, " is past the model's context of ", encoder.context);
  if (max_length) max_length = std::min(*max_length, encoder.context);
  state->file = head.is_new ? describe(file, row, head, max_length) : file;
  state->has_new_head = head.is_new;
  if (head.is_new) {  // a classifier keeps only the length of the embedding model that it starts from
    state->modules = {.dimensions = encoder.width};
    origin.files.clear();
    state->own_head.names = encoder.head_modules;
    for (const auto& [name, values] : encoder.named_parameters()) {
      const auto holds_it = [&path = name](const std::string& module) { return path.starts_with(module + '.'); };
      if (std::ranges::any_of(encoder.head_modules, holds_it)) state->own_head.tensors[name] = values;
    }
  } else if (adapter) {
    state->own_head = adapter->saved;
  }
  state->config = {std::string(row.model_type), encoder.vocab_size,     encoder.context, max_length,
                   state->modules.dimensions,   state->modules.prompts, head.kind,       head.labels,
                   encoder.lora_targets};
  state->origin = std::move(origin);
  if (adapter) {
    blaming(adapter_files->folder(), [&] {
      state->adapters.add("default", adapter->config, for_this_tree(adapter->matrices, state->adapters, encoder));
    });
  }
  encoder.eval();
  return state;
}

std::vector<std::string> TextEncoder::file_names() const {
  std::vector<std::string> names = {kConfigFile, kWeightsFile};
  names.insert(names.end(), state_->tokenizer_files.begin(), state_->tokenizer_files.end());
  for (const auto& file : state_->origin.files) names.push_back(file.first);
  return names;
}

void TextEncoder::save(const std::string& folder) const {
  if (adapters().is_merged() && exists(path_in(folder, kAdapterConfigFile)))
    fail(printable(folder), "this folder holds an adapter, which loading would apply a second time; choose another");
  check_can_save(folder);
  const NamedTensors weights = stored_weights(network(), state_->built.transposed);
  // Transformers converts all weights to this, and a new head or a merged matrix may need all of float32's bits.
  const std::string dtype = to_string(kFloat32);
  write_model_files(folder, [&](const std::string& staging) {
    tokenizer().save(staging);
    write_model(staging, weights, state_->file.with_fields({{"dtype", dtype}, {"torch_dtype", dtype}}));
    for (const auto& [name, bytes] : state_->origin.files) {
      const std::string path = path_in(staging, name);
      make_folder(path.substr(0, path.rfind('/')));
      write_file(path, bytes);
    }
  });
}

void TextEncoder::save_adapter(const std::string& name, const std::string& folder) const {
  if (adapters().is_merged() && exists(path_in(folder, kConfigFile)))
    fail(printable(folder), "this folder holds a model, to which loading would apply the adapter a second time");
  const char* task = state_->own_head.tensors.empty()     ? ""
                     : config().head == HeadKind::kTokens ? "TOKEN_CLS"
                                                          : "SEQ_CLS";
  models::save_adapter(adapters(), name, folder, {state_->origin.name, task, false, state_->origin.revision},
                       state_->own_head);
}

void TextEncoder::check_can_save(const std::string& folder) const {
  const std::vector<std::string> own = file_names();
  std::vector<std::string> deciding = {kModulesFile};
  deciding.insert(deciding.end(), std::begin(kTokenizerSettings), std::end(kTokenizerSettings));
  deciding.emplace_back(kTokenizerFile);
  if (state_->origin.files.contains(kModulesFile))
    deciding.insert(deciding.end(), {"sentence_bert_config.json", "config_sentence_transformers.json"});
  for (const std::string& name : deciding) {
    if (std::ranges::count(own, name) == 0 && exists(path_in(folder, name)))
      fail(printable(folder), "its ", name, " is not this model's, and would change its results; remove it first");
  }
}

}  // namespace wick::models
