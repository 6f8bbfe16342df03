// Checks and registers the tensors of the compact layers, and checks and upgrades the states that they load.
#include "wick/nn/compact.h"

#include <cstring>

#include "nn/paths.h"
#include "nn/quantized_weights.h"
#include "runtime/ops/compact.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "load_state_dict";

// The weights of different formats can have one shape, so a state names the format beside the weight.
std::string format_name(WeightType type) { return concat("weight_", type); }

Tensor format_mark(const CompactMatrix& weight) {
  return weight.type().is_quantized() ? empty(0, weight.values.options()) : Tensor();
}

// Version 0.1 stored int8 values with a float32 scale for each 32. A block of Q8_0 is that scale as float16, and then
// the same values.
Tensor from_int8(const std::string& name, const Tensor& values, const Tensor& scales, const CompactMatrix& own) {
  const Shape sizes = own.sizes();
  const int64_t block = own.type().block_size();
  if (!values.defined() || values.dtype() != kInt8 || values.sizes() != sizes || !scales.defined() ||
      !scales.is_floating_point() || scales.sizes() != Shape{sizes[0], sizes[1] / block}) {
    fail(kWhere, "'", name, "' and its scales are not those of an int8 matrix ", sizes);
  }
  const Tensor codes = values.cpu().contiguous();
  const Tensor halves = scales.detach().cpu().to(kFloat16).contiguous();
  if (!all(isfinite(halves)).item<bool>()) fail(kWhere, "'", name, "' has scales that are not finite as float16");
  const Tensor blocks = empty({sizes[0], own.type().bytes(sizes[1])}, kUInt8);
  for (int64_t i = 0; i < halves.numel(); ++i) {
    uint8_t* to = blocks.data_ptr<uint8_t>() + i * (2 + block);
    std::memcpy(to, static_cast<const char*>(halves.data_ptr()) + 2 * i, 2);
    std::memcpy(to + 2, codes.data_ptr<int8_t>() + i * block, block);
  }
  return from_blocks(blocks, kQ8_0).values;
}

void prepare_weight(const CompactMatrix& own, const std::string& prefix, NamedTensors& state) {
  const std::string name = prefix + "weight";
  const std::string mark = prefix + format_name(own.type());
  // Without the weight there is nothing to misread. It is tied to another, or else it is reported as missing.
  if (!state.contains(name)) state.emplace(mark, empty(0, kUInt8));
  if (state.contains(mark)) return;
  if (const auto scales = state.extract(name + "_scales")) {
    if (own.type() != kQ8_0) fail(kWhere, "'", name, "' is int8 but the model needs ", own.type());
    state[name] = from_int8(name, state[name], scales.mapped(), own);
    state[mark] = empty(0, kUInt8);
    return;
  }
  for (const WeightType type : weight_types()) {
    if (state.contains(prefix + format_name(type)))
      fail(kWhere, "'", name, "' is ", type, " but the model needs ", own.type());
  }
  fail(kWhere, "'", name, "' must be blocks of ", own.type(), ", which a '", mark, "' beside it would show");
}

// Null unless the module is a compact layer with blocks.
const CompactMatrix* blocks_of(const Module& module) {
  const auto* linear = dynamic_cast<const CompactLinear*>(&module);
  const auto* table = dynamic_cast<const CompactEmbedding*>(&module);
  if (linear == nullptr && table == nullptr) return nullptr;
  const CompactMatrix& weight = linear != nullptr ? linear->weight : table->weight;
  return weight.type().is_quantized() ? &weight : nullptr;
}

void prepare_tree(const Module& module, const std::string& prefix, NamedTensors& state) {
  if (const CompactMatrix* weight = blocks_of(module)) prepare_weight(*weight, prefix, state);
  for (const auto& child : module.registered().children)
    prepare_tree(*child->module, prefix + child->name + '.', state);
}

NamedTensors prepared(const Module& tree, NamedTensors state) {
  prepare_tree(tree, "", state);
  return state;
}

}  // namespace

CompactLinear::CompactLinear(const CompactMatrix& shared_weight, const Tensor& shared_bias)
    : weight{register_parameter("weight", shared_weight.values, false), shared_weight.quantization,
             shared_weight.quantized_sizes},
      bias([&] {  // it stays the last parameter, as in Linear
        check_compact(Op("CompactLinear", weight.values), weight);
        register_parameter(format_name(weight.type()), format_mark(weight), false);
        return register_parameter("bias", shared_bias, false);
      }()) {}

NamedTensors CompactLinear::prepare_state(const Module& tree, const NamedTensors& state) const {
  return prepared(tree, state);
}

CompactEmbedding::CompactEmbedding(const CompactMatrix& shared_weight)
    : weight{register_parameter("weight", shared_weight.values, false), shared_weight.quantization,
             shared_weight.quantized_sizes} {
  check_compact(Op("CompactEmbedding", weight.values), weight);
  register_parameter(format_name(weight.type()), format_mark(weight), false);
}

NamedTensors CompactEmbedding::prepare_state(const Module& tree, const NamedTensors& state) const {
  return prepared(tree, state);
}

std::map<std::string, CompactMatrix> quantized_weights(const Module& network) {
  std::map<std::string, CompactMatrix> found;
  // named_modules() hands out pointers that could change the modules, so it is not const.
  for (const auto& [name, module] : const_cast<Module&>(network).named_modules()) {
    if (const CompactMatrix* weight = blocks_of(*module)) found.emplace(joined(name, "weight"), *weight);
  }
  return found;
}

NamedTensors distinct_weights(const Module& network) {
  NamedTensors state = network.state_dict(false);
  std::erase_if(state, [](const auto& entry) { return is_format_mark(entry.second); });
  return state;
}

}  // namespace wick::nn
