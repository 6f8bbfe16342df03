// `wick predict`: hands the inputs to whichever kind of model was named.
#include "cli/flags.h"
#include "cli/model.h"

namespace wick::cli {
namespace {

int run_predict(const Arguments& arguments) {
  Model any_model = open_model(arguments);
  std::visit([&](auto& model) { predict(model, arguments); }, any_model);
  return kSuccess;
}

}  // namespace

void declare_predict(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("predict", "Run a model on new inputs", run_predict);
  add_model_flags(command, arguments);
  add_adapter_flag(command, arguments);
  command.add(
      "INPUT", "", "Image files; texts; or LEMMA TAGS, or a file of them; - is standard input",
      [&](Text text) { arguments.inputs.push_back(text); }, Occurs::kInARow);
  command.add_count("--top", "How many classes to print, 5 by default", arguments.top);
  add_max_length_flag(command, arguments);
  add_weights_flag(command, arguments);
  command.footer(
      "Examples:\n  wick predict timm/resnet18.a1_in1k photo.jpg\n"
      "  wick predict dslim/bert-base-NER 'Ada Lovelace lived in London.'\n"
      "  wick predict model walk 'V;PST' sing 'V;3;SG;PRS'");
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
