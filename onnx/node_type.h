// Asks what kind of operator a node is.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "onnx/graph.h"

namespace wick::onnx {

// Takes a list in braces, or an array of names.
template <class Types = std::initializer_list<std::string_view>>
bool is_one_of(const Node& node, const Types& types) {
  return std::ranges::count(types, std::string_view(node.type)) > 0;
}

}  // namespace wick::onnx
