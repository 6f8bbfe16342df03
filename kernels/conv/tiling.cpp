// Chooses the boxes of a pass, fills their patches and lists the offsets into them.
#include "kernels/conv/tiling.h"

#include <cstring>

#include "kernels/cache.h"

namespace wick::kernels::direct {
namespace {

constexpr int64_t kBoxWidth = 64;  // neighbouring boxes both copy the rows between them, so a box should not be flat
constexpr int64_t kBundleInputs = 32;

int64_t groups_in_bundle(const Pass& pass, const Limits& limits) {
  if (pass.inputs * pass.taps() > limits.depth || pass.inputs == 0) return 1;
  return larger(1, smaller(kBundleInputs / pass.inputs, limits.outputs / pass.outputs));
}

}  // namespace

PatchAxis::PatchAxis(const Sweep& sweep, int64_t windows)
    : runs(1),
      length((windows - 1) * sweep.starts.step + (sweep.taps - 1) * sweep.dilation + 1),
      source_step(1),
      window_step(sweep.starts.step),
      tap_step(sweep.dilation) {
  if (sweep.taps > 0 && length <= sweep.taps * windows) return;
  runs = sweep.taps;
  length = tap_step = windows;
  source_step = sweep.starts.step;
  window_step = 1;
}

Tiling::Tiling(const Pass& whole, const Limits& limits, int64_t plane_width)
    : pass(whole),
      plane(plane_width),
      inputs(pass.inputs, pass.taps() > 0 ? limits.depth / pass.taps() : pass.inputs + plane, plane),
      outputs(pass.outputs, limits.outputs, pass.outputs > plane ? 2 * plane : plane),
      groups(pass.groups, inputs.parts == 1 ? groups_in_bundle(pass, limits) : 1),
      columns_(pass.columns.windows, larger(kBoxWidth, limits.windows / pass.rows.windows)),
      rows_(pass.rows.windows, limits.windows / columns_.step),
      images_(pass.batch, limits.windows / (rows_.step * columns_.step)),
      across_(pass.columns, columns_.step),
      down_(pass.rows, rows_.step) {
  const bool whole_rows = groups.parts == 1 && across_.source_step == 1;
  pixel_stride_ = whole_rows ? smaller(pass.source_channels(), plane) : plane;
  // The last store may overshoot.
  const int64_t floats = images_.step * down_.size() * across_.size() * pixel_stride_ + plane;
  plane_stride_ = spread_stride(floats);
}

Box Tiling::box(int64_t index) const {
  const int64_t band = index / columns_.parts;
  return {images_[band / rows_.parts], rows_[band % rows_.parts], columns_[index % columns_.parts]};
}

int64_t Tiling::patch_floats() const { return ceil_div(groups.step * inputs.longest(), plane) * plane_stride_; }

// Zeros `pixels` pixels from `first` on, and perhaps the start of the next.
void Tiling::clear(const Planes& to, int64_t first, int64_t pixels, int64_t channels) const {
  for (int64_t i = first; i < first + pixels; ++i) {
    float* pixel = to.data + i * to.row_stride;
    for (int64_t j = 0; j < channels; j += plane, pixel += to.plane_stride) {
      std::memset(pixel, 0, plane * sizeof(float));
    }
  }
}

// Writes from left to right, because a store of a whole plane's width may run into the next pixel.
void Tiling::fill_run(const Primitives& primitives, Input row, int64_t start, int64_t channels, Planes to) const {
  const int64_t step = across_.source_step;
  const auto pixels_before = [&](int64_t column) {
    const int64_t distance = larger(column - start, 0);
    return smaller(step == 1 ? distance : ceil_div(distance, step), across_.length);
  };
  const int64_t begin = pixels_before(0);
  const int64_t end = pixels_before(pass.columns.source_size);
  clear(to, 0, begin, channels);
  if (begin < end) {
    const int64_t stride = pass.source_channels();
    const Matrix from = {row + (start + begin * step) * stride, step * stride, 1};
    float* first = to.data + begin * pixel_stride_;
    if (pixel_stride_ < plane) {
      primitives.pack(from, 1, (end - begin) * channels, {first, 0, plane});
    } else {
      primitives.pack(from, end - begin, channels, {first, pixel_stride_, plane_stride_});
    }
  }
  clear(to, end, across_.length - end, channels);
}

Planes Tiling::fill_patch(const Primitives& primitives, const Box& box, Range bundle, Range block,
                          float* memory) const {
  const Range channels = {bundle.begin * pass.inputs + block.begin, bundle.size * block.size};
  const int64_t row_size = pass.columns.source_size * pass.source_channels();
  Planes to = {memory, pixel_stride_, plane_stride_};
  const auto fill_row = [&](int64_t image, int64_t row) {
    for (int64_t run = 0; run < across_.runs; ++run, to.data += across_.length * pixel_stride_) {
      if (row >= 0 && row < pass.rows.source_size) {
        fill_run(primitives, pass.source + ((image * pass.rows.source_size + row) * row_size + channels.begin),
                 pass.columns.starts[box.columns.begin] + run * pass.columns.dilation, channels.size, to);
      } else {
        clear(to, 0, across_.length, channels.size);
      }
    }
  };
  for (int64_t image = box.images.begin; image < box.images.end(); ++image) {
    for (int64_t run = 0; run < down_.runs; ++run) {
      const Steps rows = {pass.rows.starts[box.rows.begin] + run * pass.rows.dilation, down_.source_step};
      for (int64_t i = 0; i < down_.length; ++i) fill_row(image, rows[i]);
    }
  }
  return {memory, pixel_stride_, plane_stride_};
}

void Tiling::list_taps(int64_t* offsets) const {
  for (int64_t input = 0; input < groups.step * inputs.longest(); ++input) {
    const int64_t channel = input / plane * plane_stride_ + input % plane;
    for (int64_t i = 0; i < pass.rows.taps; ++i) {
      for (int64_t j = 0; j < pass.columns.taps; ++j) {
        *offsets++ = channel + (i * down_.tap_step * across_.size() + j * across_.tap_step) * pixel_stride_;
      }
    }
  }
}

void Tiling::list_windows(const Box& box, int64_t* offsets, int64_t* targets) const {
  const int64_t channels = pass.target_channels();
  for (int64_t n = 0; n < box.images.size; ++n) {
    for (int64_t i = 0; i < box.rows.size; ++i) {
      const int64_t row = (box.images.begin + n) * pass.rows.target_size + pass.rows.targets[box.rows.begin + i];
      const Steps in_target = {(row * pass.columns.target_size + pass.columns.targets[box.columns.begin]) * channels,
                               pass.columns.targets.step * channels};
      const Steps in_patch = {(n * down_.size() + i * down_.window_step) * across_.size() * pixel_stride_,
                              across_.window_step * pixel_stride_};
      for (int64_t j = 0, count = box.columns.size; j < count; ++j) {
        *offsets++ = in_patch[j];
        *targets++ = in_target[j];
      }
    }
  }
}

}  // namespace wick::kernels::direct
