// What the programs for the upper half of the frontend print with: tensors from a formula, and a few sums over each.
#pragma once

#include <torch/torch.h>

#include <cmath>
#include <iostream>
#include <string>
#include <tuple>
#include <vector>

namespace show {

// Values from -1 to 1 that follow no pattern.
inline torch::Tensor wave(torch::IntArrayRef shape, double phase = 0) {
  const torch::Tensor values = torch::empty(shape);
  for (int64_t i = 0; i < values.numel(); ++i) {
    const auto x = static_cast<double>(i);
    values.data_ptr<float>()[i] = static_cast<float>(std::sin(0.37 * x * x + 1.3 * x + phase + 0.5));
  }
  return values;
}

template <class Value>
void put(const Value& value) {
  std::cout << ' ' << std::boolalpha << value;
}

// Uneven weights, so that the order of the values counts.
inline void put(const torch::Tensor& x) {
  if (!x.defined()) return put("undefined");
  const torch::Tensor values = x.detach().to(torch::kDouble);
  put(x.sizes());
  put(values.abs().mean().item<double>());
  put((values * wave(x.sizes(), 9)).mean().item<double>());
}

template <class Value>
void put(const std::vector<Value>& values) {
  for (const Value& value : values) put(value);
}

template <class... Values>
void line(const std::string& name, const Values&... values) {
  std::cout << name << " ->";
  (put(values), ...);
  std::cout << '\n';
}

inline void fill(torch::nn::Module& module) {
  const torch::NoGradGuard no_grad;
  double phase = 0;
  for (const torch::Tensor& parameter : module.parameters()) parameter.copy_(wave(parameter.sizes(), ++phase) / 2);
}

}  // namespace show

#define SHOW(...) show::line(#__VA_ARGS__, __VA_ARGS__)

#define REFUSED(...)                              \
  try {                                           \
    (void)(__VA_ARGS__);                          \
    std::cout << #__VA_ARGS__ << " is taken\n";   \
  } catch (const c10::Error&) {                   \
    std::cout << #__VA_ARGS__ << " is refused\n"; \
  }
