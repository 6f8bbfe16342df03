// Replaces every form of operator new and delete, as a sanitizer would otherwise supply the rest and find a mismatch.
#include "tests/allocation/faults.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "wick/host.h"

namespace wick::test {
namespace {

thread_local Memory failing_kind = Memory::kHeap;
thread_local int64_t countdown = -1;
thread_local bool has_struck = false;
std::atomic<int64_t> live = 0;

void* take(Memory kind, size_t bytes, size_t alignment) {
  if (kind == failing_kind && countdown >= 0 && countdown-- == 0) {
    has_struck = true;
    return nullptr;
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), std::max<size_t>(bytes, 1)) != 0)
    return nullptr;
  ++live;
  return memory;
}

void* take_or_throw(size_t bytes, size_t alignment) {
  void* memory = take(Memory::kHeap, bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void give_back(void* memory) {
  if (memory != nullptr) --live;
  std::free(memory);
}

}  // namespace

Fault::Fault(Memory kind, int64_t number) {
  if (kind == Memory::kTensors) {
    set_allocator({[](void*, size_t bytes, size_t alignment) { return take(Memory::kTensors, bytes, alignment); },
                   [](void*, void* memory, size_t) { give_back(memory); }});
  }
  failing_kind = kind;
  countdown = number;
  has_struck = false;
}

Fault::~Fault() {
  countdown = -1;
  set_allocator({});
}

bool Fault::struck() { return has_struck; }

int64_t live_heap_blocks() { return live; }

}  // namespace wick::test

using std::align_val_t;
using std::nothrow_t;
using wick::test::give_back;
using wick::test::Memory;
using wick::test::take;
using wick::test::take_or_throw;

void* operator new(size_t bytes) { return take_or_throw(bytes, 1); }
void* operator new[](size_t bytes) { return take_or_throw(bytes, 1); }
void* operator new(size_t bytes, align_val_t to) { return take_or_throw(bytes, static_cast<size_t>(to)); }
void* operator new[](size_t bytes, align_val_t to) { return take_or_throw(bytes, static_cast<size_t>(to)); }
void* operator new(size_t bytes, const nothrow_t& /*tag*/) noexcept { return take(Memory::kHeap, bytes, 1); }
void* operator new[](size_t bytes, const nothrow_t& /*tag*/) noexcept { return take(Memory::kHeap, bytes, 1); }
void* operator new(size_t bytes, align_val_t to, const nothrow_t& /*tag*/) noexcept {
  return take(Memory::kHeap, bytes, static_cast<size_t>(to));
}
void* operator new[](size_t bytes, align_val_t to, const nothrow_t& /*tag*/) noexcept {
  return take(Memory::kHeap, bytes, static_cast<size_t>(to));
}

void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete[](void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { give_back(memory); }
void operator delete[](void* memory, size_t /*bytes*/) noexcept { give_back(memory); }
void operator delete(void* memory, align_val_t /*to*/) noexcept { give_back(memory); }
void operator delete[](void* memory, align_val_t /*to*/) noexcept { give_back(memory); }
void operator delete(void* memory, size_t /*bytes*/, align_val_t /*to*/) noexcept { give_back(memory); }
void operator delete[](void* memory, size_t /*bytes*/, align_val_t /*to*/) noexcept { give_back(memory); }
void operator delete(void* memory, const nothrow_t& /*tag*/) noexcept { give_back(memory); }
void operator delete[](void* memory, const nothrow_t& /*tag*/) noexcept { give_back(memory); }
void operator delete(void* memory, align_val_t /*to*/, const nothrow_t& /*tag*/) noexcept { give_back(memory); }
void operator delete[](void* memory, align_val_t /*to*/, const nothrow_t& /*tag*/) noexcept { give_back(memory); }
