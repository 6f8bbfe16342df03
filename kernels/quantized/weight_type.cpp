// The names and sizes of the weight types.
#include "wick/weight_type.h"

#include <strings.h>

#include <utility>

#include "kernels/quantized/formats.h"

namespace wick {

using kernels::with_format;

int64_t WeightType::block_size() const {
  return is_quantized() ? with_format(quantization, []<class F>(F) -> int64_t { return F::kValues; }) : 1;
}

int64_t WeightType::bytes(int64_t values) const {
  if (!is_quantized()) return values * element_size(dtype);
  return with_format(quantization, [=]<class F>(F) { return values / F::kValues * F::kBytes; });
}

std::optional<WeightType> WeightType::for_rows_of(int64_t columns) const {
  if (columns % block_size() == 0) return *this;
  if (columns % kernels::kStep != 0) return {};
  return quantization == kQ4_K ? kQ5_0 : quantization == kQ5_K ? kQ5_1 : kQ8_0;
}

std::span<const WeightType> weight_types() {
  static constexpr WeightType kAll[] = {kFloat32, kFloat16, kBFloat16, kQ8_0, kQ6_K, kQ5_K,
                                        kQ5_1,    kQ5_0,    kQ4_K,     kQ4_1, kQ4_0, kIQ4_NL};
  return kAll;
}

const char* to_string(WeightType type) {
  if (!type.is_quantized()) return to_string(type.dtype);
  return with_format(type.quantization, []<class F>(F) { return F::kName; });
}

std::optional<WeightType> find_weight_type(std::string_view name) {
  const auto is = [name](std::string_view known) {
    return name.size() == known.size() && strncasecmp(name.data(), known.data(), name.size()) == 0;
  };
  for (const WeightType type : weight_types()) {
    if (is(to_string(type))) return type;
  }
  for (const auto& [other, dtype] :
       {std::pair("f32", kFloat32), {"f16", kFloat16}, {"bf16", kBFloat16}, {"int8", kInt8}}) {
    if (is(other)) return dtype;
  }
  return {};
}

}  // namespace wick
