// Elementwise kernels on a GPU: one for rows of floats, four at a time, and one for any strides and dtypes.
#include "kernels/cuda/values.h"
#include "kernels/elementwise/rare.h"
#include "kernels/elementwise/walk.h"

namespace wick::kernels::cuda {
namespace {

int64_t count_elements(const MapArgs& args) {
  int64_t count = 1;
  for (int d = 0; d < args.rank; ++d) count *= args.sizes[d];
  return count;
}

// Where element i lies in each operand, and last in the output.
struct Offsets {
  WICK_DEVICE Offsets(const MapArgs& args, int64_t i) {
    WICK_KEEP_LOOP
    for (int d = args.rank - 1; d >= 0; --d) {
      const int64_t index = d > 0 ? take(i, args.sizes[d]) : i;
      WICK_UNROLL
      for (int k = 0; k < kMaxOperands; ++k) in[k] += index * args.operands[k].strides[d];
      out += index * args.out_strides[d];
    }
  }

  int64_t in[kMaxOperands] = {};
  int64_t out = 0;
};

template <class Functor, class T>
void run_strided(const Context& context, const MapArgs& args) {
  for_each(context, count_elements(args), [=] __device__(int64_t i) {
    const Offsets offsets(args, i);
    store_any(args.out, offsets.out, evaluate<Functor>([&](int k) {
                const MapOperand& operand = args.operands[k];
                if (operand.values) return load_any<T>(operand.values, offsets.in[k]);
                return std::is_integral_v<T> ? static_cast<T>(operand.integer) : static_cast<T>(operand.real);
              }));
  });
}

// Whether each array is floats that come in aligned fours along the last dimension, or stay the same along it.
bool is_in_quads(const MapArgs& args) {
  const int last = args.rank - 1;
  const auto suits = [&](Input values, const int64_t* strides) {
    if (!values || (fits_float32(values.dtype) && strides[last] == 0)) return true;
    for (int d = 0; d < last; ++d) {
      if (strides[d] % 4 != 0) return false;
    }
    return fits_float32(values.dtype) && strides[last] == 1 && is_aligned(values, 4 * element_size(values.dtype));
  };
  bool all = args.sizes[last] % 4 == 0 && args.out_strides[last] == 1 && suits(args.out, args.out_strides);
  for (int k = 0; k < args.operand_count; ++k) all = all && suits(args.operands[k].values, args.operands[k].strides);
  return all;
}

WICK_DEVICE Quad<float> load_quad(const MapOperand& operand, int64_t offset, int last) {
  const Input from = operand.values;
  if (operand.strides[last] == 0) {
    const float value = load_or(from, offset, static_cast<float>(operand.real));
    return {{value, value, value, value}};
  }
  if (from.dtype == kFloat32) return element<Quad<float>>(from, offset / 4);
  const auto bits = element<Quad<uint16_t>>(from, offset / 4);
  Quad<float> quad;
  WICK_UNROLL
  for (int j = 0; j < 4; ++j) quad.values[j] = widen(bits.values[j], from.dtype);
  return quad;
}

WICK_DEVICE void store_quad(Output to, int64_t offset, const Quad<float>& quad) {
  if (to.dtype == kFloat32) {
    element<Quad<float>>(to, offset / 4) = quad;
    return;
  }
  Quad<uint16_t> bits;
  WICK_UNROLL
  for (int j = 0; j < 4; ++j) bits.values[j] = narrow(quad.values[j], to.dtype);
  element<Quad<uint16_t>>(to, offset / 4) = bits;
}

template <class Functor>
void run_quads(const Context& context, const MapArgs& args) {
  for_each(context, count_elements(args) / 4, [=] __device__(int64_t i) {
    const Offsets offsets(args, 4 * i);
    Quad<float> in[kArity<Functor>];
    WICK_UNROLL
    for (int k = 0; k < kArity<Functor>; ++k) in[k] = load_quad(args.operands[k], offsets.in[k], args.rank - 1);
    Quad<float> out;
    WICK_UNROLL
    for (int j = 0; j < 4; ++j) out.values[j] = evaluate<Functor>([&](int k) { return in[k].values[j]; });
    store_quad(args.out, offsets.out, out);
  });
}

}  // namespace

template <class Functor, bool kIntegers>
void map(const Context& context, const MapArgs& args) {
  if constexpr (kIntegers) {
    if (args.compute == kInt64) return run_strided<Functor, int64_t>(context, args);
  }
  if (args.compute != kFloat32) return run_strided<Functor, double>(context, args);
  is_in_quads(args) ? run_quads<Functor>(context, args) : run_strided<Functor, float>(context, args);
}

#define WICK_INSTANTIATE(name, Functor, integers) \
  template void map<functors::Functor, integers>(const Context&, const MapArgs&);
WICK_ELEMENTWISE_KERNELS(WICK_INSTANTIATE)
WICK_INSTANTIATE(atan, Atan, false)

template <class Functor>
void map_integers(const Context& context, const MapArgs& args) {
  run_strided<Functor, int64_t>(context, args);
}

#define WICK_INSTANTIATE_FOR_INTEGERS(name, Functor) \
  template void map_integers<functors::Functor>(const Context&, const MapArgs&);
WICK_INTEGER_KERNELS(WICK_INSTANTIATE_FOR_INTEGERS)

void copy(const Context& context, const MapArgs& args) {
  const MapOperand& from = args.operands[0];
  if (args.rank == 1 && from.strides[0] == 1 && args.out_strides[0] == 1) {
    if (from.values.data == args.out.data) return;
    return WICK_CUDA_CALL(cudaMemcpyAsync, args.out.data, from.values.data,
                          args.sizes[0] * element_size(args.out.dtype), cudaMemcpyDeviceToDevice, stream_of(context));
  }
  for_each(context, count_elements(args), [=] __device__(int64_t i) {
    const Offsets offsets(args, i);
    move_element(args.out, offsets.out, args.operands[0].values, offsets.in[0]);
  });
}

void fill_where(const Context& context, const MapArgs& args) {
  for_each(context, count_elements(args), [=] __device__(int64_t i) {
    const Offsets offsets(args, i);
    if (element<uint8_t>(args.operands[0].values, offsets.in[0]) == 0) return;
    move_element(args.out, offsets.out, args.operands[1].values, 0);
  });
}

}  // namespace wick::kernels::cuda
