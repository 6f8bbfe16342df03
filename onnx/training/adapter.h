// LoRA for the weight of a MatMul, a Gemm or a Conv.
#pragma once

#include "onnx/training/editor.h"

namespace wick::onnx {

// `readers` alone read the weight, each as its input 1 and in the same layout. They get `scale` B A added to it, as two
// thin products beside their own, and the file gets the sum.
void add_adapter(Editor& editor, ValueId id, const std::vector<Read>& readers, int64_t rank, double scale);

}  // namespace wick::onnx
