// A request's body, which counts against the limits on one body and on all that are held.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "serve/metrics.h"
#include "serve/refusal.h"

namespace wick::serve {

class Body {
 public:
  Body(Count& all_bodies, int64_t limit) : all_bodies_(all_bodies), limit_(limit) {}
  ~Body() { all_bodies_ -= counted_; }
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  // Throws a Refusal unless it may grow to this size.
  void make_room(int64_t size) {
    if (size > limit_) refuse(kTooLarge, "the body is over the limit of ", limit_, " bytes");
    if (size <= counted_) return;
    const int64_t before = std::exchange(counted_, size);
    const int64_t held = all_bodies_ += size - before;
    if (size <= kSmallBody) return;
    if (held > kBodiesAtOnce * limit_) refuse(kUnavailable, "the server holds too many large requests");
    // One that outgrows its declared size is not grown step by step, which would hold it twice. Pages cost nothing
    // until they are written.
    if (std::cmp_less(bytes.capacity(), size))
      bytes.reserve(before == 0 ? size : std::min(limit_, std::max(size, kLargeBody)));
  }

  std::string bytes;

 private:
  // All the bodies that are held at once may be so many times the limit of one. Small ones always get in, or a few
  // stalled uploads would shut everyone out.
  static constexpr int64_t kBodiesAtOnce = 8;
  static constexpr int64_t kSmallBody = 64 << 10;
  static constexpr int64_t kLargeBody = 64 << 20;

  Count& all_bodies_;
  int64_t limit_;
  int64_t counted_ = 0;
};

}  // namespace wick::serve
