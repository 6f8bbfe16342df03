// Reading a container's memory limit, from made-up /proc and /sys.
#include "runtime/cgroup.h"

#include <map>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

int64_t memory_with(const std::string& groups, const std::map<std::string, std::string>& files) {
  const TempDir root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text + '\n');
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return usable_memory(root.path());
}

TEST_CASE("the usable memory is the tightest limit of a cgroup and its parents, in either version") {
  const int64_t machine = memory_with("", {});
  CHECK(machine > 1'000'000);
  CHECK(memory_with("0::/", {{"memory.max", "1000"}}) == 1000);
  CHECK(memory_with("0::/", {{"memory.max", "max"}}) == machine);
  CHECK(memory_with("0::/", {{"memory.max", "1000"}, {"memory.high", "900"}}) == 900);
  CHECK(memory_with("0::/a/b", {{"a/b/memory.max", "2000"}, {"a/memory.max", "1000"}, {"c/memory.max", "5"}}) == 1000);
  CHECK(memory_with("0::/a/b", {{"a/b/memory.max", "500"}, {"a/memory.max", "max"}}) == 500);

  const std::string old = "5:cpu,cpuacct:/c\n4:memory:/a/b\n0::/";
  const std::string none = "9223372036854771712";
  CHECK(memory_with(old, {{"memory/a/b/memory.limit_in_bytes", none}, {"memory/c/memory.limit_in_bytes", "5"}}) ==
        machine);
  CHECK(memory_with(old, {{"memory/a/b/memory.limit_in_bytes", none}, {"memory/a/memory.limit_in_bytes", "700"}}) ==
        700);
  // A container sees its own group at the top, and none of its parents.
  CHECK(memory_with(old, {{"memory/memory.limit_in_bytes", "800"}}) == 800);
  CHECK(memory_with(old, {{"memory/memory.stat", "cache 1\nhierarchical_memory_limit 600"}}) == 600);
}

}  // namespace
}  // namespace wick::test
