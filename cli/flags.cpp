// The flags of each command. This is the only file that compiles CLI11.
#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <map>

#include "cli/output.h"
#include "cli/values.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

using Text = const std::string&;

constexpr int64_t kLargestCount = 1'000'000'000;

// CLI11 reads "[a,b]" as a list and "++" as the end of a command. A final zero byte, which no real argument can hold,
// hides them from it.
std::string shielded(Text argument) { return argument.ends_with(']') || argument == "++" ? argument + '\0' : argument; }
std::string unshielded(Text argument) { return argument.substr(0, argument.find('\0')); }

CLI::Option* add(CLI::App& command, Text name, Text value_name, Text help, std::function<void(Text)> take) {
  const auto take_all = [name, take = std::move(take)](const CLI::results_t& values) {
    try {
      for (Text value : values) take(unshielded(value));
    } catch (const Error& error) {
      throw UsageError(name + ": " + error.what());
    }
    return true;
  };
  // A repeated flag overrides the earlier one, so that a command can be changed by adding to it.
  return command.add_option(name, take_all, help)->type_name(value_name)->take_last();
}

CLI::Option* add_optional_path(CLI::App& command, Text name, Text value_name, Text help, std::string& path) {
  const bool is_input = name == "--train" || name == "--data" || name == "--dev" || name == "--adapter";
  const auto take = [&path, name, is_input](Text text) {
    if (is_input && !path.empty() && path != text)
      print_note(name + " takes one path, so " + printable(path) + " is not used");
    if (text.empty()) throw UsageError("the path is empty");
    if (text.starts_with("--")) throw UsageError("a value is missing before " + printable(text));
    path = text;
  };
  CLI::Option* option = add(command, name, value_name, help, take);
  return is_input ? option->take_all() : option;
}

void add_path(CLI::App& command, Text name, Text value_name, Text help, std::string& path) {
  add_optional_path(command, name, value_name, help, path)->required();
}

void add_count(CLI::App& command, Text name, Text help, std::optional<int64_t>& count) {
  add(command, name, "N", help, [&count](Text text) { count = parse_count(text, 1, kLargestCount); });
}

void add_switch(CLI::App& command, Text name, Text help, bool& on) {
  command.add_flag_callback(
      name, [&on] { on = true; }, help);
}

void add_json_flag(CLI::App& command, Arguments& arguments) {
  add_switch(command, "--json", "Print the result as one JSON object", arguments.json);
}

void add_common_flags(CLI::App& command, Arguments& arguments) {
  add(command, "--device", "NAME", "cpu (the default), cuda or cuda:N", [&](Text text) {
    arguments.device = text;
    arguments.names_gpu = text.find(':') != std::string::npos;
  });
  add(command, "--threads", "N", "Threads to compute on; by default, the CPUs that wick may use",
      [](Text text) { set_num_threads(static_cast<int>(parse_count(text, 1, 1024))); });
  add(command, "--memory-limit", "SIZE", "The most memory for tensors, such as 512M; training adapts to it",
      [&](Text text) { arguments.memory_limit = parse_bytes(text); });
  add(command, "--kernels", "VARIANT", "Prefer one of the kernel variants that `wick info` lists", [](Text text) {
    std::vector<std::string> names = kernel_variants();
    if (std::find(names.begin(), names.end(), text) == names.end() && cuda::is_available()) {
      for (Text name : kernel_variants(kCUDA)) names.push_back(name);
    }
    parse_choice(text, names);
    set_kernel_variant(text);
  });
  add_json_flag(command, arguments);
}

void add_training_flags(CLI::App& command, train::FitOptions& options) {
  train::Recipe& recipe = options.recipe;
  add_path(command, "--out", "DIR", "The folder for the model and its checkpoint", options.out);
  add_count(command, "--epochs", "Passes over the data", recipe.epochs);
  add_count(command, "--max-steps", "The length of the run in steps or, with --epochs, an early stop",
            recipe.max_steps);
  add_count(command, "--batch-size", "Examples in a batch", recipe.batch_size);
  add_count(command, "--accumulate", "Batches whose gradients make one step", recipe.accumulate);
  add_count(command, "--eval-every", "Epochs between evaluations", recipe.eval_every);
  add(command, "--lr", "RATE", "The highest learning rate", [&](Text text) { recipe.lr = parse_positive(text); });
  add(command, "--warmup", "SHARE", "The share of the steps in which the rate rises",
      [&](Text text) { recipe.warmup = parse_share(text); });
  add(command, "--seed", "N", "Decides the first weights, the order of the data, dropout and augmentation",
      [&](Text text) { recipe.seed = parse_seed(text); });
  add(command, "--precision", "NAME", "fp32 (the default), fp16 or bf16", [&](Text text) {
    constexpr DType kTypes[] = {kFloat32, kFloat16, kBFloat16};
    recipe.precision = kTypes[parse_choice(text, {"fp32", "fp16", "bf16"})];
  });
  add_switch(command, "--resume", "Continue the run in --out; flags that are left out keep their values",
             options.resume);
  add_switch(command, "--overwrite", "Replace the run or model in --out, once this run has finished",
             options.overwrite);
}

void add_model_flags(CLI::App& command, Arguments& arguments) {
  add_path(command, "MODEL", "", "A model's folder, or a Hugging Face id such as timm/resnet18.a1_in1k",
           arguments.model);
  add_optional_path(command, "--labels", "FILE", "For images: the names of the classes, one on each line",
                    arguments.labels_path);
  add(command, "--beam", "N", "For inflection: search with a beam of this width; 1, the default, is greedy",
      [&](Text text) { arguments.decode.beam_size = parse_count(text, 1, 256); });
}

void add_weights_flag(CLI::App& command, Arguments& arguments) {
  add(command, "--weights", "NAME", "Hold a language model's matrices as f32, f16, bf16 or int8, not as in its file",
      [&](Text text) {
        constexpr DType kTypes[] = {kFloat32, kFloat16, kBFloat16, kInt8};
        arguments.weights = kTypes[parse_choice(text, {"f32", "f16", "bf16", "int8"})];
      });
}

void add_adapter_flag(CLI::App& command, Arguments& arguments) {
  add_optional_path(command, "--adapter", "DIR", "A LoRA adapter in PEFT's format: a folder or a Hugging Face id",
                    arguments.adapter);
}

// A flag that may be repeated, and then adds to a list.
void add_list(CLI::App& command, Text name, Text value_name, Text help, std::vector<std::string>& list) {
  add(command, name, value_name, help, [&list](Text text) { list.push_back(text); })->take_all();
}

void add_generate_flags(CLI::App& command, Arguments& arguments) {
  models::GenerateOptions& options = arguments.generate;
  add_path(command, "MODEL", "", "A model's folder, or a Hugging Face id such as openai-community/gpt2",
           arguments.model);
  add_list(command, "--prompt", "TEXT", "The text to continue; repeat it for a batch", arguments.prompts);
  add_list(command, "--prompt-file", "FILE", "The same from a file; - is standard input", arguments.inputs);
  add(command, "--max-tokens", "N", "The most tokens to add: 128",
      [&](Text text) { options.max_tokens = parse_count(text, 0, kLargestCount); });
  add(command, "--temperature", "T", "0 is greedy, and is the default; with any of the next three the default is 1",
      [&](Text text) { arguments.temperature = parse_number(text, 0, 100); });
  const auto add_for_sampling = [&](Text name, Text value_name, Text help, const std::function<void(Text)>& take) {
    add(command, name, value_name, help, [&arguments, take](Text text) {
      take(text);
      arguments.asks_for_sampling = true;
    });
  };
  add_for_sampling("--top-k", "N", "Draw from the N most likely tokens",
                   [&](Text text) { options.top_k = text == "-1" ? 0 : parse_count(text, 0, kLargestCount); });
  add_for_sampling("--top-p", "P", "Draw from the fewest tokens whose probabilities add up to P",
                   [&](Text text) { options.top_p = parse_number(text, 0, 1); });
  add_for_sampling("--seed", "N", "Decides the draws: 0", [&](Text text) { options.seed = parse_seed(text); });
  add_list(command, "--stop", "TEXT", "End before this text; it may be repeated", options.stop);
  add_switch(command, "--ignore-eos", "Go on after the model's end-of-text token", options.ignore_eos);
  add_adapter_flag(command, arguments);
  add_weights_flag(command, arguments);
}

void add_lora_flags(CLI::App& command, Arguments& arguments) {
  train::LoraOptions& options = arguments.lora;
  add_path(command, "--model", "MODEL", "The base: a folder, or a Hugging Face id such as openai-community/gpt2",
           options.model);
  add_path(command, "--data", "FILE", "Plain text, or JSON Lines with \"text\" or with \"prompt\" and \"completion\"",
           arguments.data_path);
  add_optional_path(command, "--dev", "FILE",
                    "Held-out data, which chooses the best adapter; by default part of --data", arguments.dev_path);
  add_training_flags(command, arguments.fit);
  add_count(command, "--window", "Tokens in each example that text is cut into: 128", arguments.window);
  add_count(command, "--rank", "The adapter's rank: 8", options.rank);
  add(command, "--alpha", "A", "The adapter counts alpha / rank times; twice the rank by default",
      [&](Text text) { options.alpha = parse_positive(text); });
  add(command, "--dropout", "P", "The dropout rate of the adapter's input: 0",
      [&](Text text) { options.dropout = parse_share(text); });
  command.add_flag_callback(
      "--rslora", [&] { options.rslora = true; }, "Divide alpha by the rank's square root");
  add(command, "--targets", "NAMES", "The modules to adapt, with commas, or all-linear; by default PEFT's",
      [&](Text text) { options.targets = {text}; });
  add_weights_flag(command, arguments);
  command.add_flag_callback(
      "--checkpointing", [&] { options.checkpointing = true; },
      "Save memory by running each layer again in the backward pass");
  command.add_flag_callback(
      "--no-checkpointing", [&] { options.checkpointing = false; }, "Turn that off in a resumed run");
}

void add_serve_flags(CLI::App& command, Arguments& arguments) {
  serve::ServerOptions& options = arguments.server;
  const auto add_limit = [&](Text name, Text help, int64_t& limit) {
    add(command, name, "N", help + ": " + std::to_string(limit),
        [&limit](Text text) { limit = parse_count(text, 1, kLargestCount); });
  };
  add(command, "--model", "NAME=MODEL", "One or more models to serve, each under its name",
      [&](Text text) { arguments.inputs.push_back(text); })
      ->take_all()
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  add_optional_path(command, "--adapters", "DIR", "A folder of LoRA adapters, which requests name as their model",
                    arguments.language.adapters);
  add_optional_path(command, "--host", "ADDRESS", "Where to listen: 127.0.0.1; 0.0.0.0 is everywhere", options.host);
  add(command, "--port", "N", "8000; 0 takes any free port",
      [&](Text text) { options.port = static_cast<int>(parse_count(text, 0, 65535)); });
  add(command, "--api-key", "KEY", "What clients must send as their bearer token; by default WICK_API_KEY",
      [&](Text text) {
        if (text.empty()) throw UsageError("the key is empty");
        options.api_key = text;
      });
  add_weights_flag(command, arguments);
  add_limit("--max-adapters", "Adapters that are held at once", arguments.language.max_adapters);
  add_limit("--max-sequences", "Sequences that a language model runs side by side", arguments.language.max_sequences);
  add(command, "--max-cache", "SIZE",
      "Memory for the keys and values of those sequences: 2G, or a quarter of the memory",
      [&](Text text) { arguments.language.max_cache_bytes = parse_bytes(text); });
  add_limit("--max-queue", "Requests that may wait for each model", options.max_queue);
  add_limit("--max-connections", "Connections that may be open", options.max_connections);
  add_limit("--max-elements", "Elements in the tensors of a request", options.max_elements);
  add(command, "--max-body", "SIZE", "The largest request: 64M, or a sixteenth of the memory",
      [&](Text text) { options.max_body_bytes = parse_bytes(text); });
  add(command, "--timeout", "SECONDS", "How long a client may take to send or to read: 30",
      [&](Text text) { options.timeout_seconds = parse_number(text, 0.001, 1e6); });
  add_switch(command, "--verbose", "Log every request, and not only those that fail", arguments.verbose);
}

void add_inflection_flags(CLI::App& command, Arguments& arguments) {
  train::InflectionOptions& options = arguments.inflection;
  add_path(command, "--train", "FILE", "Rows of lemma, form and tags, or a .src file beside its .tgt",
           arguments.train_path);
  add_path(command, "--dev", "FILE", "Held-out examples, which choose the best model", arguments.dev_path);
  add_training_flags(command, arguments.fit);
  add(command, "--preset", "NAME", "small (the default), base or paper", [&](Text text) {
    parse_choice(text, {"small", "base", "paper"});
    options.preset = text;
  });
  add(command, "--dropout", "P", "The dropout rate", [&](Text text) { options.dropout = parse_share(text); });
  add(command, "--label-smoothing", "P", "The share of each target that is spread over all characters",
      [&](Text text) { options.label_smoothing = parse_share(text); });
}

void add_image_flags(CLI::App& command, Arguments& arguments) {
  train::ImageOptions& options = arguments.images;
  add_path(command, "--data", "DIR", "A folder for each class, such folders in train/ and val/, or IDX files",
           arguments.data_path);
  add_optional_path(command, "--dev", "DIR", "Held-out images, which choose the best model", arguments.dev_path);
  add_training_flags(command, arguments.fit);
  add(command, "--model", "MODEL", "Start from this folder or Hugging Face id, not from scratch",
      [&](Text text) { options.model = text; });
  add(command, "--holdout", "SHARE", "With no dev set, the share of each class that makes one: 0.1 of large classes",
      [&](Text text) {
        parse_positive(text);
        options.holdout = parse_share(text);
      });
  add(command, "--image-size", "N", "The side of the network's input; by default the images decide",
      [&](Text text) { options.image_size = parse_count(text, 1, 4096); });
  add(command, "--augment", "NAME", "none, crop or crop-flip; crop by default, below 10,000 images", [&](Text text) {
    parse_choice(text, {"none", "crop", "crop-flip"});
    options.augment = text;
  });
  add_optional_path(command, "--labels", "FILE", "The names of the classes in their order, one on each line",
                    arguments.labels_path);
}

void add_predict_flags(CLI::App& command, Arguments& arguments) {
  add_model_flags(command, arguments);
  add_adapter_flag(command, arguments);
  add(command, "INPUT", "", "Image files; or LEMMA TAGS, or a file of them; - is standard input",
      [&](Text text) { arguments.inputs.push_back(text); })
      ->take_all()
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  add_count(command, "--top", "For images: how many classes to print, 5 by default", arguments.top);
  command.footer(
      "Examples:\n  wick predict timm/resnet18.a1_in1k photo.jpg\n"
      "  wick predict model walk 'V;PST' sing 'V;3;SG;PRS'");
}

void add_launch_flags(CLI::App& command, dist::LaunchOptions& options) {
  const auto add_number = [&](Text name, Text help, int64_t lowest, int64_t highest, auto& number) {
    return add(command, name, "N", help,
               [=, &number](Text text) { number = static_cast<int>(parse_count(text, lowest, highest)); });
  };
  add_number("--nproc", "Ranks to start on this host", 1, 1024, options.processes)->required();
  add_number("--nnodes", "Hosts, each of which starts that many: 1", 1, 65536, options.nodes);
  add_number("--node-rank", "This host's number, from 0", 0, 65535, options.node_rank);
  add_optional_path(command, "--master-addr", "ADDRESS", "That of host 0, where rank 0 listens: 127.0.0.1",
                    options.master_address);
  add_number("--master-port", "Its port: a free one, or with several hosts 29500", 1, 65535, options.master_port);
  add_optional_path(command, "--folder", "DIR",
                    "A shared folder, in which rank 0 tells the others its address and port", options.folder);
  add(command, "--timeout", "SECONDS", "How long a rank waits for the others: 1800",
      [&](Text text) { options.timeout_seconds = parse_number(text, 0.001, 1e6); });
  command.footer("The command follows --:\n  wick launch --nproc 2 -- wick train images --data photos --out model");
}

// The innermost command that was named.
const CLI::App& chosen(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : chosen(*app.get_subcommands().front());
}

std::string full_name(const CLI::App& command) {
  return command.get_parent() == nullptr ? command.get_name()
                                         : full_name(*command.get_parent()) + " " + command.get_name();
}

// CLI11's own message lists them backwards.
std::string unexpected(const CLI::App& app) {
  const std::vector<std::string> words = app.remaining(true);
  const bool wants_name = !chosen(app).get_subcommands({}).empty();
  if (wants_name && !words.empty() && !words.front().starts_with('-'))
    return "there is no command " + quote(unshielded(words.front()));
  return "not expected: " + join(words, " ", [](Text word) { return printable(unshielded(word)); });
}

}  // namespace

void parse(int argc, char** argv, Invocation& invocation) {
  Arguments& arguments = invocation.arguments;
  CLI::App app("Trains and runs neural networks.", "wick");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("wick ") + version(), "Print the version and exit");

  CLI::App& info = *app.add_subcommand("info", "Show the version, the threads, the kernels and the devices");
  CLI::App& inspect = *app.add_subcommand("inspect", "List a model's modules, or the tensors of a safetensors file");
  CLI::App& train = *app.add_subcommand("train", "Train a model")->require_subcommand(0, 1);
  CLI::App& inflection = *train.add_subcommand("inflection", "Learn to inflect words: lemma and tags in, form out");
  CLI::App& images = *train.add_subcommand("images", "Learn to sort images into classes");
  CLI::App& lora = *train.add_subcommand("lora", "Fine-tune a language model by training an adapter for it");
  CLI::App& eval = *app.add_subcommand("eval", "Measure a model's accuracy, or a language model's perplexity");
  CLI::App& predict = *app.add_subcommand("predict", "Run a model on new inputs");
  CLI::App& generate = *app.add_subcommand("generate", "Continue a text with a language model");
  CLI::App& tokenize = *app.add_subcommand("tokenize", "Print the token ids of a text");
  CLI::App& serve = *app.add_subcommand("serve", "Serve models over HTTP to Triton's and OpenAI's clients");
  CLI::App& launch = *app.add_subcommand("launch", "Run a command as several ranks of one job");

  add_launch_flags(launch, arguments.launch);
  add_inflection_flags(inflection, arguments);
  add_image_flags(images, arguments);
  add_model_flags(eval, arguments);
  add_path(eval, "--data", "PATH", "Examples with their right answers, or text", arguments.data_path);
  add_adapter_flag(eval, arguments);
  add_weights_flag(eval, arguments);
  add_count(eval, "--window", "For text: tokens in each piece that it is cut into; the context, up to 1024",
            arguments.window);
  add_predict_flags(predict, arguments);
  add_lora_flags(lora, arguments);
  add_generate_flags(generate, arguments);
  add_serve_flags(serve, arguments);
  add_path(tokenize, "MODEL", "", "A folder or a Hugging Face id that has a tokenizer.json", arguments.model);
  add_optional_path(tokenize, "FILE", "", "UTF-8 text, taken byte for byte; standard input by default",
                    arguments.data_path);
  add_path(inspect, "MODEL", "", "A model's or an adapter's folder or Hugging Face id, or a safetensors file",
           arguments.model);
  add_json_flag(inspect, arguments);
  for (CLI::App* command : {&info, &inflection, &images, &lora, &eval, &predict, &generate, &tokenize, &serve})
    add_common_flags(*command, arguments);
  for (CLI::App* command : {&inflection, &images, &lora, &eval, &predict, &generate, &serve}) {
    add_optional_path(*command, "--profile", "FILE", "Print the time of each op, and write a trace for Perfetto",
                      arguments.profile_path);
    // The server computes on threads of its own.
    if (command != &serve)
      add_switch(*command, "--detect-anomaly", "Stop at the first op that gives NaN, and name it; slow",
                 arguments.detect_anomaly);
  }

  // What follows "launch ... --" is another program's.
  if (argc > 1 && argv[1] == launch.get_name()) {
    char** dashes = std::find(argv, argv + argc, std::string("--"));
    arguments.inputs.assign(std::min(dashes + 1, argv + argc), argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) reversed.push_back(shielded(argv[i]));
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    const CLI::App& command = chosen(app);
    return print(command.help(command.get_parent() == nullptr ? "" : full_name(*command.get_parent())));
  } catch (const CLI::CallForVersion& text) {
    return print(std::string(text.what()) + '\n');
  } catch (const CLI::ParseError& error) {
    invocation.name = full_name(chosen(app));
    if (dynamic_cast<const CLI::ExtrasError*>(&error) == nullptr) throw UsageError(printable(error.what()));
    if (launch.parsed() && arguments.inputs.empty()) throw UsageError("name the command to run after --");
    throw UsageError(unexpected(app));
  } catch (const UsageError&) {
    invocation.name = full_name(chosen(app));
    throw;
  }

  const CLI::App& command = chosen(app);
  invocation.name = full_name(command);
  if (&command == &train) throw UsageError("name the task to train: inflection, images or lora");
  if (&command == &app) {
    throw UsageError("name a command: info, inspect, train, eval, predict, generate, tokenize, serve or launch");
  }
  const std::map<const CLI::App*, int (*)(const Arguments&)> commands = {
      {&info, run_info},           {&inspect, run_inspect},   {&inflection, run_train_inflection},
      {&images, run_train_images}, {&lora, run_train_lora},   {&eval, run_eval},
      {&predict, run_predict},     {&generate, run_generate}, {&tokenize, run_tokenize},
      {&serve, run_serve},         {&launch, run_launch}};
  invocation.command = commands.at(&command);
  invocation.trains = train.parsed();
}

}  // namespace wick::cli
