// Owns an object that has threads. A forked child has a copy of the object, but none of those threads.
#pragma once

#include <unistd.h>

#include <memory>
#include <tuple>
#include <utility>

namespace wick {

// In such a child it is empty. The copy is never destroyed, as that would wait for the threads, or for their locks.
template <class T>
class ProcessLocal {
 public:
  explicit ProcessLocal(std::unique_ptr<T> object = nullptr) : object_(std::move(object)) {}
  ~ProcessLocal() { reset(); }
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;

  T* get() const { return owner_ == getpid() ? object_.get() : nullptr; }

  void reset(std::unique_ptr<T> object = nullptr) {
    if (get() == nullptr) std::ignore = object_.release();
    object_ = std::move(object);
    owner_ = getpid();
  }

 private:
  std::unique_ptr<T> object_;
  pid_t owner_ = getpid();
};

}  // namespace wick
