// Repeats one thread's random draws. Rewinding the generator would not do, since other threads may draw from it too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace wick {

// While it lives, this thread's draws are added to `draws`. With `again` they come from there, and no generator moves.
struct DrawLog {
  DrawLog(std::vector<uint64_t>& noted, bool is_again) : draws(noted), again(is_again) {}
  ~DrawLog() { innermost = outer; }
  DrawLog(const DrawLog&) = delete;
  DrawLog& operator=(const DrawLog&) = delete;

  static inline thread_local DrawLog* innermost = nullptr;

  std::vector<uint64_t>& draws;
  bool again;
  size_t repeated = 0;  // which is past the end of `draws` if the second run has taken more
  DrawLog* outer = std::exchange(innermost, this);
};

}  // namespace wick
