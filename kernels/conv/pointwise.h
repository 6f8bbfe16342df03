// A 1 x 1 convolution of channels-last images is a matrix product as it stands, and needs no patches.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm.h"

namespace wick::kernels::direct {

class Pointwise {
 public:
  explicit Pointwise(const ConvArgs& args)
      : args_(args),
        pixels_(args.shape.batch * args.shape.rows.input * args.shape.columns.input),
        inputs_(args.shape.in_channels),
        outputs_(args.shape.out_channels) {}

  static bool fits(const ConvShape& shape) {
    const auto keeps = [](const ConvAxis& a) {
      return a.taps == 1 && a.stride == 1 && a.padding == 0 && a.output == a.input;
    };
    return shape.groups == 1 && keeps(shape.rows) && keeps(shape.columns);
  }

  // The product that gives each of the three arrays.
  GemmArgs y() const {
    return {1, pixels_, outputs_, inputs_, {args_.x, inputs_, 1}, {args_.weight, 1, inputs_}, args_.result, args_.bias};
  }
  GemmArgs x() const {
    return {1,         pixels_, inputs_, outputs_, {args_.y, outputs_, 1}, {args_.weight, inputs_, 1}, args_.result,
            args_.bias};
  }
  GemmArgs weight() const {
    return {1, outputs_, inputs_, pixels_, {args_.y, 1, outputs_}, {args_.x, inputs_, 1}, args_.result};
  }

 private:
  const ConvArgs& args_;
  int64_t pixels_;
  int64_t inputs_;
  int64_t outputs_;
};

}  // namespace wick::kernels::direct
