// Spans. The library's own are in every program that trains, so they are kept apart from the profiler.
#include "runtime/watch.h"
#include "wick/profiler.h"

namespace wick {

ProfileSpan::ProfileSpan(std::string_view name) {
  if (const ProfilerHooks* hooks = profiler_hooks) {
    name_ = name;
    start_ = hooks->now();
  }
}

ProfileSpan::~ProfileSpan() {
  if (const ProfilerHooks* hooks = profiler_hooks; hooks != nullptr && start_ >= 0) hooks->end_span(name_, start_);
}

}  // namespace wick
