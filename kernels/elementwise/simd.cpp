// SIMD elementwise kernels. Each functor gets one loop over adjacent floats; any other operand is staged for it.
#include "kernels/cache.h"
#include "kernels/elementwise/rare.h"
#include "kernels/elementwise/walk.h"
#include "kernels/simd/rare_math.h"

namespace wick::kernels::WICK_ISA {
namespace {

template <class T>
void copy_elements(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t count) {
  T value;
  if (from_step == 0 && to_step == 1) {
    std::memcpy(&value, from, sizeof value);
    for (int64_t i = 0; i < count; ++i) std::memcpy(static_cast<T*>(to) + i, &value, sizeof value);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&value, static_cast<const T*>(from) + i * from_step, sizeof value);
    std::memcpy(static_cast<T*>(to) + i * to_step, &value, sizeof value);
  }
}

// Both sides have the same dtype.
void copy_strided(Input from, int64_t from_step, Output to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memmove(to.data, from.data, count * element_size(to.dtype));
    return;
  }
  switch (element_size(to.dtype)) {
    case 1: return copy_elements<uint8_t>(from.data, from_step, to.data, to_step, count);
    case 2: return copy_elements<uint16_t>(from.data, from_step, to.data, to_step, count);
    case 4: return copy_elements<uint32_t>(from.data, from_step, to.data, to_step, count);
    default: return copy_elements<uint64_t>(from.data, from_step, to.data, to_step, count);
  }
}

// Whether a loop of whole vectors can work on the array itself.
bool is_direct(DType dtype, int64_t step, int64_t count) {
  return dtype == kFloat32 && step == 1 && count % kLanes == 0;
}

// The run of one operand as whole vectors of floats: where it lies, or copied to `buffer`.
const float* stage_input(Input from, int64_t step, double constant, int64_t count, float* buffer) {
  if (!from || step == 0) {
    const Vec value(from ? from[0] : constant);
    for (int64_t i = 0; i < count; i += kLanes) store(buffer + i, value);
    return buffer;
  }
  if (is_direct(from.dtype, step, count)) return static_cast<const float*>(from.data);

  if (fits_float32(from.dtype)) {
    float adjacent[kMaxRun];
    if (step != 1) {
      copy_strided(from, step, {adjacent, from.dtype}, 1, count);
      from.data = adjacent;
    }
    for_each_vector(count, [=](int64_t i, int64_t lanes) { store(buffer + i, load(from, i, lanes)); });
    return buffer;
  }
  store(buffer + (count - 1) / kLanes * kLanes, Vec(0));
  if (from.dtype == kBool || from.dtype == kUInt8) {
    for (int64_t i = 0; i < count; ++i) buffer[i] = static_cast<const uint8_t*>(from.data)[i * step];
  } else {
    for (int64_t i = 0; i < count; ++i) buffer[i] = static_cast<float>(from[i * step]);
  }
  return buffer;
}

void store_output(const float* results, Output to, int64_t step, int64_t count) {
  if (fits_float32(to.dtype)) {
    float adjacent[kMaxRun];
    const Output target = step == 1 ? to : Output{adjacent, to.dtype};
    for_each_vector(count, [=](int64_t i, int64_t lanes) { store(target, i, load(results + i), lanes); });
    if (step != 1) copy_strided(target, 1, to, step, count);
  } else if (to.dtype == kBool) {
    for (int64_t i = 0; i < count; ++i) static_cast<bool*>(to.data)[i * step] = results[i] != 0;
  } else {
    for (int64_t i = 0; i < count; ++i) to.set(i * step, results[i]);
  }
}

using Loop = void (*)(const float* a, const float* b, const float* c, float* out, int64_t count);

[[gnu::noinline]] void run_staged(const MapArgs& args, const Run& run, Loop loop) {
  alignas(kCacheLine) float buffers[kMaxOperands + 1][kMaxRun];
  const float* in[kMaxOperands] = {};
  for (int k = 0; k < args.operand_count; ++k) {
    in[k] = stage_input(run.in[k], run.in_step[k], args.operands[k].real, run.count, buffers[k]);
  }
  const bool direct = is_direct(run.out.dtype, run.out_step, run.count);
  float* out = direct ? static_cast<float*>(run.out.data) : buffers[kMaxOperands];
  loop(in[0], in[1], in[2], out, run.count);
  if (!direct) store_output(out, run.out, run.out_step, run.count);
}

}  // namespace

template <class Functor>
void map_run(const MapArgs& args, const Run& run) {
  run_staged(args, run, [](const float* a, const float* b, const float* c, float* out, int64_t count) {
    const float* const in[] = {a, b, c};
    for (int64_t i = 0; i < count; i += kLanes) {
      store(out + i, evaluate<Functor>([&](int k) { return load(in[k] + i); }));
    }
  });
}

#define WICK_INSTANTIATE(name, Functor, integers) template void map_run<functors::Functor>(const MapArgs&, const Run&);
WICK_ELEMENTWISE_KERNELS(WICK_INSTANTIATE)
WICK_INSTANTIATE(atan, Atan, false)

void copy_run(const MapArgs& /*args*/, const Run& run) {
  copy_strided(run.in[0], run.in_step[0], run.out, run.out_step, run.count);
}

}  // namespace wick::kernels::WICK_ISA
