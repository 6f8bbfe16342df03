// The quantized kernels as their definitions read.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "kernels/gemm/variants.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::reference {
namespace {

constexpr int kLargestBlock = 256;

float from_half(uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }

template <class F>
float value_of(const typename F::Block& block, int i) {
  float scale = from_half(block.scale);
  float minimum = F::kHasMinimum ? from_half(block.minimum) : -0.0F;  // which keeps the sign of a zero
  const int group = i / F::kGroup;
  if (F::kHasGroupScales) scale *= block.scales[group];
  if (F::kHasGroupScales && F::kHasMinimum) minimum *= -static_cast<float>(block.minimums[group]);
  return scale * static_cast<float>(F::level(block.codes[i]) - F::kZero) + minimum;
}

// Calls visit(first column, values) for each block of a row.
template <class Visit>
void for_each_block(Quantization format, const void* panels, int64_t columns, int64_t row, const Visit& visit) {
  const uint8_t* at = static_cast<const uint8_t*>(panels) + row / kPanelRows * panel_bytes(format, columns);
  for (int64_t first = 0; first < columns;) {
    std::array<float, kLargestBlock> values;
    const int count = with_format(format, [&]<class F>(F) {
      const typename F::Block block = deinterleave<F>(at, row % kPanelRows);
      for (int i = 0; i < F::kValues; ++i) values[i] = value_of<F>(block, i);
      at += PanelBlock<F>::kBytes;
      return F::kValues;
    });
    visit(first, std::span(values.data(), count));
    first += count;
  }
}

// The dot product of a step's weights with its activations, once those are rounded.
double rounded_dot(const float* weights, Input activations) {
  float largest = 0;
  for (int i = 0; i < kStep; ++i) {
    const auto value = static_cast<float>(activations[i]);
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::abs(value));
  }
  const ActivationScale rounding(largest);
  double sum = 0;
  double remainder = 0;
  int swamped = 0;
  for (int i = 0; i < kStep; ++i) {
    const float scaled = static_cast<float>(activations[i]) * rounding.inverse;
    const float code = std::nearbyint(scaled);
    sum += double{weights[i]} * code;
    remainder += double{weights[i]} * std::nearbyint((scaled - code) * kRemainderLevels);
    swamped += scaled != 0 && std::abs(scaled) < 1 ? 1 : 0;
  }
  return (swamped >= kSwampedValues ? sum + remainder / kRemainderLevels : sum) * rounding.scale;
}

}  // namespace

double quantized_element(const QuantizedGemmArgs& args, int64_t index) {
  const GemmArgs& p = args.product;
  const Input row = p.a.values + index / p.n * p.a.row_stride;
  double sum = p.bias ? p.bias[index % p.n] : 0;
  for_each_block(args.format, p.b.values.data, p.k, index % p.n, [&](int64_t first, std::span<const float> weights) {
    for (int64_t i = 0; i < std::ssize(weights); i += kStep) sum += rounded_dot(&weights[i], row + (first + i));
  });
  return epilogue(p, index, sum);
}

void quantized_gemm(const Context& context, const QuantizedGemmArgs& args) {
  const GemmArgs& p = args.product;
  context.parallel_ranges(p.m * p.n, rows_per_task(p.k), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) p.c.set(index, quantized_element(args, index));
  });
}

void dequantize(const Context& context, const DequantizeArgs& args) {
  context.parallel_for(args.count, [&](int64_t i, int /*worker*/) {
    for_each_block(args.format, args.panels, args.columns, args.rows != nullptr ? args.rows[i] : i,
                   [&](int64_t first, std::span<const float> values) {
                     for (const float value : values) args.values.set(i * args.columns + first++, value);
                   });
  });
}

}  // namespace wick::kernels::reference
