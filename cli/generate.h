// What `wick generate` and `wick chat` share.
#pragma once

#include "cli/command.h"

namespace wick::cli {

using Fields = std::vector<std::pair<std::string, Json>>;

// Those for sampling, --stop, --ignore-eos, --adapter, --weights and the common ones.
void add_generation_flags(Command& command, Arguments& arguments);
// What those flags ask for.
models::GenerateOptions generation_options(const Arguments& arguments);

// For --json.
Fields fields_of(const models::Completion& completion);
// Says so if the text was cut off by the end of the context, and gives whether it was.
bool note_full_context(const models::Completion& completion, int64_t max_tokens, const models::LanguageModel& model);

}  // namespace wick::cli
