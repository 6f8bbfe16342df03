// Repacks a panel at a time, through the fields of each block.
#include "kernels/quantized/repack.h"

#include "kernels/quantized/panel.h"

namespace wick::kernels {
namespace {

// Calls body(traits, offset in the file's rows, offset of the panel's block, row in the panel) for each block, and
// before that start(offset, bytes) for a panel that is not full.
template <class Start, class Body>
void for_each_block(const Context& context, Quantization format, int64_t rows, int64_t columns, Start start,
                    Body body) {
  with_format(format, [&]<class F>(F traits) {
    const int64_t blocks = columns / F::kValues;
    context.parallel_for(ceil_div(rows, kPanelRows), [&](int64_t panel, int /*worker*/) {
      const int64_t count = smaller(kPanelRows, rows - panel * kPanelRows);
      if (count < kPanelRows) start(panel * blocks * PanelBlock<F>::kBytes, blocks * PanelBlock<F>::kBytes);
      for (int64_t b = 0; b < blocks; ++b) {
        for (int64_t row = 0; row < count; ++row) {
          body(traits, ((panel * kPanelRows + row) * blocks + b) * F::kBytes,
               (panel * blocks + b) * PanelBlock<F>::kBytes, row);
        }
      }
    });
  });
}

}  // namespace

void rows_to_panels(const Context& context, Quantization format, int64_t rows, int64_t columns, const uint8_t* from,
                    uint8_t* panels) {
  const auto clear = [=](int64_t offset, int64_t bytes) {
    if (bytes > 0) std::memset(panels + offset, 0, bytes);
  };
  for_each_block(context, format, rows, columns, clear, [=]<class F>(F, int64_t stored, int64_t packed, int64_t row) {
    typename F::Block block;
    F::read(from + stored, block);
    interleave<F>(block, row, panels + packed);
  });
}

void panels_to_rows(const Context& context, Quantization format, int64_t rows, int64_t columns, const uint8_t* panels,
                    uint8_t* to) {
  for_each_block(
      context, format, rows, columns, [](int64_t /*offset*/, int64_t /*bytes*/) {},
      [=]<class F>(F, int64_t stored, int64_t packed, int64_t row) {
        F::write(deinterleave<F>(panels + packed, row), to + stored);
      });
}

}  // namespace wick::kernels
