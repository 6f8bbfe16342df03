// The model summary, and the attention weights that can be asked for.
#include <cmath>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_CASE("summary lists the tree, and counts a tied weight once") {
  nn::Embedding table(1000, 4);
  const Tensor tied = table.weight;
  nn::Sequential model(std::move(table), nn::Sequential(nn::BatchNorm1d(4), nn::ReLU()), nn::Linear(tied));
  model.get_submodule("1")->requires_grad_(false);
  CHECK(nn::summary(model) ==
        "module   type         own parameters        total\n"
        "(model)  Sequential                         4,008\n"
        "  0      Embedding    weight [1000, 4]      4,000\n"
        "  1      Sequential                             8\n"
        "    0    BatchNorm1d  weight [4], bias [4]      8\n"
        "    1    ReLU\n"
        "  2      Linear\n"
        "4,008 parameters, of which 4,000 train; 9 values in buffers; 15.7 KiB\n");
}

TEST_CASE("a Sequential of one layer holds it, and one of another Sequential takes its place") {
  nn::Sequential one(nn::Linear(2, 3));
  const nn::Sequential moved(std::move(one));
  CHECK(moved.named_parameters().at(0).first == "0.weight");
}

TEST_CASE("the attention weights are those that the output was made with") {
  manual_seed(1);
  const NoGradGuard no_grad;
  nn::MultiheadAttention attention(6, 2, {.bias = false, .batch_first = true});
  const Tensor x = randn({2, 4, 6});
  const Tensor values = linear(x, attention.in_proj_weight.narrow(0, 12, 6)).view({2, 4, 2, 3}).transpose(1, 2);
  const Tensor padding = tensor({{1, 0, 0, 1}, {0, 0, 0, 0}}).to(kBool);  // a causal first query then sees nothing
  for (const bool causal : {false, true}) {
    std::vector<Tensor> weights;
    const Tensor y =
        attention.forward(x, x, x, {.key_padding_mask = padding, .is_causal = causal, .weights = &weights});
    REQUIRE(weights.size() == 1);
    check_close(attention.out_proj(matmul(weights[0], values).transpose(1, 2).reshape({2, 4, 6})), y, 1e-5, 1e-5);
  }

  nn::KeyValueCache cache;
  std::vector<Tensor> weights;
  attention.forward(x, x, x, {.is_causal = true, .weights = &weights});
  for (const Tensor& part : x.split(2, 1)) {
    attention.forward(part, part, part, {.is_causal = true, .cache = &cache, .weights = &weights});
  }
  check_close(weights[2], weights[0].narrow(2, 2, 2));
  check_throws([&] { attention.forward(x, x, x, {.queries = Packing({8}), .weights = &weights}); }, "no weights");
}

}  // namespace
}  // namespace wick::test
