// Judges the model that a run is to replace, for Task::is_worth_keeping().
#pragma once

#include "wick/error.h"

namespace wick::train {

// `load` gives the model, and `passes` scores it on the run's dev set. One that is damaged is no loss. One that cannot
// be scored, as it is for other data or does not fit in memory, may be good at its own.
template <class Load, class Passes>
bool may_pass(const Load& load, const Passes& passes) {
  bool is_whole = false;
  try {
    auto model = load();
    is_whole = true;
    return passes(model);
  } catch (const OutOfMemory&) {
    return true;
  } catch (const Error&) {
    return is_whole;
  }
}

}  // namespace wick::train
