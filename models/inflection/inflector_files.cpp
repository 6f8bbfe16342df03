// Saves and loads an Inflector's folder. docs/formats.md describes the format.
#include "data/text/unicode.h"
#include "formats/folder.h"
#include "formats/origin.h"
#include "models/build.h"
#include "models/inflection/edit_script.h"
#include "models/stored_weights.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"
#include "wick/models/inflector.h"

namespace wick::models {
namespace {

constexpr int64_t kFormatVersion = 2;  // which only a model that copies needs
constexpr int64_t kWidest = 1 << 20;
constexpr int64_t kDeepest = 1000;

// Some tools decompose the accents of a file that they save, and such tokens would never match a query.
std::vector<std::string> composed(std::vector<std::string> tokens) {
  for (std::string& token : tokens) {
    if (data::trim(token) == token) token = data::normalize(token);
  }
  return tokens;
}

data::Vocabularies read_vocabularies(const Json& config) {
  const auto read = [&](const std::string& side) {
    const std::vector<std::string> characters = config[side + "_characters"].texts();
    const std::vector<std::string> tags = config[side + "_tags"].texts();
    return blaming(config.where(), [&] { return data::Vocabulary(composed(characters), composed(tags)); });
  };
  return {read("source"), read("target")};
}

TagTransformerOptions read_options(const Json& config, const data::Vocabularies& vocabularies) {
  return {.src_vocab_size = vocabularies.source.size(),
          .tgt_vocab_size = vocabularies.target.size(),
          .num_tags = std::ssize(vocabularies.source.tags()),
          .embed_dim = config["embed_dim"].integer(1, kWidest),
          .num_heads = config["num_heads"].integer(1, kWidest),
          .dim_feedforward = config["dim_feedforward"].integer(1, kWidest),
          .encoder_layers = config["encoder_layers"].integer(1, kDeepest),
          .decoder_layers = config["decoder_layers"].integer(1, kDeepest),
          .dropout = config["dropout"].real(0, 1),
          .label_smoothing = config["label_smoothing"].real(0, 1),
          .tie_target_embedding = config["tie_target_embedding"].boolean(),
          .copy_spans = config["copy_spans"].boolean(false)};
}

// The weights in the matrices alone, which are most of a model. The limits above keep it far below 2^63.
int64_t matrix_weights(const TagTransformerOptions& options) {
  const int64_t attention = 4 * options.embed_dim * options.embed_dim;
  const int64_t feed_forward = 2 * options.embed_dim * options.dim_feedforward;
  return options.encoder_layers * (attention + feed_forward) + options.decoder_layers * (2 * attention + feed_forward) +
         (options.src_vocab_size + options.tgt_vocab_size) * options.embed_dim;
}

std::unique_ptr<nn::Module> make(const Scope& at, const Config& config) {
  const data::Vocabularies vocabularies = read_vocabularies(config.json());
  const TagTransformerOptions options = read_options(config.json(), vocabularies);
  config.require(options.embed_dim >= 4 && options.embed_dim % 2 == 0 && options.embed_dim % options.num_heads == 0,
                 R"("embed_dim" must be even, at least 4, and a multiple of "num_heads")");
  config.require(!options.copy_spans || share_characters(vocabularies),
                 R"(with "copy_spans", both sides must have the same characters, and the target no tags)");
  return std::make_unique<TagTransformer>(at, options);
}

}  // namespace

constinit const Architecture kTagTransformer = {kInflectorType, "TagTransformer", Task::kInflect, make};

void Inflector::save(const std::string& folder) const {
  const TagTransformerOptions& options = network_.options();
  const NamedTensors weights = network_.state_dict(false);
  for (const auto& entry : weights) {
    if (entry.first.find(".lora_") != std::string::npos)
      fail("save", "the model has adapters: merge() one, or remove() them");
  }
  std::vector<std::pair<std::string, Json>> fields = {
      {"model_type", kInflectorType},
      {"format_version", options.copy_spans ? kFormatVersion : 1},
      {"data_format", format_ == data::Format::kColumns ? "columns" : "tokens"},
      {"embed_dim", options.embed_dim},
      {"num_heads", options.num_heads},
      {"dim_feedforward", options.dim_feedforward},
      {"encoder_layers", options.encoder_layers},
      {"decoder_layers", options.decoder_layers},
      {"dropout", options.dropout},
      {"label_smoothing", options.label_smoothing},
      {"tie_target_embedding", !weights.contains("final_out.weight")},  // merging an adapter may have untied them
      {"source_characters", vocabularies_.source.characters()},
      {"source_tags", vocabularies_.source.tags()},
      {"target_characters", vocabularies_.target.characters()},
      {"target_tags", vocabularies_.target.tags()},
  };
  if (options.copy_spans) fields.emplace_back("copy_spans", true);
  write_model(folder, weights, Json::object(fields));
}

Inflector Inflector::load(const std::string& folder, Device device) {
  check_available(device);
  check_model_folder(folder);
  const std::string config_path = path_in(folder, kConfigFile);
  return read_one_version(hub::Repository(folder), [&]() -> Inflector {
    const Json config = Json::read(config_path);
    if (const std::string_view type = config["model_type"].text(); type != kInflectorType) {
      fail(printable(config_path), "the model_type is ", quote(type), ", but only ", quote(kInflectorType),
           " inflects");
    }
    config.check_version(kFormatVersion);
    const std::string_view format = config["data_format"].text();
    if (format != "columns" && format != "tokens") {
      fail(printable(config_path), R"("data_format" must be "columns" or "tokens", not )", quote(format));
    }
    data::Vocabularies vocabularies = read_vocabularies(config);

    // Only the header is read so far. Its size bounds what the config can make us allocate.
    const std::shared_ptr<formats::WeightSource> weights = formats::open_safetensors(path_in(folder, kWeightsFile));
    int64_t stored = 0;
    for (const auto& entry : weights->entries()) stored += entry.second.shape.numel();
    if (const int64_t wanted = matrix_weights(read_options(config, vocabularies)); wanted > stored) {
      fail(printable(config_path), "it describes over ", wanted, " weights, but ", kWeightsFile, " holds ", stored);
    }

    const Built built = build(kTagTransformer, config, weights, {.device = device});
    check_finite(*built.network, *weights);
    return {std::move(static_cast<TagTransformer&>(*built.network)), std::move(vocabularies),
            format == "columns" ? data::Format::kColumns : data::Format::kTokens};
  });
}

}  // namespace wick::models
