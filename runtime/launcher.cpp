// The table of launchers, and what their variables say about this host.
#include "runtime/launcher.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

namespace wick {
namespace {

// The first whose rank and size are set counts, so a launcher that runs inside another comes before it.
constexpr Launcher kLaunchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE",
     "SLURM_JOB_ID"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "SLURM_JOB_ID"},
    {"PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", "SLURM_JOB_ID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_JOB_ID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_TASKS_PER_NODE", "SLURM_JOB_ID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE", "SLURM_JOB_ID"}};

// Slurm numbers the steps that no srun has started, such as the shell of salloc, from here on.
constexpr long long kSpecialSteps = 0xFFFFFFF0;

// The script of sbatch and the shell of salloc have a rank and the job's size too, but run once.
bool is_slurm_task() {
  if (!environment_text("SLURM_STEP_ID").empty()) return environment_number("SLURM_STEP_ID") < kSpecialSteps;
  return !environment_text("SLURM_STEP_NUM_TASKS").empty() || environment_text("ENVIRONMENT") != "BATCH";
}

// From a count, or from Slurm's list of the counts of all hosts, such as "2(x3),1". It is 0 if there is none.
long long ranks_on_host(const char* name) {
  const char* list = std::getenv(name);
  if (list == nullptr) return 0;
  for (long long host = environment_number("SLURM_NODEID");;) {
    char* rest = nullptr;
    const long long count = std::strtoll(list, &rest, 10);
    const long long hosts = std::string_view(rest).starts_with("(x") ? std::strtoll(rest + 2, &rest, 10) : 1;
    if (*rest == ')') ++rest;
    if (*rest != ',' || hosts < 1 || host < hosts) return count;
    host -= hosts;
    list = rest + 1;
  }
}

bool meets_on_loopback() {
  const std::string_view address = environment_text("MASTER_ADDR");
  return address.empty() || address == "localhost" || address == "::1" || address.starts_with("127.");
}

}  // namespace

std::string_view environment_text(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

long long environment_number(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
}

const Launcher* find_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    if (std::string_view(launcher.rank) == "SLURM_PROCID" && !is_slurm_task()) break;
    if (!environment_text(launcher.rank).empty() && !environment_text(launcher.world_size).empty()) return &launcher;
  }
  return nullptr;
}

LocalPlace local_place() {
  const Launcher* launcher = find_launcher();
  if (launcher == nullptr) return {};
  const long long rank = environment_number(launcher->rank);
  const long long world_size = std::clamp<long long>(environment_number(launcher->world_size), 1, INT_MAX);
  const auto place = [world_size](long long local_rank, long long size) {
    return LocalPlace{static_cast<int>(std::clamp(local_rank, 0LL, world_size - 1)),
                      static_cast<int>(std::min(size, world_size))};
  };
  // One job may be described twice, as by `srun --mpi=pmi2`, and only once with its hosts.
  for (const Launcher& other : kLaunchers) {
    if (environment_number(other.rank) != rank || environment_number(other.world_size) != world_size) continue;
    if (const long long size = ranks_on_host(other.local_world_size); size > 0) {
      return place(environment_number(other.local_rank), size);
    }
  }
  return meets_on_loopback() ? place(rank, world_size) : LocalPlace();
}

}  // namespace wick
