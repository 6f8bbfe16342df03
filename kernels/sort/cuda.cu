// A stable merge sort on a GPU, in which each thread works out where one value belongs.
#include "kernels/cuda/values.h"
#include "kernels/sort/sort.h"

namespace wick::kernels::cuda {
namespace {

constexpr int64_t kFirstRun = 64;

// Whether position a of a row comes before position b.
template <class T>
WICK_DEVICE bool precedes(Input row, bool descending, int64_t a, int64_t b) {
  const T first = load<T>(row, descending ? b : a);
  const T second = load<T>(row, descending ? a : b);
  return is_below(first, second) || (a < b && !is_below(second, first));
}

template <class T>
void run(const Context& context, const SortArgs& args) {
  const int64_t count = args.rows * args.size;
  const Scratch<int64_t> spare(context, args.size > kFirstRun ? count : 0);
  int64_t* to = args.indices;
  int64_t* from = spare.data();
  for (int64_t run = kFirstRun; run < args.size; run *= 2) std::swap(to, from);  // so that the last pass ends right

  // In a short run, a value's place is the number of those before it.
  for_each(context, count, [=] __device__(int64_t at) {
    const int64_t i = at % args.size;
    const int64_t first = i / kFirstRun * kFirstRun;
    int64_t place = first;
    WICK_KEEP_LOOP
    for (int64_t j = first; j < smaller(first + kFirstRun, args.size); ++j) {
      place += precedes<T>(args.in + (at - i), args.descending, j, i) ? 1 : 0;
    }
    to[at - i + place] = i;
  });

  // When two runs merge, a binary search counts those of the other run that come before it.
  for (int64_t run = kFirstRun; run < args.size; run *= 2) {
    std::swap(to, from);
    for_each(context, count, [=] __device__(int64_t at) {
      const int64_t i = at % args.size;
      const int64_t other = smaller((i / run ^ 1) * run, args.size);
      int64_t low = other;
      for (int64_t high = smaller(other + run, args.size); low < high;) {
        const int64_t middle = (low + high) / 2;
        if (precedes<T>(args.in + (at - i), args.descending, from[at - i + middle], from[at])) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      to[at - i % (2 * run) + i % run + low - other] = from[at];
    });
  }
}

}  // namespace

void argsort(const Context& context, const SortArgs& args) { WICK_FOR_NUMBERS(run, args.in.dtype)(context, args); }

}  // namespace wick::kernels::cuda
