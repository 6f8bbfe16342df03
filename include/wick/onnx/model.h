// An ONNX file as a module. docs/onnx.md shows how to run one, and docs/onnx-training.md how to train it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wick/nn/module.h"
#include "wick/onnx/summary.h"
#include "wick/onnx/tuning.h"

namespace wick::onnx {

struct Operator;
struct Program;
class Engine;

/// The options of Model::load().
struct Options {
  Device device{};       ///< Where the model runs. Inputs are moved there, and outputs lie there.
  bool optimize = true;  ///< Whether inference follows a plan. Without one, each node runs as the file has it.
  bool winograd = true;  ///< Whether the plan may use Winograd's algorithm in wide layers: see WinogradGuard.
};

/// A graph that runs on wick's ops. Threads may call run() at once.
class Model : public nn::Layer {
 public:
  /// Opens a file. Throws if it needs anything that wick lacks, and lists all of that. The file stays open, and weights
  /// are read when they are first needed: it may be removed or replaced, but not written to.
  static Model load(const std::string& path, const Options& options = {});
  /// The same with only some of the operators of operators.h, so that the program links no others.
  static Model load_with_operators(const std::string& path, const std::vector<const Operator*>& operators,
                                   const Options& options = {});
  /// Opens a file's bytes, which it copies. They cannot refer to external data.
  static Model from_bytes(std::string_view bytes, const Options& options = {});

  /// Takes the other's graph and weights.
  Model(Model&& other) noexcept(false);
  ~Model() override;

  /// What the graph takes and gives, in the file's order.
  /// @{
  const std::vector<TensorSpec>& inputs() const;
  const std::vector<TensorSpec>& outputs() const;
  /// @}
  /// What its file holds.
  Summary summary() const;
  /// Whether it is shown that no row of a batch affects another, so that requests may be joined. It runs the graph five
  /// times on the CPU, with a copy of the weights.
  bool has_independent_rows() const;

  /// Runs the graph on inputs by name, and gives all outputs by name.
  NamedTensors run(const NamedTensors& inputs) const;
  /// The same in the order of inputs() and outputs(). A tensor that `outputs` holds from the last call is written to
  /// again if it fits and nothing else refers to it, so a steady loop allocates nothing.
  void run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;
  /// For a graph with one input: its first output.
  Tensor forward(const Tensor& input) override;

  /// Makes weights parameters, of which a model has none until then. It works once, and not while another thread uses
  /// the model. The plan goes, and each node then runs as the file has it, so every run sees the latest values.
  void tune(const Tuning& tuning = {});
  /// After tune(): the first output as cross_entropy() takes it. A final Softmax, LogSoftmax or Sigmoid is left out,
  /// and where the graph shows which axis has the classes, that becomes axis 1.
  Tensor logits(const std::vector<Tensor>& inputs) const;
  /// Writes the file again with the present weights, into which adapters are merged. External data moves into it, or
  /// past 2 GiB to PATH.data. What is at `path` is replaced in one step, and may be the model's own file.
  void save(const std::string& path) const;

 private:
  Model(Program program, const Options& options);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wick::onnx
