// Sorts floats as integers: each value becomes a key in the high half of a word, with its position in the low half.
#include "kernels/simd/vec.h"
#include "kernels/sort/sort.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kShortRow = 64;  // up to here, clearing the radix sort's counters costs more than inserting

// Flipping the sign bit of positive floats and all bits of negative ones makes their order that of unsigned integers.
void make_words(Input row, int64_t size, bool descending, uint64_t* words) {
  for_each_vector(size, [=](int64_t i, int64_t n) {
    const Vec loaded = load(row, i, n);
    const Vec x = select(loaded == Vec(0), Vec(0), loaded);  // -0 equals 0
    const Vec ones = as_float(Bits(~0U));
    const Vec key = as_float(as_bits(x) ^ as_bits(select(x < Vec(0), ones, Vec(-0.0F))));
    const Bits ascending = as_bits(select(x == x, key, ones));  // NOLINT(misc-redundant-expression): finds NaN
    float keys[kLanes];
    store(keys, as_float(ascending ^ Bits(descending ? ~0U : 0U)));
    for (int64_t lane = 0; lane < n; ++lane) {
      uint32_t bits = 0;
      std::memcpy(&bits, keys + lane, sizeof bits);
      words[i + lane] = (uint64_t{bits} << 32U) | static_cast<uint64_t>(i + lane);
    }
  });
}

void insertion_sort(uint64_t* words, int64_t size) {
  for (int64_t i = 1; i < size; ++i) {
    const uint64_t word = words[i];
    int64_t at = i;
    for (; at > 0 && words[at - 1] > word; --at) words[at] = words[at - 1];
    words[at] = word;
  }
}

// A stable sort by one byte of the key.
void radix_pass(const uint64_t* from, uint64_t* to, int64_t size, unsigned shift) {
  int64_t starts[257] = {};
  for (int64_t i = 0; i < size; ++i) ++starts[((from[i] >> shift) & 255U) + 1];
  for (int digit = 1; digit < 256; ++digit) starts[digit] += starts[digit - 1];
  for (int64_t i = 0; i < size; ++i) to[starts[(from[i] >> shift) & 255U]++] = from[i];
}

}  // namespace

void argsort(const Context& context, const SortArgs& args) {
  const int64_t size = args.size;
  const int64_t grain = rows_per_task(4 * size);
  const int64_t tasks = ceil_div(args.rows, grain);
  const bool few = tasks < context.workers();  // one long row must not take a spare for each thread
  const Scratch<uint64_t> spares(context, (few ? tasks : context.workers()) * size);
  context.parallel_for(tasks, [&](int64_t task, int worker) {
    uint64_t* spare = spares.data() + (few ? task : worker) * size;
    for (int64_t r = task * grain; r < smaller(args.rows, (task + 1) * grain); ++r) {
      auto* words = reinterpret_cast<uint64_t*>(args.indices + r * size);
      make_words(args.in + r * size, size, args.descending, words);
      if (size <= kShortRow) insertion_sort(words, size);
      for (unsigned shift = 32; size > kShortRow && shift < 64; shift += 16) {
        radix_pass(words, spare, size, shift);
        radix_pass(spare, words, size, shift + 8);
      }
      for (int64_t i = 0; i < size; ++i) words[i] &= UINT32_MAX;
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
