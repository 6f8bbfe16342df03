// Moves float32 sums to their totals and back. That is rare, so all instruction sets share these loops.
#include "kernels/carry.h"

#include <algorithm>

namespace wick::kernels {

void Carry::move_to_totals() {
  if (!has_totals_) std::fill_n(totals_, rows_ * columns_, 0.0);
  for (int64_t i = 0; i < rows_; ++i) {
    float* sums = sums_ + i * stride_;
    double* totals = totals_ + i * columns_;
    for (int64_t j = 0; j < columns_; ++j) totals[j] += sums[j];
    std::fill_n(sums, columns_, 0.0F);
  }
  has_totals_ = true;
  steps_ = 0;
}

void Carry::move_back() {
  for (int64_t i = 0; i < rows_; ++i) {
    float* sums = sums_ + i * stride_;
    const double* totals = totals_ + i * columns_;
    for (int64_t j = 0; j < columns_; ++j) sums[j] = static_cast<float>(totals[j] + sums[j]);
  }
  has_totals_ = false;
}

}  // namespace wick::kernels
