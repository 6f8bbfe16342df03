// Runs the training loop with a progress display and a stop signal, and prints how it ended.
#include "cli/training.h"

#include "cli/signals.h"
#include "runtime/fail.h"
#include "wick/cuda.h"
#include "wick/json.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

void print_result(const train::Progress& result, const Arguments& arguments, Score kind) {
  const MemoryStats memory = memory_stats(arguments.device);
  if (arguments.json) {
    print(Json::object({{"finished", result.step == result.total_steps},
                        {"steps", result.step},
                        {"skipped_steps", result.skipped_steps},
                        {"epochs", result.epoch},
                        {"loss", result.step > 0 ? Json(result.loss) : nullptr},
                        {"examples_per_second", result.examples_per_second},
                        {concat("best_", name_of(kind)), result.best_score ? Json(*result.best_score) : nullptr},
                        {"best_step", result.best_score ? Json(result.best_step) : nullptr},
                        {"peak_memory_bytes", memory.peak_allocated},
                        {"peak_reserved_bytes", memory.peak_reserved},
                        {"model", arguments.fit.out}})
              .line());
    return;
  }
  std::string text = concat("steps: ", result.step, " of ", result.total_steps);
  if (result.skipped_steps > 0) text += concat(" (", result.skipped_steps, " skipped while the loss scale adapted)");
  if (result.step > 0) text += concat("\nloss: ", fixed(result.loss, 4));
  if (result.best_score)
    text +=
        concat("\nbest dev ", name_of(kind), ": ", score_text(kind, *result.best_score), " at step ", result.best_step);
  if (result.examples_per_second > 0) text += concat("\nspeed: ", rate(result.examples_per_second), " examples/s");
  print(concat(text, "\npeak tensor memory: ", mebibytes(memory.peak_allocated), " (", mebibytes(memory.peak_reserved),
               " reserved)\nmodel: ", as_text(arguments.fit.out), "\n"));
}

}  // namespace

int run_training(const Arguments& arguments, const Fit& fit, Score kind) {
  ProgressDisplay display;
  train::FitOptions options = arguments.fit;
  options.device = arguments.device;
  options.on_progress = [&](const train::Progress& progress) { display.show(progress, kind); };
  options.on_note = [&display](const std::string& message) { display.note(message); };
  if (options.group && options.group->rank() > 0) options.on_note = nullptr;
  options.should_stop = stop_requested;
  catch_stop_signals();
  const train::Progress result = fit(options, display);
  display.erase_bar();

  if (result.step == result.total_steps) {
    print_result(result, arguments, kind);
    return kSuccess;
  }
  print_status(
      result.step == 0 && arguments.fit.overwrite
          ? "Interrupted before the first step.\n"
          : concat("Interrupted after step ", result.step, ". A checkpoint is saved: add --resume to continue.\n"));
  try {
    print_result(result, arguments, kind);
  } catch (const ReaderGone&) {
    // Ctrl-C ends the rest of a pipeline too, and the exit code must still say that the run is unfinished.
  }
  return kFailure;
}

void join_job(Arguments& arguments) {
  dist::GroupOptions options = dist::GroupOptions::from_environment();
  if (options.world_size == 1 && options.rank == 0) return;
  print_as_rank(options.rank);
  if (arguments.data_path == "-")
    throw UsageError("each rank reads the data itself, so --data cannot be standard input");
  options.on_note = print_own_note;
  if (arguments.device.is_cuda() && !arguments.names_gpu) {
    // Some launchers show each rank its own GPU alone.
    arguments.device = {kCUDA, cuda::device_count() == 1 ? 0 : options.local_rank};
  }
  options.device = arguments.device;
  arguments.fit.group.emplace(options);
}

}  // namespace wick::cli
