// How many CPUs this process can really use.
#pragma once

#include <string>

namespace wick {

// The smaller of `cpus` and the tightest CPU quota of the process's cgroups, rounded down, and at least 1.
// `root` is put before /proc and /sys.
int limit_by_cgroup(int cpus, const std::string& root = "");

// The CPUs of the affinity mask, limited by the cgroup quota.
int usable_cpus();

// This process's part of them, if a launcher has started several ranks on this host.
int share_of_cpus();

}  // namespace wick
