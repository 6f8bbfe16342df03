// Stops some work at any moment, to show its folder as a kill would leave it, or to change the folder under it.
#pragma once

#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

inline constexpr int kUntraceable = 3;

// Starts `work` in a child that waits for its tracer. It exits with 0, with 1 if `work` throws, or with kUntraceable.
inline pid_t start_traced(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(kUntraceable);
  raise(SIGSTOP);
  try {
    work();
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

// Lets a stopped child run up to the start or the end of a system call.
inline void step_traced(pid_t child, int status) {
  const bool has_crashed = (WSTOPSIG(status) & 0x7f) != SIGTRAP && WSTOPSIG(status) != SIGSTOP;
  if (has_crashed) kill(child, SIGKILL);
  ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
}

// Runs `work`, which must not throw, once for each of the first ten files that it opens. `prepare` comes before each
// run, and `disturb` just before that file is opened. The test is skipped where a child cannot be traced.
inline void before_every_open(const std::function<void()>& prepare, const std::function<void()>& work,
                              const std::function<void()>& disturb) {
  for (int moment = 0; moment < 10; ++moment) {
    prepare();
    const pid_t child = start_traced(work);
    int opened = 0;
    int status = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
      __ptrace_syscall_info call{};
      ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD);
      ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
      if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_openat && opened++ == moment) disturb();
      step_traced(child, status);
    }
    REQUIRE(WIFEXITED(status));
    if (WEXITSTATUS(status) == kUntraceable) return skip("a child process cannot be traced here");
    CHECK_MESSAGE(WEXITSTATUS(status) == 0, "moment ", moment);
    REQUIRE(opened >= 2);
    if (opened <= moment) return;
  }
}

// Runs `work` in a child that stops at each system call. Whenever a name in `folder` has changed, `look` gets a copy of
// the folder. The test is skipped where a child cannot be traced.
inline void at_every_moment(const std::string& folder, const std::function<void()>& work,
                            const std::function<void(const TempDir&)>& look) {
  namespace fs = std::filesystem;
  const pid_t child = start_traced(work);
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
    step_traced(child, status);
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
