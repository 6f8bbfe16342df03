// What a process group needs of Gloo or NCCL.
#pragma once

#include <memory>

#include "dist/roll_call.h"

namespace wick::dist {

// A collective on contiguous tensors of the group's device, which are not empty. Reductions are of float32, float64 and
// integers, and not kAvg. They may overwrite their input.
struct Collective {
  enum Type : uint8_t { kAllReduce, kBroadcast, kAllGather, kReduceScatter, kBarrier };

  Type type;
  Tensor input{};
  Tensor output{};  // the input itself for the first two
  ReduceOp op = ReduceOp::kSum;
  int root = 0;
};

// It is made, used and destroyed on the group's own thread. Destroying it closes its connections.
class Transport {
 public:
  virtual ~Transport() = default;
  // Returns once the output is complete, on a GPU too. It throws any std::exception.
  virtual void run(const Collective& collective) = 0;
};

std::unique_ptr<Transport> connect_gloo(const GroupOptions& options, RollCall& roll);
std::unique_ptr<Transport> connect_nccl(const GroupOptions& options, RollCall& roll);

}  // namespace wick::dist
