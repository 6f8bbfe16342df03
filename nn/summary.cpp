// Lists the module tree as a table.
#include "wick/nn/summary.h"

#include <algorithm>
#include <map>

#include "nn/paths.h"
#include "nn/quantized_weights.h"
#include "runtime/fail.h"
#include "runtime/format.h"
#include "runtime/type_name.h"

namespace wick::nn {
namespace {

// "ModuleList" for wick::nn::ModuleList<wick::nn::Layer>.
std::string type_of(const Module& module) {
  std::string name = type_name(typeid(module));
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

struct Holdings {
  std::string tensors;
  int64_t parameters = 0;  // with those of all modules below
};

}  // namespace

std::string summary(const Module& model) {
  std::map<std::string, Holdings> holdings;
  int64_t trainable = 0;
  int64_t in_buffers = 0;
  int64_t bytes = 0;
  const std::map<std::string, CompactMatrix> quantized = quantized_weights(model);
  for (const auto& [path, parameter] : model.named_parameters()) {
    if (is_format_mark(parameter)) continue;
    const CompactMatrix held = quantized.contains(path) ? quantized.at(path) : CompactMatrix{parameter};
    std::string& text = holdings[parent_of(path)].tensors;
    text += concat(text.empty() ? "" : ", ", last_part(path), " ", held.sizes());
    if (parameter.dtype() != kFloat32)
      text += concat(" ", quantized.contains(path) ? to_string(held.type()) : to_string(parameter.dtype()));
    bytes += parameter.nbytes();
    if (parameter.requires_grad()) trainable += parameter.numel();
    for (std::string at = path; !at.empty();) holdings[at = parent_of(at)].parameters += held.sizes().numel();
  }
  for (const auto& [path, buffer] : model.named_buffers()) {
    in_buffers += buffer.numel();
    bytes += buffer.nbytes();
  }

  TextTable table({"module", "type", "own parameters", "total"}, 3);
  // Listing changes nothing.
  for (const auto& [path, module] : const_cast<Module&>(model).named_modules()) {
    const Holdings& own = holdings[path];
    const std::string indent(path.empty() ? 0 : 2 * (std::count(path.begin(), path.end(), '.') + 1), ' ');
    table.add({path.empty() ? "(model)" : indent + last_part(path), type_of(*module), own.tensors,
               own.parameters > 0 ? grouped(own.parameters) : ""});
  }
  return concat(table.text(), grouped(holdings[""].parameters), " parameters, of which ", grouped(trainable),
                " train; ", grouped(in_buffers), " values in buffers; ", size_text(static_cast<double>(bytes)), "\n");
}

}  // namespace wick::nn
