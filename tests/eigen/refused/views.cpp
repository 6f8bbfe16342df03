// Views that must not compile. ctest looks for each one's message.
#ifdef WICK_TEST_REFUSED
#include "wick/eigen.h"

void refused(const Eigen::MatrixXf& fixed, Eigen::MatrixXf& free) {
  wick::from_eigen(fixed);
  wick::from_eigen(fixed.topRows(1));
  wick::from_eigen(free + free);
}
#endif
