// Reads a problem's shape and dtype, names its cases, and fills their arrays.
#include "bench/case.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <string_view>

#include "kernels/quantized/panel.h"
#include "kernels/quantized/quantized.h"
#include "wick/factories.h"

namespace wick::bench {
namespace {

// Far beyond any memory, and small enough that no count of elements, bytes or operations overflows.
constexpr double kLargestProduct = 0x1p48;

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

// Takes the small letters off the front of the text.
std::string take_name(std::string_view& text) {
  const std::string name(text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz")));
  text.remove_prefix(name.size());
  return name;
}

// Negative unless the text is a count.
int64_t count_in(std::string_view text) {
  int64_t count = -1;
  return std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data() + text.size() ? count : -1;
}

WeightType type_named(std::string_view name) {
  const std::optional<WeightType> type = find_weight_type(name);
  if (!type) fail("--dtype", "no kernel is timed in ", name);
  return *type;
}

template <class F>
void fill_panels(int64_t rows, int64_t columns, std::mt19937_64 engine, uint8_t* panels) {
  constexpr float kUnit = 2.0F / (1 << F::kLevelBits) / (F::kHasGroupScales ? 64 : 1);
  const auto half_up_to = [&](float largest) {
    return std::bit_cast<uint16_t>(Half(largest * static_cast<float>(8 + engine() % 9) / 16));
  };
  const int64_t blocks = columns / F::kValues;
  for (int64_t i = 0; i < rows * blocks; ++i) {
    uint64_t bytes[F::kBytes / 8 + 1];
    for (uint64_t& word : bytes) word = engine();
    typename F::Block block;
    F::read(reinterpret_cast<const uint8_t*>(bytes), block);
    block.scale = half_up_to(kUnit);
    block.minimum = half_up_to(F::kHasGroupScales ? 1.0F / 64 : -1);
    const int64_t row = i / blocks;
    const int64_t place = row / kernels::kPanelRows * blocks + i % blocks;
    kernels::interleave<F>(block, row % kernels::kPanelRows, panels + place * kernels::PanelBlock<F>::kBytes);
  }
}

}  // namespace

kernels::Output Arrays::random(int64_t size, DType dtype, double low, double high) {
  return random(size, dtype, low, high, {});
}

kernels::Output Arrays::random(int64_t size, DType dtype, double low, double high, const Harden& harden) {
  has_hard_form_ = has_hard_form_ || harden;
  const Tensor host = empty(size, dtype);
  const kernels::Output values = output(host);
  for (int64_t i = 0; i < size; ++i) {
    const double value = low + (high - low) * static_cast<double>(engine_()) * 0x1p-31;
    values.set(i, hard() && harden ? harden(i, value) : value);
  }
  bytes_ += static_cast<double>(size * element_size(dtype));
  return output(memory_.emplace_back(host.to(device_)));
}

const int64_t* Arrays::copy_of(const int64_t* values, int64_t count) {
  return memory_.emplace_back(tensor(std::vector(values, values + count), device_)).data_ptr<int64_t>();
}

const uint8_t* Arrays::random_panels(Quantization format, int64_t rows, int64_t columns) {
  const Tensor host =
      zeros({kernels::ceil_div(rows, kernels::kPanelRows), kernels::panel_bytes(format, columns)}, kUInt8);
  const auto fill = kernels::with_format(format, []<class F>(F) { return &fill_panels<F>; });
  fill(rows, columns, std::mt19937_64(engine_()), host.data_ptr<uint8_t>());
  bytes_ += static_cast<double>(host.numel());
  return memory_.emplace_back(host.to(device_)).data_ptr<uint8_t>();
}

kernels::Output Arrays::result(int64_t size, DType dtype) {
  bytes_ += static_cast<double>(size * element_size(dtype));
  return output(results_.emplace_back(full(size, is_floating_point(dtype) ? NAN : 99, dtype).to(device_)));
}

kernels::Output Arrays::updated(int64_t size, DType dtype, const Harden& harden) {
  const kernels::Output values = random(size, dtype, 0, 1, harden);
  results_.push_back(memory_.back());
  return values;
}

Arrays::Harden sprinkled(std::vector<double> specials, int64_t phase) {
  return [specials = std::move(specials), phase](int64_t i, double value) {
    const int64_t turn = i / 7;
    return i % 7 == 0 ? specials[(turn + turn / std::ssize(specials) * phase) % std::ssize(specials)] : value;
  };
}

bool Variant::runs_on(Device device) const {
  return device.is_cuda() ? cuda::GpuContext(device).supports(backend) : is_supported(backend);
}

Problem::Problem(const Choice& choice, const std::string& pattern) : form(choice.form), choice_(choice) {
  const std::vector<std::string_view> dtypes = split(choice.dtype, "_by_");
  const WeightType last = type_named(dtypes.back());
  dtype = type_named(dtypes[0]).dtype;
  if (dtypes.size() > 1 || last.is_quantized()) weights = last;

  const std::string expected = concat("expected ", pattern);
  const std::vector<std::string_view> parts = split(choice.shape, "_");
  std::vector<std::string_view> allowed = split(pattern, "_");
  for (const std::string_view size : split(parts[0], "x")) sizes.push_back(count_in(size));
  require(sizes.size() == split(allowed[0], "x").size(), expected.c_str());
  require(*std::min_element(sizes.begin(), sizes.end()) > 0, "each size must be a number from 1 on");
  for (std::string_view option : std::span(parts).subspan(1)) {
    const std::string name = take_name(option);
    const auto has_name = [&](std::string_view other) { return take_name(other) == name; };
    require(std::any_of(allowed.begin() + 1, allowed.end(), has_name) && count_in(option) >= 0, expected.c_str());
    require(options_.emplace(name, count_in(option)).second, "an option is given twice");
  }
  double product = 1;
  for (const int64_t size : sizes) product *= static_cast<double>(size);
  for (const auto& [name, value] : options_) product *= static_cast<double>(std::max<int64_t>(value, 1));
  require(product <= kLargestProduct, "it is too large");
}

int64_t Problem::option(const std::string& name, int64_t otherwise, int64_t least) const {
  const auto found = options_.find(name);
  if (found == options_.end()) return otherwise;
  require(found->second >= least, concat("_", name, " must be at least ", least).c_str());
  return found->second;
}

void Problem::require(bool holds, const char* otherwise) const {
  if (!holds) fail(concat("--shape ", choice_.shape), otherwise);
}

Case& Problem::add(const std::string& kernel, Work work) {
  const std::string ending = concat("/", choice_.dtype);
  const std::string start = form.empty() ? "" : concat("/", form);
  return cases.emplace_back(Case{.kernel = kernel,
                                 .name = concat(kernel, start, "/", choice_.shape, ending),
                                 .work = work,
                                 .rivals = choice_.rivals,
                                 .total = choice_.repeats > 0 ? concat("total", start, ending) : "",
                                 .repeats = choice_.repeats});
}

Variant Problem::built_in(kernels::Backend backend, const char* algorithm) {
  return {algorithm != nullptr ? concat(backend, "-", algorithm) : to_string(backend), backend, algorithm};
}

}  // namespace wick::bench
