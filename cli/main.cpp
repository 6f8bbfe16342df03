// The wick command: what all commands share around their work, and the exit code for each outcome.
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "wick/modes.h"
#include "wick/profiler.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

// A command that fails leaves its profile too.
int run_profiled(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments;
  const int rank = arguments.fit.group ? arguments.fit.group->rank() : 0;
  const std::string path = rank == 0 ? arguments.profile_path : concat(arguments.profile_path, ".rank", rank);
  { const AtomicFile trial(path); }  // before the work, which may take hours

  Profiler profiler;
  const auto finish = [&] {
    profiler.stop();
    print_status(profiler.table());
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
