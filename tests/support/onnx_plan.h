// Shows what the inference plan makes of a graph, and checks that the results stay.
#pragma once

#include <string>
#include <vector>

#include "tests/support/onnx_builder.h"

namespace wick::test {

class PlannedGraph : public OnnxGraph {
 public:
  // An input that will have these values.
  std::string fed(const Tensor& values);
  std::string number(double value);
  std::string integers(const std::vector<int64_t>& values);

  // Makes `results` the outputs, and fails unless they are the same with and without the rewrites. Gives the types of
  // the nodes that are left, as "If(FusedConv|Relu) Add". A fused node that declined its inputs has a "?" after it.
  std::string plan(const Names& results, int opset = 21, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE());

 private:
  std::vector<Tensor> inputs_;
};

}  // namespace wick::test
