// Runs part of a test case in a forked child, which has none of the parent's other threads.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "tests/support/check.h"

#if defined(__SANITIZE_THREAD__) || defined(WICK_TEST_EMULATED)
#define NEEDS_FORK return ::wick::test::skip("neither ThreadSanitizer nor qemu-user can start threads after a fork")
#else
#define NEEDS_FORK
#endif

namespace wick::test {

// Whether `body` gave true there. A child that hangs is ended by an alarm.
inline bool holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(body() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace wick::test
