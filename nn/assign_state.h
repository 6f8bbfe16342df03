// Copies loaded values into a module's tensors. Two tensors over the same elements are tied, however that came about.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wick/tensor.h"

namespace wick::nn {

struct Assignment {
  std::string name;
  Tensor target;
  Tensor values;  // of the target's shape, or undefined if the state has none under this name
};

// The targets that get no values, under their own name or that of one tied to them.
std::vector<std::string> missing_names(const std::vector<Assignment>& assignments);

// Copies in place, so all views of the targets stay valid. Tied values must agree. After an error nothing has changed.
void assign_state(std::string_view where, std::vector<Assignment> assignments);

}  // namespace wick::nn
