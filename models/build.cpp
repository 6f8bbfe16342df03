// Chooses a config's architecture, refuses what none of them implements, and makes the network.
#include "models/build.h"

#include "formats/folder.h"
#include "runtime/allocator.h"
#include "runtime/format.h"
#include "runtime/join.h"

namespace wick::models {
namespace {

// Transformers sets aside the fields that it does not know, and so does wick. These change the results of any model.
constexpr std::string_view kLacking[] = {"configuration_files", "kv_sharing_modes", "per_layer_config", "pruned_heads",
                                         "quantization_config"};

// In the order of Task.
constexpr const char* kPurposes[] = {"generate text", "encode text", "classify images", "transcribe speech",
                                     "inflect words"};

// A config can point at other code, or at other weights than the usual files have.
void check_sources(const Json& config) {
  for (const Json& code :
       config["auto_map"].is(JsonKind::kObject) ? config["auto_map"].fields() : std::vector<Json>()) {
    if (code.name().starts_with("AutoModel")) config["auto_map"].refuse("the model has Python code of its own");
  }
  const Json weights = config["transformers_weights"];
  if (!weights.is_null() && weights.text() != kWeightsFile && weights.text() != kWeightsIndexFile) weights.refuse();
}

// timm's layout has no model_type, and wick's own for it names only the task.
Json name_field(const Json& config) {
  const Json type = config["model_type"];
  const bool is_timms = type.is_null() ? config.has("architecture") : type == kImageClassifierType;
  return is_timms ? config["architecture"] : type;
}

// A model_type that ends in * stands for all that start so.
bool fits(const Architecture& row, const Json& name) {
  const std::string_view type = row.model_type;
  if (!name.is(JsonKind::kString)) return false;
  return type.ends_with('*') ? name.text().starts_with(type.substr(0, type.size() - 1)) : name.text() == type;
}

// A shortage strikes at one small tensor, which says nothing of how much more is needed.
std::string with_size(const OutOfMemory& error, const formats::WeightSource* source, const WeightOptions& options) {
  if (source == nullptr) return error.what();
  double bytes = 0;
  for (const auto& [name, entry] : source->entries()) {
    WeightType type = entry.type();
    if (options.weights && entry.shape.size() == 2) type = options.weights->for_rows_of(entry.shape[1]).value_or(type);
    bytes += static_cast<double>(type.bytes(entry.shape.numel()));
  }
  return concat(error.what(), "; the model's weights take about ", size_text(bytes));
}

}  // namespace

const Architecture* find_architecture(const Json& config, const Architectures& rows) {
  const Json name = name_field(config);
  for (const Architecture& row : rows) {
    if (fits(row, name)) return &row;
  }
  return nullptr;
}

const Architecture& architecture_for(const Json& config, const Architectures& rows, Task task) {
  const Json name = name_field(config);
  name.expect(JsonKind::kString);
  std::vector<std::string> known;
  for (const Architecture& row : rows) {
    if (row.task != task) continue;
    if (fits(row, name)) return row;
    known.emplace_back(row.model_type);
  }
  fail(config.where(), "the architecture ", quote(name.text()), " is not among those that ",
       kPurposes[static_cast<size_t>(task)], ": ", known.empty() ? "there are none" : join(known, ", "));
}

Built build(const Architecture& architecture, const Json& config, const std::shared_ptr<formats::WeightSource>& source,
            const WeightOptions& options) {
  const Config fields(config);
  check_sources(config);
  for (const std::string_view name : kLacking) fields.refuse_if_set(name);

  const Scope top(source, options);
  std::unique_ptr<nn::Module> network;
  try {
    network = architecture.make(top, fields);
  } catch (const Shortage& error) {
    throw Shortage(with_size(error, source.get(), options), error.needed);
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(with_size(error, source.get(), options));
  }
  top.attach(*network);
  if (source) {
    source->check_all_taken();
    network->eval();
  }
  return {std::move(network), top.transposed()};
}

}  // namespace wick::models
