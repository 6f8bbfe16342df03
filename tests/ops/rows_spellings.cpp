// A call of each method under "Further spellings" in tensor.h, with the arguments that come nearest to doing nothing.
#include "tests/ops/table.h"

namespace wick::test {
namespace {

// The method on a copy of the first argument.
Call on_copy(const Call& change) {
  return [=](Tensors x) {
    x[0] = x[0].clone();
    return change(x);
  };
}

}  // namespace

#define ROW(label, sample, ...)                                                \
  {                                                                            \
    .name = "Tensor::" label, .call = CALL(__VA_ARGS__), .samples = { sample } \
  }
#define METHOD(method, sample, ...) ROW(#method, sample, x[0].method(__VA_ARGS__))
#define VIEW(method, sample, ...)                                                                       \
  {                                                                                                     \
    .name = "Tensor::" #method " spelled", .call = CALL(x[0].method(__VA_ARGS__)), .samples = {sample}, \
    .is_view = true                                                                                     \
  }
#define IN_PLACE(method, sample, ...)                                                                             \
  {                                                                                                               \
    .name = "Tensor::" #method " spelled", .call = on_copy(CALL(x[0].method(__VA_ARGS__))), .samples = { sample } \
  }

// clang-format off
Rows spelling_rows() {
  const Arg cube = positive({2, 3, 5});
  const Sample one = {cube};
  const Sample two = {cube, cube};
  const Sample three = {cube, cube, cube};
  const Sample masked = {cube, mask(cube.shape), cube};
  const Sample slices = {cube, indices({4}, 3), any({2, 4, 5})};
  const Sample elements = {cube, indices({2, 4, 5}, 3), any({2, 4, 5})};
  const Sample matrix = {positive({3, 5})};
  const Sample vector = {positive({7})};
  const Sample vectors = {any({7}), any({7})};
  const Sample factors = {any({2, 5}), any({2, 3}), any({3, 5})};
  const Sample batches = {cube, any({2, 5, 4})};
  const Sample matrix_and_vector = {any({3, 5}), any({5})};
  const Sample with_number = {cube, any({})};
  const Sample with_index = {cube, indices({}, 2)};
  return {
      VIEW(data, one), VIEW(toType, one, kFloat32), VIEW(type_as, two, x[1]), VIEW(view_as, two, x[1]),
      VIEW(reshape_as, two, x[1]), VIEW(expand_as, two, x[1]), VIEW(mT, one), VIEW(movedim, one, 0, 2),
      VIEW(operator[], with_index, x[1]),
      ROW("to as a copy", one, x[0].to(x[0].options(), false, true)),
      ROW("toType float64", one, x[0].toType(kFloat64)),
      ROW("new_empty", one, x[0].new_empty(x[0].sizes()).zero_()),
      METHOD(new_full, one, x[0].sizes(), 3), METHOD(new_zeros, one, x[0].sizes()), METHOD(new_ones, one, x[0].sizes()),

      METHOD(repeat_interleave, one, 1, 1), ROW("repeat_interleave flat", one, x[0].repeat_interleave(3)),
      METHOD(roll, one, 0, 1), ROW("roll flat", one, x[0].roll(0)), ROW("roll twice", one, x[0].roll({1, 2}, {0, 2})),
      METHOD(diag, matrix, 1), ROW("diag of a vector", vector, x[0].diag()), METHOD(trace, matrix),
      METHOD(index_add, slices, 1, x[1], x[2]), METHOD(index_copy, slices, 1, x[1], x[2]),

      METHOD(eq, two, x[1]), METHOD(ne, two, x[1]), METHOD(lt, two, x[1]), METHOD(le, two, x[1]), METHOD(gt, two, x[1]),
      METHOD(ge, two, x[1]), METHOD(logical_and, two, x[1]), METHOD(logical_or, two, x[1]),
      METHOD(add, one, 0), METHOD(sub, one, 0), METHOD(mul, one, 1), METHOD(div, one, 1), METHOD(pow, two, x[1]),
      METHOD(floor_divide, two, x[1]), METHOD(remainder, two, x[1]), METHOD(trunc, one), METHOD(tan, one),
      METHOD(log2, one), METHOD(log10, one), METHOD(maximum, two, x[1]), METHOD(minimum, two, x[1]),
      ROW("max of two", two, x[0].max(x[1])), ROW("min of two", two, x[0].min(x[1])), METHOD(where, masked, x[1], x[2]),
      METHOD(clamp_min, one, 0), METHOD(clamp_max, one, 9), METHOD(lerp, two, x[1], 0),
      ROW("lerp to the end", two, x[0].lerp(x[1], 1)), ROW("lerp by a tensor", three, x[0].lerp(x[1], x[2])),
      METHOD(addcmul, three, x[1], x[2], 0), METHOD(addcdiv, three, x[1], x[2], 0),

      ROW("mm", factors, x[1].mm(x[2])), METHOD(bmm, batches, x[1]), METHOD(mv, matrix_and_vector, x[1]),
      METHOD(dot, vectors, x[1]), METHOD(outer, vectors, x[1]), METHOD(addmm, factors, x[1], x[2], 1, 0),
      ROW("sum as float64", one, x[0].sum(kFloat64)), ROW("mean as float64", one, x[0].mean(1, true, kFloat64)),
      ROW("softmax as float64", one, x[0].softmax(1, kFloat64)),
      ROW("log_softmax as float64", one, x[0].log_softmax(1, kFloat64)),
      ROW("var of all", one, x[0].var(false)), ROW("std of all", one, x[0].std(false)),
      ROW("argsort stable", one, x[0].argsort(true, 1)), ROW("sort stable", one, std::get<0>(x[0].sort(true, 1))),
      ROW("topk sorted", one, std::get<0>(x[0].topk(x[0].size(1), 1, true, true))),
      {.name = "Tensor::split by a list", .call = CALL(x[0].split(std::vector{x[0].size(0)})[0]), .samples = {one},
       .is_view = true},

      ROW("bernoulli", one, (x[0] / 3).bernoulli()), METHOD(multinomial, matrix, x[0].size(1)),
      ROW("multinomial with replacement", vector, x[0].multinomial(x[0].size(0), true)),
      ROW("multinomial of rows with replacement", matrix, x[0].multinomial(x[0].size(1), true)),

      IN_PLACE(detach_, one), IN_PLACE(squeeze_, one), IN_PLACE(unsqueeze_, one, 1), IN_PLACE(transpose_, one, 0, 1),
      IN_PLACE(t_, matrix), IN_PLACE(bernoulli_, one), IN_PLACE(random_, one, 9), IN_PLACE(fill_, with_number, x[1]),
      IN_PLACE(neg_, one), IN_PLACE(abs_, one), IN_PLACE(exp_, one), IN_PLACE(log_, one), IN_PLACE(sqrt_, one),
      IN_PLACE(tanh_, one), IN_PLACE(sigmoid_, one), IN_PLACE(floor_, one), IN_PLACE(round_, one),
      IN_PLACE(pow_, one, 3), IN_PLACE(clamp_min_, one, 1), IN_PLACE(clamp_max_, one, 1),
      IN_PLACE(lerp_, two, x[1], 0.5), IN_PLACE(addcmul_, three, x[1], x[2]), IN_PLACE(addcdiv_, three, x[1], x[2]),
      IN_PLACE(tril_, one), IN_PLACE(triu_, one), IN_PLACE(scatter_, elements, 1, x[1], x[2]),
      IN_PLACE(scatter_add_, elements, 1, x[1], x[2]), IN_PLACE(index_add_, slices, 1, x[1], x[2]),
      IN_PLACE(index_copy_, slices, 1, x[1], x[2]),
  };
}
// clang-format on

}  // namespace wick::test
