// Kahn's topological sort. ONNX asks for sorted nodes, but tools that edit graphs often leave them otherwise.
#include "onnx/file/order.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "runtime/fail.h"

namespace wick::onnx {

void sort_nodes(Graph& graph) {
  const size_t count = graph.nodes.size();
  std::unordered_map<ValueId, size_t> producer;
  for (size_t n = 0; n < count; ++n) {
    for (const ValueId id : graph.nodes[n].outputs) producer[id] = n;
  }
  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> waiting(count);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t n = 0; n < count; ++n) {
    for_each_read(graph.nodes[n], [&](ValueId id) {
      const auto found = producer.find(id);
      if (found == producer.end()) return;
      readers[found->second].push_back(n);
      ++waiting[n];
    });
    if (waiting[n] == 0) ready.push(n);
  }
  std::vector<Node> sorted;
  sorted.reserve(count);
  while (!ready.empty()) {
    const size_t n = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[n]));
    for (const size_t reader : readers[n]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  const auto stuck = std::ranges::find_if(waiting, [](size_t inputs) { return inputs > 0; });
  if (stuck != waiting.end()) {
    throw Error(
        concat("the graph has a cycle, on which the ", describe(graph.nodes[stuck - waiting.begin()]), " waits"));
  }
  graph.nodes = std::move(sorted);
}

}  // namespace wick::onnx
