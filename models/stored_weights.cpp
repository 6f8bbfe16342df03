// Reads weights whole where their stored form will do, and otherwise converts them in strips.
#include "models/stored_weights.h"

#include <cmath>

#include "kernels/gemm/gemm.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::models {
namespace {

using formats::WeightSource;
using kernels::kQuantizedBlock;

constexpr int64_t kStripElements = 1 << 16;

// Calls visit(first row, rows) for strips that are small enough for the cache, with a multiple of `unit` rows.
template <class Visit>
void for_each_strip(const WeightSource& source, const StoredEntry& entry, int64_t unit, const Visit& visit) {
  const int64_t rows = entry.shape[0];
  const int64_t step = kernels::round_up(kStripElements / std::max<int64_t>(entry.shape.slice(1).numel(), 1) + 1, unit);
  for (int64_t first = 0; first < rows; first += step)
    visit(first, source.read_rows(entry, first, std::min(step, rows - first)));
}

}  // namespace

CompactMatrix read_matrix(const WeightSource& source, const StoredEntry& entry, bool transposed, DType dtype) {
  if (dtype == entry.dtype && !transposed) return {source.read(entry)};
  const int64_t dim = transposed ? 1 : 0;
  const Shape shape = {entry.shape[dim], entry.shape[1 - dim]};
  CompactMatrix matrix{empty(shape, dtype)};
  if (dtype == kInt8) matrix.scales = empty({shape[0], shape[1] / kQuantizedBlock});
  for_each_strip(source, entry, transposed ? kQuantizedBlock : 1, [&](int64_t first, const Tensor& strip) {
    const CompactMatrix part = compact(transposed ? strip.t() : strip, dtype);
    // A sum is far quicker than a look at each value, and finite values of these types cannot make it overflow.
    const bool may_overflow = dtype == kInt8 || (dtype == kFloat16 && strip.dtype() != kFloat16);
    if (may_overflow && !isfinite(sum((dtype == kInt8 ? part.scales : part.values).to(kFloat32))).item<bool>()) {
      fail(entry.where, "it has values that are not finite as ", dtype);
    }
    matrix.values.narrow(dim, first, strip.size(0)).copy_(part.values);
    if (dtype == kInt8)
      matrix.scales.narrow(dim, transposed ? first / kQuantizedBlock : first, part.scales.size(dim)).copy_(part.scales);
  });
  return matrix;
}

void read_into(const WeightSource& source, const StoredEntry& entry, const Tensor& place) {
  if (entry.shape.size() == 0) {
    place.copy_(source.read(entry));
    return;
  }
  for_each_strip(source, entry, 1,
                 [&](int64_t first, const Tensor& strip) { place.narrow(0, first, strip.size(0)).copy_(strip); });
}

void check_same(const WeightSource& source, const StoredEntry& first, const StoredEntry& second) {
  for_each_strip(source, first, 1, [&](int64_t row, const Tensor& strip) {
    if (!equal(strip.to(kFloat32), source.read_rows(second, row, strip.size(0)).to(kFloat32))) {
      fail(second.where, "the config ties it to ", quote(first.name), ", but their values differ");
    }
  });
}

void check_finite(const nn::Module& network, const WeightSource& source) {
  for (const auto& [name, values] : network.state_dict(false)) {
    if (!values.is_floating_point()) continue;
    // A sum needs no memory, and is quick. That of 16-bit weights can overflow by itself, so it only raises a doubt.
    if (std::isfinite(sum(values).item<double>()) || all(isfinite(values)).item<bool>()) continue;
    const auto stored = source.entries().find(name);
    fail(stored == source.entries().end() ? quote(name) : stored->second.where, "it is not finite");
  }
}

NamedTensors stored_weights(const nn::Module& network, const std::set<std::string>& transposed) {
  NamedTensors weights = network.state_dict(false);
  for (auto& [name, values] : weights) {
    if (name.find(".base_layer.") != std::string::npos)
      fail("save", "the model has adapters: merge() one, or remove() them");
    if (values.dtype() == kInt8) values = widen({values, weights.at(name + "_scales")});
    if (transposed.contains(name)) values = values.t();
  }
  std::erase_if(weights, [](const auto& entry) { return entry.first.ends_with(".weight_scales"); });
  return weights;
}

}  // namespace wick::models
