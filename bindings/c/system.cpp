// The C API's settings: the seed, threads and memory.
#include "wick/system.h"

#include "bindings/c/call.h"
#include "wick/host.h"
#include "wick/random.h"

using namespace wick;
using namespace wick::c;

const char* wick_version() { return version(); }

void wick_manual_seed(uint64_t seed) { manual_seed(seed); }

wick_status wick_get_num_threads(int32_t* count) {
  return call([&] { *given(count, "count") = get_num_threads(); });
}

wick_status wick_set_num_threads(int32_t count) {
  return call([&] { set_num_threads(count); });
}

wick_status wick_set_memory_limit(const char* device, int64_t bytes) {
  return call([&] { set_memory_limit(bytes, read_device(device)); });
}

wick_status wick_get_memory_stats(const char* device, wick_memory_stats* stats) {
  return call([&] {
    const MemoryStats now = memory_stats(read_device(device));
    write_sized({.allocated = now.allocated,
                 .peak_allocated = now.peak_allocated,
                 .reserved = now.reserved,
                 .peak_reserved = now.peak_reserved,
                 .limit = memory_limit(read_device(device))},
                stats, "stats");
  });
}

wick_status wick_reset_peak_memory_stats(const char* device) {
  return call([&] { reset_peak_memory_stats(read_device(device)); });
}

wick_status wick_empty_cache(const char* device) {
  return call([&] { empty_cache(read_device(device)); });
}

wick_status wick_set_allocator(const wick_allocator* allocator) {
  return call([&] {
    if (allocator == nullptr) return set_allocator({});
    const wick_allocator own = read_sized(allocator, "allocator");
    set_allocator({given(own.allocate, "allocator->allocate"), given(own.release, "allocator->release"), own.user});
  });
}

wick_status wick_set_executor(const wick_executor* executor) {
  return call([&] {
    if (executor == nullptr) return set_executor({});
    const wick_executor own = read_sized(executor, "executor");
    set_executor({given(own.run, "executor->run"), own.user});
  });
}
