// The rows of the ops that move elements about, and of those that work in place.
#include <cmath>
#include <numbers>

#include "kernels/random/threefry.h"
#include "tests/ops/table.h"
#include "wick/random.h"

namespace wick::test {
namespace {

Array joined(Ref parts, int64_t dim) {
  const size_t d = wrapped(dim, parts[0].shape);
  int64_t size = 0;
  for (const Array& part : parts) size += part.shape[d];
  return generate(with(parts[0].shape, dim, size), [&](Shape index) {
    auto part = parts.begin();
    for (; index[d] >= part->shape[d]; ++part) index[d] -= part->shape[d];
    return (*part)[index];
  });
}

Array stacked(std::vector<Array> parts, size_t dim) {
  for (Array& part : parts) part.shape.insert(dim, 1);
  return joined(parts, static_cast<int64_t>(dim));
}

Array selected(const Array& x, int64_t dim, const Array& index) {
  return generate(with(x.shape, dim, index.shape.numel()), [&](const Shape& i) {
    return x[with(i, dim, static_cast<int64_t>(index.values[i[wrapped(dim, i)]]))];
  });
}

Array embedded(Ref x) {
  Shape shape = x[1].shape;
  shape.push_back(x[0].shape[1]);
  return {shape, selected(x[0], 0, x[1]).values};
}

Array middle_rows_set(Ref x) {
  return generate(x[0].shape, [&](const Shape& i) { return x[i[0] == 1 || i[0] == 2 ? 1 : 0][i]; });
}

// Element i is a function of draw i under the call's key, whatever the layout. The distributions are checked
// in tests/runtime/random_test.cpp.
Reference drawn(double (*value)(uint64_t bits)) {
  return [=](Ref x) {
    const uint64_t key = Generator(kSeed).next();
    uint64_t i = 0;
    return generate(x[0].shape, [&](const Shape& /*index*/) { return value(kernels::random_bits(key, i++)); });
  };
}

double uniform_from_2_to_5(uint64_t bits) { return 2 + 3 * std::ldexp(bits, -64); }

double normal_around_1(uint64_t bits) {
  const double radius = std::sqrt(-2 * std::log(1 - std::ldexp(bits >> 32U, -32)));
  return 1 + 0.5 * radius * std::cos(2 * std::numbers::pi * std::ldexp(bits & 0xffffffffU, -32));
}

// The result of `change` on a copy of the first argument that is a strided view of a larger tensor. It is read back
// through that tensor, so both the values and the graph must have reached the view's base.
Call in_place(const Call& change) {
  return [=](Tensors x) {
    Shape shape = x[0].sizes();
    shape.push_back(2);
    const Tensor base = zeros(shape, x[0].options());
    x[0] = base.select(-1, 1).copy_(x[0]);
    change(x);
    return base.select(-1, 1);
  };
}

// The same on a plain copy.
Call on_copy(const Call& change) {
  return [=](Tensors x) {
    x[0] = x[0].clone();
    return change(x);
  };
}

void add_in_place(Rows& rows, const std::string& name, const Call& change, const Reference& reference,
                  const std::vector<Sample>& samples, Takes takes, const Spelling& symbol = {}) {
  rows.push_back({"Tensor::" + name, on_copy(change), reference, samples, takes});
  if (symbol.call) rows.back().spellings = {{"Tensor::" + symbol.name, on_copy(symbol.call)}};
  rows.push_back({"Tensor::" + name + " through a view", in_place(change), reference, {samples.front()}, takes});
}

// clang-format off
void add_in_place_rows(Rows& rows) {
  using enum Takes;
  const std::vector<Sample> one = {{any({3, 11})}, {any({})}, {any({0, 3})}};
  const std::vector<Sample> two = {{any({2, 3, 9}), any({3, 1})}, {any({}), any({})}, {any({0, 3}), any({3})},
                                   {any(large()), any(large())}};
  const std::vector<Sample> square = {{any({2, 2})}, {any({19, 19})}};
  const auto plus_transpose = [](Ref x) { return pointwise({x[0], swapped(x[0], 0, 1)}, total); };

  add_in_place(rows, "copy_", CALL(x[0].copy_(x[1])), FORMULA(x[1]), two, kAll);
  add_in_place(rows, "fill_", CALL(x[0].fill_(3)), FORMULA(x[0] * 0 + 3), one, kAll);
  add_in_place(rows, "zero_", CALL(x[0].zero_()), FORMULA(x[0] * 0), one, kAll);
  add_in_place(rows, "add_", CALL(x[0].add_(x[1])), FORMULA(x[0] + x[1]), two, kAll,
               {"operator+=", CALL(x[0] += x[1])});
  add_in_place(rows, "sub_", CALL(x[0].sub_(x[1])), FORMULA(x[0] - x[1]), two, kNumbers,
               {"operator-=", CALL(x[0] -= x[1])});
  add_in_place(rows, "mul_", CALL(x[0].mul_(x[1])), FORMULA(x[0] * x[1]), two, kAll,
               {"operator*=", CALL(x[0] *= x[1])});
  add_in_place(rows, "div_", CALL(x[0].div_(x[1])), FORMULA(x[0] / x[1]), two, kFloats,
               {"operator/=", CALL(x[0] /= x[1])});
  add_in_place(rows, "add_ alpha", CALL(x[0].add_(x[1], 3)), FORMULA(x[0] + 3 * x[1]), two, kAll);
  add_in_place(rows, "sub_ alpha", CALL(x[0].sub_(x[1], 3)), FORMULA(x[0] - 3 * x[1]), two, kNumbers);
  add_in_place(rows, "add_ number", CALL(x[0].add_(3)), FORMULA(x[0] + 3), one, kNumbers,
               {"operator+=", CALL(x[0] += 3)});
  add_in_place(rows, "sub_ number", CALL(x[0].sub_(3)), FORMULA(x[0] - 3), one, kNumbers,
               {"operator-=", CALL(x[0] -= 3)});
  add_in_place(rows, "mul_ number", CALL(x[0].mul_(3)), FORMULA(x[0] * 3), one, kNumbers,
               {"operator*=", CALL(x[0] *= 3)});
  add_in_place(rows, "div_ number", CALL(x[0].div_(3)), FORMULA(x[0] / 3), one, kFloats,
               {"operator/=", CALL(x[0] /= 3)});
  add_in_place(rows, "relu_", CALL(x[0].relu_()), FORMULA(largest({x[0], 0})), one, kNumbers);
  add_in_place(rows, "clamp_", CALL(x[0].clamp_(-1, 2)), FORMULA(clamped(x[0], -1, 2)), one, kNumbers);
  add_in_place(rows, "index_put_ by a mask", CALL(x[0].index_put_({x[1]}, 3)), FORMULA(x[1] != 0 ? 3 : x[0]),
               {{any({3, 9}), mask({3, 9})}, {any({0, 3}), mask({0, 3})}}, kAll);
  add_in_place(rows, "index_put_ by a slice", CALL(x[0].index_put_({indexing::Slice(1, 3)}, x[1])), middle_rows_set,
               {{any({4, 9}), any({9})}, {any({3, 2}), any({})}}, kAll);
  add_in_place(rows, "masked_fill_", CALL(x[0].masked_fill_(x[1], 3)), FORMULA(x[1] != 0 ? 3 : x[0]),
               {{any({2, 3, 9}), mask({3, 1})}, {any({0, 3}), mask({3})}}, kAll);
  add_in_place(rows, "uniform_", CALL(x[0].uniform_(2, 5)), drawn(uniform_from_2_to_5),
               {{any({3, 11})}, {any(large())}}, kFloats);
  add_in_place(rows, "normal_", CALL(x[0].normal_(1, 0.5)), drawn(normal_around_1), one, kFloats);
  // An operand that overlaps the destination is read as it was before the op.
  add_in_place(rows, "add_ own transpose", CALL(x[0].add_(x[0].t())), plus_transpose, square, kAll);
  add_in_place(rows, "copy_ own transpose", CALL(x[0].copy_(x[0].t())), [](Ref x) { return swapped(x[0], 0, 1); },
               square, kAll);
  add_in_place(rows, "mul_ itself", CALL(x[0].mul_(x[0])), FORMULA(x[0] * x[0]), one, kAll);
}

}  // namespace

Rows copy_rows() {
  const Sample lookup = {any({5, 3, 5}), indices({7}, 5)};
  Rows rows = {
      {"Tensor::clone", CALL(x[0].clone()), FORMULA(x[0]), singles(), Takes::kAll},
      {"Tensor::clone channels last", CALL(x[0].clone(MemoryFormat::ChannelsLast)), FORMULA(x[0]),
       {{any({2, 3, 4, 5})}, {any({2, 1, 4, 5})}, {any({0, 3, 1, 1})}}, Takes::kAll},
      {"Tensor::to float64 and back", CALL(x[0].to(kFloat64).clone().to(x[0].dtype())), FORMULA(x[0]), singles(),
       Takes::kAll},
      {.name = "Tensor::to bool", .call = CALL(x[0].to(kBool)), .reference = FORMULA(x[0] != 0), .samples = singles(),
       .takes = Takes::kAll, .gives = Gives::kAlwaysBool, .derivatives = Derivatives::kNone},
      {.name = "Tensor::to int64", .call = CALL(x[0].to(kInt64)), .reference = FORMULA(static_cast<int>(x[0])),
       .samples = {{any({3, 11})}}, .takes = Takes::kAll, .gives = Gives::kAlwaysInt64,
       .derivatives = Derivatives::kNone},
      {"cat", CALL(cat(x)), [](Ref x) { return joined(x, 0); },
       {{any({3})}, {any({2, 9}), any({0, 9}), any({3, 9})}, {any({2, 0}), any({1, 0})}}, Takes::kAll},
      {"cat last", CALL(cat(x, -1)), [](Ref x) { return joined(x, -1); },
       {{any({2, 3, 1}), any({2, 3, 10})}, {any(large()), any(large())}}, Takes::kAll},
      {"stack", CALL(stack(x)), [](Ref x) { return stacked(x, 0); },
       {{any({}), any({}), any({})}, {any({0, 2}), any({0, 2})}, {any({2, 9}), any({2, 9})}}, Takes::kAll},
      {"stack inside", CALL(stack(x, -2)), [](Ref x) { return stacked(x, 1); }, {{any({3, 9}), any({3, 9})}},
       Takes::kAll},
      {.name = "index_select", .call = CALL(index_select(x[0], 0, x[1])),
       .reference = [](Ref x) { return selected(x[0], 0, x[1]); },
       .samples = {lookup, {any({4}), indices({9}, 4)}, {any({4, 3}), indices({0}, 4)},
                   {any(large()), indices({300}, 131)}},
       .takes = Takes::kAll, .spellings = {{"Tensor::index_select", CALL(x[0].index_select(0, x[1]))}}},
      {"index_select last", CALL(index_select(x[0], -1, x[1])), [](Ref x) { return selected(x[0], -1, x[1]); },
       {lookup, {any({0, 5}), indices({2}, 5)}, {any(large()), indices({300}, 257)}}, Takes::kAll},
      {"embedding", CALL(embedding(x[0], x[1])), embedded,
       {{any({4, 11}), indices({2, 5}, 4)}, {any({4, 3}), indices({}, 4)}, {any({4, 3}), indices({0}, 4)},
        {any(large()), indices({3, 100}, 131)}}, Takes::kAll},
  };
  add_in_place_rows(rows);
  return rows;
}
// clang-format on

}  // namespace wick::test
