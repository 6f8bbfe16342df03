// Tells the files of a model, which a new one may replace, from another program's files of the same names.
#pragma once

#include <string>

namespace wick {

inline constexpr const char* kPreprocessorFile = "preprocessor_config.json";
// In a config whose model_type is Transformers', this field says that wick has trained or saved the model.
inline constexpr const char* kTaskField = "wick_task";

// Whose models count. A language model or an adapter may be saved over one of Transformers or PEFT, as they would.
enum class Authors { kWick, kWickOrPeers };

// Whether the file is there, and is part of such a model or adapter.
bool is_model_file(const std::string& folder, const std::string& name, Authors authors);
// Whether the file starts as a safetensors file does. The rest may be damaged.
bool is_safetensors(const std::string& path);

// Throws the error for a file that is in the way.
[[noreturn]] void refuse_to_replace(const std::string& path);

}  // namespace wick
