// The rows of Tensor's views. Each reference says which element of the input stands at each index of the result.
#include "tests/ops/table.h"

namespace wick::test {
namespace {

Row view(const std::string& name, const Call& call, const Reference& reference, const std::vector<Shape>& shapes,
         const std::vector<Spelling>& spellings = {}) {
  Row row{.name = "Tensor::" + name,
          .call = call,
          .reference = reference,
          .takes = Takes::kAll,
          .is_view = true,
          .spellings = spellings};
  for (const Shape& shape : shapes) row.samples.push_back({any(shape)});
  return row;
}

// The same elements in the same order.
Reference as_shape(const std::function<Shape(const Shape&)>& shape) {
  return [=](Ref x) { return Array{shape(x[0].shape), x[0].values}; };
}

// `count` elements along `dim`, from `start` on and `step` apart.
Reference range(int64_t dim, int64_t start, int64_t count, int64_t step = 1) {
  return [=](Ref x) {
    return generate(with(x[0].shape, dim, count),
                    [&](const Shape& i) { return x[0][with(i, dim, start + step * i[wrapped(dim, i)])]; });
  };
}

// The elements at `index` along `dim`, without that dimension.
Reference picked(int64_t dim, int64_t index) {
  return [=](Ref x) {
    Array result = range(dim, index, 1)(x);
    result.shape.erase(dim);
    return result;
  };
}

}  // namespace

#define SHAPE(...) as_shape([](const Shape& s) { return Shape{__VA_ARGS__}; })

Rows view_rows() {
  const std::vector<Shape> shapes = {{2, 7, 6}, {1, 7, 6}, {0, 7, 6}};
  const std::vector<Shape> with_ones = {{2, 1, 3, 1}, {0, 1, 3, 1}};
  const auto expanded = [](Ref x) {
    return generate({2, x[0].shape[0], 5, 3, 2}, [&](const Shape& i) { return x[0][i]; });
  };
  return {
      // Splitting a dimension is possible with any strides. Joining two is not, which reshape() covers.
      view("view", CALL(x[0].view({x[0].size(0), 7, 2, 3})), SHAPE(s[0], 7, 2, 3), shapes),
      view("view inferred", CALL(x[0].view({2, 7, -1, 2})), SHAPE(2, 7, s[2] / 2, 2), {{2, 7, 6}}),
      view("reshape", CALL(x[0].reshape({-1, 21})), SHAPE(s[0] * 2, 21), shapes),
      view("flatten", CALL(x[0].flatten()), SHAPE(s.numel()), {{2, 7, 6}, {0, 3}, {}}),
      view("flatten part", CALL(x[0].flatten(0, -2)), SHAPE(s[0] * 7, 6), shapes),
      view("unflatten", CALL(x[0].unflatten(-1, {3, -1})), SHAPE(s[0], 7, 3, 2), shapes),
      view("squeeze", CALL(x[0].squeeze()), SHAPE(s[0], 3), with_ones),
      view("squeeze one", CALL(x[0].squeeze(-3)), SHAPE(s[0], 3, 1), with_ones),
      view("squeeze none", CALL(x[0].squeeze(2)), SHAPE(s[0], 1, 3, 1), with_ones),
      view("unsqueeze", CALL(x[0].unsqueeze(1)), SHAPE(s[0], 1, 7, 6), shapes),
      view("unsqueeze last", CALL(x[0].unsqueeze(-1)), SHAPE(s[0], 7, 6, 1), shapes),
      view(
          "permute", CALL(x[0].permute({1, -1, 0})), [](Ref x) { return swapped(swapped(x[0], 0, 1), 1, 2); }, shapes),
      view(
          "transpose", CALL(x[0].transpose(0, -1)), [](Ref x) { return swapped(x[0], 0, 2); }, shapes),
      view("t", CALL(x[0].t()), [](Ref x) { return swapped(x[0], 0, -1); }, {{3, 5}, {0, 2}, {4}, large()}),
      view("expand", CALL(x[0].expand({2, -1, 5, 3, 2})), expanded, with_ones),
      view("narrow", CALL(x[0].narrow(1, 2, 4)), range(1, 2, 4), shapes),
      view("narrow from the end", CALL(x[0].narrow(-1, -2, 2)), range(-1, 4, 2), shapes),
      view("slice", CALL(x[0].slice(1, 1, -1, 2)), range(1, 1, 3, 2), shapes),
      view("slice past the end", CALL(x[0].slice(-1, -4, 100)), range(-1, 2, 4), shapes),
      view("slice of nothing", CALL(x[0].slice(1, 5, 2)), range(1, 0, 0), shapes),
      view("select", CALL(x[0].select(1, -2)), picked(1, 5), shapes),
      view("select first", CALL(x[0].select(0, 1)), picked(0, 1), {{2, 7, 6}, {3}},
           {{"Tensor::operator[]", CALL(x[0][1])}}),
      view("split", CALL(x[0].split(3, 1).at(1)), range(1, 3, 3), shapes),
      view("split remainder", CALL(x[0].split(3, 1).back()), range(1, 6, 1), shapes),
      view("split_with_sizes", CALL(x[0].split_with_sizes({1, 0, 3, 2}, -1).at(2)), range(-1, 1, 3), shapes),
      view("chunk", CALL(x[0].chunk(2, 1).back()), range(1, 4, 3), shapes),
      view("unbind", CALL(x[0].unbind(1).at(2)), picked(1, 2), shapes),
      view("index by a slice", CALL(x[0].index({indexing::Ellipsis, indexing::Slice(1, -1, 3)})), range(-1, 1, 2, 3),
           shapes),
      view("index by an integer", CALL(x[0].index({indexing::Slice(), -2})), picked(1, 5), shapes),
      view("contiguous with one channel", CALL(x[0].contiguous(MemoryFormat::ChannelsLast)), FORMULA(x[0]),
           {{2, 1, 3, 4}}),
      view("cpu", CALL(x[0].cpu()), FORMULA(x[0]), shapes),
      view("contiguous", CALL(x[0].contiguous()), FORMULA(x[0]), {{}, {0, 3}, {2, 7, 6}, large()}),
  };
}

}  // namespace wick::test
