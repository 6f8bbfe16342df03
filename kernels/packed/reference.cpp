// The definition of the packed convolution, an element at a time and in double precision.
#include "kernels/conv/indexing.h"
#include "kernels/packed/variants.h"

namespace wick::kernels::reference {

double packed_element(const PackedConvArgs& args, int64_t index) {
  const ConvShape& s = args.shape;
  const double residual = args.residual != nullptr ? args.residual[index] : 0;
  const int64_t out = take(index, s.out_channels);
  const int64_t group = take(index, s.groups);
  const int64_t column = take(index, s.columns.output);
  const int64_t row = take(index, s.rows.output);
  const Panels panels = weight_panels(s);
  double sum = args.bias[bias_panels(s).index(group, out, 0)];
  for (int64_t tap = 0; tap < s.taps(); ++tap) {
    const int64_t i = input_of(s.rows, row, tap / s.columns.taps);
    const int64_t j = input_of(s.columns, column, tap % s.columns.taps);
    for (int64_t in = 0; in < s.in_channels; ++in) {
      const int64_t plane = (index * s.groups + group) * s.in_channels + in;
      const int64_t at =
          args.planar ? (plane * s.rows.input + i) * s.columns.input + j : x_index(s, index, i, j, group) + in;
      sum += (i >= 0 && j >= 0 ? double{args.x[at]} : 0) * args.weight[panels.index(group, out, in * s.taps() + tap)];
    }
  }
  const PackedEpilogue& e = args.epilogue;
  if (e.residual_first) sum += residual;
  with_activation<double>(e, [&](auto function) { sum = function(sum); });
  return sum * e.scale + e.shift + (e.residual_first ? 0 : residual);
}

}  // namespace wick::kernels::reference
