// Opens the MODEL of `wick eval` and `wick predict`, whichever kind it is.
#pragma once

#include "cli/commands.h"
#include "models/any_model.h"

namespace wick::cli {

using Model = models::AnyModel;

// A model of another kind is a UsageError that names the command for it.
void require_task(hub::Repository& repository, const Arguments& arguments, models::Task task);

// Downloads it if need be, and applies --labels. A flag that is meant for another kind of model is a UsageError,
// unless there are others beside this one.
Model open_model(const Arguments& arguments, bool is_alone = true);

// The same for a command that needs a language model. It applies --weights and --adapter.
models::LanguageModel open_language_model(const Arguments& arguments);

// The same for one that needs a text encoder. It also applies --labels and --max-length.
models::TextEncoder open_text_encoder(const Arguments& arguments);

// A text classifier's examples, by --text-column and --label-column. It prints the notes.
data::LabelledTexts read_examples(const std::string& path, const Arguments& arguments);

// The flags that only text encoders have.
void add_max_length_flag(Command& command, Arguments& arguments);
void add_column_flags(Command& command, Arguments& arguments);

// The names in a --labels file. One too many, such as a header, would shift them all, so there must be `count`.
std::vector<std::string> read_names(const std::string& path, size_t count);

}  // namespace wick::cli
