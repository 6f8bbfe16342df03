// Checks the gradients that autograd gives against central differences, in float64.
#pragma once

#include <string>

#include "tests/ops/table.h"

namespace wick::test {

// Empty if the gradient of `call` at `inputs`, under a random upstream gradient, is right, and otherwise what is wrong.
std::string gradient_mismatch(const Call& call, In inputs);

// The same for the gradient of that gradient, with respect to both the inputs and the upstream gradient.
std::string second_derivative_mismatch(const Call& call, In inputs);

}  // namespace wick::test
