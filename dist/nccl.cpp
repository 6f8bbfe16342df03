// Collectives of GPU tensors, by NCCL, which is opened on first use.
#include <nccl.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "dist/transport.h"
#include "kernels/cuda/library.h"
#include "runtime/cuda/device.h"
#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::dist {
namespace {

struct Api : kernels::cuda::Library {
  Api() : Library(concat("libnccl.so.", NCCL_MAJOR), "ncclGetUniqueId") {}

  WICK_IMPORT(ncclGetUniqueId);
  WICK_IMPORT(ncclCommInitRank);
  WICK_IMPORT(ncclCommAbort);
  WICK_IMPORT(ncclCommGetAsyncError);
  WICK_IMPORT(ncclGetErrorString);
  WICK_IMPORT(ncclGetLastError);
  WICK_IMPORT(ncclAllReduce);
  WICK_IMPORT(ncclBroadcast);
  WICK_IMPORT(ncclAllGather);
  WICK_IMPORT(ncclReduceScatter);
};

const Api& api() {
  static const Api one;
  return one;
}

void check(ncclResult_t status) {
  if (status != ncclSuccess) fail("NCCL", api().ncclGetErrorString(status), ". ", api().ncclGetLastError(nullptr));
}

ncclDataType_t type_of(DType dtype) {
  switch (dtype) {
    case kFloat32: return ncclFloat32;
    case kFloat64: return ncclFloat64;
    case kInt64: return ncclInt64;
    case kInt32: return ncclInt32;
    case kInt8: return ncclInt8;
    default: return ncclUint8;
  }
}

ncclRedOp_t op_of(ReduceOp op) {
  return op == ReduceOp::kSum       ? ncclSum
         : op == ReduceOp::kProduct ? ncclProd
         : op == ReduceOp::kMin     ? ncclMin
                                    : ncclMax;
}

class Nccl final : public Transport {
 public:
  Nccl(const GroupOptions& options, RollCall& roll)
      : roll_(roll),
        timeout_(options.timeout_seconds),
        on_device_(options.device),
        stream_(cuda::current_stream(options.device)),
        token_(zeros(1, options.device)) {
    // Left to itself, NCCL listens on the first interface that is not loopback.
    if (Endpoint{roll.address()}.is_loopback()) setenv("NCCL_SOCKET_IFNAME", "=lo", /*replace=*/0);
    ncclUniqueId id{};
    if (options.rank == 0) check(api().ncclGetUniqueId(&id));
    roll.gather("the start of NCCL", {id.internal, sizeof id.internal}).at(0).copy(id.internal, sizeof id.internal);
    check(api().ncclCommInitRank(&communicator_, options.world_size, id, options.rank));
  }
  // Nothing is queued unless a collective has failed, and then only this call ends it.
  ~Nccl() override { api().ncclCommAbort(communicator_); }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  void run(const Collective& collective) override {
    check(collective.type == Collective::kBarrier ? enqueue({Collective::kAllReduce, token_, token_})
                                                  : enqueue(collective));
    // Waiting for the stream would never end if a rank were lost.
    const cuda::Event done = stream_.record_event();
    for (const Deadline deadline = in_seconds(timeout_);; std::this_thread::sleep_for(std::chrono::microseconds(10))) {
      const bool is_done = done.query();
      ncclResult_t status = ncclSuccess;
      check(api().ncclCommGetAsyncError(communicator_, &status));
      check(status);
      if (is_done) return;
      roll_.check();
      if (Clock::now() > deadline) fail("NCCL", "it did not finish within ", timeout_, " s");
    }
  }

 private:
  ncclResult_t enqueue(const Collective& collective) const {
    const Tensor& input = collective.input;
    void* output = collective.output.data_ptr();
    auto* stream = static_cast<cudaStream_t>(stream_.handle());
    const ncclDataType_t type = type_of(input.dtype());
    const ncclRedOp_t op = op_of(collective.op);
    switch (collective.type) {
      case Collective::kBroadcast:
        return api().ncclBroadcast(input.data_ptr(), output, input.nbytes(), ncclUint8, collective.root, communicator_,
                                   stream);
      case Collective::kAllGather:
        return api().ncclAllGather(input.data_ptr(), output, input.nbytes(), ncclUint8, communicator_, stream);
      case Collective::kReduceScatter:
        return api().ncclReduceScatter(input.data_ptr(), output, collective.output.numel(), type, op, communicator_,
                                       stream);
      default: return api().ncclAllReduce(input.data_ptr(), output, input.numel(), type, op, communicator_, stream);
    }
  }

  RollCall& roll_;
  double timeout_;
  cuda::DeviceGuard on_device_;
  cuda::Stream stream_;
  Tensor token_;  // what a barrier reduces
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

bool is_nccl_available() { return api().is_whole(); }
std::unique_ptr<Transport> connect_nccl(const GroupOptions& options, RollCall& roll) {
  return std::make_unique<Nccl>(options, roll);
}

}  // namespace wick::dist
