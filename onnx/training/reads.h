// Who reads each value of a program, and whether a weight in that place is one to learn.
#pragma once

#include <vector>

#include "onnx/graph.h"

namespace wick::onnx {

// What a value is used as, from the least to the most likely to have been learnt.
enum class Use : uint8_t {
  kSetting,  // such as a statistic, a bound, a scale or an exponent
  kOperand,  // of elementwise arithmetic, where a single number or a mask is a constant of the architecture
  kBias,     // added to a product, where a list of one number is a weight too
  kWeight,
  kShapeOnly,
};

struct Read {
  Node* node = nullptr;  // null for an output of a graph
  size_t input = 0;
  Use use = Use::kSetting;

  // Whether the file can be changed to give the node another value.
  bool is_movable() const { return node != nullptr && node->place >= 0; }
};

// By value, in the order of the nodes. They point into the program, whose nodes must then stay where they are.
using Reads = std::vector<std::vector<Read>>;
Reads find_reads(Program& program);

}  // namespace wick::onnx
