// Maps each allocation by itself, so that it can be protected.
#include "tests/emulator/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "tests/emulator/emulator.h"

namespace wick::emulator {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kAlignment = 256;

size_t round_up(size_t bytes, size_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }

}  // namespace

size_t Memory::free_bytes(int owner) const {
  auto bytes = static_cast<size_t>(settings().memory_bytes);
  for (const auto& entry : allocations_) bytes -= entry.second.owner == owner ? std::min(bytes, entry.second.bytes) : 0;
  return bytes;
}

void* Memory::allocate(size_t bytes, int owner) {
  if (bytes > free_bytes(owner)) return nullptr;

  const size_t page_bytes = round_up(bytes, kPage);
  auto* pages =
      static_cast<char*>(mmap(nullptr, page_bytes + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (pages == MAP_FAILED) return nullptr;
  std::memset(pages, 0xff, page_bytes);
  mprotect(pages + page_bytes, kPage, PROT_NONE);
  if (owner >= 0 && !open_) mprotect(pages, page_bytes, PROT_NONE);
  char* memory = pages + page_bytes - round_up(bytes, kAlignment);
  allocations_[reinterpret_cast<uintptr_t>(memory)] = {pages, page_bytes, bytes, owner};
  return memory;
}

bool Memory::release(void* memory) {
  const auto entry = allocations_.extract(reinterpret_cast<uintptr_t>(memory));
  return !entry.empty() && munmap(entry.mapped().pages, entry.mapped().page_bytes + kPage) == 0;
}

int Memory::owner_of(const void* memory, size_t bytes) const {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return kPageable;
  --found;
  const size_t offset = address - found->first;
  if (offset > found->second.bytes) return kPageable;
  return offset + bytes <= found->second.bytes ? found->second.owner : kOverrun;
}

// NOLINTBEGIN(performance-no-int-to-ptr): it is asked whether a number is an address
bool Memory::is_pageable(uintptr_t address) const {
  if (address >> 32U == 0 || address >> 47U != 0) return false;
  unsigned char resident = 0;
  return owner_of(reinterpret_cast<void*>(address), 0) == kPageable &&
         mincore(reinterpret_cast<void*>(address / kPage * kPage), 1, &resident) == 0 && (resident & 1U) != 0;
}
// NOLINTEND(performance-no-int-to-ptr)

void Memory::set_open(bool open) {
  if (open == open_) return;
  open_ = open;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.owner >= 0)
      mprotect(allocation.pages, allocation.page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

}  // namespace wick::emulator
