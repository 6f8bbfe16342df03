// Reads the affinity mask and the cgroup quotas. More threads than the quota allows would be throttled in turn.
#include "runtime/cpu_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "runtime/cgroup.h"
#include "runtime/launcher.h"

namespace wick {
namespace {

// Version 2 keeps "quota period" in one file and version 1 in two. No limit is "max" or -1.
long long limit_by_folder(long long cpus, const std::string& folder) {
  std::string text = read_cgroup_file(folder + "/cpu.max");
  if (text.empty())
    text = read_cgroup_file(folder + "/cpu.cfs_quota_us") + " " + read_cgroup_file(folder + "/cpu.cfs_period_us");
  char* rest = nullptr;
  const long long quota = std::strtoll(text.c_str(), &rest, 10);
  const long long period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? std::min(cpus, quota / period) : cpus;
}

// The CPUs of a process's affinity mask. 0 is this process.
int allowed_cpus([[maybe_unused]] pid_t process) {
#if defined(__linux__)
  cpu_set_t mask;
  if (sched_getaffinity(process, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int limit_by_cgroup(int cpus, const std::string& root) {
  long long limit = cpus;
  for (const std::string& folder : cgroup_folders("cpu", root)) limit = limit_by_folder(limit, folder);
  return static_cast<int>(std::max(limit, 1LL));
}

int usable_cpus() { return limit_by_cgroup(allowed_cpus(0)); }

// A launcher may have bound each rank to its share already, so what is divided is the launcher's own CPUs, or Slurm's.
int share_of_cpus() {
  const int ranks = local_place().size;
  const int own = usable_cpus();
  if (ranks == 1) return own;
  const auto allotted =
      std::clamp<long long>(environment_number("SLURM_CPUS_ON_NODE"), 0, sysconf(_SC_NPROCESSORS_CONF));
  const int all = limit_by_cgroup(std::max({own, allowed_cpus(getppid()), static_cast<int>(allotted)}));
  return std::clamp(all / ranks, 1, own);
}

}  // namespace wick
