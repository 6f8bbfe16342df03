// Reads a rank's place in its job from the variables that launchers set.
#include <charconv>

#include "runtime/fail.h"
#include "runtime/launcher.h"
#include "runtime/quote.h"
#include "wick/dist/process_group.h"

namespace wick::dist {
namespace {

template <class Number>
void read(const char* name, Number& number) {
  const std::string_view text = environment_text(name);
  if (text.empty()) return;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !(number >= 0))
    fail(name, "expected a number from 0 on, got ", quote(text));
}

// Each rank would otherwise take itself for the whole job.
void refuse_size_without_rank(const char* size, const char* rank) {
  if (!environment_text(size).empty() && environment_text(size) != "1") fail(size, "it is set, but ", rank, " is not");
}

}  // namespace

GroupOptions GroupOptions::from_environment() {
  GroupOptions options;
  const Launcher* launcher = find_launcher();
  if (launcher == nullptr) {
    refuse_size_without_rank("WORLD_SIZE", "RANK");
    refuse_size_without_rank("PMI_SIZE", "PMI_RANK");
    refuse_size_without_rank("MPI_LOCALNRANKS", "PMI_RANK");
    return options;
  }
  read(launcher->rank, options.rank);
  read(launcher->world_size, options.world_size);
  if (options.world_size == 1) return options;
  options.job_id = environment_text(launcher->job_id);
  const LocalPlace local = local_place();
  options.local_rank = local.rank;
  options.local_world_size = local.size;
  read(launcher->local_rank, options.local_rank);
  read("MASTER_PORT", options.master_port);
  read("WICK_DIST_TIMEOUT", options.timeout_seconds);
  options.folder = environment_text("WICK_DIST_FOLDER");
  if (!environment_text("MASTER_ADDR").empty()) options.master_address = environment_text("MASTER_ADDR");
  // torchrun listens on that port itself.
  if (environment_text("TORCHELASTIC_USE_AGENT_STORE") == "True" && options.master_port < UINT16_MAX)
    ++options.master_port;
  return options;
}

}  // namespace wick::dist
