// SIMD elementwise kernels. Each functor gets one loop over adjacent floats; any other operand is staged for it.
#include "kernels/cache.h"
#include "kernels/elementwise/rare.h"
#include "kernels/elementwise/walk.h"
#include "kernels/range.h"
#include "kernels/simd/rare_math.h"

namespace wick::kernels::WICK_ISA {
namespace {

template <class T>
void copy_elements(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t count) {
  T value;
  if (from_step == 0 && to_step == 1) {
    std::memcpy(&value, from, sizeof value);
    for (int64_t i = 0; i < count; ++i) std::memcpy(static_cast<T*>(to) + i, &value, sizeof value);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&value, static_cast<const T*>(from) + i * from_step, sizeof value);
    std::memcpy(static_cast<T*>(to) + i * to_step, &value, sizeof value);
  }
}

// Both sides have the same dtype.
void copy_strided(Input from, int64_t from_step, Output to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memmove(to.data, from.data, count * element_size(to.dtype));
    return;
  }
  switch (element_size(to.dtype)) {
    case 1: return copy_elements<uint8_t>(from.data, from_step, to.data, to_step, count);
    case 2: return copy_elements<uint16_t>(from.data, from_step, to.data, to_step, count);
    case 4: return copy_elements<uint32_t>(from.data, from_step, to.data, to_step, count);
    default: return copy_elements<uint64_t>(from.data, from_step, to.data, to_step, count);
  }
}

// Whether a loop of whole vectors can work on the array itself.
bool is_direct(DType dtype, int64_t step, int64_t count) {
  return dtype == kFloat32 && step == 1 && count % kLanes == 0;
}

// Copies a run of one operand to `buffer`, as whole vectors of floats.
void stage_input(Input from, int64_t step, double constant, int64_t count, float* buffer) {
  if (!from || step == 0) {
    const Vec value(from ? from[0] : constant);
    for (int64_t i = 0; i < count; i += kLanes) store(buffer + i, value);
    return;
  }
  if (fits_float32(from.dtype)) {
    float adjacent[kMaxRun];
    if (step != 1) {
      copy_strided(from, step, {adjacent, from.dtype}, 1, count);
      from.data = adjacent;
    }
    for_each_vector(count, [=](int64_t i, int64_t lanes) { store(buffer + i, load(from, i, lanes)); });
    return;
  }
  store(buffer + (count - 1) / kLanes * kLanes, Vec(0));
  if (from.dtype == kBool || from.dtype == kUInt8) {
    for (int64_t i = 0; i < count; ++i) buffer[i] = static_cast<const uint8_t*>(from.data)[i * step];
  } else {
    for (int64_t i = 0; i < count; ++i) buffer[i] = static_cast<float>(from[i * step]);
  }
}

void store_output(const float* results, Output to, int64_t step, int64_t count) {
  if (fits_float32(to.dtype)) {
    float adjacent[kMaxRun];
    const Output target = step == 1 ? to : Output{adjacent, to.dtype};
    for_each_vector(count, [=](int64_t i, int64_t lanes) { store(target, i, load(results + i), lanes); });
    if (step != 1) copy_strided(target, 1, to, step, count);
  } else if (to.dtype == kBool) {
    for (int64_t i = 0; i < count; ++i) static_cast<bool*>(to.data)[i * step] = results[i] != 0;
  } else {
    for (int64_t i = 0; i < count; ++i) to.set(i * step, results[i]);
  }
}

using Loop = void (*)(const float* a, const float* b, const float* c, float* out, int64_t count);

// How many rows of a block the loop takes at once. Short rows are joined, such as the pixels of an image under a factor
// for each channel, unless each of them can be used where it lies and together they cannot.
int64_t joined_rows(const MapArgs& args, const RunBlock& block) {
  const Run& run = block.first;
  if (block.rows == 1) return 1;
  bool has_gaps = block.out_row_step != run.count * run.out_step;
  for (int k = 0; k < args.operand_count; ++k) {
    has_gaps = has_gaps || (block.in_row_step[k] != 0 && block.in_row_step[k] != run.count * run.in_step[k]);
  }
  if (has_gaps && run.count % kLanes == 0) return 1;
  const int64_t most = kMaxRun / run.count;
  const int64_t whole = kLanes / smaller(run.count & -run.count, kLanes);  // rows that make whole vectors
  return most < whole ? most : most / whole * whole;
}

// The part of a block that the loop takes at once.
struct Piece {
  Range rows;
  Range columns;

  WICK_INLINE int64_t count() const { return rows.size * columns.size; }
  WICK_INLINE bool is_one_run(int64_t step, int64_t row_step) const {
    return rows.size == 1 || row_step == columns.size * step;
  }
};

// A piece of operand k as whole vectors of floats: where it lies, or copied to `buffer`.
const float* read_piece(const RunBlock& block, Piece piece, int k, double constant, float* buffer) {
  const int64_t step = block.first.in_step[k];
  const Input from = block.in(k, piece.rows.begin) + piece.columns.begin * step;
  if (piece.is_one_run(step, block.in_row_step[k])) {
    if (is_direct(from.dtype, step, piece.count())) return static_cast<const float*>(from.data);
    stage_input(from, step, constant, piece.count(), buffer);
    return buffer;
  }
  store(buffer + piece.count(), Vec(0));
  for (int64_t r = 0; r < piece.rows.size; ++r) {
    stage_input(from + r * block.in_row_step[k], step, constant, piece.columns.size, buffer + r * piece.columns.size);
  }
  return buffer;
}

void write_piece(const RunBlock& block, Piece piece, Loop loop, const float* const* in, float* buffer) {
  const int64_t step = block.first.out_step;
  const Output to = block.out(piece.rows.begin) + piece.columns.begin * step;
  const bool is_one_run = piece.is_one_run(step, block.out_row_step);
  if (is_one_run && is_direct(to.dtype, step, piece.count())) {
    return loop(in[0], in[1], in[2], static_cast<float*>(to.data), piece.count());
  }
  loop(in[0], in[1], in[2], buffer, piece.count());
  const int64_t length = is_one_run ? piece.count() : piece.columns.size;
  for (int64_t r = 0; r * length < piece.count(); ++r) {
    store_output(buffer + r * length, to + r * block.out_row_step, step, length);
  }
}

[[gnu::noinline]] void run_staged(const MapArgs& args, const RunBlock& block, Loop loop) {
  alignas(kCacheLine) float buffers[kMaxOperands + 1][kMaxRun + kLineFloats];
  const int64_t count = block.first.count;
  const int64_t joined = joined_rows(args, block);
  const float* in[kMaxOperands] = {};
  for (int64_t row = 0; row < block.rows; row += joined) {
    for (int64_t column = 0; column < count; column += kMaxRun) {
      const Piece piece = {{row, smaller(joined, block.rows - row)}, {column, smaller(kMaxRun, count - column)}};
      for (int k = 0; k < args.operand_count; ++k) {
        // What is the same in every piece is staged once, for the first and largest.
        const bool repeats = column > 0 ? block.first.in_step[k] == 0 : row > 0 && block.in_row_step[k] == 0;
        if (!repeats) in[k] = read_piece(block, piece, k, args.operands[k].real, buffers[k]);
      }
      write_piece(block, piece, loop, in, buffers[kMaxOperands]);
    }
  }
}

// to(r, c) = from(c, r), for matrices of 4-byte elements whose rows are adjacent.
void copy_transposed(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
                     int64_t columns) {
  // The last tile moves back to overlap its neighbour, so that it is whole too.
  for (int64_t j = 0; j < columns; j += kLanes) {
    const int64_t c = smaller(j, columns - kLanes);
    for (int64_t i = 0; i < rows; i += kLanes) {
      const int64_t r = smaller(i, rows - kLanes);
      Vec tile[kLanes];
      WICK_UNROLL
      for (int n = 0; n < kLanes; ++n) tile[n] = load(from + (c + n) * from_stride + r);
      transpose(tile);
      WICK_UNROLL
      for (int n = 0; n < kLanes; ++n) store(to + (r + n) * to_stride + c, tile[n]);
    }
  }
}

// Rows of 4-byte elements that are too short to repay a call of memmove.
void copy_short_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
                     int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      const int64_t c = smaller(j, columns - kLanes);
      store(to + c, load(from + c));
    }
  }
}

}  // namespace

template <class Functor>
void map_block(const MapArgs& args, const RunBlock& block) {
  run_staged(args, block, [](const float* a, const float* b, const float* c, float* out, int64_t count) {
    const float* const in[] = {a, b, c};
    for (int64_t i = 0; i < count; i += kLanes) {
      store(out + i, evaluate<Functor>([&](int k) { return load(in[k] + i); }));
    }
  });
}

#define WICK_INSTANTIATE(name, Functor, integers) \
  template void map_block<functors::Functor>(const MapArgs&, const RunBlock&);
WICK_ELEMENTWISE_KERNELS(WICK_INSTANTIATE)
WICK_INSTANTIATE(atan, Atan, false)

void copy_block(const MapArgs& /*args*/, const RunBlock& block) {
  constexpr int64_t kShortRow = 256;
  const Run& run = block.first;
  if (element_size(run.out.dtype) == sizeof(float) && run.out_step == 1 && run.count >= kLanes) {
    const auto* from = static_cast<const float*>(run.in[0].data);
    auto* to = static_cast<float*>(run.out.data);
    if (run.in_step[0] == 1 && run.count <= kShortRow) {
      return copy_short_rows(from, block.in_row_step[0], to, block.out_row_step, block.rows, run.count);
    }
    if (run.in_step[0] > 1 && block.in_row_step[0] == 1 && block.rows >= kLanes) {
      return copy_transposed(from, run.in_step[0], to, block.out_row_step, block.rows, run.count);
    }
  }
  for (int64_t r = 0; r < block.rows; ++r) {
    copy_strided(block.in(0, r), run.in_step[0], block.out(r), run.out_step, run.count);
  }
}

}  // namespace wick::kernels::WICK_ISA
