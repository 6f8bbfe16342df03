// Streams, events and settings of NVIDIA GPUs. docs/cuda.md describes them. In a build without CUDA, whatever needs a
// GPU throws an Error that says so.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "wick/tensor.h"

namespace wick::cuda {

/// What a GPU is.
struct Properties {
  std::string name;          ///< The product's name, as the driver gives it.
  int major = 0;             ///< Of the compute capability.
  int minor = 0;             ///< Likewise.
  int multiprocessors = 0;   ///< Streaming multiprocessors (SMs).
  int64_t memory_bytes = 0;  ///< All of its memory, free or not.
};
/// Asks the driver. Throws if there is no such GPU.
Properties properties(Device device = kCUDA);

/// runtime_version(), driver_version() and cublas_version() are as each library numbers them, or 0 for one that is
/// missing. The last opens cuBLAS.
int64_t runtime_version();
int64_t driver_version();
int64_t cublas_version();

/// Whether cuBLAS and cuDNN may round float32 operands to TF32, which is faster and keeps 10 bits. It starts as false.
bool allow_tf32();
/// Sets it for the whole process.
void set_allow_tf32(bool allowed);

/// Whether to use cuBLAS and cuDNN where they are installed. If this is turned off first, they are never loaded.
bool use_libraries();
/// Sets it for the whole process.
void set_use_libraries(bool used);

/// A point in a stream. It is cheap to copy.
class Event {
 public:
  /// Whether all work before it is done.
  bool query() const;
  /// Waits for that work.
  void synchronize() const;
  /// The milliseconds from this event to `end`, after waiting for both. They must have been recorded with `timing`.
  double elapsed_time(const Event& end) const;

 private:
  friend class Stream;
  Event(Device device, std::shared_ptr<void> handle) : device_(device), handle_(std::move(handle)) {}

  Device device_;
  std::shared_ptr<void> handle_;
};

/// A queue of work on one GPU, which runs in order, and in no order with other streams. It is cheap to copy.
class Stream {
 public:
  /// Wraps a cudaStream_t, which must outlive all tensors that were made on it. Null is the device's default stream.
  explicit Stream(Device device = kCUDA, void* handle = nullptr);

  /// The GPU that runs its work.
  Device device() const { return device_; }
  /// The cudaStream_t, for a program's own kernels.
  void* handle() const { return handle_; }

  /// Marks the end of the work that is queued now.
  Event record_event(bool timing = false) const;
  /// Makes later work on this stream wait, but not the caller.
  void wait_event(const Event& event) const;
  /// The same for all the work that is queued on `other` now.
  void wait_stream(const Stream& other) const { wait_event(other.record_event()); }
  /// Waits for all work on it.
  void synchronize() const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  Device device_;
  void* handle_;
};

/// One of a device's 32 further streams, each in its turn.
Stream stream_from_pool(Device device = kCUDA);
/// The stream on which this thread's ops run. It starts as the default one.
Stream current_stream(Device device = kCUDA);

/// Makes a stream the current one of its device until it is destroyed.
class StreamGuard {
 public:
  /// It affects this thread alone. Guards nest.
  explicit StreamGuard(const Stream& stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

 private:
  friend Stream current_stream(Device device);
  Stream stream_;
  const StreamGuard* outer_;
};

/// Waits for all streams of a device.
void synchronize(Device device = kCUDA);

/// The error that has put a GPU out of use, if one has. After a kernel's fault or a hardware error, CUDA fails all
/// later calls of the process, and only a new process can use that GPU. It asks those that wick has used, and does not
/// wait.
std::optional<std::string> sticky_error();

/// Says that `stream` uses a tensor which was made on another. Its memory is then not reused until that work is done.
void record_stream(const Tensor& tensor, const Stream& stream);

}  // namespace wick::cuda
