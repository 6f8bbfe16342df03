// What every back end must get right. Each rank works out all ranks' values, and so the results, by itself.
#pragma once

#include <unistd.h>

#include <thread>

#include "tests/support/ranks.h"
#include "wick/wick.h"

namespace wick::test {

inline void check_collectives(const dist::ProcessGroup& group, Device device) {
  using dist::ReduceOp;
  const int size = group.size();
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16, kInt64, kInt32, kInt8, kUInt8, kBool}) {
    INFO(std::string(to_string(dtype)));
    manual_seed(3);
    const Tensor all = floor(rand({size, 5, 2 * size}) * 4).to(dtype).transpose(1, 2);
    const auto own = [&] { return all[group.rank()].t().clone().to(device).t(); };  // with strides
    const Tensor exact = all.to(kFloat64);
    Tensor product = exact[0];
    for (int rank = 1; rank < size; ++rank) product = product * exact[rank];
    const std::pair<ReduceOp, Tensor> cases[] = {{ReduceOp::kSum, sum(exact, 0)},
                                                 {ReduceOp::kProduct, product},
                                                 {ReduceOp::kMax, amax(exact, 0)},
                                                 {ReduceOp::kMin, -amax(-exact, 0)},
                                                 {ReduceOp::kAvg, mean(exact, 0)}};
    for (const auto& [op, expected] : cases) {
      if (op == ReduceOp::kAvg && !is_floating_point(dtype)) continue;
      const Tensor x = own();
      const Tensor part = group.reduce_scatter(x, op);
      CHECK((part.device() == device && part.dtype() == dtype));
      check_close(part, expected.to(dtype).narrow(0, int64_t{2} * group.rank(), 2), 1e-7, 0);
      group.all_reduce(x, op);
      check_close(x, expected.to(dtype), 1e-7, 0);
    }
    const Tensor x = own();
    check_close(group.all_gather(x), all, 0, 0);
    group.broadcast(x, size - 1);
    check_close(x, all[size - 1], 0, 0);
  }

  const Tensor halves = full({1}, group.rank() == 0 ? 1e-6 : 17.0, TensorOptions(device).dtype(kFloat16));
  group.all_reduce(halves);
  CHECK(halves.item<double>() == doctest::Approx(17.0 * (size - 1)));
  const Tensor large = full({2}, 60000, TensorOptions(device).dtype(kFloat16));
  group.all_reduce(large, ReduceOp::kAvg);
  CHECK(large[1].item<double>() == 60000);

  const Tensor first = ones(300'000, device) * (group.rank() + 1);
  const Tensor second = ones(Shape(), device);
  dist::Work slow = group.all_reduce_async(first);
  dist::Work quick = group.all_reduce_async(second);
  quick.wait();
  slow.wait();
  check_close(first, full({300'000}, size * (size + 1) / 2), 0, 0);
  CHECK(second.item<double>() == size);

  group.all_reduce(zeros({0, 3}, device));
  CHECK(group.all_gather(zeros({0, 3}, device)).sizes() == Shape{size, 0, 3});
  CHECK(group.broadcast_bytes(std::string(group.rank(), 'a'), size - 1) == std::string(size - 1, 'a'));
  CHECK(group.broadcast_bytes(std::string(group.rank(), 'a')).empty());
  group.barrier();
}

// Rank 1 ends while all reduce `x` again and again.
inline void check_lost_rank(const dist::ProcessGroup& group, const Tensor& x) {
  group.barrier();
  if (group.rank() == 1) {
    std::thread([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      _exit(0);
    }).detach();
  }
  check_throws(
      [&] {
        while (true) group.all_reduce(x);
      },
      "rank 1 has ended");
}

}  // namespace wick::test
