// Gives the Eigen variants the C++ type of a float dtype.
#pragma once

#include <Eigen/Core>

#include "wick/dtype.h"

namespace wick::kernels::eigen {

// Calls body(Element{}).
template <class Body>
void with_element_type(DType dtype, const Body& body) {
  switch (dtype) {
    case kFloat16: return body(Eigen::half{});
    case kBFloat16: return body(Eigen::bfloat16{});
    case kFloat32: return body(float{});
    default: return body(double{});
  }
}

}  // namespace wick::kernels::eigen
