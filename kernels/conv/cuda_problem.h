// A convolution and its gradients as Problems for the ladder in kernels/cuda/product.h. Each group is one product, and
// the unfolded image is never stored: an address is worked out for each element, or for each eight channels.
#pragma once

#include "kernels/conv/indexing.h"
#include "kernels/conv/variants.h"
#include "kernels/cuda/product.h"

namespace wick::kernels::cuda {

// The weight is a ReorderedWeight's.
struct ConvArrays : ProductShape {
  // x as a matrix of y's pixels by taps and channels.
  WICK_DEVICE Input unfolded_x(int64_t group, int64_t pixel, int64_t tap) const {
    const ConvShape& s = args.shape;
    const int64_t channel = take(tap, s.in_channels);
    const int64_t column = input_of(s.columns, take(pixel, s.columns.output), take(tap, s.columns.taps));
    const int64_t row = input_of(s.rows, take(pixel, s.rows.output), tap);
    return row < 0 || column < 0 ? Input() : args.x + (x_index(s, pixel, row, column, group) + channel);
  }

  // y as a matrix of x's pixels by taps and channels. With a stride, most of it is zero.
  WICK_DEVICE Input unfolded_y(int64_t group, int64_t pixel, int64_t tap) const {
    const ConvShape& s = args.shape;
    const int64_t channel = take(tap, s.out_channels);
    const int64_t column = output_of(s.columns, take(pixel, s.columns.input), take(tap, s.columns.taps));
    const int64_t row = output_of(s.rows, take(pixel, s.rows.input), tap);
    return row < 0 || column < 0 ? Input() : args.y + (y_index(s, pixel, row, column, group) + channel);
  }

  WICK_DEVICE const void* any_operand() const { return (args.x ? args.x : args.y).data; }

  // Stores a result that is an image.
  template <class T>
  WICK_DEVICE void finish(int64_t group, int64_t pixel, int64_t channel, T sum) const {
    store(args.result, (pixel * batch + group) * n + channel, sum + load_or(args.bias, group * n + channel, T(0)));
  }

  ConvArgs args;
};

template <ConvResult Result>
struct ConvProblem;

template <>
struct ConvProblem<ConvResult::kY> : ConvArrays {
  static constexpr bool kAAlongK = true;
  static constexpr bool kBAlongK = true;
  ConvProblem(const ConvArgs& given, const ConvShape& s)
      : ConvArrays{{s.groups, s.batch * s.rows.output * s.columns.output, s.out_channels, s.taps() * s.in_channels,
                    kAAlongK, kBAlongK},
                   given} {}

  WICK_DEVICE Input a(int64_t group, int64_t pixel, int64_t p) const { return unfolded_x(group, pixel, p); }
  WICK_DEVICE Input b(int64_t group, int64_t p, int64_t out) const { return args.weight + ((group * n + out) * k + p); }
};

template <>
struct ConvProblem<ConvResult::kX> : ConvArrays {
  static constexpr bool kAAlongK = true;
  static constexpr bool kBAlongK = false;
  ConvProblem(const ConvArgs& given, const ConvShape& s)
      : ConvArrays{{s.groups, s.batch * s.rows.input * s.columns.input, s.in_channels, s.taps() * s.out_channels,
                    kAAlongK, kBAlongK},
                   given} {}

  WICK_DEVICE Input a(int64_t group, int64_t pixel, int64_t p) const { return unfolded_y(group, pixel, p); }
  WICK_DEVICE Input b(int64_t group, int64_t tap, int64_t in) const {
    const int64_t out = group * args.shape.out_channels + take(tap, args.shape.out_channels);
    return args.weight + ((out * args.shape.taps() + tap) * n + in);
  }
};

template <>
struct ConvProblem<ConvResult::kWeight> : ConvArrays {
  static constexpr bool kAAlongK = false;
  static constexpr bool kBAlongK = false;
  ConvProblem(const ConvArgs& given, const ConvShape& s)
      : ConvArrays{{s.groups, s.out_channels, s.taps() * s.in_channels, s.batch * s.rows.output * s.columns.output,
                    kAAlongK, kBAlongK},
                   given} {}

  WICK_DEVICE Input a(int64_t group, int64_t out, int64_t pixel) const {
    return args.y + ((pixel * batch + group) * m + out);
  }
  WICK_DEVICE Input b(int64_t group, int64_t pixel, int64_t tap) const { return unfolded_x(group, pixel, tap); }

  template <class T>
  WICK_DEVICE void finish(int64_t group, int64_t out, int64_t tap, T sum) const {
    const int64_t in = take(tap, args.shape.in_channels);
    store(args.result, weight_index(args.shape, group, out, in, tap), sum);
  }
};

}  // namespace wick::kernels::cuda
