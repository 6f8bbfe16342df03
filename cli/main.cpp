// The wick command: what all commands share around their work, and the exit code for each outcome.
#include <filesystem>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "formats/folder.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/profiler/recording.h"
#include "runtime/quote.h"
#include "wick/modes.h"
#include "wick/profiler.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

// It is easy to forget the FILE of --profile, which then takes the next argument.
void refuse_to_replace(const std::string& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return;
  // Other programs write traces too, but name their process otherwise.
  const std::string start = InputFile(path).bytes(0, 128);
  if (start.empty() || (start.starts_with(kTraceOpening) && start.find(R"({"name":"wick"})") != std::string::npos))
    return;
  fail(printable(path), "--profile replaces only a trace of wick's, and this file is something else");
}

// A command that fails leaves its profile too.
int run_profiled(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments;
  const int rank = arguments.fit.group ? arguments.fit.group->rank() : 0;
  const std::string path = rank == 0 ? arguments.profile_path : concat(arguments.profile_path, ".rank", rank);
  // Before the work, which may take hours.
  refuse_to_replace(path);
  if (const std::string folder = std::filesystem::path(path).parent_path(); !folder.empty()) make_folder(folder);
  { const AtomicFile trial(path); }

  Profiler profiler;
  const auto finish = [&] {
    profiler.stop();
    if (invocation.name == "wick run") print_status(profiler.span_table());  // of the graph's nodes
    print_status(profiler.table());
    refuse_to_replace(path);
    profiler.save_trace(path);
    print_note(concat("the trace is in ", printable(path), "; ui.perfetto.dev opens it"));
  };
  int status = kFailure;
  try {
    status = invocation.command(arguments);
  } catch (...) {
    try {
      if (!profiler.rows().empty()) finish();
    } catch (const Error& error) {
      print_error(error.what());
    }
    throw;
  }
  finish();
  return status;
}

int run(Invocation& invocation) {
  Arguments& arguments = invocation.arguments;
  if (invocation.trains) join_job(arguments);
  if (arguments.memory_limit) set_memory_limit(*arguments.memory_limit, arguments.device);
  if (arguments.device.is_cuda()) arguments.fit.num_workers = 1;  // the CPU is free to load ahead
  cudnn::set_deterministic(true);                                 // so that a resumed run ends as an unbroken one does
  const AnomalyGuard anomalies(arguments.detect_anomaly);
  return arguments.profile_path.empty() ? invocation.command(arguments) : run_profiled(invocation);
}

}  // namespace
}  // namespace wick::cli

int main(int argc, char** argv) {
  namespace cli = wick::cli;
  cli::report_failed_writes();
  cli::Invocation invocation;
  try {
    cli::parse(argc, argv, invocation);
    return invocation.command == nullptr ? cli::kSuccess : cli::run(invocation);
  } catch (const cli::ReaderGone&) {
    return cli::kSuccess;
  } catch (const cli::UsageError& error) {
    cli::print_error(wick::concat(error.what(), "\nRun `", invocation.name, " --help` for the usage."));
    return cli::kBadUsage;
  } catch (const std::bad_alloc&) {
    cli::print_error("out of memory");
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
  return cli::kFailure;
}
