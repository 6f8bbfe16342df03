// Operators that run subgraphs.
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

Run prepare_if(Setup& node) {
  const auto outputs = static_cast<int64_t>(node.outputs());
  return [yes = node.graph("then_branch", 0, outputs), no = node.graph("else_branch", 0, outputs)](Call& c) {
    std::vector<Value> results = c.run(c.number(0).to<bool>() ? yes : no, {});
    for (size_t i = 0; i < results.size(); ++i) c.set(std::move(results[i]), i);
  };
}

Run prepare_shape(Setup& node) {
  return [start = node.integer("start", 0), end = node.integer("end", kMaxDims)](Call& c) {
    c.set(tensor(c.value(0).tensor.sizes().vec()).slice(0, start, end));
  };
}

void identity(Call& c) { c.set(c.value(0)); }

}  // namespace

WICK_ONNX_OPERATOR(Identity, 1, {1}, plain<identity>);
WICK_ONNX_OPERATOR(If, 1, {1, 1, kMany}, prepare_if);
WICK_ONNX_OPERATOR(Shape, 1, {1}, prepare_shape);

}  // namespace wick::onnx
