// Runs and trains ONNX files.
#pragma once

#include "wick/onnx/model.h"
#include "wick/onnx/operators.h"
#include "wick/onnx/summary.h"
