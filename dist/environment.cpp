// Reads a rank's place in its job from the variables that launchers set.
#include <charconv>
#include <cstdlib>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/dist/process_group.h"

namespace wick::dist {
namespace {

struct Launcher {
  const char* rank;
  const char* world_size;
  const char* local_rank;
  const char* local_world_size;
  const char* job_id;
};

// The first whose rank and size are set counts, so a launcher that runs inside another comes before it.
constexpr Launcher kLaunchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE", "SLURM_JOB_ID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE", "SLURM_JOB_ID"}};

std::string_view text_of(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

template <class Number>
void read(const char* name, Number& number) {
  const std::string_view text = text_of(name);
  if (text.empty()) return;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !(number >= 0))
    fail(name, "expected a number from 0 on, got ", quote(text));
}

const Launcher* find_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    // The script of sbatch has the job's size too, but runs once.
    if (&launcher == std::end(kLaunchers) - 1 && text_of("ENVIRONMENT") == "BATCH") break;
    if (!text_of(launcher.rank).empty() && !text_of(launcher.world_size).empty()) return &launcher;
  }
  // Each rank would otherwise take itself for the whole job.
  if (!text_of("WORLD_SIZE").empty() && text_of("WORLD_SIZE") != "1") fail("WORLD_SIZE", "it is set, but RANK is not");
  return nullptr;
}

}  // namespace

GroupOptions GroupOptions::from_environment() {
  GroupOptions options;
  const Launcher* launcher = find_launcher();
  if (launcher == nullptr) return options;
  read(launcher->rank, options.rank);
  read(launcher->world_size, options.world_size);
  if (options.world_size == 1) return options;
  options.job_id = text_of(launcher->job_id);
  read(launcher->local_rank, options.local_rank);
  // Slurm can give a list, such as "2(x3),1", which does not say how many this host has.
  if (text_of(launcher->local_world_size).find_first_of("(,") == std::string_view::npos)
    read(launcher->local_world_size, options.local_world_size);
  read("MASTER_PORT", options.master_port);
  read("WICK_DIST_TIMEOUT", options.timeout_seconds);
  options.folder = text_of("WICK_DIST_FOLDER");
  if (!text_of("MASTER_ADDR").empty()) options.master_address = text_of("MASTER_ADDR");
  // torchrun listens on that port itself.
  if (text_of("TORCHELASTIC_USE_AGENT_STORE") == "True" && options.master_port < UINT16_MAX) ++options.master_port;
  return options;
}

}  // namespace wick::dist
