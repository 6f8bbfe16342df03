// `wick export-adapter`.
#include <filesystem>
#include <memory>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "formats/folder.h"
#include "formats/gguf/adapter.h"
#include "train/run_record.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

struct Flags {
  std::string out;
  bool overwrite = false;
};

void check_out(const Arguments& arguments, const Flags& flags) {
  const std::string& out = flags.out;
  for (const std::string& input : {arguments.model, arguments.adapter}) {
    if (std::error_code missing; std::filesystem::equivalent(input, out, missing))
      throw UsageError(concat("--out would replace ", printable(input), ", which is being read"));
  }
  if (exists(path_in(out, train::kRecordFile)))
    fail(printable(out), "it holds a training run, whose checkpoint belongs to its own adapter: choose another folder");
  if (flags.overwrite) return;
  if (gguf::is_path_for_file(out) && exists(out))
    fail(printable(out), "it exists: choose another file, or replace it with --overwrite");
  if (exists(path_in(out, kAdapterConfigFile)) || exists(path_in(out, kAdapterWeightsFile)))
    fail(printable(out), "it holds an adapter: choose another folder, or replace it with --overwrite");
}

int run_export_adapter(const Arguments& arguments, const Flags& flags) {
  check_out(arguments, flags);
  const std::string& out = flags.out;
  const models::LanguageModel model = open_language_model(arguments);
  if (model.adapters().active().empty())
    throw UsageError(concat(printable(arguments.model), " is no adapter: name one with --adapter"));
  model.save_adapter(model.adapters().active(), out);
  print(arguments.json ? Json::object({{"adapter", out}}).line() : concat("adapter: ", as_text(out), "\n"));
  return kSuccess;
}

}  // namespace

void declare_export_adapter(Command& parent, Arguments& arguments) {
  const auto flags = std::make_shared<Flags>();
  Command& command =
      parent.add_command("export-adapter", "Write a LoRA adapter as GGUF for llama.cpp, or back for PEFT",
                         [flags](const Arguments& given) { return run_export_adapter(given, *flags); });
  command.add_path("MODEL", "", "An adapter's folder or id; or with --adapter, its base, which may be a GGUF file",
                   arguments.model);
  add_adapter_flag(command, arguments);
  command.add_path("--out", "PATH", "A file that ends in .gguf, or else a folder for PEFT's files", flags->out);
  command.add_switch("--overwrite", "Replace the adapter in --out", flags->overwrite);
  add_common_flags(command, arguments);
}

}  // namespace wick::cli
