// A block of memory that other processes can map, and that nobody has to remove.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/descriptor.h"

namespace wick {

class SharedSegment {
 public:
  // System V's numbers are used again, so the first page of such a segment holds a random token.
  struct Name {
    int64_t id = -1;
    int64_t token = 0;
  };

  static std::shared_ptr<SharedSegment> make(int64_t bytes, bool named);
  static std::shared_ptr<SharedSegment> open(Descriptor descriptor);
  static std::shared_ptr<SharedSegment> open(const Name& name);
  SharedSegment() = default;
  ~SharedSegment();
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;

  void* data() const;
  int64_t bytes() const;
  // It has one of these two.
  const Descriptor& descriptor() const { return descriptor_; }
  const Name& name() const { return name_; }

 private:
  bool attach(int id);

  char* start_ = nullptr;
  int64_t mapped_bytes_ = 0;
  Descriptor descriptor_;
  Name name_;
};

}  // namespace wick
