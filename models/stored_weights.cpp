// Reads weights whole where their stored form will do, and otherwise converts them in strips.
#include "models/stored_weights.h"

#include <cmath>

#include "kernels/quantized/panel.h"
#include "kernels/quantized/quantized.h"
#include "runtime/ops/compact.h"
#include "runtime/quote.h"

namespace wick::models {
namespace {

using formats::WeightSource;
using kernels::kPanelRows;

constexpr int64_t kStripElements = 1 << 16;
constexpr int64_t kStripBytes = 1 << 19;  // of blocks, which are only moved

// Calls visit(first row, rows) for strips that are small enough for the cache, with a multiple of `unit` rows.
template <class Visit>
void for_each_strip(const WeightSource& source, const StoredEntry& entry, int64_t unit, const Visit& visit) {
  const int64_t rows = entry.shape[0];
  const int64_t step = kernels::round_up(kStripElements / std::max<int64_t>(entry.shape.slice(1).numel(), 1) + 1, unit);
  for (int64_t first = 0; first < rows; first += step)
    visit(first, source.read_rows(entry, first, std::min(step, rows - first)));
}

CompactMatrix converted(const Tensor& strip, WeightType type, const StoredEntry& entry) {
  try {
    const CompactMatrix part = compact(strip, type);
    // A sum is far quicker than a look at each value, and values that fit float16 cannot make it overflow.
    if (type != kFloat16 || strip.dtype() == kFloat16 || isfinite(sum(part.values.to(kFloat32))).item<bool>())
      return part;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    // Rounding into blocks has found such a value.
  }
  fail(entry.where, "it has values that are not finite as ", type);
}

}  // namespace

CompactMatrix read_matrix(const WeightSource& source, const StoredEntry& entry, bool transposed, WeightType type) {
  const bool is_as_stored = type == entry.type() && !transposed;
  if (is_as_stored && !type.is_quantized()) return {source.read(entry)};
  const int64_t rows = entry.shape[transposed ? 1 : 0];
  const int64_t columns = entry.shape[transposed ? 0 : 1];
  const CompactMatrix matrix = empty_compact(rows, columns, type);
  if (is_as_stored) {
    const int64_t step = kernels::round_up(kStripBytes / std::max<int64_t>(type.bytes(columns), 1) + 1, kPanelRows);
    for (int64_t first = 0; first < rows; first += step) {
      const int64_t count = std::min(step, rows - first);
      fill_from_blocks(matrix.rows(first, count), source.read_blocks(entry, first, count));
    }
    return matrix;
  }

  // A stored strip is some panels or, transposed, some blocks of every panel.
  const int64_t unit = transposed ? type.block_size() : type.is_quantized() ? kPanelRows : 1;
  for_each_strip(source, entry, unit, [&](int64_t first, const Tensor& strip) {
    const Tensor part = converted(transposed ? strip.t() : strip, type, entry).values;
    const int64_t dim = transposed ? 1 : 0;
    int64_t start = first;
    if (type.is_quantized()) start = transposed ? kernels::panel_bytes(type.quantization, first) : first / kPanelRows;
    matrix.values.narrow(dim, start, part.size(dim)).copy_(part);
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
  const std::map<std::string, CompactMatrix> quantized = quantized_weights(network);
  NamedTensors weights = nn::distinct_weights(network);
  for (auto& [name, values] : weights) {
    if (name.find(".base_layer.") != std::string::npos)
      fail("save", "the model has adapters: merge() one, or remove() them");
    if (quantized.contains(name)) values = widen(quantized.at(name));
    if (transposed.contains(name)) values = values.t();
  }
  return weights;
}

}  // namespace wick::models
