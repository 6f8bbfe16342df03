// Declares the flags that several commands share.
#include "cli/flags.h"

#include "wick/cuda.h"
#include "wick/system.h"

namespace wick::cli {

void add_json_flag(Command& command, Arguments& arguments) {
  command.add_switch("--json", "Print the result as one JSON object", arguments.json);
}

void add_common_flags(Command& command, Arguments& arguments) {
  command.add("--device", "NAME", "cpu (the default), cuda or cuda:N", [&](Text text) {
    arguments.device = text;
    arguments.names_gpu = text.find(':') != std::string::npos;
  });
  command.add("--threads", "N", "Threads to compute on; by default, the CPUs that wick may use",
              [](Text text) { set_num_threads(static_cast<int>(parse_count(text, 1, 1024))); });
  command.add("--memory-limit", "SIZE", "The most memory for tensors, such as 512M; training adapts to it",
              [&](Text text) { arguments.memory_limit = parse_bytes(text); });
  command.add("--kernels", "VARIANT", "Prefer one of the kernel variants that `wick info` lists", [](Text text) {
    std::vector<std::string> names = kernel_variants();
    if (std::find(names.begin(), names.end(), text) == names.end() && cuda::is_available()) {
      for (Text name : kernel_variants(kCUDA)) names.push_back(name);
    }
    parse_choice(text, names);
    set_kernel_variant(text);
  });
  add_json_flag(command, arguments);
}

void add_profile_flag(Command& command, Arguments& arguments) {
  command.add_optional_path("--profile", "FILE", "Print the time of each op, and write a trace for Perfetto",
                            arguments.profile_path);
}

void add_running_flags(Command& command, Arguments& arguments) {
  add_common_flags(command, arguments);
  add_profile_flag(command, arguments);
  command.add_switch("--detect-anomaly", "Stop at the first op that gives NaN, and name it; slow",
                     arguments.detect_anomaly);
}

void add_training_flags(Command& command, train::FitOptions& options) {
  train::Recipe& recipe = options.recipe;
  command.add_path("--out", "DIR", "The folder for the model and its checkpoint", options.out);
  command.add_count("--epochs", "Passes over the data", recipe.epochs);
  command.add_count("--max-steps", "The length of the run in steps or, with --epochs, an early stop", recipe.max_steps);
  command.add_count("--batch-size", "Examples in a batch", recipe.batch_size);
  command.add_count("--accumulate", "Batches whose gradients make one step", recipe.accumulate);
  command.add_count("--eval-every", "Epochs between evaluations", recipe.eval_every);
  command.add("--lr", "RATE", "The highest learning rate", [&](Text text) { recipe.lr = parse_positive(text); });
  command.add("--warmup", "SHARE", "The share of the steps in which the rate rises",
              [&](Text text) { recipe.warmup = parse_share(text); });
  command.add("--average", "SHARE", "Keep a running average of the weights, over this share of the steps so far",
              [&](Text text) { recipe.average = parse_share(text); });
  command.add("--seed", "N", "Decides the first weights, the order of the data, dropout and augmentation",
              [&](Text text) { recipe.seed = parse_seed(text); });
  command.add("--precision", "NAME", "fp32 (the default), fp16 or bf16", [&](Text text) {
    constexpr DType kTypes[] = {kFloat32, kFloat16, kBFloat16};
    recipe.precision = kTypes[parse_choice(text, {"fp32", "fp16", "bf16"})];
  });
  command.add_switch("--resume", "Continue the run in --out; flags that are left out keep their values",
                     options.resume);
  command.add_switch("--overwrite", "Replace the run or model in --out, once this run has finished", options.overwrite);
}

void add_model_flags(Command& command, Arguments& arguments) {
  command.add_path("MODEL", "", "A model's folder or GGUF file, or a Hugging Face id such as timm/resnet18.a1_in1k",
                   arguments.model);
  command.add_optional_path("--labels", "FILE", "The names of the classes, one on each line", arguments.labels_path);
  command.add("--beam", "N",
              "For inflection: the width of the beam; by default 4 if the model copies, and else 1, which is greedy",
              [&](Text text) { arguments.decode.beam_size = parse_count(text, 1, 256); });
}

void add_weights_flag(Command& command, Arguments& arguments) {
  command.add(
      "--weights", "NAME",
      "Hold the matrices of a text model, a speech model or a ViT as f32, f16, bf16, int8 or a block format such as "
      "q4_k, not as in its file",
      [&](Text text) { arguments.weights = parse_weight_type(text); });
}

void add_decoding_flags(Command& command, Arguments& arguments) {
  command.add("--kv-cache", "NAME", "Hold keys and values as f16 or f32; by default f16 if the matrices are quantized",
              [&](Text text) {
                arguments.kv_cache = parse_choice(text, {"f16", "f32"}) == 0 ? kFloat16 : kFloat32;
              });
  command.add_switch("--no-guessing", "Never guess tokens ahead from the text so far; only the speed changes",
                     [&] { arguments.generate.guess_ahead = arguments.language.guess_ahead = false; });
}

void add_adapter_flag(Command& command, Arguments& arguments) {
  command.add_optional_path("--adapter", "PATH",
                            "A LoRA adapter: a folder or Hugging Face id of PEFT's, or a GGUF file", arguments.adapter);
}

}  // namespace wick::cli
