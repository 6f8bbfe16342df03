// Copies, streams, memory and errors on a GPU.
#include <thread>

#include "tests/gpu/gpu.h"
#include "wick/data.h"

namespace wick::test {
namespace {

TEST_CASE("a GPU says what it is, and one that is missing says so") {
  NEEDS_GPUS(1);
  MESSAGE("cuda:0 is ", cuda::properties().name);
  CHECK(10 * cuda::properties().major + cuda::properties().minor >= 75);
  CHECK(cuda::driver_version() / 1000 >= cuda::runtime_version() / 1000);
  check_throws([] { ones(1, Device(kCUDA, 99)); }, "cuda:99: the last GPU is cuda:");
  check_throws([] { ones(2, kCUDA) + ones(2); }, "different devices: cuda:0 and cpu");
  CHECK(to_string(ones(2, kCUDA)) == "tensor([1., 1.], device='cuda:0')");
}

TEST_CASE("cuBLAS and cuDNN are found, so the other tests have tried them") {
  NEEDS_GPUS(1);
  CHECK(cuda::cublas_version() > 0);
  CHECK(cudnn::version() > 0);
}

TEST_CASE("copies between devices convert, broadcast and follow strides") {
  NEEDS_GPUS(1);
  const Tensor x = arange(24).view({1, 2, 3, 4});
  CHECK(x.contiguous(MemoryFormat::ChannelsLast).cuda().is_contiguous(MemoryFormat::ChannelsLast));
  check_close(x.transpose(1, 3).cuda().slice(1, 1).to(TensorOptions(kCPU).dtype(kFloat16)),
              x.transpose(1, 3).slice(1, 1), 0, 0);
  for (const Device to : {kCPU, kCUDA}) {
    const Tensor wide = zeros({3, 8}, to);
    wide.slice(1, 0, 8, 2).copy_(arange(4, to.is_cuda() ? kCPU : kCUDA));
    check_close(wide, tensor({0, 0, 1, 0, 2, 0, 3, 0}).expand({3, 8}), 0, 0);
  }
  CHECK(empty({0, 3}).cuda().cpu().sizes() == Shape{0, 3});
}

TEST_CASE("a source may change as soon as to() returns") {
  NEEDS_GPUS(1);
  for (const int64_t size : {100, 300'000}) {
    for (const bool pinned : {false, true}) {
      const Tensor host = pinned ? ones(size).pin_memory() : ones(size);
      const Tensor moved = host.to(kCUDA, /*non_blocking=*/!pinned && size > 100);
      host.zero_();
      CHECK(moved.cpu().sum().item<int64_t>() == size);
    }
  }
}

TEST_CASE("pinned memory is not reused under a copy") {
  NEEDS_GPUS(1);
  Tensors moved;
  for (int i = 0; i < 5; ++i) moved.push_back(full(64, i).pin_memory().to(kCUDA, /*non_blocking=*/true));
  const Tensor back = stack(moved).to(kCPU, /*non_blocking=*/true);
  CHECK(back.is_pinned());
  cuda::current_stream().synchronize();
  check_close(back, arange(5).unsqueeze(1).expand({5, 64}), 0, 0);
}

TEST_CASE("the loader pins tensors, pairs and vectors") {
  NEEDS_GPUS(1);
  struct Numbers {
    static int64_t size() { return 4; }
    static int64_t get(int64_t i) { return i; }
  };
  const auto collate = [](const std::vector<int64_t>& items) { return std::tuple(tensor(items), Tensors{ones(1)}, 7); };
  int batches = 0;
  for (const auto& [ids, others, number] :
       data::DataLoader(Numbers(), collate, {.batch_size = 2, .num_workers = 2, .pin_memory = true})) {
    CHECK((ids.is_pinned() && others[0].is_pinned() && number == 7));
    ++batches;
  }
  CHECK(batches == 2);
}

TEST_CASE("gradients cross devices, and a CPU tensor with no dimensions joins a GPU's") {
  NEEDS_GPUS(1);
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  const Tensor factor = tensor(3.0).requires_grad_();
  sum(factor * square(x.cuda())).backward();
  CHECK((x.grad().device().is_cpu() && factor.grad().device().is_cpu()));
  check_close(x.grad(), tensor({6.0, 12.0}));
  check_close(factor.grad(), tensor(5.0));
  check_close(arange(5, kCUDA).index({tensor({-1, 0})}), tensor({4, 0}));
}

TEST_CASE("an index out of range is an error at the next wait, and the GPU stays usable") {
  NEEDS_GPUS(1);
  const Tensor table = ones({5, 2}, kCUDA);
  const Tensor rows = embedding(table, tensor({1, 9}, kCUDA));
  check_throws([&] { rows.cpu(); }, "embedding: index 9 is out of range for size 5");
  CHECK(sum(table).item<float>() == 10);
  check_throws([] { index_select(ones(0, kCUDA), 0, tensor({0}, kCUDA)); }, "index 0 is out of range for size 0");
}

TEST_CASE("a stream waits for another, and events time it") {
  NEEDS_GPUS(1);
  const cuda::Stream side = cuda::stream_from_pool();
  const cuda::Event start = cuda::current_stream().record_event(/*timing=*/true);
  const Tensor x = ones(1000, kCUDA) * 2;
  side.wait_stream(cuda::current_stream());
  {
    const cuda::StreamGuard guard(side);
    CHECK(cuda::current_stream() == side);
    CHECK(sum(x).item<float>() == 2000);
  }
  CHECK(cuda::current_stream() == cuda::Stream());
  const cuda::Event end = side.record_event(/*timing=*/true);
  CHECK(start.elapsed_time(end) > 0);
  CHECK(end.query());
}

TEST_CASE("memory serves only its own stream, and waits for the others that have used it") {
  NEEDS_GPUS(1);
  const cuda::Stream side = cuda::stream_from_pool();
  Tensor x = ones(1000, kCUDA);
  Tensor total;
  side.wait_stream(cuda::current_stream());
  cuda::record_stream(x, side);
  {
    const cuda::StreamGuard guard(side);
    total = sum(x);
  }
  x = Tensor();
  CHECK(sum(zeros(1000, kCUDA)).item<float>() == 0);  // it would have overwritten x
  side.synchronize();
  CHECK(total.item<float>() == 1000);

  const void* freed = empty(1000, kCUDA).data_ptr();
  CHECK(empty(1000, kCUDA).data_ptr() == freed);
  const cuda::StreamGuard guard(side);
  CHECK(empty(1000, kCUDA).data_ptr() != freed);
}

TEST_CASE("the cache is given up before memory runs out, and running out does no harm") {
  NEEDS_GPUS(1);
  empty_cache(kCUDA);
  set_memory_limit(memory_stats(kCUDA).reserved + (10 << 20), kCUDA);
  const TensorOptions bytes = TensorOptions(kCUDA).dtype(kUInt8);
  cuda::record_stream(empty(6 << 20, bytes), cuda::stream_from_pool());
  const Tensor kept = empty(8 << 20, bytes);
  check_throws([&] { empty(4 << 20, bytes); }, "cuda:0: out of memory");
  set_memory_limit(0, kCUDA);
  CHECK_THROWS_AS(empty(int64_t{1} << 45, bytes), OutOfMemory);
  CHECK(kept[5].fill_(3).item<int64_t>() == 3);
}

TEST_CASE("threads work on streams of their own") {
  NEEDS_GPUS(1);
  std::vector<double> totals(3);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    threads.emplace_back([&totals, i] {
      const cuda::StreamGuard guard(cuda::stream_from_pool());
      const Tensor x = full({8, 8}, static_cast<double>(i)).cuda();
      totals[i] = sum(matmul(x, x)).item<double>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(totals == std::vector<double>{0, 512, 2048});
}

TEST_CASE("tensors and gradients pass between two GPUs") {
  NEEDS_GPUS(2);
  const Device second(kCUDA, 1);
  const Tensor x = arange(6.0, kCUDA).requires_grad_();
  const Tensor y = (x * 2).to(second) + ones(6, second);
  sum(y).backward();
  check_close(y, 2 * arange(6) + 1, 0, 0);
  CHECK(x.grad().device() == x.device());
  check_close(x.grad(), full(6, 2), 0, 0);
  check_throws([&] { x + y; }, "cuda:0 and cuda:1");
}

}  // namespace
}  // namespace wick::test
