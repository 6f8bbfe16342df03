// Lists all that a file will hold before it writes any of it.
#include "models/language/gguf_files.h"

#include <filesystem>

#include "models/language/gguf_config.h"
#include "models/language/state.h"
#include "models/stored_weights.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

using gguf::Value;

struct Weight {
  gguf::Place place;
  CompactMatrix held;  // also a vector
};

bool is_matrix(const Weight& weight) {
  return weight.held.sizes().size() == 2 && weight.place.in_file != "position_embd.weight";
}

// In the order of the file.
std::vector<Weight> weights_of(const LanguageModel& model) {
  const gguf::Layout layout = gguf_layout(model);
  const std::map<std::string, CompactMatrix> quantized = quantized_weights(model.network());
  std::map<std::string, Weight> by_name;
  const NamedTensors state = nn::distinct_weights(model.network());
  if (std::ranges::any_of(state,
                          [](const auto& entry) { return entry.first.find(".base_layer.") != std::string::npos; }))
    fail("GGUF", "the model has adapters: merge() one, or remove() them");
  for (const auto& [name, values] : state) {
    const std::optional<gguf::Place> place = layout.of_model_name(name);
    if (!place) fail("GGUF", "llama.cpp's ", layout.architecture(), " has no place for the weight ", quote(name));
    by_name[place->in_file] = {*place, quantized.contains(name) ? quantized.at(name) : CompactMatrix{values.detach()}};
  }
  std::vector<Weight> weights;
  for (const gguf::Place& place : layout.places(std::ssize(state_of(model).decoder.layers))) {
    if (by_name.contains(place.in_file)) weights.push_back(by_name.at(place.in_file));
  }
  return weights;
}

// A model from a GGUF file passes on the keys that it came with, whether or not wick can run its tokenizer.
void add_tokenizer(const LanguageModel& model, GgufConfig& header) {
  const auto& state = state_of(model);
  const LanguageModelConfig& config = model.config();
  if (state.gguf_keys.has("tokenizer.ggml.model")) return;
  if (model.has_tokenizer()) {
    return gguf::write_tokenizer(header.metadata, model.tokenizer(), {state.origin.files, config.bos, config.eos},
                                 config.vocab_size);
  }
  std::map<std::string, Value>& keys = header.metadata.values;
  keys["tokenizer.ggml.model"] = Value::text("none");
  if (config.bos) keys["tokenizer.ggml.bos_token_id"] = Value::count(*config.bos);
  if (!config.eos.empty()) keys["tokenizer.ggml.eos_token_id"] = Value::count(config.eos[0]);
  header.notes.push_back("the file has no tokenizer, and runs on ids alone: " + state.text.why_no_tokenizer);
}

struct Contents {
  explicit Contents(const LanguageModel& model) : weights(weights_of(model)) {
    const auto& state = state_of(model);
    const int64_t depth = std::ssize(state.decoder.layers);
    std::map<std::string, Shape> shapes;
    for (const Weight& weight : weights) shapes[weight.place.in_file] = weight.held.sizes();
    const char* head = shapes.contains("output.weight") ? "output.weight" : "token_embd.weight";
    for (const Weight& weight : weights) {
      const auto& [place, held] = weight;
      if (is_matrix(weight))
        matrices.push_back(
            {place.in_model, place.in_file, place.layer, depth, held.sizes(), place.in_file == head, held});
    }
    header = gguf_of_config(state.file, state.decoder, shapes);
    add_tokenizer(model, header);
    if (!state.decoder.left_out.empty()) header.notes.push_back("the file lacks the model's " + state.decoder.left_out);
    header.metadata.values.insert(state.gguf_keys.values.begin(), state.gguf_keys.values.end());
  }

  std::vector<Weight> weights;
  std::vector<GgufMatrix> matrices;
  GgufConfig header;
};

Tensor floats_in_file(const Weight& weight, double query_gain) {
  Tensor values = weight.held.values.to(TensorOptions(kCPU).dtype(kFloat32));
  if (weight.place.adds_one) values = values + 1;
  if (weight.place.in_file.ends_with(".attn_q_norm.weight")) values = values * query_gain;
  return weight.place.to_file(values);
}

Tensor matrix_in_file(const GgufMatrix& matrix, WeightType type, const GgufOptions& options) {
  const CompactMatrix made = options.convert              ? options.convert(matrix, type)
                             : matrix.held.type() == type ? matrix.held
                                                          : compact(widen(matrix.held), type);
  if (made.type() != type || made.sizes() != matrix.shape)
    fail(quote(matrix.name), "it came as ", made.type(), " ", made.sizes(), ", not as ", type, " ", matrix.shape);
  if (type.is_quantized()) return to_blocks(made);
  if (!all(isfinite(made.values)).item<bool>()) fail(quote(matrix.name), "it has values that are not finite as ", type);
  return made.values.to(kCPU);
}

}  // namespace

gguf::Layout gguf_layout(const LanguageModel& model) { return gguf::Layout(state_of(model).file); }

std::vector<GgufMatrix> gguf_matrices(const LanguageModel& model) { return Contents(model).matrices; }

void write_gguf(const LanguageModel& model, const std::string& path, const GgufOptions& options) {
  const std::string& source = state_of(model).origin.name;
  if (std::error_code unknown; std::filesystem::equivalent(source, path, unknown))
    fail(printable(path), "this is where the model was read from; choose another file");
  Contents contents(model);
  const GgufConfig& header = contents.header;

  std::vector<gguf::TensorInfo> tensors;
  auto matrix = contents.matrices.cbegin();
  for (const Weight& weight : contents.weights) {
    WeightType type = kFloat32;
    if (is_matrix(weight)) type = options.type_of ? options.type_of(*matrix++) : weight.held.type();
    if (weight.held.sizes().back() % type.block_size() != 0)
      fail(quote(weight.place.in_model), "its rows of ", weight.held.sizes().back(), " are not whole blocks of ", type);
    tensors.push_back({weight.place.in_file, type, weight.held.sizes()});
  }
  if (!header.rope_factors.empty()) tensors.push_back({gguf::kRopeFactors, kFloat32, std::ssize(header.rope_factors)});

  std::map<std::string, Value>& keys = contents.header.metadata.values;
  keys["general.type"] = Value::text("model");
  keys["general.quantization_version"] = Value::count(2);
  keys.erase("general.alignment");
  keys.erase("general.file_type");
  if (options.file_type) keys["general.file_type"] = Value::count(*options.file_type);
  for (const std::string& note : header.notes) {
    if (options.on_note) options.on_note(note);
  }

  auto weight = contents.weights.cbegin();
  matrix = contents.matrices.cbegin();
  gguf::write(path, header.metadata, tensors, [&](const gguf::TensorInfo& info, const gguf::Sink& sink) {
    if (weight == contents.weights.cend()) return sink(tensor(header.rope_factors));
    sink(is_matrix(*weight) ? weight->place.to_file(matrix_in_file(*matrix++, info.type, options))
                            : floats_in_file(*weight, header.query_gain));
    ++weight;
  });
}

}  // namespace wick::models
