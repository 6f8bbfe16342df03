// Collectives of GPU tensors, by NCCL, which is opened on first use.
#include <nccl.h>

#include <cstdlib>
#include <cstring>
#include <optional>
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
  WICK_IMPORT(ncclCommInitRankConfig);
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

// False while the call is in progress.
bool check(ncclResult_t status) {
  if (status == ncclSuccess || status == ncclInProgress) return status == ncclSuccess;
  fail("NCCL", api().ncclGetErrorString(status), ". ", api().ncclGetLastError(nullptr));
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

// The communicator does not block, so that every wait for another rank is here, under a deadline.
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

    cuda::give_back_cache(options.device);  // NCCL takes memory of its own, and one rank cannot try again alone
    const Deadline deadline = in_seconds(timeout_);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t made = nullptr;
    const ncclResult_t status = api().ncclCommInitRankConfig(&made, options.world_size, id, options.rank, &config);
    communicator_.reset(made);
    check(status);
    wait(deadline);
  }

  void run(const Collective& collective) override {
    const Deadline deadline = in_seconds(timeout_);
    check(collective.type == Collective::kBarrier ? enqueue({Collective::kAllReduce, token_, token_})
                                                  : enqueue(collective));
    wait(deadline);  // NCCL may first connect to the others, and only then has its kernel on the stream
    wait(deadline, stream_.record_event());
  }

 private:
  // Until NCCL's last call is complete, and `event` has happened. Waiting for the stream would never end if a rank were
  // lost.
  void wait(Deadline deadline, const std::optional<cuda::Event>& event = {}) const {
    for (;; std::this_thread::sleep_for(std::chrono::microseconds(10))) {
      const bool has_happened = !event || event->query();
      ncclResult_t status = ncclSuccess;
      check(api().ncclCommGetAsyncError(communicator_.get(), &status));
      if (check(status) && has_happened) return;
      roll_.check();
      if (Clock::now() > deadline) fail("NCCL", "it did not finish within ", timeout_, " s");
    }
  }

  ncclResult_t enqueue(const Collective& collective) const {
    const Tensor& input = collective.input;
    void* output = collective.output.data_ptr();
    auto* stream = static_cast<cudaStream_t>(stream_.handle());
    ncclComm_t communicator = communicator_.get();
    const ncclDataType_t type = type_of(input.dtype());
    const ncclRedOp_t op = op_of(collective.op);
    switch (collective.type) {
      case Collective::kBroadcast:
        return api().ncclBroadcast(input.data_ptr(), output, input.nbytes(), ncclUint8, collective.root, communicator,
                                   stream);
      case Collective::kAllGather:
        return api().ncclAllGather(input.data_ptr(), output, input.nbytes(), ncclUint8, communicator, stream);
      case Collective::kReduceScatter:
        return api().ncclReduceScatter(input.data_ptr(), output, collective.output.numel(), type, op, communicator,
                                       stream);
      default: return api().ncclAllReduce(input.data_ptr(), output, input.numel(), type, op, communicator, stream);
    }
  }

  RollCall& roll_;
  double timeout_;
  cuda::DeviceGuard on_device_;
  cuda::Stream stream_;
  Tensor token_;  // what a barrier reduces
  // Nothing is queued or in progress unless a call has failed, and then only an abort ends it.
  kernels::cuda::Owned<ncclComm_t, ncclResult_t> communicator_{nullptr, api().ncclCommAbort};
};

}  // namespace

bool is_nccl_available() { return api().is_whole(); }
std::unique_ptr<Transport> connect_nccl(const GroupOptions& options, RollCall& roll) {
  return std::make_unique<Nccl>(options, roll);
}

}  // namespace wick::dist
