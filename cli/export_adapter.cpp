// `wick export-adapter`.
#include <filesystem>
#include <memory>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

int run_export_adapter(const Arguments& arguments, const std::string& out) {
  for (const std::string& input : {arguments.model, arguments.adapter}) {
    if (std::error_code missing; std::filesystem::equivalent(input, out, missing))
      throw UsageError(concat("--out would replace ", printable(input), ", which is being read"));
  }
  const models::LanguageModel model = open_language_model(arguments);
  if (model.adapters().active().empty())
    throw UsageError(concat(printable(arguments.model), " is no adapter: name one with --adapter"));
  model.save_adapter(model.adapters().active(), out);
  print(arguments.json ? Json::object({{"adapter", out}}).line() : concat("adapter: ", as_text(out), "\n"));
  return kSuccess;
}

}  // namespace

void declare_export_adapter(Command& parent, Arguments& arguments) {
  const auto out = std::make_shared<std::string>();
  Command& command =
      parent.add_command("export-adapter", "Write a LoRA adapter as GGUF for llama.cpp, or back for PEFT",
                         [out](const Arguments& given) { return run_export_adapter(given, *out); });
  command.add_path("MODEL", "", "An adapter's folder or id; or with --adapter, its base", arguments.model);
  add_adapter_flag(command, arguments);
  command.add_path("--out", "PATH", "A file that ends in .gguf, or else a folder for PEFT's files", *out);
  add_common_flags(command, arguments);
}

}  // namespace wick::cli
