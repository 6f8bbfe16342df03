// Checks the arguments of collectives, and brings their tensors to the device and the dtype that they travel in.
#include "wick/dist/process_group.h"

#include <functional>

#include "dist/group_state.h"
#include "runtime/fail.h"
#include "runtime/tensor_impl.h"
#include "wick/ops.h"

namespace wick::dist {
namespace {

void check_tensor(const char* call, const Tensor& tensor, bool is_written) {
  if (!tensor.defined() || tensor.is_sparse()) fail(call, "it needs a dense tensor");
  if (is_written && tensor.impl().layout.repeats_elements())
    fail(call, "several elements of the tensor share their memory; clone() it");
}

std::string describe(const char* call, const Tensor& tensor) {
  return concat(call, " of ", tensor.dtype(), " ", tensor.sizes());
}

// How a tensor is reduced on its way.
struct Reducing {
  Reducing(const char* name, const Tensor& tensor, ReduceOp wanted) : averages(wanted == ReduceOp::kAvg) {
    constexpr const char* kNames[] = {"sum", "average", "product", "minimum", "maximum"};
    if (wanted > ReduceOp::kMax) fail(name, "there is no such ReduceOp");
    if (averages && !tensor.is_floating_point())
      fail(name, "only floating-point values can be averaged, not ", tensor.dtype());
    call = concat(describe(name, tensor), " for the ", kNames[static_cast<int>(wanted)]);
    dtype = element_size(tensor.dtype()) == 2 ? kFloat32 : tensor.dtype();
    op = averages ? ReduceOp::kSum : wanted;
    if (dtype == kBool && op == ReduceOp::kSum) op = ReduceOp::kMax;
  }

  bool averages;
  std::string call;
  DType dtype;
  ReduceOp op;
};

// Puts a result where the caller wants it. The transport may have written it there already, unseen by autograd.
void store(const Tensor& target, const Tensor& result) {
  if (result.data_ptr() != target.data_ptr()) target.copy_(result);
  ++target.impl().storage->version;
}

}  // namespace

struct Work::State {
  std::shared_future<void> done;
  std::function<void()> finish;
  pid_t process = getpid();
};

void Work::wait() {
  if (!state_) return;
  if (state_->process != getpid()) refuse_child();
  state_->done.get();
  if (state_->finish) std::exchange(state_->finish, nullptr)();
}

int ProcessGroup::rank() const { return state_->options.rank; }
int ProcessGroup::size() const { return state_->options.world_size; }

Work ProcessGroup::all_reduce_async(const Tensor& tensor, ReduceOp op) const {
  check_tensor("all_reduce", tensor, true);
  const Reducing reducing("all_reduce", tensor, op);
  const Tensor values = state_->staged(tensor, reducing.dtype);
  Work work;
  work.state_ = std::make_shared<Work::State>();
  work.state_->finish = [target = tensor.detach(), values, divisor = reducing.averages ? size() : 1] {
    store(target, divisor > 1 ? values.div_(divisor) : values);
  };
  work.state_->done = state_->courier().post(reducing.call, {Collective::kAllReduce, values, values, reducing.op});
  return work;
}

void ProcessGroup::broadcast(const Tensor& tensor, int root) const {
  check_tensor("broadcast", tensor, rank() != root);
  if (root < 0 || root >= size()) fail("broadcast", "a job of ", size(), " has no rank ", root);
  const Tensor values = state_->staged(tensor, tensor.dtype());
  state_->courier()
      .post(concat(describe("broadcast", tensor), " from rank ", root),
            {Collective::kBroadcast, values, values, {}, root})
      .get();
  if (rank() != root) store(tensor.detach(), values);
}

std::string ProcessGroup::broadcast_bytes(const std::string& bytes, int root) const {
  const Tensor length = tensor(std::vector<int64_t>{std::ssize(bytes)});
  broadcast(length, root);
  std::string result = bytes;
  result.resize(length.item<int64_t>());
  broadcast(from_blob(result.data(), std::ssize(result), kUInt8), root);
  return result;
}

Tensor ProcessGroup::all_gather(const Tensor& tensor) const {
  check_tensor("all_gather", tensor, false);
  const Tensor values = state_->staged(tensor, tensor.dtype());
  Shape shape = tensor.sizes();
  shape.insert(0, size());
  const Tensor all = empty(shape, values.options());
  state_->courier().post(describe("all_gather", tensor), {Collective::kAllGather, values, all}).get();
  return all.to(tensor.device());
}

Tensor ProcessGroup::reduce_scatter(const Tensor& tensor, ReduceOp op) const {
  check_tensor("reduce_scatter", tensor, false);
  if (tensor.dim() == 0 || tensor.size(0) % size() != 0)
    fail("reduce_scatter", "the shape ", tensor.sizes(), " cannot be cut into ", size(), " equal parts");
  const Reducing reducing("reduce_scatter", tensor, op);
  Tensor values = state_->staged(tensor, reducing.dtype);
  if (values.data_ptr() == tensor.data_ptr()) values = values.clone();
  Shape shape = tensor.sizes();
  shape[0] /= size();
  const Tensor part = empty(shape, values.options());
  state_->courier().post(reducing.call, {Collective::kReduceScatter, values, part, reducing.op}).get();
  return (reducing.averages ? part.div_(size()) : part).to(TensorOptions(tensor.device()).dtype(tensor.dtype()));
}

void ProcessGroup::barrier() const { state_->courier().post("a barrier", {Collective::kBarrier}).get(); }

void ProcessGroup::abort(const std::string& reason) const { state_->courier().abort(reason); }

}  // namespace wick::dist
