// `wick train`: runs the loop with a progress display and a stop signal, and prints how it ended.
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "models/json.h"
#include "runtime/fail.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

void print_result(const train::Progress& result, const Arguments& arguments) {
  const MemoryStats memory = memory_stats();
  if (arguments.json) {
    print(Json::object({{"finished", result.step == result.total_steps},
                        {"steps", result.step},
                        {"skipped_steps", result.skipped_steps},
                        {"epochs", result.epoch},
                        {"loss", result.step > 0 ? Json(result.loss) : nullptr},
                        {"examples_per_second", result.examples_per_second},
                        {"best_accuracy", result.best_score ? Json(*result.best_score) : nullptr},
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
    text += concat("\nbest dev accuracy: ", percent(*result.best_score), " at step ", result.best_step);
  if (result.examples_per_second > 0) text += concat("\nspeed: ", fixed(result.examples_per_second, 0), " examples/s");
  print(concat(text, "\npeak tensor memory: ", mebibytes(memory.peak_allocated), " (", mebibytes(memory.peak_reserved),
               " reserved)\nmodel: ", as_text(arguments.fit.out), "\n"));
}

}  // namespace

int run_train_inflection(const Arguments& arguments) {
  const data::Corpus train = data::read_corpus(arguments.train_path);
  const data::Corpus dev = data::read_corpus(arguments.dev_path);

  ProgressDisplay display;
  train::FitOptions options = arguments.fit;
  options.device = arguments.device;
  options.on_progress = [&display](const train::Progress& progress) { display.show(progress); };
  options.on_note = [&display](const std::string& message) { display.note(message); };
  options.should_stop = stop_requested;
  catch_stop_signals();
  const train::Progress result = train::fit_inflection(train, dev, options, arguments.inflection);
  display.erase_bar();

  if (result.step == result.total_steps) {
    print_result(result, arguments);
    return kSuccess;
  }
  print_status(concat("Interrupted after step ", result.step, ". A checkpoint is saved: add --resume to continue.\n"));
  try {
    print_result(result, arguments);
  } catch (const ReaderGone&) {
    // Ctrl-C ends the rest of a pipeline too, and the exit code must still say that the run is unfinished.
  }
  return kFailure;
}

}  // namespace wick::cli
