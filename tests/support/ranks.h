// Runs a test case as the ranks of a job, each in a process of its own.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "dist/launch.h"
#include "runtime/file.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/dist.h"

#define NEEDS_GLOO \
  if (!::wick::dist::is_gloo_available()) return ::wick::test::skip("it needs Gloo")

namespace wick::test {

// The test program starts itself again for this one case, and there runs `body`. All ranks get the same new folder.
inline void on_ranks(const std::vector<int>& sizes,
                     const std::function<void(dist::GroupOptions, const std::string& folder)>& body) {
  const auto mark = [](const std::string& folder, int rank) { return folder + "/ran" + std::to_string(rank); };
  if (const char* folder = std::getenv("WICK_TEST_FOLDER")) {
    const dist::GroupOptions options = dist::GroupOptions::from_environment();
    write_file(mark(folder, options.rank), "");
    return body(options, folder);
  }
  std::string name = doctest::getContextOptions()->currentTest->m_name;
  std::replace(name.begin(), name.end(), ',', '?');
  for (const int size : sizes) {
    INFO(size, " ranks");
    const TempDir folder;
    const dist::LocalRanks ranks({"env", "WICK_TEST_FOLDER=" + folder.path(),
                                  std::filesystem::read_symlink("/proc/self/exe"), "--test-case=" + name},
                                 {.processes = size, .folder = folder.path(), .timeout_seconds = 120});
    CHECK(ranks.wait().empty());
    for (int rank = 0; rank < size; ++rank) CHECK(std::filesystem::exists(mark(folder.path(), rank)));
  }
}

// Fails unless all ranks have the same bits.
inline void check_agreement(const dist::ProcessGroup& group, const Tensor& tensor, const char* file = __builtin_FILE(),
                            int line = __builtin_LINE()) {
  const Tensor all = group.all_gather(tensor);
  for (int rank = 0; rank < group.size(); ++rank) check_close(all[rank], tensor, 0, 0, file, line);
}

}  // namespace wick::test
