// `wick inspect`: the modules of a model, or the tensors and metadata of a safetensors or GGUF file.
#include <algorithm>
#include <filesystem>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/onnx.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "formats/folder.h"
#include "formats/gguf/file.h"
#include "nn/quantized_weights.h"
#include "runtime/file.h"
#include "runtime/safetensors_header.h"
#include "wick/nn/summary.h"

namespace wick::cli {
namespace {

struct Row {
  std::string name;
  std::string type;
  Shape shape;
  int64_t bytes = 0;
};

struct Listing {
  const char* kind;
  std::vector<Row> tensors{};
  std::vector<std::pair<std::string, Json>> metadata{};
};

struct Totals {
  void add(const Row& row) {
    ++tensors;
    values += row.shape.numel();
    bytes += row.bytes;
  }
  std::string text() const {
    return concat("tensors: ", grouped(tensors), "; values: ", grouped(values),
                  "; size: ", size_text(static_cast<double>(bytes)), "\n");
  }

  int64_t tensors = 0;
  int64_t values = 0;
  int64_t bytes = 0;
};

std::string as_json(const Listing& listing) {
  std::vector<Json> tensors;
  Totals totals;
  for (const Row& row : listing.tensors) {
    const std::vector<Json> shape(row.shape.begin(), row.shape.end());
    tensors.push_back(Json::object({{"name", row.name}, {"dtype", row.type}, {"shape", Json::array(shape)}}));
    totals.add(row);
  }
  return Json::object({{"kind", listing.kind},
                       {"values", totals.values},
                       {"bytes", totals.bytes},
                       {"metadata", Json::object(listing.metadata)},
                       {"tensors", Json::array(tensors)}})
      .line();
}

std::string as_table(const Listing& listing, bool by_type) {
  TextTable table({"tensor", "dtype", "shape", "values"}, 3);
  Totals totals;
  std::map<std::string, Totals> types;
  for (const Row& row : listing.tensors) {
    table.add({row.name, row.type, to_string(row.shape), grouped(row.shape.numel())});
    totals.add(row);
    if (by_type) types[row.type].add(row);
  }
  std::string text = table.text() + totals.text();
  for (const auto& [type, share] : types) text += concat("  ", type, " ", share.text());
  for (const auto& [key, value] : listing.metadata)
    text += concat("metadata ", quote(key), ": ", value.is(JsonKind::kString) ? quote(value.text()) : value.compact(),
                   "\n");
  return text;
}

void print_file(const char* kind, const std::string& path, const Arguments& arguments) {
  const safetensors::Header header = safetensors::read_header(InputFile(path), printable(path), /*only_to_show=*/true);
  Listing listing{kind, {}, {header.metadata.begin(), header.metadata.end()}};
  for (const safetensors::Entry& entry : header.entries) {
    listing.tensors.push_back({entry.name,
                               entry.foreign_dtype.empty() ? to_string(entry.info.dtype) : entry.foreign_dtype,
                               entry.info.shape, entry.end - entry.begin});
  }
  std::ranges::sort(listing.tensors, {}, &Row::name);
  print(arguments.json ? as_json(listing) : as_table(listing, false));
}

// Of a long list, such as a vocabulary, it shows the length.
Json shown(const gguf::Metadata& metadata, const std::string& key) {
  constexpr int64_t kLongestShown = 128;
  using enum gguf::ValueType;
  const gguf::Value& value = metadata.values.at(key);
  if (value.size > kLongestShown) return Json::object({{"length", value.size}});
  std::vector<Json> items;
  if (value.type == kString) {
    for (const std::string_view text : metadata.required(&gguf::Metadata::texts, key))
      items.emplace_back(std::string(text));
  } else if (value.type == kFloat32 || value.type == kFloat64) {
    for (const double number : metadata.required(&gguf::Metadata::reals, key)) items.emplace_back(number);
  } else {
    for (const int64_t number : metadata.required(&gguf::Metadata::integers, key))
      items.push_back(value.type == kBool ? Json(number != 0) : Json(number));
  }
  return value.is_list ? Json::array(items) : items[0];
}

void print_gguf(const std::string& path, const Arguments& arguments) {
  const gguf::File file(path);
  Listing listing{"gguf"};
  for (const gguf::TensorInfo& tensor : file.tensors) {
    listing.tensors.push_back({tensor.name, tensor.foreign_type.empty() ? to_string(tensor.type) : tensor.foreign_type,
                               tensor.shape, tensor.bytes()});
  }
  for (const auto& entry : file.metadata.values)
    listing.metadata.emplace_back(entry.first, shown(file.metadata, entry.first));
  print(arguments.json ? as_json(listing) : as_table(listing, true));
}

void print_model(Model model, const Arguments& arguments) {
  const nn::Module& network = models::network_of(model);
  if (!arguments.json) return print(nn::summary(network));
  Listing listing{models::kKinds[model.index()].name};
  const std::map<std::string, CompactMatrix> quantized = nn::quantized_weights(network);
  for (const auto& [name, x] : nn::distinct_weights(network)) {
    const auto blocks = quantized.find(name);
    listing.tensors.push_back(blocks == quantized.end()
                                  ? Row{name, to_string(x.dtype()), x.sizes(), x.nbytes()}
                                  : Row{name, to_string(blocks->second.type()), blocks->second.sizes(), x.nbytes()});
  }
  print(as_json(listing));
}

int run_inspect(const Arguments& arguments) {
  const std::string& path = arguments.model;
  if (const std::optional<std::string> file = find_onnx_file(path)) {
    inspect_onnx(*file, arguments);
    return kSuccess;
  }
  if (!arguments.data_path.empty()) throw UsageError("--inputs is for an ONNX file");
  std::error_code unreadable;
  if (!std::filesystem::is_directory(path, unreadable) && (exists(path) || path.ends_with(".safetensors")) &&
      !gguf::has_extension(path) && !gguf::is_gguf(path)) {
    print_file("file", path, arguments);
    return kSuccess;
  }
  ProgressDisplay display;
  hub::Repository repository(path, display.hub_options());
  const bool has_config = repository.optional_file(kConfigFile).has_value();
  if (!has_config && repository.optional_file(kAdapterConfigFile) && !repository.gguf_name()) {
    print_file("adapter", repository.file(kAdapterWeightsFile), arguments);
  } else if (!has_config && repository.optional_file(kWeightsFile)) {
    print_file("file", repository.file(kWeightsFile), arguments);
  } else if (const std::optional<std::string> name = repository.gguf_name()) {
    print_gguf(repository.file(*name), arguments);
  } else {
    print_model(models::load_any(repository, {}), arguments);
  }
  return kSuccess;
}

}  // namespace

void declare_inspect(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command(
      "inspect", "List a model's modules, a file's tensors, or what an ONNX file needs", run_inspect);
  command.add_path("MODEL", "",
                   "A model's or an adapter's folder or Hugging Face id, or a safetensors, GGUF or ONNX file",
                   arguments.model);
  command.add_optional_path("--inputs", "FILE",
                            "For an ONNX file: the inputs to measure its memory on, as for `wick run`",
                            arguments.data_path);
  add_json_flag(command, arguments);
}

}  // namespace wick::cli
