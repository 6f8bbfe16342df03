// The flags that several commands share.
#pragma once

#include "cli/command.h"
#include "cli/values.h"

namespace wick::cli {

void add_json_flag(Command& command, Arguments& arguments);
// --json, and where and how to compute.
void add_common_flags(Command& command, Arguments& arguments);
void add_profile_flag(Command& command, Arguments& arguments);
// All of the above, and --detect-anomaly: for a command that runs a model on its own thread.
void add_running_flags(Command& command, Arguments& arguments);

void add_training_flags(Command& command, train::FitOptions& options);
// MODEL, --labels and --beam.
void add_model_flags(Command& command, Arguments& arguments);
void add_weights_flag(Command& command, Arguments& arguments);
// --kv-cache and --no-guessing.
void add_decoding_flags(Command& command, Arguments& arguments);
void add_adapter_flag(Command& command, Arguments& arguments);

}  // namespace wick::cli
