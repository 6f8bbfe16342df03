// DistributedDataParallel against one process that sees all the data.
#include <thread>

#include "tests/support/ranks.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using dist::DistributedDataParallel;
using dist::GroupOptions;
using dist::ProcessGroup;

struct Model : nn::Module {
  Tensor first = register_parameter("first", randn({4, 4}));
  Tensor tied = register_parameter("tied", first);
  Tensor unused = register_parameter("unused", randn(3));
  Tensor frozen = register_parameter("frozen", randn(4), false);
  Tensor rare = register_parameter("rare", randn(4));
  Tensor wide = register_parameter("wide", randn(4, kFloat64));
  Tensor seen = register_buffer("seen", randn(1));

  Tensor loss(int rank, int step = 0) const {
    seen.add_(rank + 1);
    Tensor x = linear(tanh(linear(sin(arange(4) * (rank + 1) + step), first, frozen)), tied);
    if (rank == 1) x = x * rare;
    return sum(x * x * wide);
  }
};

Model seeded(uint64_t seed) {
  manual_seed(seed);
  return {};
}

void check_gradients(const ProcessGroup& group, const Model& model, const Model& alone) {
  for (size_t i = 0; i < model.parameters().size(); ++i) {
    const Tensor grad = model.parameters()[i].grad();
    REQUIRE(grad.defined() == alone.parameters()[i].grad().defined());
    if (!grad.defined()) continue;
    check_close(grad, alone.parameters()[i].grad(), 1e-5, 1e-5);
    check_agreement(group, grad);
  }
}

TEST_CASE("parallel: tied, frozen and unused parameters, buffers and no_sync") {
  on_ranks({2, 3}, [](const GroupOptions& options, const std::string& /*folder*/) {
    const ProcessGroup group(options);
    for (const int64_t bucket_bytes : {1, 40, 1 << 20}) {
      Model alone = seeded(0);
      Model model = seeded(group.rank());
      DistributedDataParallel parallel(model, group, {.bucket_bytes = bucket_bytes});
      for (const auto& [name, values] : alone.state_dict()) check_close(model.state_dict().at(name), values, 0, 0);
      for (int step = 0; step < 3; ++step) {
        model.zero_grad();
        alone.zero_grad();
        const Tensor seen = model.seen.clone();
        parallel.no_sync([&] { model.loss(group.rank(), step).backward(); });
        CHECK(model.rare.grad().defined() == (group.rank() == 1));
        const bool last_is_idle = step == 1;
        last_is_idle&& group.rank() == group.size() - 1 ? parallel.synchronize()
                                                        : model.loss(0, group.rank()).backward();
        for (int rank = 0; rank < group.size(); ++rank) {
          (alone.loss(rank, step) / group.size()).backward();
          if (!last_is_idle || rank < group.size() - 1) (alone.loss(0, rank) / group.size()).backward();
        }
        check_gradients(group, model, alone);
        check_close(model.seen, seen + 1 + 1, 0, 0);
      }
    }
  });
}

// Rank 0's pass goes on only once rank 1's has ended, which needs all of rank 0's buckets.
TEST_CASE("parallel: buckets are reduced while backward still runs") {
  on_ranks({2}, [](const GroupOptions& options, const std::string& folder) {
    const ProcessGroup group(options);
    nn::Linear model(2, 2);
    const DistributedDataParallel parallel(model, group);
    sum(model(ones(2))).backward();
    const Tensor x = ones(2).requires_grad_();
    const Tensor hidden = x * 2;
    bool overlapped = false;
    hidden.register_hook([&](const Tensor& /*gradient*/) {
      for (int i = 0; group.rank() == 0 && !overlapped && i < 3000; ++i) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        overlapped = std::filesystem::exists(folder + "/ended");
      }
    });
    sum(model(hidden)).backward();
    write_file(folder + "/ended", "");
    CHECK(overlapped == (group.rank() == 0));
  });
}

TEST_CASE("parallel: all ranks skip the step in which one overflows") {
  on_ranks({3}, [](const GroupOptions& options, const std::string& /*folder*/) {
    const ProcessGroup group(options);
    manual_seed(group.rank());
    nn::Linear model(8, 8);
    const DistributedDataParallel parallel(model, group);
    optim::SGD optimizer(model.parameters(), {.lr = 0.1});
    optim::GradScaler scaler({.init_scale = 64});
    for (int step = 0; step < 4; ++step) {
      optimizer.zero_grad();
      const Tensor loss = autocast(kFloat16, [&] { return mean(model(randn({4, 8}))); });
      scaler.scale(loss * (step == 1 && group.rank() == 2 ? 1e9 : 1)).backward();
      CHECK(scaler.step(optimizer) == (step != 1));
      scaler.update();
    }
    CHECK(scaler.get_scale() == 32);
    for (const Tensor& parameter : model.parameters()) check_agreement(group, parameter);
  });
}

TEST_CASE("parallel: it outlasts freezing, and leaves alone a buffer that two graphs have saved") {
  on_ranks({2}, [](const GroupOptions& options, const std::string& /*folder*/) {
    const ProcessGroup group(options);
    for (const int64_t size : {2, 1 << 15}) {
      struct Masked : nn::Module {
        explicit Masked(int64_t n) : mask(register_buffer("mask", ones(n))) {}
        Tensor weight = register_parameter("weight", ones(1));
        Tensor mask;
      } model(size);
      const DistributedDataParallel parallel(model, group);
      model.weight.requires_grad_(false).requires_grad_(true);
      const auto loss = [&] { return mean(model.weight * model.mask) * group.rank(); };
      for (const Tensor& one : {loss(), loss()}) one.backward();
      check_close(model.weight.grad(), ones(1), 0, 0);
    }
  });
}

TEST_CASE("parallel: a pass that fails on one rank after its first bucket fails the group") {
  on_ranks({2}, [](const GroupOptions& options, const std::string& /*folder*/) {
    const ProcessGroup group(options);
    nn::Sequential model(nn::Linear(2, 2), nn::Identity());
    const DistributedDataParallel parallel(model, group, {.bucket_bytes = 1});
    const Tensor hidden = model.parameters()[0] * 2;
    hidden.register_hook([&](const Tensor& /*gradient*/) {
      if (group.rank() == 1) throw Error("broken");
    });
    const std::string failure = "rank 1 failed: its backward pass";
    check_throws([&] { sum(hidden + model.parameters()[1]).backward(); }, group.rank() == 1 ? "broken" : failure);
    check_throws([&] { group.barrier(); }, failure);
  });
}

TEST_CASE("parallel: models that differ or change are refused, and a failed pass is forgotten") {
  on_ranks({2}, [](const GroupOptions& options, const std::string& /*folder*/) {
    const ProcessGroup group(options);
    Model alone = seeded(0);
    Model model = seeded(0);
    {
      const DistributedDataParallel parallel(model, group);
      check_throws([&] { DistributedDataParallel(model, group); }, "another one already");
      const Tensor hidden = ones(4).requires_grad_() * 2;
      hidden.register_hook([](const Tensor& /*gradient*/) { throw Error("broken"); });
      check_throws([&] { sum(hidden * model.rare).backward(); }, "broken");
      model.zero_grad();
      if (group.rank() == 0) autograd::grad({model.loss(0)}, {model.first});
      model.loss(0).backward();
      alone.loss(0).backward();
      check_gradients(group, model, alone);
      model.frozen.requires_grad_();
      check_throws([&] { sum(model.frozen).backward(); }, "\"frozen\" was not being trained");
    }
    if (group.rank() == 1) model.loss(0).backward();
    nn::Linear other(2 + group.rank(), 3 - group.rank());
    check_throws([&] { DistributedDataParallel(other, group); },
                 "rank 1 failed: its model has \"weight\" of float32 [2, 3] where");
  });
}

}  // namespace
}  // namespace wick::test
