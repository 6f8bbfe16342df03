// What an ONNX file holds and needs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "wick/onnx/spec.h"

namespace wick::onnx {

/// The facts of a file, with its subgraphs counted and its functions inlined.
struct Summary {
  std::string producer;                         ///< The program that wrote it.
  int64_t opset = 0;                            ///< The version of ONNX's own operators.
  std::map<std::string, std::string> metadata;  ///< Its free-form text.
  std::vector<TensorSpec> inputs;               ///< Those of a type that wick has.
  std::vector<TensorSpec> outputs;              ///< Likewise.
  std::map<std::string, int64_t> operators;     ///< The number of nodes of each type.
  int64_t weight_values = 0;                    ///< In initializers and Constant nodes.
  int64_t weight_bytes = 0;                     ///< The size of those.
  std::map<std::string, int64_t> unsupported;   ///< What wick lacks, and how often. It opens only if this is empty.
};

/// Reads a file without its weights. Throws only if it is damaged or past a limit.
Summary summarize(const std::string& path);

}  // namespace wick::onnx
