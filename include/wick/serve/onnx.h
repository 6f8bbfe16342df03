// An ONNX model as a deployable.
#pragma once

#include <cstdint>
#include <memory>

#include "wick/serve/deployable.h"

namespace wick::onnx {
class Model;
}  // namespace wick::onnx

namespace wick::serve {

/// How an ONNX model is served.
struct OnnxOptions {
  int64_t max_batch_size = 64;  ///< The most rows of a run, if requests can be joined. With 0 they never are.
};

/// It takes and gives what the graph does. The model is tried on made-up inputs first, and requests are joined only if
/// that shows each row of the outputs to depend on its own row of the inputs alone.
std::shared_ptr<Deployable> deploy(onnx::Model model, const OnnxOptions& options = {});

}  // namespace wick::serve
