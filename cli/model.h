// Opens the MODEL of `wick eval` and `wick predict`, whichever kind it is.
#pragma once

#include "cli/commands.h"
#include "models/any_model.h"

namespace wick::cli {

using Model = models::AnyModel;

// Downloads it if need be, and applies --labels. A flag that is meant for another kind of model is a UsageError,
// unless there are others beside this one.
Model open_model(const Arguments& arguments, bool is_alone = true);

// The same for a command that needs a language model. It applies --weights and --adapter.
models::LanguageModel open_language_model(const Arguments& arguments);

// The names in a --labels file. One too many, such as a header, would shift them all, so there must be `count`.
std::vector<std::string> read_names(const std::string& path, size_t count);

}  // namespace wick::cli
