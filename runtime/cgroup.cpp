// Finds the process's control groups, and reads their memory limits.
#include "runtime/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace wick {

std::string read_cgroup_file(const std::string& path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

std::vector<std::string> cgroup_folders(const std::string& controller, const std::string& root) {
  std::vector<std::string> folders;
  const std::string lines = read_cgroup_file(root + "/proc/self/cgroup");
  for (size_t start = 0, end = 0; start < lines.size(); start = end + 1) {
    end = std::min(lines.find('\n', start), lines.size());
    // A line is "id:controllers:path". Version 2 lists no controllers.
    const size_t first = lines.find(':', start);
    const size_t second = first < end ? lines.find(':', first + 1) : end;
    if (second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;

    // A parent's limit binds its children, and a container sees its own group at the top.
    const std::string mount = root + "/sys/fs/cgroup" + (controllers.empty() ? "" : "/" + controller);
    std::string path = lines.substr(second + 1, end - second - 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      folders.push_back(mount + path);
    }
  }
  return folders;
}

int64_t usable_memory(const std::string& root) {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  // The number after `key`. No limit is "max" in version 2, and a huge number in version 1.
  const auto obey = [&bytes](const std::string& path, const std::string& key) {
    const std::string text = read_cgroup_file(path);
    const size_t at = text.find(key);
    const int64_t limit = at == std::string::npos ? 0 : std::strtoll(text.c_str() + at + key.size(), nullptr, 10);
    if (limit > 0) bytes = std::min(bytes, limit);
  };
  for (const std::string& folder : cgroup_folders("memory", root)) {
    for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) obey(folder + name, "");
    obey(folder + "/memory.stat", "hierarchical_memory_limit ");  // version 1's word on parents that are out of sight
  }
  return bytes;
}

}  // namespace wick
