// GPUs, drivers and peers that are not as the code was built for, or that are full, broken or frozen.
#include "kernels/cuda/launch.h"
#include "runtime/gpu.h"
#include "tests/emulator/emulator.h"
#include "tests/gpu/gpu.h"
#include "tests/support/temp_dir.h"
#include "wick/dist.h"

namespace wick::test {
namespace {

using emulator::settings;

// Puts the emulator back as it was. The runtime counts the GPUs once, which must not be while a test has changed them.
struct Hardware {
  Hardware() { cuda::synchronize(); }
  ~Hardware() {
    settings() = before;
    emulator::repair_devices();
  }
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;

  emulator::Settings before = settings();
};

TEST_CASE_FIXTURE(Hardware, "code that was compiled for sm_75 runs bfloat16 on a later GPU") {
  settings().compiled_for = "75";
  check_on_gpu([](const Tensors& x) { return attention(x[0], x[0], x[0]); }, {randn({1, 1, 4, 8}) / 4}, kBFloat16);
  check_on_gpu([](const Tensors& x) { return matmul(x[0], x[0]); }, {randn({8, 8})}, kBFloat16, {"cuda_mma"});
  check_on_gpu([](const Tensors& x) { return conv2d(x[0], x[1]); }, {randn({1, 8, 3, 3}), randn({8, 8, 2, 2})},
               kBFloat16, {"cuda_mma"});
}

TEST_CASE_FIXTURE(Hardware, "code that was compiled for sm_80 keeps bfloat16 on the tensor cores") {
  settings().compiled_for = "80";
  const Tensor x = ones({1, 1, 4, 8}, TensorOptions(kCUDA).dtype(kBFloat16));
  const int64_t steps = emulator::counts().tensor_core_steps;
  check_close(attention(x, x, x), x, 0, 0);
  CHECK(emulator::counts().tensor_core_steps > steps);
}

TEST_CASE_FIXTURE(Hardware, "the default build runs on every GPU with a driver that is older than the toolkit") {
  settings().old_driver = true;
  for (const int architecture : {75, 80, 86, 89, 90, 100, 103, 120, 121}) {
    if (architecture >= 100 && CUDART_VERSION < 12080) continue;  // any driver of those is newer than this toolkit
    INFO("sm_", architecture);
    settings().first_architecture = architecture;
    CHECK_NOTHROW(ones(1, kCUDA));
  }
  settings().old_driver = false;
  settings().first_architecture = 200;
  CHECK_NOTHROW(ones(1, kCUDA));  // from PTX
}

TEST_CASE_FIXTURE(Hardware, "a build with no code for the GPU says how to get some") {
  settings().compiled_for = "80-real";
  check_throws([] { ones(1, kCUDA); }, "CMAKE_CUDA_ARCHITECTURES");
}

TEST_CASE_FIXTURE(Hardware, "a sticky error is known with its GPU, and no other error is sticky") {
  const Tensor table = ones({5, 2}, kCUDA);
  check_throws([&] { embedding(table, tensor({9}, kCUDA)).cpu(); }, "out of range");
  CHECK_THROWS_AS(empty(int64_t{1} << 40, kCUDA), OutOfMemory);
  table.add_(1);  // still queued
  const int64_t waits = emulator::counts().waits;
  CHECK_FALSE(cuda::sticky_error());
  CHECK(emulator::counts().waits == waits);

  const Device second(kCUDA, 1);
  kernels::cuda::launch(cuda::GpuContext(second), {1, 1}, [] { __trap(); });
  check_throws([&] { cuda::synchronize(second); }, "launch failure");
  check_throws([&] { ones(1, second); }, "launch failure");
  CHECK(cuda::sticky_error().value_or("").starts_with("cuda:1: cudaStreamQuery: unspecified launch failure"));
}

// Leaves no room for what is `needed` until the tensor is gone and the cache is freed.
Tensor fill_device(int64_t& needed) {
  constexpr int64_t kBytes = 32 << 20;
  empty_cache(kCUDA);
  const Tensor filling = empty(kBytes, TensorOptions(kCUDA).dtype(kUInt8));
  settings().memory_bytes = memory_stats(kCUDA).reserved + kBytes / 4;
  needed = kBytes / 2;
  return filling;
}

TEST_CASE("with no room for a kernel's code, the cache is freed, or it is OutOfMemory") {
  const Tensor x = ones({1, 1, 4, 128}, TensorOptions(kCUDA).dtype(kBFloat16));
  const auto check_full = [&](const std::function<Tensor()>& work) {
    const Hardware restored;
    Tensor filling = fill_device(settings().kernel_bytes);
    CHECK_THROWS_AS(work(), OutOfMemory);
    filling = Tensor();
    check_close(work(), ones(x.sizes()), 0, 0);
  };
  check_full([&] { return x * x; });
  check_full([&] { return attention(x, x, x); });
}

// The first round makes the library's handle, and the second has one.
void check_full_for_library(int64_t emulator::Counts::*calls, const std::function<Tensor(const Tensor&)>& square) {
  const Tensor x = full({1, 1, 1, 1}, 3.0).cuda();
  for (int round = 0; round < 2; ++round) {
    const Hardware restored;
    const int64_t before = emulator::counts().*calls;
    Tensor filling = fill_device(settings().library_bytes);
    CHECK(square(x).item<float>() == 9);
    CHECK(emulator::counts().*calls == before);
    filling = Tensor();
    CHECK(square(x).item<float>() == 9);
    CHECK(emulator::counts().*calls == before + 1);
  }
}

TEST_CASE("with no room for cuBLAS, the cache is freed, or wick's own kernel runs") {
  check_full_for_library(&emulator::Counts::cublas_products, [](const Tensor& x) { return matmul(x, x); });
}

TEST_CASE("with no room for cuDNN, the cache is freed, or wick's own kernel runs") {
  check_full_for_library(&emulator::Counts::cudnn_convolutions, [](const Tensor& x) { return conv2d(x, x); });
}

TEST_CASE_FIXTURE(Hardware, "NCCL gets the cache's memory to start in") {
  const TempDir folder;
  empty_cache(kCUDA);
  empty(128 << 20, TensorOptions(kCUDA).dtype(kUInt8));
  // The group's own tensor finds room for a segment without the cache being freed, and NCCL does not.
  settings().memory_bytes = memory_stats(kCUDA).reserved + (80 << 20);
  settings().library_bytes = 100 << 20;
  CHECK_NOTHROW(dist::ProcessGroup({.folder = folder.path(), .device = kCUDA}));
}

void check_timeout(emulator::Stall stall) {
  const TempDir folder;
  settings().nccl_stall = stall;
  check_throws(
      [&] {
        dist::ProcessGroup({.folder = folder.path(), .timeout_seconds = 0.3, .device = kCUDA})
            .all_reduce(ones(4, kCUDA));
      },
      "did not finish within 0.3 s");
  cuda::synchronize();  // no kernel is left waiting
}

TEST_CASE_FIXTURE(Hardware, "the timeout holds while NCCL starts") { check_timeout(emulator::Stall::kInit); }
TEST_CASE_FIXTURE(Hardware, "the timeout holds while NCCL connects") { check_timeout(emulator::Stall::kConnection); }
TEST_CASE_FIXTURE(Hardware, "the timeout holds while NCCL's kernel waits") { check_timeout(emulator::Stall::kKernel); }

}  // namespace
}  // namespace wick::test
