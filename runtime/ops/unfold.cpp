// Sliding windows as columns, and back. Both list the pixel behind each entry, and then pick or add by that list.
#include "runtime/autograd/views.h"
#include "runtime/ops/pool_windows.h"
#include "wick/ops.h"

namespace wick {
namespace {

struct Windows {
  Windows(const Op& op, const Shape& image, const Shape& kernel_size, const WindowOptions& options) {
    const Sliding sliding = {kernel_size, options.stride, options.padding, options.dilation};
    rows = sliding.axis(op, image, 0);
    columns = sliding.axis(op, image, 1);
  }

  int64_t taps() const { return rows.kernel * columns.kernel; }
  int64_t count() const { return Shape{rows.windows, columns.windows}.numel(); }
  int64_t padded_height() const { return rows.size + 2 * rows.padding; }
  int64_t padded_width() const { return columns.size + 2 * columns.padding; }

  // For each tap and then each window, the number of its pixel in the padded image.
  Tensor pixels(Device device) const {
    const auto places = [&](const kernels::PoolAxis& axis) {
      return add(arange(axis.kernel, device).unsqueeze(1) * axis.dilation, arange(axis.windows, device), axis.stride);
    };
    const Tensor heights = places(rows).view({rows.kernel, 1, rows.windows, 1});
    return add(places(columns).view({columns.kernel, 1, columns.windows}), heights, padded_width()).flatten();
  }

  kernels::PoolAxis rows;
  kernels::PoolAxis columns;
};

}  // namespace

// In both, the pixels go first, so that each one that is moved is a long slice of all images and channels.
Tensor unfold(const Tensor& input, const Shape& kernel_size, const WindowOptions& options) {
  const Op op("unfold", input);
  op.check_floating(input);
  if (input.dim() == 3) return as_new_tensor(unfold(input.unsqueeze(0), kernel_size, options).squeeze(0));
  if (input.dim() != 4) op.fail("expected an input [N, C, H, W] or [C, H, W], got ", input.sizes());
  const Windows windows(op, input.sizes().slice(2), kernel_size, options);
  const int64_t top = windows.rows.padding;
  const int64_t left = windows.columns.padding;

  const Tensor padded = pad(input.permute({2, 3, 0, 1}), {0, 0, 0, 0, left, left, top, top}).flatten(0, 1);
  const Tensor columns = index_select(padded, 0, windows.pixels(op.device())).permute({1, 2, 0}).contiguous();
  return as_new_tensor(columns.view({input.size(0), input.size(1) * windows.taps(), windows.count()}));
}

Tensor fold(const Tensor& input, const Shape& output_size, const Shape& kernel_size, const WindowOptions& options) {
  const Op op("fold", input);
  op.check_floating(input);
  if (input.dim() == 2) return as_new_tensor(fold(input.unsqueeze(0), output_size, kernel_size, options).squeeze(0));
  if (input.dim() != 3) op.fail("expected an input [N, C R S, windows] or [C R S, windows], got ", input.sizes());
  const Shape image = spatial_sizes(op, "output size", output_size, 2, 1);
  const Windows windows(op, image, kernel_size, options);
  if (input.size(1) % windows.taps() != 0 || input.size(2) != windows.count()) {
    op.fail("an image of ", image, " has ", windows.count(), " windows of ", windows.taps(),
            " pixels, which does not fit the input ", input.sizes());
  }
  const int64_t batch = input.size(0);
  const int64_t channels = input.size(1) / windows.taps();

  const Tensor entries = input.reshape({batch, channels, windows.taps() * windows.count()}).permute({2, 0, 1});
  const Tensor blank = zeros({windows.padded_height(), windows.padded_width(), batch, channels}, input.options());
  const Tensor padded = index_add(blank.flatten(0, 1), 0, windows.pixels(op.device()), entries).reshape(blank.sizes());
  const Tensor images = padded.narrow(0, windows.rows.padding, image[0]).narrow(1, windows.columns.padding, image[1]);
  return images.permute({2, 3, 0, 1}).clone(MemoryFormat::Contiguous);
}

}  // namespace wick
