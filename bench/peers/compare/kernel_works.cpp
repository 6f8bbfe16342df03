// Single ops, called as a user would call them.
#include <memory>

#include "bench/peers/compare/work.h"
#include "wick/attention.h"
#include "wick/autograd.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick::compare {
namespace {

using Tensors = std::vector<Tensor>;

// The results are those of the last timed run. They are freed before the next, as a loop would free them.
Work keeping_results(const std::function<Tensors()>& compute) {
  const auto last = std::make_shared<Tensors>();
  const auto run = [=] {
    return seconds([&] {
      last->clear();
      *last = compute();
    });
  };
  const auto results = [last] {
    NamedTensors named;
    for (const Tensor& result : *last) named.emplace(std::to_string(named.size()), result);
    return named;
  };
  return {run, results};
}

// The results are the gradient of each input, and then the output.
Work forward_and_backward(const Tensors& inputs, const Tensor& upstream,
                          const std::function<Tensor(const Tensors&)>& forward) {
  for (const Tensor& input : inputs) input.requires_grad_();
  return keeping_results([=] {
    const Tensor output = forward(inputs);
    Tensors results = autograd::grad({output}, inputs, {upstream});
    results.push_back(output);
    return results;
  });
}

}  // namespace

Work linear_work(const Request& request) {
  const std::map<std::string, DType> dtypes = {{"float32", kFloat32}, {"float16", kFloat16}, {"bfloat16", kBFloat16}};
  const auto input = [&](const char* name) { return request.inputs.at(name).to(dtypes.at(request.words.at("dtype"))); };
  return keeping_results(
      [x = input("x"), weight = input("weight"), bias = input("bias")] { return Tensors{linear(x, weight, bias)}; });
}

Work convolution_work(const Request& request) {
  const auto input = [&](const char* name) { return request.inputs.at(name).contiguous(MemoryFormat::ChannelsLast); };
  const int64_t stride = request.numbers.at("stride");
  const int64_t padding = request.numbers.at("padding");
  const int64_t dilation = request.numbers.at("dilation");
  const int64_t groups = request.numbers.at("groups");
  const bool winograd = request.numbers.at("winograd") != 0;
  // The weight keeps the layout that nn::Conv2d gives it.
  return forward_and_backward({input("x"), request.inputs.at("weight")}, input("upstream"), [=](const Tensors& x) {
    const WinogradGuard guard(winograd);
    return conv2d(x[0], x[1], {}, stride, padding, dilation, groups);
  });
}

Work attention_work(const Request& request) {
  const NamedTensors& in = request.inputs;
  const AttentionOptions options = {.causal = request.numbers.at("causal") != 0 ? Causal::kTopLeft : Causal::kNone};
  return forward_and_backward({in.at("query"), in.at("key"), in.at("value")}, in.at("upstream"),
                              [=](const Tensors& x) { return attention(x[0], x[1], x[2], options); });
}

Work layer_norm_work(const Request& request) {
  const NamedTensors& in = request.inputs;
  return forward_and_backward({in.at("x"), in.at("weight"), in.at("bias")}, in.at("upstream"),
                              [](const Tensors& x) { return layer_norm(x[0], x[1].sizes(), x[1], x[2]); });
}

Work dropout_work(const Request& request) {
  const double probability = static_cast<double>(request.numbers.at("percent")) / 100;
  return keeping_results([=, x = request.inputs.at("x")] { return Tensors{dropout(x, probability)}; });
}

Work gelu_work(const Request& request) {
  return keeping_results([x = request.inputs.at("x")] { return Tensors{gelu(x, "tanh")}; });
}

}  // namespace wick::compare
