// `wick serve`: loads the models, and serves them until a signal asks it to stop.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/onnx.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "formats/gguf/file.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

#if WICK_HAS_SERVER

// "NAME=MODEL", or a MODEL alone, which is then named after the last part of its path.
std::pair<std::string, std::string> split_name(std::string argument) {
  std::error_code unknown;
  const bool is_file = std::filesystem::is_regular_file(argument, unknown);
  if (const size_t equals = argument.find('='); equals != std::string::npos && !is_file)
    return {argument.substr(0, equals), argument.substr(equals + 1)};
  while (argument.size() > 1 && argument.ends_with('/')) argument.pop_back();
  std::string name = argument.substr(argument.rfind('/') + 1);
  if (!is_file) name = name.substr(0, name.find('@'));
  if (gguf::has_extension(name) || has_onnx_extension(name)) name = std::filesystem::path(name).stem();
  const auto is_refused = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '_' && letter != '.';
  };
  if (is_file) std::ranges::replace_if(name, is_refused, '-');
  return {name, argument};
}

bool is_loopback(const std::string& host) { return host == "localhost" || host == "::1" || host.starts_with("127."); }

int run_serve(const Arguments& arguments) {
  serve::ServerOptions options = arguments.server;
  if (const char* key = std::getenv("WICK_API_KEY"); key != nullptr && options.api_key.empty()) options.api_key = key;
  options.on_request = [&](int status, const std::string& line) {
    if (status >= 400 || arguments.verbose) print_status(line + '\n');
  };
  serve::Server server(options);
  std::vector<std::string> names;
  bool has_language_model = false;
  bool takes_weights = false;
  for (const std::string& argument : arguments.inputs) {
    Arguments one = arguments;
    std::tie(names.emplace_back(), one.model) = split_name(argument);
    if (const std::optional<std::string> path = find_onnx_file(one.model)) {
      onnx::Model model = onnx::Model::load(*path, {.device = arguments.device});
      server.add(names.back(), serve::deploy(std::move(model), arguments.onnx_serving));
      continue;
    }
    Model any_model = open_model(one, false);
    takes_weights |= models::kKinds[any_model.index()].takes_weights;
    const auto deploy = [&]<class Kind>(Kind& model) {
      if constexpr (std::is_same_v<Kind, models::LanguageModel>) {
        has_language_model = true;
        return serve::deploy(model, arguments.language);
      } else if constexpr (std::is_same_v<Kind, models::Transcriber>) {
        return serve::deploy(model, arguments.speech);
      } else {
        return serve::deploy(std::move(model));
      }
    };
    server.add(names.back(), std::visit(deploy, any_model));
  }
  if (!has_language_model && !arguments.language.adapters.empty())
    throw UsageError("--adapters needs a language model");
  if (!takes_weights && arguments.weights) throw UsageError("--weights has no meaning for any of these models");
  if (!is_loopback(options.host) && options.api_key.empty())
    print_note(concat("whoever can reach ", options.host, " can use the models; --api-key prevents that"));

  catch_stop_signals();
  const int port = server.start();
  const std::string url = concat(
      "http://", options.host.find(':') == std::string::npos ? options.host : "[" + options.host + "]", ":", port);
  print(arguments.json ? Json::object({{"url", url}, {"port", int64_t{port}}, {"models", names}}).line()
                       : concat("serving on ", url, "\n"));
  while (!stop_requested()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  print_status("finishing the running requests\n");
  server.stop();
  return kSuccess;
}
#else
int run_serve(const Arguments& /*arguments*/) { fail("serve", "this wick was built without WICK_SERVE"); }
#endif

}  // namespace

void declare_serve(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("serve", "Serve models over HTTP to Triton's and OpenAI's clients", run_serve);
  serve::ServerOptions& options = arguments.server;
  const auto add_limit = [&](Text name, Text help, int64_t& limit) {
    command.add(name, "N", help + ": " + std::to_string(limit),
                [&limit](Text text) { limit = parse_count(text, 1, kLargestCount); });
  };
  command.add(
      "--model", "NAME=MODEL", "One or more models to serve, each under its name",
      [&](Text text) { arguments.inputs.push_back(text); }, Occurs::kInARow);
  command.add_optional_path("--adapters", "DIR", "A folder of LoRA adapters, which requests name as their model",
                            arguments.language.adapters);
  command.add_optional_path("--host", "ADDRESS", "Where to listen: 127.0.0.1; 0.0.0.0 is everywhere", options.host);
  command.add("--port", "N", "8000; 0 takes any free port",
              [&](Text text) { options.port = static_cast<int>(parse_count(text, 0, 65535)); });
  command.add("--api-key", "KEY", "What clients must send as their bearer token; by default WICK_API_KEY",
              [&](Text text) {
                if (text.empty()) throw UsageError("the key is empty");
                options.api_key = text;
              });
  add_weights_flag(command, arguments);
  add_decoding_flags(command, arguments);
  add_limit("--max-adapters", "Adapters that are held at once", arguments.language.max_adapters);
  add_limit("--max-sequences", "Sequences that a language model runs side by side", arguments.language.max_sequences);
  command.add(
      "--max-cache", "SIZE",
      "Memory for the keys and values of those sequences, and of chats between turns: 2G, or a quarter of the memory",
      [&](Text text) { arguments.language.max_cache_bytes = parse_bytes(text); });
  command.add_switch("--no-prompt-cache", "Keep nothing of a chat between its turns",
                     [&] { arguments.language.keep_caches = false; });
  command.add("--max-batch", "N", "Rows that an ONNX model takes at once: 64; 0 never joins requests",
              [&](Text text) { arguments.onnx_serving.max_batch_size = parse_count(text, 0, kLargestCount); });
  add_limit("--max-queue", "Requests that may wait for each model", options.max_queue);
  add_limit("--max-connections", "Connections that may be open", options.max_connections);
  add_limit("--max-elements", "Elements in the tensors of a request", options.max_elements);
  command.add("--max-body", "SIZE", "The largest request: 64M, or a sixteenth of the memory",
              [&](Text text) { options.max_body_bytes = parse_bytes(text); });
  command.add("--max-seconds", "N", "The longest recording: 3600",
              [&](Text text) { arguments.speech.max_seconds = parse_positive(text); });
  command.add("--timeout", "SECONDS", "How long a client may take to send or to read: 30",
              [&](Text text) { options.timeout_seconds = parse_number(text, 0.001, 1e6); });
  command.add_switch("--verbose", "Log every request, and not only those that fail", arguments.verbose);
  add_common_flags(command, arguments);
  add_profile_flag(command, arguments);
}

}  // namespace wick::cli
