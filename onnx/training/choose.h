// Finds the weights that a Tuning asks for.
#pragma once

#include "onnx/training/editor.h"
#include "wick/onnx/tuning.h"

namespace wick::onnx {

// Makes them parameters or gives them adapters, with any new head. Throws if nothing learns, or a pattern is in vain.
void apply_tuning(Editor& editor, const Tuning& tuning);

}  // namespace wick::onnx
