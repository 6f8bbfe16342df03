// Checks and registers the tensors of the compact layers.
#include "wick/nn/compact.h"

#include "nn/quantized_weights.h"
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

std::map<std::string, CompactMatrix> quantized_weights(const Module& network) {
  std::map<std::string, CompactMatrix> found;
  // named_modules() hands out pointers that could change the modules, so it is not const.
  for (const auto& [name, module] : const_cast<Module&>(network).named_modules()) {
    const auto* linear = dynamic_cast<const CompactLinear*>(module);
    const auto* table = dynamic_cast<const CompactEmbedding*>(module);
    if (linear == nullptr && table == nullptr) continue;
    const CompactMatrix& weight = linear != nullptr ? linear->weight : table->weight;
    if (weight.type().is_quantized()) found.emplace(name + ".weight", weight);
  }
  return found;
}

}  // namespace wick::nn
