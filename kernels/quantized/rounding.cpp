// Describes a format to the search, shares out the rows, and has the variant without vectors.
#include <algorithm>
#include <array>
#include <atomic>

#include "kernels/kernel.h"
#include "kernels/quantized/rounding_search.h"

namespace wick::kernels {
namespace {

template <class F>
void write_block(const float* numbers, int stride, uint8_t* to) {
  static const auto code_of_level = [] {
    std::array<uint8_t, 256> codes{};
    for (int code = 0; code < 1 << F::kBits; ++code) codes[F::level(code)] = static_cast<uint8_t>(code);
    return codes;
  }();
  const auto whole = [&](int index) { return static_cast<int8_t>(numbers[index * stride]); };
  typename F::Block block = {Half(numbers[Rounded::kScale * stride]).bits,
                             Half(numbers[Rounded::kMinimum * stride]).bits};
  for (int g = 0; g < F::kGroups && F::kHasGroupScales; ++g) {
    block.scales[g] = whole(Rounded::kScales + g);
    block.minimums[g] = whole(Rounded::kMinimums + g);
  }
  for (int i = 0; i < F::kValues; ++i) block.codes[i] = code_of_level[whole(Rounded::kLevels + i) + F::kZero];
  F::write(block, to);
}

template <class F>
void describe(RoundingJob& job) {
  const auto level = [](int code) { return static_cast<float>(F::level(code) - F::kZero); };
  job.block = F::kValues;
  job.group = F::kGroup;
  job.block_bytes = F::kBytes;
  job.bits = F::kBits;
  job.has_minimum = F::kHasMinimum;
  job.is_uneven = F::kLevelBits != F::kBits;
  for (int code = 0; code < 16; ++code) job.table[code] = level(code);
  // Integer kernels that move a sign from one operand to the other cannot take -128.
  job.lowest = std::max(level(0), -127.0F);
  job.highest = level((1 << F::kBits) - 1);
  job.limit = kLargestHalf * (F::kHasMinimum ? 1 : job.highest) * (F::kHasGroupScales ? 63 : 1);
  job.write = write_block<F>;
}

bool round_quickly(Input values, uint8_t* to) {
  float largest = 0;
  for (int i = 0; i < kStep; ++i) {
    if (!(std::abs(values[i]) <= 127 * kLargestHalf)) return false;
    largest = std::max(largest, static_cast<float>(std::abs(values[i])));
  }
  const float scale = largest / 127;
  const Half stored(scale);
  Q8_0::Block block = {stored.bits};
  const float inverse = stored.bits == 0 ? 0 : 1 / (scale >= 0x1p-14F ? static_cast<float>(stored) : scale);
  for (int i = 0; i < kStep; ++i)
    block.codes[i] = static_cast<uint8_t>(std::nearbyint(static_cast<float>(values[i]) * inverse) + Q8_0::kZero);
  Q8_0::write(block, to);
  return true;
}

bool round_plainly(const RoundingJob& job, int64_t first, int64_t count, float* scratch) {
  if (!job.is_quick) return rounding::Search<float>(job, scratch).round(first, count);
  for (int64_t b = first; b < first + count; ++b) {
    if (!round_quickly(job.values + b * kStep, job.blocks + b * Q8_0::kBytes)) return false;
  }
  return true;
}

template <auto Round>
void in_tasks(const Context& context, const RoundingJob& job) {
  const int64_t room = job.feedback.order != nullptr ? kMostLanes * job.columns : kMostLanes;
  const Scratch<float> scratch(context, context.workers() * room);
  const int64_t rows = round_up(rows_per_task(job.columns * (job.is_quick ? 1 : 4)), kMostLanes);
  std::atomic<bool> fits = true;
  context.parallel_for(ceil_div(job.rows, rows), [&](int64_t task, int worker) {
    if (!Round(job, task * rows, smaller(rows, job.rows - task * rows), &scratch[worker * room])) fits = false;
  });
  *job.fits = fits;
}

constexpr Variant<RoundingJob> kVariants[] = {
    WICK_SIMD_VARIANT_OF(in_tasks, round_task, nullptr)  //
    {Backend::kReference, in_tasks<round_plainly>},
};

constexpr Kernel<RoundingJob> kRounding = {"round_rows", kVariants};

}  // namespace

bool round_rows(const Context& context, const RoundingArgs& args) {
  bool fits = true;
  RoundingJob job{args};
  job.fits = &fits;
  with_format(args.format, [&]<class F>(F) { describe<F>(job); });
  if (args.feedback.order == nullptr) {
    // Blocks that have nothing to do with each other each count as a row, which fills the lanes whatever the shape.
    job.rows *= job.columns / job.block;
    job.columns = job.block;
  }
  kRounding(context, job);
  return fits;
}

}  // namespace wick::kernels
