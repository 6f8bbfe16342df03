// Checks and registers the tensors of the compact layers.
#include "wick/nn/compact.h"

#include "runtime/ops/compact.h"

namespace wick::nn {

CompactLinear::CompactLinear(const CompactMatrix& shared_weight, const Tensor& shared_bias)
    : weight{register_parameter("weight", shared_weight.values, false), shared_weight.quantization,
             shared_weight.quantized_sizes},
      bias(register_parameter("bias", shared_bias, false)) {
  check_compact(Op("CompactLinear", weight.values), weight);
}

CompactEmbedding::CompactEmbedding(const CompactMatrix& shared_weight)
    : weight{register_parameter("weight", shared_weight.values, false), shared_weight.quantization,
             shared_weight.quantized_sizes} {
  check_compact(Op("CompactEmbedding", weight.values), weight);
}

}  // namespace wick::nn
