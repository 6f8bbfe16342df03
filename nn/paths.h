// The dotted names of modules and tensors in a tree.
#pragma once

#include <string>

namespace wick::nn {

inline std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

// The path of the module that holds a module or a tensor.
inline std::string parent_of(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot == std::string::npos ? "" : path.substr(0, dot);
}

inline std::string last_part(const std::string& path) { return path.substr(path.rfind('.') + 1); }

}  // namespace wick::nn
