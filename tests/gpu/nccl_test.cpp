// Several ranks on GPUs.
#include "runtime/fail.h"
#include "tests/gpu/gpu.h"
#include "tests/gpu/training.h"
#include "tests/support/collectives.h"

namespace wick::test {
namespace {

// NCCL lets ranks share a GPU only if it takes them to be on different hosts.
dist::GroupOptions on_gpu(dist::GroupOptions options) {
  if (options.world_size > cuda::device_count()) setenv("NCCL_HOSTID", concat("host", options.rank).c_str(), 1);
  options.device = {kCUDA, options.local_rank % cuda::device_count()};
  return options;
}

TEST_CASE("nccl: every collective, dtype and reduction, for tensors on the GPU and on the CPU") {
  NEEDS_GPUS(1);
  on_ranks({1, 2, 3}, [](const dist::GroupOptions& place, const std::string& /*folder*/) {
    const dist::GroupOptions options = on_gpu(place);
    const dist::ProcessGroup group(options);
    check_collectives(group, options.device);
    if (group.size() == 2) check_collectives(group, kCPU);
  });
}

TEST_CASE("nccl: a rank that ends among the collectives is named") {
  NEEDS_GPUS(1);
  on_ranks({3}, [](const dist::GroupOptions& place, const std::string& /*folder*/) {
    const dist::GroupOptions options = on_gpu(place);
    check_lost_rank(dist::ProcessGroup(options), zeros(1 << 16, options.device));
  });
}

TEST_CASE("nccl: Gloo takes tensors from a GPU too") {
  NEEDS_GPUS(1);
  NEEDS_GLOO;
  on_ranks({2}, [](const dist::GroupOptions& place, const std::string& /*folder*/) {
    check_collectives(dist::ProcessGroup(place), kCUDA);
  });
}

TEST_CASE("nccl: a model on a stream of its own gets the average gradient") {
  NEEDS_GPUS(1);
  on_ranks({2}, [](const dist::GroupOptions& place, const std::string& /*folder*/) {
    const dist::GroupOptions options = on_gpu(place);
    const dist::ProcessGroup group(options);
    const cuda::StreamGuard own(cuda::stream_from_pool(options.device));
    const Network alone = small_cnn(kCPU);
    const Network network = small_cnn(options.device);
    const dist::DistributedDataParallel parallel(*network.module, group, {.bucket_bytes = 200});
    for (int step = 0; step < 2; ++step) {
      (alone.batch.loss() * 2).backward();
      (network.batch.loss() * (1 + 2 * group.rank())).backward();
    }
    for (size_t i = 0; i < alone.module->parameters().size(); ++i) {
      check_close(network.module->parameters()[i].grad(), alone.module->parameters()[i].grad(), 1e-4, 1e-5);
      check_agreement(group, network.module->parameters()[i].grad());
    }
  });
}

}  // namespace
}  // namespace wick::test
