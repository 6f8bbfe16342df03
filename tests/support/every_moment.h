// Shows a folder as a kill at any moment of some work would leave it.
#pragma once

#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {

// The bytes of the files that a program finds in a folder, without the hidden ones.
inline std::map<std::string, std::string> files_in(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && entry.is_regular_file()) files[name] = read_file(entry.path());
  }
  return files;
}

// Runs `work` in a child that stops at each system call. Whenever a name in `folder` has changed, `look` gets a copy of
// the folder. The test is skipped where a child cannot be traced.
inline void at_every_moment(const std::string& folder, const std::function<void()>& work,
                            const std::function<void(const TempDir&)>& look) {
  namespace fs = std::filesystem;
  constexpr int kUntraceable = 3;
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(kUntraceable);
    raise(SIGSTOP);
    try {
      work();
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int copies = 0;
  int status = 0;
  std::map<std::string, ino_t> before;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    std::map<std::string, ino_t> now;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      struct stat facts {};
      if (lstat(entry.path().c_str(), &facts) == 0) now[entry.path()] = facts.st_ino;
    }
    if (std::exchange(before, now) != now) {
      const TempDir copy;
      fs::copy(folder, copy.path(), fs::copy_options::recursive | fs::copy_options::copy_symlinks);
      INFO("moment ", copies);
      CHECK_NOTHROW(look(copy));
      ++copies;
    }
    const bool has_crashed = WSTOPSIG(status) != SIGTRAP && WSTOPSIG(status) != SIGSTOP;
    if (has_crashed) kill(child, SIGKILL);
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
  }
  REQUIRE(WIFEXITED(status));
  if (WEXITSTATUS(status) == kUntraceable) {
    skip("a child process cannot be traced here");
  } else {
    CHECK(WEXITSTATUS(status) == 0);
    CHECK(copies > 2);
  }
}

}  // namespace wick::test
