// As in PEFT, A is a layer like the adapted one with `rank` outputs, and B mixes those into its outputs.
#include "onnx/training/adapter.h"

#include <cmath>

#include "onnx/operator.h"
#include "onnx/training/head.h"
#include "wick/factories.h"

namespace wick::onnx {

void add_adapter(Editor& editor, ValueId id, const std::vector<Read>& readers, int64_t rank, double scale) {
  Program& program = editor.program();
  const Weight base = *editor.weight(id);
  const std::string name = program.values[id].name;
  const bool outputs_first = has_outputs_first(editor, *readers.front().node);
  Shape shape = base.shape();
  const int64_t outputs = std::exchange(shape[outputs_first ? 0 : 1], rank);
  const double bound = 1 / std::sqrt(static_cast<double>(base.shape().numel()) / static_cast<double>(outputs));
  const auto a = editor.add_parameter(name + ".lora_A", empty(shape).uniform_(-bound, bound), base.dtype());
  const auto b = editor.add_parameter(name + ".lora_B", zeros({outputs, rank}), base.dtype());

  for (const Read& read : readers) {
    Node& node = *read.node;
    Node down = node;
    down.name += ".lora_A";
    down.inputs = {node.inputs[0], a.first};
    down.outputs = {program.add_value(down.name)};
    Setup setup(program, down);
    down.run = down.op->prepare(setup);

    Node up{.name = node.name + ".lora_B", .type = "LoRA", .outputs = node.outputs};
    node.outputs = {program.add_value(node.name)};
    up.inputs = {node.outputs[0], down.outputs[0], b.first};
    up.run = [scale, axis = node.type == "Conv" ? 1 : -1](Call& c) {
      c.set(c[0] + linear((c[1] * scale).movedim(axis, -1), c[2]).movedim(-1, axis));
    };
    editor.insert_after(node, std::move(down));
    editor.insert_after(node, std::move(up));
  }

  const auto merged = [base, outputs_first, scale, down = a.second, up = b.second] {
    const Tensor scaled = up.detach() * scale;
    const Tensor update = outputs_first ? matmul(scaled, down.detach().flatten(1)).reshape(base.shape())
                                        : matmul(down.detach(), scaled.t());
    return update.cpu().add_(base.read()).to(base.dtype());
  };
  editor.save_as(id, {base.dtype(), base.shape(), merged});
}

}  // namespace wick::onnx
