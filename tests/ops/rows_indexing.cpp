// The rows of the ops that pick, place and rearrange elements.
#include <algorithm>
#include <cstdlib>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

using indexing::Slice;

int64_t as_index(double value) { return static_cast<int64_t>(value); }

// x[0] after each element of `source` has gone, in order, to the place that `where` gives it.
Array placed(const Array& target, const Array& source, const Shape& shape, bool adds,
             const std::function<Shape(const Shape&)>& where) {
  double position = 0;
  const Array positions = generate(target.shape, [&](const Shape& /*index*/) { return position++; });
  Array result = target;
  generate(shape, [&](const Shape& i) {
    double& element = result.values[as_index(positions[where(i)])];
    return element = source[i] + (adds ? element : 0);
  });
  return result;
}

Array renormed(Ref x) {
  const Array norms = reduce(pointwise({x[0]}, [](const Values& v) { return std::abs(v[0]); }), 1, true, total);
  return generate(x[0].shape, [&](const Shape& i) {
    const bool shrinks = std::ranges::count(x[1].values, static_cast<double>(i[0])) > 0 && norms[i] > 3;
    return shrinks ? x[0][i] * 3 / (norms[i] + 1e-7) : x[0][i];
  });
}

Reference slices_placed(int64_t dim, bool adds) {
  return [=](Ref x) {
    return placed(x[0], x[2], x[2].shape, adds,
                  [&](const Shape& i) { return with(i, dim, as_index(x[1].values[i[wrapped(dim, i)]])); });
  };
}

// Without a third argument, the source is the number 3.
Reference scattered(int64_t dim, bool adds) {
  return [=](Ref x) {
    return placed(x[0], x.size() > 2 ? x[2] : Array{{}, {3}}, x[1].shape, adds,
                  [&](const Shape& i) { return with(i, dim, as_index(x[1][i])); });
  };
}

Reference gathered(int64_t dim) {
  return [=](Ref x) {
    return generate(x[1].shape, [&](const Shape& i) { return x[0][with(i, dim, as_index(x[1][i]))]; });
  };
}

Array set_places(Ref x) {
  Array result{{0, static_cast<int64_t>(x[0].shape.size())}};
  generate(x[0].shape, [&](const Shape& i) {
    if (x[0][i] == 0) return 0;
    for (const int64_t position : i) result.values.push_back(static_cast<double>(position));
    return static_cast<int>(++result.shape[0]);
  });
  return result;
}

Array marked(Ref x) {
  const Array values = pointwise(x, [](const Values& v) { return v[0]; });
  const Array marks = pointwise(x, [](const Values& v) { return v[1]; });
  Array result{0};
  for (size_t i = 0; i < values.values.size(); ++i) {
    if (marks.values[i] != 0) result.values.push_back(values.values[i]);
  }
  result.shape[0] = std::ssize(result.values);
  return result;
}

// x[0] times a one-hot code of x[1], so that the row has a dtype to vary.
Array coded(Ref x) {
  return generate(x[0].shape,
                  [&](const Shape& i) { return as_index(x[1][i.slice(0, i.size() - 1)]) == i.back() ? x[0][i] : 0; });
}

// The array of `shape(x's shape)` whose element i is x's element from(i, x's shape).
Reference moved(Shape (*shape)(const Shape&), Shape (*from)(const Shape&, const Shape&)) {
  return [=](Ref x) { return generate(shape(x[0].shape), [&](const Shape& i) { return x[0][from(i, x[0].shape)]; }); };
}

Reference triangle(bool (*keeps)(int64_t height)) {
  return [=](Ref x) {
    return generate(x[0].shape, [&](const Shape& i) { return keeps(i.back() - i[i.size() - 2]) ? x[0][i] : 0; });
  };
}

// Pads the last dimension by (2, 1) and the one before by (-1, 3). `inside` maps a position to one in range, or to -1.
Row pad_row(const std::string& mode, int64_t (*inside)(int64_t i, int64_t size)) {
  const auto reference = [=](Ref x) {
    const Shape& s = x[0].shape;
    return generate({s[0], s[1] + 2, s[2] + 3}, [&](const Shape& i) {
      // Only circular padding leaves out the row that is cut.
      const int64_t row = mode == "circular" ? 1 + inside(i[1], s[1] - 1) : inside(i[1] + 1, s[1]);
      const int64_t column = inside(i[2] - 2, s[2]);
      return row < 0 || column < 0 ? 3 : x[0][{i[0], row, column}];
    });
  };
  return {"pad " + mode,
          CALL(pad(x[0], {2, 1, -1, 3}, mode, mode == "constant" ? 3 : 0)),
          reference,
          {{any({2, 5, 3})}, {any({0, 4, 9})}},
          Takes::kAll};
}

}  // namespace

#define SHAPE(...) [](const Shape& s) { return Shape{__VA_ARGS__}; }
#define FROM(...) [](const Shape& i, [[maybe_unused]] const Shape& s) { return Shape{__VA_ARGS__}; }

// clang-format off
Rows indexing_rows() {
  using enum Takes;
  const std::vector<Sample> slices = {{any({3, 4, 9}), indices({6}, 4), any({3, 6, 9})},
                                      {any({2, 4}), indices({0}, 4), any({2, 0})}};
  const std::vector<Sample> elements = {{any({3, 4}), indices({2, 7}, 4), any({3, 8})},
                                        {any({5}), indices({9}, 5), any({9})},
                                        {any({3, 4}), indices({0, 2}, 4), any({0, 2})}};
  const std::vector<Sample> matrices = {{any({4, 4})}, {any({2, 3, 9})}, {any({0, 2})}};
  const std::vector<Sample> cubes = {{any({2, 3, 9})}, {any({0, 3, 1})}};
  return {
      {.name = "embedding_renorm_", .call = CALL(embedding_renorm_(x[0].detach().clone(), x[1], 3, 1)),
       .reference = renormed, .samples = {{any({7, 3}), indices({2, 3}, 7)}}, .derivatives = Derivatives::kNone},
      {"index_add", CALL(index_add(x[0], 1, x[1], x[2])), slices_placed(1, true), slices, kAll},
      {"index_copy", CALL(index_copy(x[0], 1, x[1], x[2])), slices_placed(1, false), slices, kAll},
      {.name = "gather", .call = CALL(gather(x[0], -1, x[1])), .reference = gathered(-1),
       .samples = {{any({3, 4}), indices({2, 7}, 4)}, {any({5}), indices({0}, 5)},
                   {any(large()), indices({131, 40}, 257)}},
       .takes = kAll, .spellings = {{"Tensor::gather", CALL(x[0].gather(-1, x[1]))}}},
      {"gather first", CALL(gather(x[0], 0, x[1])), gathered(0), {{any({3, 4, 2}), indices({5, 3, 2}, 3)}}, kAll},
      {.name = "scatter", .call = CALL(scatter(x[0], -1, x[1], x[2])), .reference = scattered(-1, false),
       .samples = elements, .takes = kAll, .spellings = {{"Tensor::scatter", CALL(x[0].scatter(-1, x[1], x[2]))}}},
      {.name = "scatter number", .call = CALL(scatter(x[0], 0, x[1], 3)), .reference = scattered(0, false),
       .samples = {{any({4, 5}), indices({2, 3}, 4)}}, .takes = kAll,
       .spellings = {{"Tensor::scatter", CALL(x[0].scatter(0, x[1], 3))}}},
      {.name = "scatter_add", .call = CALL(scatter_add(x[0], -1, x[1], x[2])), .reference = scattered(-1, true),
       .samples = elements, .takes = kAll,
       .spellings = {{"Tensor::scatter_add", CALL(x[0].scatter_add(-1, x[1], x[2]))}}},
      {.name = "nonzero", .call = CALL(nonzero(x[0])), .reference = set_places,
       .samples = {{any({})}, {any({0, 3})}, {any({2, 3, 5})}, {extreme(kExtremes)}}, .takes = kAll,
       .gives = Gives::kAlwaysInt64, .derivatives = Derivatives::kNone,
       .spellings = {{"Tensor::nonzero", CALL(x[0].nonzero())}}},
      {.name = "masked_select", .call = CALL(masked_select(x[0], x[1])), .reference = marked,
       .samples = {{any({3, 9}), mask({3, 9})}, {any({2, 1, 5}), mask({3, 1})}, {any({0}), mask({0})}}, .takes = kAll,
       .spellings = {{"Tensor::masked_select", CALL(x[0].masked_select(x[1]))}}},
      {"one_hot", CALL(x[0] * one_hot(x[1], 5)), coded,
       {{any({2, 3, 5}), indices({2, 3}, 5)}, {any({5}), indices({}, 5)}, {any({0, 5}), indices({0}, 5)}}, kAll,
       Gives::kInt64ForIntegers},
      {"Tensor::index by tensors", CALL(x[0].index({x[1], Slice(), x[2]})),
       [](Ref x) {
         return generate({x[1].shape[0], x[2].shape[0], x[0].shape[1]}, [&](const Shape& i) {
           return x[0][{as_index(x[1].values[i[0]]), i[2], as_index(x[2].values[i[1]])}];
         });
       },
       {{any({4, 3, 5}), indices({6, 1}, 4), indices({2}, 5)}}, kAll},

      {.name = "tril", .call = CALL(tril(x[0], 1)), .reference = triangle([](int64_t h) { return h <= 1; }),
       .samples = matrices, .takes = kAll, .spellings = {{"Tensor::tril", CALL(x[0].tril(1))}}},
      {.name = "triu", .call = CALL(triu(x[0], -1)), .reference = triangle([](int64_t h) { return h >= -1; }),
       .samples = matrices, .takes = kAll, .spellings = {{"Tensor::triu", CALL(x[0].triu(-1))}}},
      {.name = "flip", .call = CALL(flip(x[0], {-1, 0})),
       .reference = moved(SHAPE(s), FROM(s[0] - 1 - i[0], i[1], s[2] - 1 - i[2])), .samples = cubes, .takes = kAll,
       .spellings = {{"Tensor::flip", CALL(x[0].flip({-1, 0}))}}},
      {"Tensor::repeat", CALL(x[0].repeat({2, 1, 3, 2})),
       moved(SHAPE(2, s[0], 3 * s[1], 2 * s[2]), FROM(i[1], i[2] % s[1], i[3] % s[2])), cubes, kAll},
      pad_row("constant", [](int64_t i, int64_t n) { return i < n ? i : -1; }),
      pad_row("reflect", [](int64_t i, int64_t n) { return i < n ? std::abs(i) : 2 * (n - 1) - i; }),
      pad_row("replicate", [](int64_t i, int64_t n) { return std::clamp<int64_t>(i, 0, n - 1); }),
      pad_row("circular", [](int64_t i, int64_t n) { return (i + n) % n; }),
  };
}
// clang-format on

}  // namespace wick::test
