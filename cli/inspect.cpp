// `wick inspect`: the modules of a model, or the tensors of a safetensors file.
#include <algorithm>
#include <filesystem>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "formats/folder.h"
#include "runtime/file.h"
#include "runtime/safetensors_header.h"
#include "wick/nn/summary.h"

namespace wick::cli {
namespace {

using safetensors::Entry;
using safetensors::Header;

struct Totals {
  int64_t values = 0;
  int64_t bytes = 0;
};

Totals totals_of(const Header& header) {
  Totals totals;
  for (const Entry& entry : header.entries) {
    totals.values += entry.info.shape.numel();
    totals.bytes += entry.end - entry.begin;
  }
  return totals;
}

std::string dtype_of(const Entry& entry) {
  return entry.foreign_dtype.empty() ? to_string(entry.info.dtype) : entry.foreign_dtype;
}

std::string as_json(const char* kind, const Header& header) {
  std::vector<Json> tensors;
  tensors.reserve(header.entries.size());
  for (const Entry& entry : header.entries) {
    const std::vector<Json> shape(entry.info.shape.begin(), entry.info.shape.end());
    tensors.push_back(Json::object({{"name", entry.name}, {"dtype", dtype_of(entry)}, {"shape", Json::array(shape)}}));
  }
  const Totals totals = totals_of(header);
  return Json::object({{"kind", kind},
                       {"values", totals.values},
                       {"bytes", totals.bytes},
                       {"metadata", header.metadata},
                       {"tensors", Json::array(tensors)}})
      .line();
}

std::string as_table(const Header& header) {
  TextTable table({"tensor", "dtype", "shape", "values"}, 3);
  for (const Entry& entry : header.entries) {
    table.add({entry.name, dtype_of(entry), to_string(entry.info.shape), grouped(entry.info.shape.numel())});
  }
  const Totals totals = totals_of(header);
  std::string text =
      concat(table.text(), "tensors: ", grouped(std::ssize(header.entries)), "; values: ", grouped(totals.values),
             "; size: ", size_text(static_cast<double>(totals.bytes)), "\n");
  for (const auto& [key, value] : header.metadata) text += concat("metadata ", quote(key), ": ", quote(value), "\n");
  return text;
}

void print_file(const char* kind, const std::string& path, const Arguments& arguments) {
  Header header = safetensors::read_header(InputFile(path), printable(path), /*only_to_show=*/true);
  std::sort(header.entries.begin(), header.entries.end(),
            [](const Entry& a, const Entry& b) { return a.name < b.name; });
  print(arguments.json ? as_json(kind, header) : as_table(header));
}

void print_model(Model model, const Arguments& arguments) {
  const nn::Module& network = models::network_of(model);
  if (!arguments.json) return print(nn::summary(network));
  Header header;
  for (const auto& [name, x] : network.state_dict(false))
    header.entries.push_back({name, {x.dtype(), x.sizes()}, 0, x.nbytes()});
  print(as_json(models::kKinds[model.index()].name, header));
}

int run_inspect(const Arguments& arguments) {
  const std::string& path = arguments.model;
  std::error_code unreadable;
  if (!std::filesystem::is_directory(path, unreadable) && (exists(path) || path.ends_with(".safetensors"))) {
    print_file("file", path, arguments);
    return kSuccess;
  }
  ProgressDisplay display;
  hub::Repository repository(path, display.hub_options());
  const bool has_config = repository.optional_file(kConfigFile).has_value();
  if (!has_config && repository.optional_file(kAdapterConfigFile)) {
    print_file("adapter", repository.file(kAdapterWeightsFile), arguments);
  } else if (!has_config && repository.optional_file(kWeightsFile)) {
    print_file("file", repository.file(kWeightsFile), arguments);
  } else {
    print_model(models::load_any(repository, {}), arguments);
  }
  return kSuccess;
}

}  // namespace

void declare_inspect(Command& parent, Arguments& arguments) {
  Command& command =
      parent.add_command("inspect", "List a model's modules, or the tensors of a safetensors file", run_inspect);
  command.add_path("MODEL", "", "A model's or an adapter's folder or Hugging Face id, or a safetensors file",
                   arguments.model);
  add_json_flag(command, arguments);
}

}  // namespace wick::cli
