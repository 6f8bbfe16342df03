// `wick train onnx`.
#include "cli/flags.h"
#include "cli/onnx.h"
#include "cli/training.h"

namespace wick::cli {
namespace {

int run_train_onnx(const Arguments& arguments) {
  train::OnnxOptions options = arguments.onnx;
  options.model = find_onnx_file(options.model).value_or(options.model);
  if (arguments.fit.out.ends_with(".onnx"))
    throw UsageError("--out is a folder, which gets model.onnx and a checkpoint");
  if ((options.rank || options.alpha) && options.tune.value_or(onnx::Tune::kLora) != onnx::Tune::kLora)
    throw UsageError("--rank and --alpha are only for --tune lora");
  if (options.targets && options.tune == onnx::Tune::kHead) throw UsageError("--tune head takes no --targets");
  const train::TensorSet train = train::TensorSet::open(arguments.data_path);
  std::optional<train::TensorSet> dev;
  if (!arguments.dev_path.empty()) dev = train::TensorSet::open(arguments.dev_path);
  const auto fit = [&](const train::FitOptions& shared, ProgressDisplay& /*display*/) {
    return train::fit_onnx(train, dev, shared, options);
  };
  return run_training(arguments, fit, options.loss == train::Loss::kMse ? Score::kMse : Score::kAccuracy);
}

}  // namespace

void declare_train_onnx(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("onnx", "Fine-tune an ONNX file on tensors", run_train_onnx);
  train::OnnxOptions& options = arguments.onnx;
  command.add_path("--model", "FILE", "The ONNX file to start from", options.model);
  command.add_path(
      "--data", "FILE",
      R"(A safetensors file with the model's inputs by name and "target", an example for each first index)",
      arguments.data_path);
  command.add(
      "--loss", "NAME", "cross-entropy or mse, between the first output and the target",
      [&](Text text) {
        options.loss = static_cast<train::Loss>(parse_choice(text, {"cross-entropy", "mse"}));
      },
      Occurs::kOnce);
  command.add_optional_path("--dev", "FILE", "Held-out data, which chooses the best model; by default part of --data",
                            arguments.dev_path);
  add_training_flags(command, arguments.fit);
  command.add_count("--classes", "Replace the last layer by a new one with so many outputs", options.classes);
  command.add("--tune", "NAME", "What learns: all weights (the default), the head alone, or lora adapters",
              [&](Text text) {
                options.tune = static_cast<onnx::Tune>(parse_choice(text, {"all", "head", "lora"}));
              });
  command.add("--targets", "PATTERNS", "Only the weights or nodes of these names, with commas; * stands for anything",
              [&](Text text) { options.targets = text; });
  command.add_count("--rank", "For lora, which it implies: the adapters' rank, 8 by default", options.rank);
  command.add("--alpha", "A", "Likewise: they count alpha / rank times; twice the rank by default",
              [&](Text text) { options.alpha = parse_positive(text); });
  command.add("--holdout", "SHARE", "With no --dev, the share of --data to score on: 0.1, from 100 examples on",
              [&](Text text) { options.holdout = parse_share(text); });
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
