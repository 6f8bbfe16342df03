// Offers the free functions: ops, attention, factories and autograd.
#include "tests/interop/server/bind.h"
#include "wick/wick.h"

namespace wick::interop {

READ_ENUM(Reduction, "none, mean, sum")
READ_ENUM(Causal, "none, top_left, bottom_right")
READ_OPTIONS(CrossEntropyOptions, ignore_index, reduction, label_smoothing, weight)
READ_OPTIONS(TripletMarginOptions, margin, p, eps, swap, reduction)
READ_OPTIONS(NormalizeOptions, p, dim, eps)
READ_OPTIONS(AttentionOptions, mask, dropout, causal, scale, window)

namespace {

void define_factories() {
  EACH(FUNCTION, empty, zeros, ones, full, empty_like, zeros_like, ones_like, full_like, linspace, rand, randn,
       rand_like, randn_like, randperm, sparse_coo_tensor, manual_seed);
  FUNCTION_OF(arange, Scalar, TensorOptions);
  FUNCTION_OF(arange, Scalar, Scalar, TensorOptions);
  FUNCTION_OF(arange, Scalar, Scalar, Scalar, TensorOptions);
  FUNCTION_OF(eye, int64_t, TensorOptions);
  FUNCTION_OF(eye, int64_t, int64_t, TensorOptions);
  FUNCTION_OF(randint, int64_t, Shape, TensorOptions);
  FUNCTION_OF(randint, int64_t, int64_t, Shape, TensorOptions);
  FUNCTION_OF(tensor, std::vector<int64_t>, TensorOptions);
  // A nested list is written in braces, so its shape is fixed here.
  bind("tensor", [](const std::vector<std::vector<double>>& rows, const TensorOptions& options) {
    return tensor({{rows[0][0], rows[0][1], rows[0][2]}, {rows[1][0], rows[1][1], rows[1][2]}}, options);
  });
  bind("from_blob", [](const Tensor& x, const Shape& shape) { return from_blob(x.data_ptr(), shape, x.options()); });
  bind("from_blob", [](const Tensor& x, const Shape& shape, const Shape& strides) {
    return from_blob(x.data_ptr(), shape, strides, x.options());
  });
  bind("from_blob", [](const Tensor& x, const Shape& shape, const Shape& strides, const Value& deleter) {
    const auto release = [&](void* data) { call_back(deleter, {pack(data == x.data_ptr())}); };
    return from_blob(x.data_ptr(), shape, strides, release, x.options()).clone();
  });
  bind("from_blob", [](const Tensor& x, const Shape& shape, const Value& deleter) {
    const auto release = [&](void* data) { call_back(deleter, {pack(data == x.data_ptr())}); };
    return from_blob(x.data_ptr(), shape, release, x.options()).clone();
  });
}

struct Context {
  autograd::Context* context;
};

autograd::Pass pass_of(const Value& function) {
  return [function](autograd::Context& context, const std::vector<Tensor>& tensors) {
    return read<std::vector<Tensor>>(call_back(function, {keep(new Held<Context>(Context{&context})), pack(tensors)}));
  };
}

void define_autograd() {
  using Tensors = std::vector<Tensor>;
  EACH(FUNCTION, autograd::backward, autograd::grad);
  bind("autograd::custom_op", [](const Tensors& inputs, const Value& forward, const Value& backward) {
    return autograd::custom_op("custom", inputs, pass_of(forward), pass_of(backward));
  });
  bind("Context.save_for_backward", [](Context& self, const Tensors& x) { self.context->save_for_backward(x); });
  bind("Context.mark_non_differentiable",
       [](Context& self, const Tensor& x) { self.context->mark_non_differentiable(x); });
  bind("Context.saved_tensors", [](Context& self) { return self.context->saved_tensors(); });
  bind("Context.needs_input_grad", [](Context& self, size_t input) { return self.context->needs_input_grad(input); });
}

}  // namespace

#define OPERATOR(symbol) bind("operator" #symbol, [](const Operand& a, const Operand& b) { return a symbol b; })

void define_ops() {
  WICK_OPS(LISTED, LISTED)
  EACH(OPERATOR, +, -, *, /, ==, !=, <, <=, >, >=);
  bind("operator-", [](const Tensor& x) { return -x; });
  EACH(FUNCTION, attention, packed_attention, scaled_dot_product_attention);
  CLASS(Packing, std::vector<int64_t>);
  define_factories();
  define_autograd();
}

}  // namespace wick::interop
