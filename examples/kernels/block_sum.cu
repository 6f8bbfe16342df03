// Sums numbers on a GPU: each block halves its share in shared memory until one number is left.
#include <iostream>

#include "kernels/cuda/launch.h"
#include "runtime/gpu.h"
#include "wick/wick.h"

namespace {

using namespace wick::kernels::cuda;

constexpr int kBlocks = 2;
constexpr int kThreads = 8;

__device__ void sum_block(const float* in, float* out) {
  auto& sums = shared<float[kThreads]>();
  const int thread = thread_number();
  const int64_t block = block_number();
  sums[thread] = in[block * kThreads + thread];
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();  // the sums of the round before must be there
    if (thread < half) sums[thread] += sums[thread + half];
  }
  if (thread == 0) out[block] = sums[0];
}

void sum_blocks(const wick::kernels::Context& context, const float* in, float* out) {
  launch(context, {kBlocks, kThreads, sizeof(float[kThreads])}, [=] __device__() { sum_block(in, out); });
}

}  // namespace

int main() try {
  const wick::Tensor in = wick::arange(kBlocks * kThreads).to(wick::kFloat32).to(wick::kCUDA);
  const wick::Tensor out = wick::empty(kBlocks, wick::kCUDA);
  sum_blocks(wick::cuda::GpuContext(wick::kCUDA), in.data_ptr<float>(), out.data_ptr<float>());
  std::cout << out.cpu() << '\n';
  return wick::equal(out, in.view({kBlocks, kThreads}).sum(1)) ? 0 : 1;
} catch (const wick::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
