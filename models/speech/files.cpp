// Loads and saves a Transcriber.
#include "formats/folder.h"
#include "models/speech/state.h"
#include "models/stored_weights.h"
#include "runtime/file.h"

namespace wick::models {
namespace {

constexpr const char* kFeaturesFile = "preprocessor_config.json";
constexpr const char* kProcessorFile = "processor_config.json";  // where Transformers 5 puts the same fields
constexpr int64_t kLongestFrame = 4096;
constexpr double kHighestFrequency = 8000;

Config features_config(hub::Repository& repository, Origin& origin) {
  if (const std::optional<std::string> path = origin.keep(repository, kFeaturesFile)) return Config(Json::read(*path));
  const std::optional<std::string> path = origin.keep(repository, kProcessorFile);
  return Config(path ? Json::read(*path)["feature_extractor"].value_or(Json::object({})) : Json::object({}));
}

data::LogMel read_features(const Config& config, const SpeechNetwork& network) {
  const int64_t length = config.size("n_fft", 400);
  const int64_t hop = config.size("hop_length", 160);
  if (config.has("dither") && config["dither"].real() != 0) config["dither"].refuse();
  config.require(config.size("feature_size", network.bands) == network.bands,
                 concat("\"feature_size\" must be the model's ", network.bands, " mel bands"));
  config.require(length <= kLongestFrame && length % 2 == 0 && hop <= length && length < hop * network.frames,
                 concat("\"n_fft\" must be even, from \"hop_length\" to ", kLongestFrame, ", and fit a window"));
  return {config.size("sampling_rate", 16000), length, hop, network.bands, kHighestFrequency};
}

}  // namespace

Transcriber Transcriber::load(const std::string& model, const WeightOptions& options,
                              const Architectures& architectures) {
  hub::Repository repository(model);
  return load(repository, options, architectures);
}

Transcriber Transcriber::load(hub::Repository& repository, const WeightOptions& options,
                              const Architectures& architectures) {
  check_available(options.device);
  return read_one_version(repository, [&] {
    Origin origin = Origin::of(repository);
    const Json config = *origin.config;
    const Architecture& row = architecture_for(config, architectures, Task::kTranscribe);
    // The tokenizer comes first, so that the memory of its parse is free again before the weights need theirs.
    data::Tokenizer tokenizer = data::Tokenizer::load(tokenizer_file(repository));
    Built built = build(row, config, formats::open_safetensors(repository), options);
    const auto* network = dynamic_cast<const SpeechNetwork*>(built.network.get());
    if (network == nullptr || std::min({network->bands, network->frames, network->stride, network->vocab_size,
                                        network->context, network->depth}) < 1) {
      fail(row.model_type, "a SpeechNetwork must fill in its bands, frames, stride, vocab_size, context and depth");
    }
    const std::optional<std::string> generation = origin.keep(repository, kGenerationFile);
    SpeechSettings settings(generation ? Json::read(*generation) : config, config, tokenizer, *network);
    data::LogMel mel = read_features(features_config(repository, origin), *network);
    return Transcriber(std::make_shared<const State>(State{std::move(origin), options.device, std::move(built),
                                                           std::move(tokenizer), std::move(settings), std::move(mel)}));
  });
}

void Transcriber::save(const std::string& folder) const {
  const NamedTensors weights = stored_weights(network(), state_->built.transposed);
  write_model_files(folder, [&](const std::string& staging) {
    write_model(staging, weights, *state_->origin.config);
    state_->tokenizer.save(path_in(staging, kTokenizerFile));
    for (const auto& [name, bytes] : state_->origin.files) write_file(path_in(staging, name), bytes);
  });
}

std::vector<std::string> Transcriber::languages() const {
  std::vector<std::string> codes;
  for (const auto& [code, token] : state_->settings.languages) codes.push_back(code);
  if (codes.empty()) codes.push_back(state_->settings.prompt({}, state_->tokenizer).language);
  return codes;
}

SpeechNetwork& Transcriber::network() const { return state_->network(); }

Device Transcriber::device() const { return state_->device; }

}  // namespace wick::models
