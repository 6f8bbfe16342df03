// Collectives between the processes of one job, over Gloo or NCCL. docs/distributed.md describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "wick/tensor.h"

namespace wick::dist {

/// Whether this build has either back end.
bool is_available();
/// Whether it has the one for CPUs.
bool is_gloo_available();
/// In a CUDA build this opens NCCL. It does not need a GPU.
bool is_nccl_available();

/// Who this process is in its job, and where the job meets.
struct GroupOptions {
  int rank = 0;                              ///< This process's number, from 0.
  int world_size = 1;                        ///< The number of ranks.
  int local_rank = 0;                        ///< Among the ranks on this host.
  int local_world_size = 1;                  ///< The number of ranks on this host.
  std::string master_address = "127.0.0.1";  ///< Rank 0 listens there and nowhere else.
  int master_port = 29500;                   ///< The TCP port at that address.
  /// If set, rank 0 takes any free port and names it in this folder, where the others look in place of the two above.
  std::string folder{};
  std::string job_id{};           ///< Ranks with another one are turned away.
  double timeout_seconds = 1800;  ///< How long a rank waits for the others, at the start and in each collective.
  Device device{};                ///< The CPU stands for Gloo, and a GPU for NCCL. Each rank needs a GPU of its own.
  /// Told once whom this rank is waiting for, if the meeting takes more than a few seconds.
  std::function<void(const std::string&)> on_note{};

  /// From the variables of `wick launch`, torchrun, Open MPI, MPICH or Slurm. With none of them it is a job of one.
  static GroupOptions from_environment();
};

/// How the ranks' values are combined. 16-bit floats are combined in float32.
enum class ReduceOp : uint8_t { kSum, kAvg, kProduct, kMin, kMax };

/// A collective that has been started.
class Work {
 public:
  /// Waits for it, and puts the result into its tensor. It throws if the group has failed.
  void wait();

 private:
  friend class ProcessGroup;
  struct State;
  std::shared_ptr<State> state_;
};

/// All ranks must make the same calls in the same order, with dense tensors of the same shape and dtype, which may be
/// on any device. If they do not, or a rank ends or is late, each call from then on throws an Error that names the
/// rank. Collectives have no gradients. Copies of a group share it, and one thread at a time may use it. A forked
/// child may destroy it, but each call there throws.
class ProcessGroup {
 public:
  /// Returns once all ranks have met.
  explicit ProcessGroup(const GroupOptions& options = GroupOptions::from_environment());

  /// This process's number, from 0.
  int rank() const;
  /// The number of ranks.
  int size() const;

  /// Leaves the same bits in each rank's tensor.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::kSum) const { all_reduce_async(tensor, op).wait(); }
  /// The same, while the caller goes on. The tensor must not be used until wait() has returned.
  [[nodiscard]] Work all_reduce_async(const Tensor& tensor, ReduceOp op = ReduceOp::kSum) const;
  /// Copies the tensor of `root` into the others'.
  void broadcast(const Tensor& tensor, int root = 0) const;
  /// Gives the bytes of `root`, however many.
  std::string broadcast_bytes(const std::string& bytes, int root = 0) const;
  /// The ranks' tensors, stacked along a new first dimension.
  Tensor all_gather(const Tensor& tensor) const;
  /// Reduces, cuts the first dimension into size() equal parts, and gives this rank's.
  Tensor reduce_scatter(const Tensor& tensor, ReduceOp op = ReduceOp::kSum) const;
  /// Returns once all ranks have called it.
  void barrier() const;

  /// Fails the group, and tells the other ranks why.
  void abort(const std::string& reason) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace wick::dist
