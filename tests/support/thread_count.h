// Sets the number of threads for a scope.
#pragma once

#include "wick/system.h"

namespace wick::test {

class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ~ThreadCount() { set_num_threads(before_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  int before_ = get_num_threads();
};

}  // namespace wick::test
