// Cuts an array [outer, channels, inner] into pieces that a SIMD loop can sweep, whatever the number of channels.
//
// A piece is a stretch of memory, read as rows of `width` values, the last of which may be short. The width is whole
// vectors, and each column belongs to one channel. So a row of channels-last data holds several pixels if the channels
// do not fill whole vectors. A long `inner` dimension is swept one plane at a time, in rows of one vector.
#pragma once

#include "kernels/carry.h"
#include "kernels/norm/batch_norm.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

struct Piece {
  int64_t start;
  int64_t size;
  int64_t channel;  // the first one in it
};

class Pieces {
 public:
  explicit Pieces(const BatchNormProblem& p) : all_channels_(p.channels) {
    const bool by_planes = p.inner >= 2 * kLanes;
    const int64_t total = p.outer * p.channels * p.inner;
    channels_ = by_planes ? 1 : p.channels;
    repeat_ = by_planes ? kLanes : p.inner;
    width_ = channels_ * repeat_;
    while (width_ % kLanes != 0) width_ += channels_ * repeat_;
    // Enough rows that the work for each column of a piece is small beside the sweep, but not so many that sums drift.
    length_ = width_ * round_up(smaller(larger(rows_per_task(width_), 64), 4 * kChain), 4);
    run_ = by_planes ? p.inner : total;
    per_run_ = ceil_div(run_, length_);
    count_ = total / run_ * per_run_;
  }

  int64_t count() const { return count_; }
  int64_t width() const { return width_; }
  int64_t channels() const { return channels_; }  // in each piece

  Piece operator[](int64_t index) const {
    const int64_t run = index / per_run_;
    const int64_t within = index % per_run_ * length_;
    return {run * run_ + within, smaller(length_, run_ - within), channels_ == 1 ? run % all_channels_ : 0};
  }

  // Calls body(index, worker) for each piece.
  template <class Body>
  void share_out(const Context& context, const Body& body) const {
    const int64_t grain = rows_per_task(smaller(length_, run_));
    context.parallel_for(ceil_div(count_, grain), [&](int64_t task, int worker) {
      for (int64_t index = task * grain; index < smaller(count_, (task + 1) * grain); ++index) body(index, worker);
    });
  }

  // Calls body(column, k) for the columns of a piece, where k counts from the piece's first channel.
  template <class Body>
  WICK_INLINE void for_each_column(const Body& body) const {
    for (int64_t first = 0; first < width_; first += channels_ * repeat_) {
      for (int64_t r = 0; r < repeat_; ++r) {
        for (int64_t k = 0; k < channels_; ++k) body(first + k * repeat_ + r, k);
      }
    }
  }

  // A table has a value of each channel in that channel's columns. A piece's part starts at its channel * width().
  int64_t table_size() const { return all_channels_ / channels_ * width_; }
  void fill_table(const float* values, float* table) const {
    for (int64_t c = 0; c < all_channels_; c += channels_) {
      for_each_column([&](int64_t column, int64_t k) { table[c * width_ + column] = values[c + k]; });
    }
  }

 private:
  int64_t all_channels_;
  int64_t channels_;
  int64_t repeat_;  // how many columns in a row belong to the same channel
  int64_t width_;
  int64_t length_;  // of a whole piece
  int64_t run_;     // the stretch that is cut into pieces: a plane, or everything
  int64_t per_run_;
  int64_t count_;
};

// Calls body(i, column, count) for each vector of `size` values in rows of `width`.
template <class Body>
WICK_INLINE void sweep(int64_t size, int64_t width, Body body) {
  int64_t column = 0;
  for_each_vector(size, [&](int64_t i, int64_t n) {
    body(i, column, n);
    column = column + kLanes == width ? 0 : column + kLanes;
  });
}

// Fills two rows of `sums` with the totals of each column, to which add(i, column, count, first, second) adds a vector.
// Taking four rows at a time keeps the trips through memory off the critical path.
template <class Add>
WICK_INLINE void sum_columns(int64_t size, int64_t width, float* sums, Add add) {
  const auto add_rows = [=](int64_t i, int64_t column, int64_t n, int rows) {
    Vec first(0);
    Vec second(0);
    for (int r = 0; r < rows; ++r) add(i + r * width, column, n, first, second);
    store(sums + column, load(sums + column) + first);
    store(sums + width + column, load(sums + width + column) + second);
  };
  std::memset(sums, 0, 2 * width * sizeof(float));
  int64_t done = 0;
  for (; done + 4 * width <= size; done += 4 * width) {
    for (int64_t column = 0; column < width; column += kLanes) add_rows(done + column, column, kLanes, 4);
  }
  sweep(size - done, width, [=](int64_t i, int64_t column, int64_t n) { add_rows(done + i, column, n, 1); });
}

}  // namespace wick::kernels::WICK_ISA
