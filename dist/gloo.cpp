// Collectives of CPU tensors, by Gloo over TCP.
#include "dist/transport.h"

#if WICK_HAS_GLOO
#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include <cmath>
#include <cstring>
#include <map>

#include "dist/parts.h"

namespace wick::dist {
namespace {

// While Gloo connects, each rank sets equally many keys, and reads the others' only after it has set its own.
class RollCallStore final : public gloo::rendezvous::Store {
 public:
  explicit RollCallStore(RollCall& roll) : roll_(roll) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    for (const std::string& entry : roll_.gather("the start of Gloo", join_parts({key, {data.begin(), data.end()}}))) {
      const std::vector<std::string> parts = split_parts(entry);
      values_[parts.at(0)] = {parts.at(1).begin(), parts.at(1).end()};
    }
  }
  std::vector<char> get(const std::string& key) override { return values_.at(key); }
  void wait(const std::vector<std::string>& /*keys*/) override {}

 private:
  RollCall& roll_;
  std::map<std::string, std::vector<char>> values_;
};

// Gloo takes the arithmetic as a function. Unlike its own, these wrap around and keep NaN, as wick's ops do.
template <class T, class Combine>
gloo::AllreduceOptions::Func elementwise(Combine combine) {
  return [combine](void* result, const void* a, const void* b, size_t count) {
    for (size_t i = 0; i < count; ++i)
      static_cast<T*>(result)[i] = static_cast<T>(combine(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]));
  };
}

template <class T>
void set_reduction(gloo::AllreduceOptions& options, const Tensor& values, ReduceOp op) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto is_nan = [](T x) { return std::isnan(static_cast<double>(x)); };
  options.setOutput(static_cast<T*>(values.data_ptr()), values.numel());
  options.setReduceFunction(
      op == ReduceOp::kSum       ? elementwise<T>([](T a, T b) { return static_cast<Wide>(a) + static_cast<Wide>(b); })
      : op == ReduceOp::kProduct ? elementwise<T>([](T a, T b) { return static_cast<Wide>(a) * static_cast<Wide>(b); })
      : op == ReduceOp::kMin     ? elementwise<T>([=](T a, T b) { return a < b || is_nan(a) ? a : b; })
                                 : elementwise<T>([=](T a, T b) { return a > b || is_nan(a) ? a : b; }));
}

char* bytes_of(const Tensor& tensor) { return static_cast<char*>(tensor.data_ptr()); }

class Gloo final : public Transport {
 public:
  Gloo(const GroupOptions& options, RollCall& roll)
      : context_(std::make_shared<gloo::rendezvous::Context>(options.rank, options.world_size)) {
    std::shared_ptr<gloo::transport::Device> device = gloo::transport::tcp::CreateDevice(roll.address().c_str());
    RollCallStore store(roll);
    // All ranks are known to be here, so connecting must not take long.
    const auto milliseconds = [](double seconds) {
      return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
    };
    context_->setTimeout(milliseconds(std::min(options.timeout_seconds, kConnectSeconds)));
    context_->connectFullMesh(store, device);
    context_->setTimeout(milliseconds(options.timeout_seconds));
  }

  void run(const Collective& collective) override {
    const Tensor& input = collective.input;
    const Tensor& output = collective.output;
    if (collective.type == Collective::kBarrier) {
      gloo::BarrierOptions options(context_);
      gloo::barrier(options);
    } else if (collective.type == Collective::kBroadcast) {
      gloo::BroadcastOptions options(context_);
      options.setOutput(bytes_of(output), output.nbytes());
      options.setRoot(collective.root);
      gloo::broadcast(options);
    } else if (collective.type == Collective::kAllGather) {
      gloo::AllgatherOptions options(context_);
      options.setInput(bytes_of(input), input.nbytes());
      options.setOutput(bytes_of(output), output.nbytes());
      gloo::allgather(options);
    } else {
      all_reduce(input, collective.op);
      // Gloo's own reduce-scatter counts in 32 bits, and takes only fixed buffers.
      if (collective.type == Collective::kReduceScatter)
        std::memcpy(bytes_of(output), bytes_of(input) + context_->rank * output.nbytes(), output.nbytes());
    }
  }

 private:
  static constexpr double kConnectSeconds = 30;

  void all_reduce(const Tensor& values, ReduceOp op) const {
    gloo::AllreduceOptions options(context_);
    switch (values.dtype()) {
      case kFloat32: set_reduction<float>(options, values, op); break;
      case kFloat64: set_reduction<double>(options, values, op); break;
      case kInt64: set_reduction<int64_t>(options, values, op); break;
      case kInt32: set_reduction<int32_t>(options, values, op); break;
      case kInt8: set_reduction<int8_t>(options, values, op); break;
      default: set_reduction<uint8_t>(options, values, op);
    }
    gloo::allreduce(options);
  }

  std::shared_ptr<gloo::rendezvous::Context> context_;
};

}  // namespace

bool is_gloo_available() { return true; }
std::unique_ptr<Transport> connect_gloo(const GroupOptions& options, RollCall& roll) {
  return std::make_unique<Gloo>(options, roll);
}

}  // namespace wick::dist
#else
namespace wick::dist {

bool is_gloo_available() { return false; }
std::unique_ptr<Transport> connect_gloo(const GroupOptions& /*options*/, RollCall& /*roll*/) { return nullptr; }

}  // namespace wick::dist
#endif
