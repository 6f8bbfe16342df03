// Turns weights of a program into parameters, and keeps the list of what must change in its file for them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "onnx/file/writer.h"
#include "onnx/training/reads.h"

namespace wick::onnx {

// A program that is ready to train.
struct Edited {
  Program program;
  std::map<ValueId, Tensor> bound;
  std::vector<std::pair<std::string, Tensor>> parameters;
  Edits edits;  // their contents refer to the parameters
};

class Editor {
 public:
  Editor(Program program, Device device);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  Program& program() { return done_.program; }
  const Program& program() const { return done_.program; }
  Edits& edits() { return done_.edits; }
  // Null for a value that is no weight, or that has been changed.
  const Weight* weight(ValueId id) const;
  bool learns(ValueId id) const { return parameters_.contains(id); }
  // All but those that take only its shape.
  std::vector<Read> reads(ValueId id) const;

  // A weight that only `readers` read, all of which read `id` now: that one, or a copy if it has others. It gives
  // kNoValue if a copy is needed, and one of them lies in a function.
  ValueId separate(ValueId id, const std::vector<Read>& readers);
  // Makes such a weight a parameter, with its own values or with others of any shape.
  void learn(ValueId id, Tensor values = {});
  // Gives such a weight other constant values.
  void replace(ValueId id, const Tensor& values);
  // Has such a weight saved with the values that `content` gives then.
  void save_as(ValueId id, Content content);
  // A parameter that is not in the file. Nodes read it as `dtype`.
  std::pair<ValueId, Tensor> add_parameter(const std::string& name, const Tensor& values, DType dtype);
  // Nodes that are not in the file. Until finish(), none moves.
  void insert_after(const Node& node, Node next) { inserted_[&node].push_back(std::move(next)); }

  Edited finish() &&;

 private:
  // An Identity node that has become a weight.
  struct Alias {
    ValueId origin;
    int64_t place;
  };

  void merge_inlined_constants();
  void resolve_aliases();
  Tensor bind(ValueId id, const Tensor& values, DType dtype);
  void splice(Graph& graph);

  Edited done_;
  Device device_;
  Reads reads_;
  std::set<std::string> names_;
  std::map<ValueId, Alias> aliases_;
  std::set<ValueId> copies_;
  std::map<ValueId, Content> contents_;
  std::map<ValueId, Tensor> parameters_;
  std::vector<Node> casts_;
  std::map<const Node*, std::vector<Node>> inserted_;
};

}  // namespace wick::onnx
