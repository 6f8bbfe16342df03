// Limits on the size of gradients. Parameters without a gradient are skipped.
#pragma once

#include <vector>

#include "wick/tensor.h"

namespace wick::optim {

/// Scales all gradients alike so that their joint norm is at most `max_norm`, and returns the norm that they had.
/// `norm_type` is positive and may be infinity.
double clip_grad_norm_(const std::vector<Tensor>& parameters, strict::Double max_norm, strict::Double norm_type = 2,
                       strict::Bool error_if_nonfinite = false);

/// Limits each element of each gradient to [-clip_value, clip_value].
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace wick::optim
