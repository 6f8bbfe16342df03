// Chooses sizes and values. It leaves the default generator alone.
#include "onnx/samples.h"

#include <algorithm>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::onnx {
namespace {

constexpr int64_t kFreeSize = 32;
constexpr int64_t kMostElements = int64_t{1} << 24;

bool names_rows(const std::vector<TensorSpec>& specs, const std::string& name) {
  return !name.empty() && std::ranges::any_of(specs, [&](const TensorSpec& spec) {
    return spec.shape && !spec.shape->empty() && spec.shape->front().name == name;
  });
}

Shape sample_shape(const std::vector<TensorSpec>& specs, const TensorSpec& spec, int64_t rows) {
  if (!spec.shape) throw Error(concat("the file gives no shape for the input ", quote(spec.name)));
  std::vector<int64_t> sizes;
  int64_t elements = 1;
  for (const Dimension& dimension : *spec.shape) {
    const bool is_rows = sizes.empty() || names_rows(specs, dimension.name);
    const int64_t size = dimension.size >= 0 ? dimension.size : is_rows ? rows : kFreeSize;
    if (size > kMostElements / elements)
      throw Error(concat("the input ", quote(spec.name), " is too large to make up"));
    elements *= std::max<int64_t>(size, 1);
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace

bool may_never_end(const Summary& summary) { return summary.operators.contains("Loop"); }

std::vector<Tensor> sample_inputs(const std::vector<TensorSpec>& specs, int64_t rows, uint64_t seed) {
  Generator generator(seed);
  std::vector<Tensor> inputs;
  for (const TensorSpec& spec : specs) {
    const Shape shape = sample_shape(specs, spec, rows);
    const Tensor values = empty(shape);
    const bool is_real = is_floating_point(spec.dtype);
    const uint64_t levels = is_real || spec.dtype == kUInt8 || spec.dtype == kInt8 ? 128 : 2;
    std::generate_n(values.data_ptr<float>(), shape.numel(), [&] {
      const auto level = static_cast<float>(generator.next() % levels);
      return is_real ? level / 64 - 1 : level;
    });
    inputs.push_back(values.to(spec.dtype));
  }
  return inputs;
}

}  // namespace wick::onnx
