// The folder that holds a model: its file names, and making and probing it with errors that name the path.
#pragma once

#include <string>

namespace wick::models {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";

// The path of `name` inside `folder`.
std::string path_in(const std::string& folder, const std::string& name);
// Whether anything is there.
bool exists(const std::string& path);
// Makes the folder and its parents, unless they exist.
void make_folder(const std::string& folder);
// Throws an error that says what is there instead, unless this is a folder with a config.json.
void check_model_folder(const std::string& folder);

}  // namespace wick::models
