// Orthogonal initialization. It has a file of its own because Eigen is slow to compile.
#include <Eigen/QR>

#include "runtime/fail.h"
#include "wick/factories.h"
#include "wick/modes.h"
#include "wick/nn/init.h"

namespace wick::nn::init {

Tensor orthogonal_(const Tensor& tensor, double gain) {
  if (tensor.dim() < 2) fail("orthogonal_", "expected at least 2 dimensions, got ", tensor.sizes());
  if (!tensor.is_floating_point()) fail("orthogonal_", "expected a floating-point tensor, got ", tensor.dtype());
  if (tensor.numel() == 0) return tensor;
  const int64_t rows = tensor.size(0);
  const int64_t columns = tensor.numel() / rows;

  // Eigen is column-major, so it sees this wide matrix as a tall one.
  const Tensor wide = randn({std::min(rows, columns), std::max(rows, columns)}, kFloat64);
  Eigen::Map<Eigen::MatrixXd> tall(wide.data_ptr<double>(), wide.size(1), wide.size(0));
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(tall);
  // Q alone is not uniform among orthogonal matrices. It is with the signs of R's diagonal (Mezzadri 2007).
  Eigen::MatrixXd q = Eigen::MatrixXd::Zero(tall.rows(), tall.cols());
  for (int64_t i = 0; i < q.cols(); ++i) q(i, i) = qr.matrixQR()(i, i) < 0 ? -gain : gain;
  q.applyOnTheLeft(qr.householderQ());
  tall = q;

  const NoGradGuard no_grad;
  return tensor.copy_((rows > columns ? wide.t() : wide).reshape(tensor.sizes()));
}

}  // namespace wick::nn::init
