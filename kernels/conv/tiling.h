// Cuts a pass into boxes of windows and blocks of channels, and copies what a box reads into a patch.
//
// A patch is a small float32 image with its padding written out, in planes of one vector of channels. Any tap of any
// window then lies at the sum of two offsets, so the micro-kernel needs neither bounds checks nor an unfolded copy.
#pragma once

#include <cstdint>

#include "kernels/conv/pass.h"
#include "kernels/conv/primitives.h"
#include "kernels/range.h"

namespace wick::kernels::direct {

// `size` items in nearly equal parts of about `most` or fewer, which start at multiples of `unit`.
struct Cut {
  Cut(int64_t items, int64_t most, int64_t unit = 1)
      : size(items),
        step(round_up(ceil_div(items, ceil_div(items, larger(most / unit, 1) * unit)), unit)),
        parts(ceil_div(items, step)) {}

  Range operator[](int64_t i) const { return part(i, step, size); }
  int64_t longest() const { return smaller(step, size); }

  int64_t size;
  int64_t step;
  int64_t parts;
};

struct Box {
  Range images;
  Range rows;
  Range columns;

  int64_t windows() const { return images.size * rows.size * columns.size; }
};

// The channels of one product: the inputs that it sums over, and the outputs that are its columns.
struct Block {
  int64_t group = 0;
  Range inputs = {};
  Range outputs = {};
};

// One spatial dimension of a patch. It is one run of the source if the windows overlap. If a stride or a dilation
// leaves so many gaps that it is shorter, there is a run for each tap.
struct PatchAxis {
  PatchAxis(const Sweep& sweep, int64_t windows);
  int64_t size() const { return runs * length; }

  int64_t runs;
  int64_t length;       // of each run
  int64_t source_step;  // within a run
  int64_t window_step;  // in the patch
  int64_t tap_step;
};

// The most that one product should take on.
struct Limits {
  int64_t windows;
  int64_t depth;  // inputs times taps
  int64_t outputs;
};

// It depends on its arguments alone, and so does the order of every sum.
class Tiling {
 public:
  Tiling(const Pass& whole, const Limits& limits, int64_t plane_width);

  int64_t boxes() const { return images_.parts * rows_.parts * columns_.parts; }
  Box box(int64_t index) const;
  int64_t most_windows() const { return images_.step * rows_.step * columns_.step; }
  int64_t most_depth() const { return inputs.longest() * pass.taps(); }
  int64_t patch_floats() const;

  // Copies what the box reads of these inputs of these groups into `memory`.
  Planes fill_patch(const Primitives& primitives, const Box& box, Range bundle, Range block, float* memory) const;
  // The offset of each input's taps within a window, in the order of the weight: most_depth() for each group.
  void list_taps(int64_t* offsets) const;
  // The offset of each window in the patch, and the index of its pixel in the target.
  void list_windows(const Box& box, int64_t* offsets, int64_t* targets) const;

  const Pass pass;
  const int64_t plane;
  const Cut inputs;
  const Cut outputs;
  // Groups of a few channels would each use a sliver of every cache line, so they share a patch in bundles. Such a
  // group is a single block.
  const Cut groups;

 private:
  void clear(const Planes& to, int64_t first, int64_t pixels, int64_t channels) const;
  void fill_run(const Primitives& primitives, Input row, int64_t start, int64_t channels, Planes to) const;

  Cut columns_;
  Cut rows_;
  Cut images_;
  PatchAxis across_;
  PatchAxis down_;
  int64_t pixel_stride_;  // a plane's width, or less for an image of so few channels that its rows are copied whole
  int64_t plane_stride_;
};

// Scratch memory of `count` elements for each worker, in cache lines of its own.
template <class T>
class PerWorker {
 public:
  PerWorker(const Context& context, int64_t count)
      : stride_(round_up(count, 64 / sizeof(T))), memory_(context, context.workers() * stride_) {}
  T* operator[](int worker) const { return memory_.data() + worker * stride_; }

 private:
  int64_t stride_;
  Scratch<T> memory_;
};

}  // namespace wick::kernels::direct
