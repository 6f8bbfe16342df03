// `wick inspect`: the modules of a model, or the tensors of a safetensors file.
#include <filesystem>

#include "cli/model.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "models/folder.h"
#include "wick/nn/summary.h"
#include "wick/safetensors.h"

namespace wick::cli {
namespace {

struct Totals {
  int64_t values = 0;
  int64_t bytes = 0;
};

Totals totals_of(const safetensors::Listing& listing) {
  Totals totals;
  for (const auto& [name, tensor] : listing.tensors) {
    totals.values += tensor.shape.numel();
    totals.bytes += tensor.shape.numel() * element_size(tensor.dtype);
  }
  return totals;
}

std::string as_json(const char* kind, const safetensors::Listing& listing) {
  std::vector<Json> tensors;
  tensors.reserve(listing.tensors.size());
  for (const auto& [name, tensor] : listing.tensors) {
    const std::vector<Json> shape(tensor.shape.begin(), tensor.shape.end());
    tensors.push_back(
        Json::object({{"name", name}, {"dtype", to_string(tensor.dtype)}, {"shape", Json::array(shape)}}));
  }
  const Totals totals = totals_of(listing);
  return Json::object({{"kind", kind},
                       {"values", totals.values},
                       {"bytes", totals.bytes},
                       {"metadata", listing.metadata},
                       {"tensors", Json::array(tensors)}})
      .line();
}

std::string as_table(const safetensors::Listing& listing) {
  TextTable table({"tensor", "dtype", "shape", "values"}, 3);
  for (const auto& [name, tensor] : listing.tensors) {
    table.add({name, to_string(tensor.dtype), to_string(tensor.shape), grouped(tensor.shape.numel())});
  }
  const Totals totals = totals_of(listing);
  std::string text = concat(table.text(), grouped(std::ssize(listing.tensors)), " tensors; ", grouped(totals.values),
                            " values; ", size_text(static_cast<double>(totals.bytes)), "\n");
  for (const auto& [key, value] : listing.metadata) text += concat("metadata ", quote(key), ": ", quote(value), "\n");
  return text;
}

void print_file(const char* kind, const std::string& path, const Arguments& arguments) {
  const safetensors::Listing listing = safetensors::list(path);
  print(arguments.json ? as_json(kind, listing) : as_table(listing));
}

void print_model(Model model, const Arguments& arguments) {
  const nn::Module& network = models::network_of(model);
  if (!arguments.json) return print(nn::summary(network));
  safetensors::Listing listing;
  for (const auto& [name, tensor] : network.state_dict(false)) listing.tensors[name] = {tensor.dtype(), tensor.sizes()};
  constexpr const char* kKinds[] = {"inflector", "image_classifier", "language_model"};
  print(as_json(kKinds[model.index()], listing));
}

}  // namespace

int run_inspect(const Arguments& arguments) {
  const std::string& path = arguments.model;
  std::error_code unreadable;
  if (!std::filesystem::is_directory(path, unreadable) && (models::exists(path) || path.ends_with(".safetensors"))) {
    print_file("file", path, arguments);
    return kSuccess;
  }
  ProgressDisplay display;
  hub::Repository repository(path, display.hub_options());
  if (!repository.optional_file(models::kConfigFile) && repository.optional_file(models::kAdapterConfigFile)) {
    print_file("adapter", repository.file(models::kAdapterWeightsFile), arguments);
  } else {
    print_model(models::load_any(repository, {}), arguments);
  }
  return kSuccess;
}

}  // namespace wick::cli
