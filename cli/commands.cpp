// The list of commands, in the order of --help.
#include "cli/command.h"

namespace wick::cli {

void declare_commands(Command& wick, Arguments& arguments) {
  declare_info(wick, arguments);
  declare_inspect(wick, arguments);
  Command& train = wick.add_command("train", "Train a model");
  declare_train_inflection(train, arguments);
  declare_train_images(train, arguments);
  declare_train_text(train, arguments);
  declare_train_lora(train, arguments);
  declare_train_onnx(train, arguments);
  declare_export_adapter(wick, arguments);
  declare_eval(wick, arguments);
  declare_predict(wick, arguments);
  declare_embed(wick, arguments);
  declare_rerank(wick, arguments);
  declare_generate(wick, arguments);
  declare_chat(wick, arguments);
  declare_tokenize(wick, arguments);
  declare_quantize(wick, arguments);
  declare_transcribe(wick, arguments);
  declare_run(wick, arguments);
  declare_serve(wick, arguments);
  declare_launch(wick, arguments);
}

}  // namespace wick::cli
