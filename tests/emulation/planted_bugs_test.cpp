// Shows that the emulator catches the bugs that it is there for. Each has a correct twin, which it lets through.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "kernels/cuda/launch.h"
#include "runtime/gpu.h"
#include "tests/emulator/emulator.h"
#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

using kernels::cuda::launch;
using kernels::cuda::shared;
using kernels::cuda::thread_number;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kAsan = true;
#else
constexpr bool kAsan = false;
#endif
#if defined(__SANITIZE_THREAD__)
constexpr bool kTsan = true;
#else
constexpr bool kTsan = false;
#endif

// Whether a child that does this comes to an unnatural end.
bool kills(const std::function<void()>& deed) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, SIG_DFL);
    close(STDERR_FILENO);
    deed();
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status != 0;
}

// Runs body(out) on 64 threads, and gives `out`.
template <class Body>
Tensor run_block(Body body) {
  const Tensor result = zeros(64, kCUDA);
  launch(cuda::GpuContext(kCUDA), {1, 64, sizeof(float[64])}, [body, out = result.data_ptr<float>()] { body(out); });
  return result.cpu();
}

Tensor pass_along(bool barrier) {
  return run_block([barrier](float* out) {
    auto& values = shared<float[64]>();
    values[thread_number()] = 1;
    if (barrier) __syncthreads();
    out[thread_number()] = values[std::max(thread_number() - 1, 0)];
  });
}

TEST_CASE("a missing barrier") {
  CHECK(equal(pass_along(true), ones(64)));
  if (kTsan) {
    CHECK(kills([] { pass_along(false); }));
    return;
  }
  emulator::settings().order = emulator::Order::kForward;
  CHECK(equal(pass_along(false), ones(64)));  // which is why the order changes from block to block
  emulator::settings().order = emulator::Order::kEachInTurn;
  int wrong = 0;
  for (int i = 0; i < 3; ++i) wrong += equal(pass_along(false), ones(64)) ? 0 : 1;
  CHECK(wrong == 2);
}

TEST_CASE("a barrier or a shuffle that only some threads reach") {
  check_throws([] { run_block([](float* /*out*/) { thread_number() < 40 ? __syncthreads() : void(); }); },
               "only some threads reached a barrier");
  check_throws(
      [] { run_block([](float* /*out*/) { thread_number() < 40 ? void(__shfl_xor_sync(~0U, 1, 1)) : void(); }); },
      "only some lanes");
  CHECK(equal(pass_along(true), ones(64)));
}

TEST_CASE("a missing wait for an asynchronous copy") {
  const Tensor source = ones(4, kCUDA);
  for (const bool waits : {true, false}) {
    const Tensor seen = run_block([waits, from = source.data_ptr<float>()](float* out) {
      if (thread_number() > 0) return;
      kernels::cuda::copy_async(&shared<float>(), from, 16);
      kernels::cuda::commit_copies();
      if (waits) kernels::cuda::wait_for_copies<0>();
      out[0] = shared<float>();
      kernels::cuda::wait_for_copies<0>();
    });
    CHECK(isnan(seen[0]).item<bool>() == !waits);
  }
}

TEST_CASE("an overrun") {
  // ASan knows where each tensor ends. Without it, only the end of what cudaMalloc gave is guarded.
  const Tensor tensor = empty(64, kCUDA);
  void* memory = tensor.data_ptr();
  if (!kAsan) REQUIRE(cudaMalloc(&memory, sizeof(float[64])) == cudaSuccess);
  const auto write = [values = static_cast<float*>(memory)](int shift) {
    run_block([=](float* /*out*/) { values[thread_number() + shift] = 1; });
  };
  CHECK_FALSE(kills([&] { write(0); }));
  CHECK(kills([&] { write(1); }));
}

TEST_CASE("an overrun of shared memory, and a misaligned vector") {
  if (!kAsan) return skip("it needs ASan and UBSan");
  CHECK(kills([] { run_block([](float* /*out*/) { (&shared<float>())[thread_number() + 1] = 1; }); }));
  CHECK(kills([] { run_block([](float* out) { reinterpret_cast<float4*>(out + 1)->x = 1; }); }));
}

TEST_CASE("a host read of device memory") {
  if (!emulator::settings().late) return skip("under ASan, device memory stays open");
  const Tensor x = ones(4, kCUDA);
  cuda::synchronize();
  const auto read = [](const Tensor& tensor) {
    [[maybe_unused]] const float first = *tensor.data_ptr<volatile float>();
  };
  CHECK_FALSE(kills([&] { read(x.cpu()); }));
  CHECK(kills([&] { read(x); }));
}

TEST_CASE("a kernel that is given the host's memory, or another device's") {
  std::vector<float> host(1, 1);
  check_throws([&] { run_block([from = host.data()](float* out) { out[thread_number()] = *from; }); },
               "the host's memory");
  const Tensor other = ones(1, Device(kCUDA, 1));
  check_throws([&] { run_block([from = other.data_ptr<float>()](float* out) { out[thread_number()] = *from; }); },
               "another device's");
}

TEST_CASE("a missing stream wait") {
  if (!emulator::settings().late) return skip("under ASan, streams run at once");
  for (const bool waits : {true, false}) {
    const Tensor x = zeros(8, kCUDA);
    cuda::synchronize();
    x.add_(1);
    const cuda::Stream side = cuda::stream_from_pool();
    if (waits) side.wait_stream(cuda::current_stream());
    const cuda::StreamGuard guard(side);
    CHECK(sum(x).item<float>() == (waits ? 8 : 0));
  }
}

}  // namespace
}  // namespace wick::test
