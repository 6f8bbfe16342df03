// The memory of the emulated devices. Its users hold their lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace wick::emulator {

class Memory {
 public:
  static constexpr int kPinned = -1;
  static constexpr int kPageable = -2;
  static constexpr int kOverrun = -3;

  // Full of NaN, and ending at a page that nobody may touch. Null if the device is full.
  void* allocate(size_t bytes, int owner);
  size_t free_bytes(int owner) const;
  // False unless allocate() gave this address.
  bool release(void* memory);

  // The device that has these bytes, or one of the constants. Bytes that start in an allocation must end in it.
  int owner_of(const void* memory, size_t bytes) const;
  // Whether the host could read this address, and it is none of ours.
  bool is_pageable(uintptr_t address) const;

  // While device memory is closed, a read of it is a segmentation fault.
  void set_open(bool open);

 private:
  struct Allocation {
    char* pages;
    size_t page_bytes;
    size_t bytes;
    int owner;
  };

  std::map<uintptr_t, Allocation> allocations_;
  bool open_ = true;
};

}  // namespace wick::emulator
