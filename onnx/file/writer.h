// Writes a model's file again with some changes. Whatever they do not touch is copied as it is.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "onnx/graph.h"

namespace wick::onnx {

// A tensor that is made only while it is written, so that one at a time is in memory.
struct Content {
  DType dtype = kFloat32;
  Shape shape;
  std::function<Tensor()> values;
};

TensorSpec spec_of(const std::string& name, const Content& content);

// Tensors and nodes go by their `place`.
struct Edits {
  std::map<int64_t, Content> tensors;
  std::map<std::string, Content> initializers;                   // new ones, of the main graph
  std::map<int64_t, std::map<size_t, std::string>> node_inputs;  // the new names of some
  std::set<int64_t> removed_nodes;
  // The main graph's values whose shapes have changed. Without a new spec, the file's note of the old one is dropped.
  std::map<std::string, std::optional<TensorSpec>> shapes;
};

// The most that protobuf allows.
inline constexpr int64_t kMostMessageBytes = (int64_t{1} << 31) - 1;

// `program` is as it was read. External data moves into the file, unless that would then have over `most_bytes`: then
// it goes to PATH.data. The old files are replaced in one step, and may be the program's own.
void write_model(const Program& program, const Edits& edits, const std::string& path,
                 int64_t most_bytes = kMostMessageBytes);

}  // namespace wick::onnx
