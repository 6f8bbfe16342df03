// Joins the families of rows.
#include "tests/ops/table.h"

#include "kernels/dropout/mask.h"
#include "wick/random.h"

namespace wick::test {

double dropout_factor(double p, int64_t index) {
  static const uint64_t key = Generator(kSeed).next();
  return kernels::dropout_mask(p, key).apply(1, index);
}

const Rows& table() {
  static const Rows all = [] {
    Rows rows;
    for (const Rows& family : {elementwise_rows(), activation_rows(), reduction_rows(), indexing_rows(), loss_rows(),
                               sparse_rows(), view_rows(), copy_rows(), linear_rows(), convolution_rows(),
                               normalization_rows(), spatial_rows(), attention_rows()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
  }();
  return all;
}

const Rows& every_call() {
  static const Rows all = [] {
    Rows rows = spelling_rows();
    rows.insert(rows.begin(), table().begin(), table().end());
    return rows;
  }();
  return all;
}

}  // namespace wick::test
