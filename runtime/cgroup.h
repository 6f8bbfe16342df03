// What the control groups of a container or a service allow this process. `root` is put before /proc and /sys.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick {

// The folders, of version 1 or 2, whose limits of one controller bind the process: its own groups and their parents.
std::vector<std::string> cgroup_folders(const std::string& controller, const std::string& root = "");

// The start of a file of such a folder, or nothing if it cannot be read.
std::string read_cgroup_file(const std::string& path);

// The bytes that the process can have: the machine's memory, or the tightest limit of its groups.
int64_t usable_memory(const std::string& root = "");

}  // namespace wick
