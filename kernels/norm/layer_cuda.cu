// Layer and RMS normalization on a GPU.
#include "kernels/cuda/reduce.h"
#include "kernels/norm/layer_norm.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void forward(const Context& context, const LayerNormArgs& args) {
  for_each_row(context, args.rows, args.size, [=] __device__(int64_t row, const Team& team) {
    const Input x = args.x + row * args.size;
    const auto size = static_cast<T>(args.size);
    // Measured from the first value, equal values have exactly that mean, whose error 1 / sqrt(epsilon) would magnify.
    const T origin = args.centred && args.size > 0 ? load<T>(x) : 0;
    const T mean = args.centred ? origin + team.sum<T>([&](int64_t i) { return load<T>(x, i) - origin; }) / size : 0;
    const T squares = team.sum<T>([&](int64_t i) { return (load<T>(x, i) - mean) * (load<T>(x, i) - mean); });
    const T factor = 1 / sqrt(squares / size + static_cast<T>(args.epsilon));
    team.each([&](int64_t i) {
      const T h = (load<T>(x, i) - mean) * factor;
      store(args.y, row * args.size + i, fma(h, load_or(args.weight, i, T(1)), load_or(args.bias, i, T(0))));
    });
    if (team.member < 2) store(args.statistics, 2 * row + team.member, team.member == 0 ? mean : factor);
  });
}

template <class T>
WICK_DEVICE T normalized(const LayerNormBackwardArgs& args, int64_t row, int64_t i) {
  return (load<T>(args.x, row * args.size + i) - load<T>(args.statistics, 2 * row)) *
         load<T>(args.statistics, 2 * row + 1);
}

template <class T>
void backward(const Context& context, const LayerNormBackwardArgs& args) {
  for_each_row(context, args.dx ? args.rows : 0, args.size, [=] __device__(int64_t row, const Team& team) {
    const auto g = [&](int64_t i) { return load<T>(args.dy, row * args.size + i) * load_or(args.weight, i, T(1)); };
    const auto size = static_cast<T>(args.size);
    const T mean_g = args.centred ? team.sum<T>(g) / size : 0;
    const T mean_gh = team.sum<T>([&](int64_t i) { return g(i) * normalized<T>(args, row, i); }) / size;
    const T factor = load<T>(args.statistics, 2 * row + 1);
    team.each([&](int64_t i) {
      store(args.dx, row * args.size + i, (g(i) - mean_g - normalized<T>(args, row, i) * mean_gh) * factor);
    });
  });
  reduce(
      context, {args.d_parameters ? args.size : 0, args.rows, false}, Pair<T>{},
      [=] __device__(int64_t i, int64_t row) {
        const T dy = load<T>(args.dy, row * args.size + i);
        return Pair<T>{dy * normalized<T>(args, row, i), dy};
      },
      Add(),
      [=] __device__(int64_t i, Pair<T> sums) {
        store(args.d_parameters, i, sums.first);
        store(args.d_parameters, args.size + i, sums.second);
      });
}

}  // namespace

void layer_norm(const Context& context, const LayerNormArgs& args) {
  WICK_FOR_FLOATS(forward, args.x.dtype)(context, args);
}

void layer_norm_backward(const Context& context, const LayerNormBackwardArgs& args) {
  WICK_FOR_FLOATS(backward, args.x.dtype)(context, args);
}

}  // namespace wick::kernels::cuda
