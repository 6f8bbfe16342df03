// No result of any op depends on an input outside its own window, however large or invalid that input is.
//
// One element of an argument, or of the upstream gradient, is replaced. The results that this changes in plain
// arithmetic have it in their window. All others must stay as they were, in every variant.
#include <algorithm>
#include <cmath>
#include <map>

#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr double kPlanted[] = {-1e9, 1e9, HUGE_VAL, NAN};

// By the name of a row: shapes that reach the paths which its own small samples miss.
const std::map<std::string, std::vector<Sample>>& fast_path_samples() {
  const auto heads = [](int64_t queries, int64_t keys) {
    return Sample{any({1, 2, queries, 16}), any({1, 1, keys, 16}), any({1, 1, keys, 16})};
  };
  const auto masked = [&](int64_t queries, int64_t keys) {
    Sample sample = heads(queries, keys);
    sample.push_back(mask({queries, keys}));
    return sample;
  };
  static const std::map<std::string, std::vector<Sample>> samples = {
      {"conv2d", {{any({1, 19, 5, 6}), any({2, 19, 2, 3})}}},
      {"linear", {{any({13, 67}), any({50, 67})}, {any({5, 67}), any({9, 67})}}},
      {"matmul", {{any({13, 520}), any({520, 14})}, {any({3, 70}), any({70, 37})}}},
      {"attention causal from the end", {heads(20, 53)}},
      {"attention with a bool mask", {masked(1, 37), masked(5, 53)}}};
  return samples;
}

// The arguments of a sample, followed by an upstream gradient.
Tensors operands_of(const Row& row, const Sample& sample) {
  Tensors operands = draw(sample, kBFloat16);
  const Shape shape = run(row.call, converted(operands, kFloat32)).sizes();
  operands.push_back(draw({any(shape)}, kBFloat16, Layout::kContiguous, 1)[0]);
  return converted(operands, kFloat32);
}

// The output and the gradients, as float32 or better on the CPU.
Tensors outcomes(const Row& row, In operands, DType dtype, Device device) {
  Tensors inputs;
  for (const Tensor& operand : converted(operands, dtype)) inputs.push_back(operand.to(device));
  const Tensor upstream = inputs.back();
  inputs.pop_back();
  inputs = leaves(inputs);
  const Tensor output = run(row.call, inputs);
  Tensors all = gradients(output, upstream.to(output.options()), inputs);
  all.insert(all.begin(), output);
  for (Tensor& one : all) one = one.detach().cpu().to(promote_types(dtype, kFloat32));
  return all;
}

Tensor by_reference(const Row& row, In operands) {
  std::vector<Array> arrays;
  for (size_t i = 0; i + 1 < operands.size(); ++i) arrays.push_back(to_array(operands[i]));
  return to_tensor(row.reference(arrays));
}

Tensor differs(const Tensor& a, const Tensor& b) {
  return logical_and(a != b, logical_not(logical_and(isnan(a), isnan(b))));
}

// The operands with one element replaced.
struct Probe {
  size_t operand;
  int64_t position;
  double value;

  Tensors planted_in(Tensors operands) const {
    operands[operand] = operands[operand].clone(MemoryFormat::Contiguous);
    operands[operand].view({-1})[position].fill_(value);
    return operands;
  }
};

// One element of one operand: the values that can be put there, and for each outcome where it may then change.
struct Reach {
  std::vector<Probe> probes;
  Tensors windows;
};

// A convolution's padding is zeros in the window, which make NaN of an infinite weight or gradient as in PyTorch.
bool meets_padding(const Row& row, const Probe& probe, size_t outcome) {
  return row.name.starts_with("conv") && !std::isfinite(probe.value) && (probe.operand == 1 || outcome == 2);
}

// The windows of the gradients are those of float64. That of the output must lie within the reference's too.
Reach reach_of(const Row& row, In operands, In exact, const Tensor& reference, size_t operand, int64_t position) {
  Reach reach;
  for (const Tensor& outcome : exact) reach.windows.push_back(zeros(outcome.sizes(), kBool));
  Tensor by_definition = zeros(reference.sizes(), kBool);
  for (const double value : kPlanted) {
    if (!std::isfinite(value) && row.name == "one_hot") continue;  // its row multiplies the argument by the code
    const Probe probe = {operand, position, value};
    const Tensors planted = probe.planted_in(operands);
    Tensors changed;
    try {
      changed = outcomes(row, planted, kFloat64, kCPU);
    } catch (const Error&) {
      continue;  // it is no probability
    }
    reach.probes.push_back(probe);
    for (size_t i = 0; i < exact.size(); ++i) {
      reach.windows[i] = logical_or(reach.windows[i], differs(changed[i], exact[i]));
    }
    // The reference of interpolate() multiplies whole lines by weights that are mostly zero.
    if (operand + 1 == operands.size() || (!std::isfinite(value) && row.name.starts_with("interpolate"))) continue;
    by_definition = logical_or(by_definition, differs(by_reference(row, planted), reference));
  }
  reach.windows[0] = logical_and(reach.windows[0], by_definition);
  return reach;
}

// Describes the first result that changes outside its window, if there is one.
std::string first_leak(const Row& row, In operands, const std::vector<Reach>& reaches, DType dtype, Device device) {
  const Tensors before = outcomes(row, operands, dtype, device);
  for (const Reach& reach : reaches) {
    for (const Probe& probe : reach.probes) {
      const Tensors after = outcomes(row, probe.planted_in(operands), dtype, device);
      for (size_t i = 0; i < after.size(); ++i) {
        const Tensor leaks = logical_and(differs(after[i], before[i]), logical_not(reach.windows[i]));
        if (meets_padding(row, probe, i) || !leaks.any().item<bool>()) continue;
        return std::to_string(probe.value) + " at " + std::to_string(probe.position) + " of operand " +
               std::to_string(probe.operand) + " reaches " + std::to_string(sum(leaks).item<int64_t>()) +
               " more elements of outcome " + std::to_string(i);
      }
    }
  }
  return "";
}

// Of an element in the middle of each floating-point operand, and of the last one of the first.
std::vector<Reach> reaches_of(const Row& row, In operands) {
  const Tensors exact = outcomes(row, operands, kFloat64, kCPU);
  const Tensor reference = by_reference(row, operands);
  std::vector<Reach> reaches;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t size = operands[i].numel();
    if (!operands[i].is_floating_point() || size == 0) continue;
    reaches.push_back(reach_of(row, operands, exact, reference, i, size * 5 / 8));
    if (i == 0) reaches.push_back(reach_of(row, operands, exact, reference, i, size - 1));
  }
  return reaches;
}

void check_windows(const Row& row, const Sample& sample) {
  INFO(row.name, " of ", to_string(sample[0].shape));
  const Device device = tested_device();
  const Tensors operands = operands_of(row, sample);
  const std::vector<Reach> reaches = reaches_of(row, operands);
  CHECK(first_leak(row, operands, reaches, kFloat32, device) == "");
  if (device.is_cuda()) return;
  CHECK(first_leak(row, operands, reaches, kBFloat16, device) == "");
  const std::vector<std::string> variants = kernel_variants();
  for (size_t i = 1; i < variants.size(); ++i) {
    set_kernel_variant(variants[i]);
    CHECK_MESSAGE(first_leak(row, operands, reaches, kFloat32, device) == "", variants[i]);
  }
  set_kernel_variant("");
}

// The row's sample with the most elements, of those that are small and ordinary.
const Sample& fullest_sample(const Row& row) {
  const auto size = [](const Sample& sample) {
    int64_t elements = 0;
    for (const Arg& arg : sample) {
      if (arg.kind == Arg::kExtreme || arg.shape.numel() > 1024) return int64_t{-1};
      elements += arg.shape.numel();
    }
    return elements;
  };
  return *std::ranges::max_element(row.samples, {}, size);
}

TEST_CASE("no result depends on an input outside its window") {
  for (const Row& row : table()) check_windows(row, fullest_sample(row));
}

TEST_CASE("no result of a fast path depends on an input outside its window") {
  if (tested_device().is_cuda()) return skip("its shapes are chosen for the kernels of a CPU");
  for (const auto& [name, samples] : fast_path_samples()) {
    const auto row = std::ranges::find(table(), name, &Row::name);
    REQUIRE(row != table().end());
    for (const Sample& sample : samples) check_windows(*row, sample);
  }
}

TEST_CASE("the check of windows finds a product with zeros, and a difference of running sums") {
  const Call products = CALL(matmul(x[0], eye(9, x[0].options())));
  const Call differences = CALL(cumsum(x[0], 1) - pad(cumsum(x[0], 1), {1, -1}));
  for (const Call& call : {products, differences}) {
    const Row row = {"a copy", call, FORMULA(x[0])};
    const Tensors operands = operands_of(row, {any({3, 9})});
    CHECK(first_leak(row, operands, reaches_of(row, operands), kFloat32, kCPU) != "");
  }
}

}  // namespace
}  // namespace wick::test
