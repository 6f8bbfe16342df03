// Loading and moving modules whose tensors share memory, with each other or with what is loaded.
#include "tests/support/check.h"
#include "wick/nn.h"

namespace wick::test {
namespace {

struct Pair : nn::Module {
  Tensor a = register_parameter("a", zeros({2, 2}));
  Tensor b = register_parameter("b", zeros({2, 2}));
};

TEST_CASE("weights tied by set_data load from one name, refuse two values, and stay tied through to()") {
  for (const bool transposed : {false, true}) {
    Pair model;
    const auto tie = [transposed](const Tensor& x) { return transposed ? x.t() : x; };
    model.b.set_data(tie(model.a));
    const Tensor values = tensor({{1.0, 2.0}, {3.0, 4.0}});
    check_throws([&] { model.load_state_dict({{"a", values}, {"b", -values}}); }, "'a' and 'b' are tied");
    CHECK_NOTHROW(model.load_state_dict({{"a", -values}, {"b", tie(-values)}}));
    CHECK_NOTHROW(model.load_state_dict({{"a", values}}));
    check_close(model.b, tie(values));
    model.to(kFloat64);
    model.a.detach().mul_(2);
    CHECK(model.b.dtype() == kFloat64);
    check_close(model.b, tie(2 * values));
  }
}

TEST_CASE("a state of the module's own tensors is read as it was before the load") {
  Pair model;
  model.a.detach().fill_(1);
  model.load_state_dict({{"a", model.b}, {"b", model.a}});
  check_close(model.a, zeros({2, 2}));
  check_close(model.b, ones({2, 2}));
}

TEST_CASE("a load that cannot copy its last tensor changes none") {
  Pair model;
  check_throws([&] { model.load_state_dict({{"a", ones({2, 2})}, {"b", ones({2, 2}).to_sparse()}}); }, "sparse");
  check_close(model.a, zeros({2, 2}));
  model.b.set_data(zeros(2).expand({2, 2}));
  check_throws([&] { model.load_state_dict({{"a", ones({2, 2})}, {"b", ones({2, 2})}}); }, "expanded");
  check_close(model.a, zeros({2, 2}));
}

}  // namespace
}  // namespace wick::test
