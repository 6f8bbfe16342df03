// Reads the affinity mask and the cgroup quotas. More threads than the quota allows would be throttled in turn.
#include "runtime/cpu_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "runtime/launcher.h"

namespace wick {
namespace {

// The start of a file, or nothing if it cannot be read.
std::string read_start(const std::string& path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

// Version 2 keeps "quota period" in one file and version 1 in two. No limit is "max" or -1.
long long limit_by_folder(long long cpus, const std::string& folder) {
  std::string text = read_start(folder + "/cpu.max");
  if (text.empty()) text = read_start(folder + "/cpu.cfs_quota_us") + " " + read_start(folder + "/cpu.cfs_period_us");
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
  const std::string lines = read_start(root + "/proc/self/cgroup");
  for (size_t start = 0, end = 0; start < lines.size(); start = end + 1) {
    end = std::min(lines.find('\n', start), lines.size());
    // A line is "id:controllers:path". Version 2 lists no controllers.
    const size_t first = lines.find(':', start);
    const size_t second = first < end ? lines.find(':', first + 1) : end;
    if (second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    // A parent's quota binds its children, and a container sees its own group at the top.
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    std::string path = lines.substr(second + 1, end - second - 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      limit = limit_by_folder(limit, mount + path);
    }
  }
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
