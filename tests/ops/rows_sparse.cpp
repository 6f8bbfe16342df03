// The rows of sparse tensors. Each makes them from dense arguments and ends in a dense result.
#include "tests/ops/table.h"

namespace wick::test {
namespace {

// A 4 x 4 matrix, perhaps of blocks, from the values x[first] and the indices x[first + 1], which repeat.
Tensor sparse(In x, size_t first = 0) {
  Shape shape = with(x[first].sizes(), 0, 4);
  shape.insert(0, 4);
  return sparse_coo_tensor(x[first + 1], x[first], shape);
}

Array dense(Ref x, size_t first = 0) {
  const Array& values = x[first];
  const Array& places = x[first + 1];
  Shape shape = with(values.shape, 0, 4);
  shape.insert(0, 4);
  return generate(shape, [&](const Shape& i) {
    double sum = 0;
    for (int64_t n = 0; n < values.shape[0]; ++n) {
      const bool here = places[{0, n}] == static_cast<double>(i[0]) && places[{1, n}] == static_cast<double>(i[1]);
      if (here) sum += values[with(i.slice(1), 0, n)];
    }
    return sum;
  });
}

Array plus_twice(const Array& a, const Array& b) {
  return pointwise({a, b}, [](const Values& v) { return v[0] + 2 * v[1]; });
}

// Takes a sparse tensor apart and puts it together again. Each of its queries can spoil the result.
Tensor rebuilt(const Tensor& x) {
  const Tensor merged = x.coalesce();
  const int64_t count = merged.is_sparse() && merged.is_coalesced() ? merged.nnz() : 0;
  return sparse_coo_tensor(merged.indices(), merged.values().narrow(0, 0, count), x.sizes()).to_dense();
}

}  // namespace

// clang-format off
Rows sparse_rows() {
  using enum Takes;
  const Arg places = indices({2, 9}, 4);
  const std::vector<Sample> entries = {{any({9}), places}, {any({9, 3}), places}, {any({0}), indices({2, 0}, 4)}};
  const Call whole = CALL(rebuilt(sparse(x)));
  return {
      {.name = "sparse_coo_tensor", .call = CALL(sparse(x).to_dense()), .reference = [](Ref x) { return dense(x); },
       .samples = entries, .takes = kAll,
       .spellings = {{"Tensor::coalesce", whole}, {"Tensor::indices", whole}, {"Tensor::values", whole},
                     {"Tensor::nnz", whole}, {"Tensor::is_sparse", whole}, {"Tensor::is_coalesced", whole},
                     {"Tensor::clone", CALL(sparse(x).clone().to_dense())}}},
      {"Tensor::to_sparse", CALL(x[0].to_sparse().to_dense()), FORMULA(x[0]),
       {{any({})}, {any({0, 3})}, {any({2, 3, 5})}, {extreme(kExtremes)}}, kAll},
      {"Tensor::to_dense of blocks", CALL(x[0].to_sparse(1).to_dense()), FORMULA(x[0]), {{any({3, 2, 2})}}, kAll},
      {"add sparse", CALL(add(sparse(x), sparse(x, 2), 2).to_dense()),
       [](Ref x) { return plus_twice(dense(x), dense(x, 2)); }, {{any({9}), places, any({5}), indices({2, 5}, 4)}},
       kNumbers},
      {"add dense and sparse", CALL(add(x[2], sparse(x), 2)), [](Ref x) { return plus_twice(x[2], dense(x)); },
       {{any({9}), places, any({4, 4})}}, kNumbers},
      {"mul sparse", CALL((3 * sparse(x)).to_dense()), [](Ref x) { return plus_twice(dense(x), dense(x)); }, entries,
       kNumbers},
      {.name = "matmul sparse", .call = CALL(matmul(sparse(x), x[2])),
       .reference = [](Ref x) { return product(dense(x), x[2]); },
       .samples = {{any({9}), places, any({4, 11})}, {any({0}), indices({2, 0}, 4), any({4, 2})}},
       .autocast = Autocast::kLowered},
  };
}
// clang-format on

}  // namespace wick::test
