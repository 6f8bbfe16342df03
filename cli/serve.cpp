// `wick serve`: loads the models, and serves them until a signal asks it to stop.
#include <cstdlib>
#include <thread>

#include "cli/model.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "runtime/fail.h"
#include "runtime/json.h"
#include "runtime/quote.h"

namespace wick::cli {

#if WICK_HAS_SERVER
namespace {

// "NAME=MODEL", or a MODEL alone, which is then named after the last part of its path.
std::pair<std::string, std::string> split_name(std::string argument) {
  if (const size_t equals = argument.find('='); equals != std::string::npos)
    return {argument.substr(0, equals), argument.substr(equals + 1)};
  while (argument.size() > 1 && argument.ends_with('/')) argument.pop_back();
  const std::string last = argument.substr(argument.rfind('/') + 1);
  return {last.substr(0, last.find('@')), argument};
}

bool is_loopback(const std::string& host) { return host == "localhost" || host == "::1" || host.starts_with("127."); }

}  // namespace

int run_serve(const Arguments& arguments) {
  serve::ServerOptions options = arguments.server;
  if (const char* key = std::getenv("WICK_API_KEY"); key != nullptr && options.api_key.empty()) options.api_key = key;
  options.on_request = [&](int status, const std::string& line) {
    if (status >= 400 || arguments.verbose) print_status(line + '\n');
  };
  serve::Server server(options);
  std::vector<std::string> names;
  bool has_language_model = false;
  for (const std::string& argument : arguments.inputs) {
    Arguments one = arguments;
    std::tie(names.emplace_back(), one.model) = split_name(argument);
    Model any_model = open_model(one, false);
    const auto deploy = [&]<class Kind>(Kind& model) {
      if constexpr (std::is_same_v<Kind, models::LanguageModel>) {
        has_language_model = true;
        return serve::deploy(model, arguments.language);
      } else {
        return serve::deploy(std::move(model));
      }
    };
    server.add(names.back(), std::visit(deploy, any_model));
  }
  if (!has_language_model && (!arguments.language.adapters.empty() || arguments.weights))
    throw UsageError("--adapters and --weights need a language model");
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

}  // namespace wick::cli
