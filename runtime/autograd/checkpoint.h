// How Saved leaves its values to a checkpoint. The graph is recorded as always, and only the values are missing.
#pragma once

#include <memory>

#include "runtime/tensor_impl.h"

namespace wick {

// The values of one saved tensor, to be computed again when they are first needed.
struct Deferred;

// Within a checkpointed function, takes over the saving of `values`. Otherwise it gives null.
std::shared_ptr<Deferred> defer(const TensorData& values);

// Within a checkpointed function, notes which parameters a new node uses, for the second run to be held to.
void note_parameters(const Node& node);

// The values, for which the function may have to run again. Null if they have been changed in place.
const TensorData* recover(Deferred& deferred);

}  // namespace wick
