// Defines an operator's row. It does without operators.h, so that a new operator recompiles only its own file.
#pragma once

#include "onnx/operator.h"

// WICK_ONNX_OPERATOR(Add, since, {arity}, prepare[, fuse[, is_random]]). The row is a constant, which no code
// initializes, so the linker drops it with all that it alone calls.
#define WICK_ONNX_OPERATOR(name, ...) WICK_ONNX_OPERATOR_OF_TYPE(name, #name, __VA_ARGS__)

// The same for a type outside ONNX's own domain, such as "com.microsoft.Gelu".
#define WICK_ONNX_OPERATOR_OF_TYPE(name, type, ...)    \
  constexpr Operator kRowOf##name{type, __VA_ARGS__};  \
  namespace op {                                       \
  extern constinit const Operator name = kRowOf##name; \
  }                                                    \
  static_assert(true)
