// The module tree: names, ties, state dicts, modes and replacement.
#include "tests/support/check.h"
#include "wick/nn.h"
#include "wick/random.h"

namespace wick::nn {
namespace {

using test::check_close;
using test::check_throws;
using Names = std::vector<std::string>;

template <class Entries>
Names names_of(const Entries& entries) {
  Names names;
  for (const auto& entry : entries) names.push_back(entry.first);
  return names;
}

struct Tied : Layer {
  Slot<Embedding> embed = add("embed", Embedding(5, 3));
  Slot<Layer> head = add("head", Linear(embed->weight, zeros(5)));
  Tensor steps = register_buffer("steps", zeros({}, kInt64));
  Tensor forward(const Tensor& x) override { return head(embed(x)); }
};

// Wraps a layer, as an adapter does.
struct Doubled : Layer {
  explicit Doubled(std::shared_ptr<Layer> layer) : base(add("base", std::move(layer))) {}
  Tensor forward(const Tensor& x) override { return 2 * base(x); }
  Slot<Layer> base;
};

TEST_CASE("a tied weight is listed once and collects the gradients of both uses") {
  Tied model;
  CHECK(names_of(model.named_parameters()) == Names{"embed.weight", "head.bias"});
  CHECK(names_of(model.named_buffers()) == Names{"steps"});
  CHECK(names_of(model.named_modules()) == Names{"", "embed", "head"});
  CHECK(names_of(model.state_dict()) == Names{"embed.weight", "head.bias", "head.weight", "steps"});
  CHECK(names_of(model.state_dict(false)) == Names{"embed.weight", "head.bias", "steps"});

  const Tensor weight = model.embed->weight;
  model(tensor({1}))[0][2].backward();
  const Tensor none = zeros(3);
  check_close(weight.grad(), stack({none, weight[2], weight[1], none, none}));
  model.zero_grad();
  CHECK(!weight.grad().defined());
}

TEST_CASE("a tied weight loads from either name or both, and stays tied") {
  const NamedTensors source = Tied().state_dict();
  for (const char* dropped : {"embed.weight", "head.weight", "nothing"}) {
    NamedTensors state = source;
    state.erase(dropped);
    Tied model;
    model.load_state_dict(state);
    check_close(model.embed->weight, source.at("head.weight"), 0, 0);
    CHECK(model.parameters().size() == 2);
  }
}

TEST_CASE("a state dict that does not fit is refused and changes nothing") {
  Tied model;
  const Tensor before = model.embed->weight.detach().clone();
  const auto load_with = [&](const NamedTensors& changes) {
    NamedTensors state = Tied().state_dict();
    for (const auto& [name, value] : changes) state[name] = value;
    std::erase_if(state, [](const auto& entry) { return !entry.second.defined(); });
    return [&model, state] { model.load_state_dict(state); };
  };
  check_throws(load_with({{"embed.weight", {}}, {"head.weight", {}}}), "missing 'embed.weight', 'head.weight'");
  check_throws(load_with({{"head.weight", ones({5, 3})}}), "are tied but their values differ");
  check_throws(load_with({{"head.bias", ones(1)}}), "'head.bias' has the shape [1] but the model needs [5]");
  check_throws(load_with({{"head.bias", ones(5, kInt64)}}), "'head.bias' holds int64");
  check_throws(load_with({{"extra", ones(1)}}), "the model has no 'extra'");
  check_close(model.embed->weight, before, 0, 0);

  const IncompatibleKeys keys = model.load_state_dict({{"head.weight", ones({5, 3})}, {"extra", ones(1)}}, false);
  CHECK(keys.missing_keys == Names{"head.bias", "steps"});
  CHECK(keys.unexpected_keys == Names{"extra"});
}

TEST_CASE("to() converts floating-point state and keeps ties and handles") {
  Tied model;
  const Tensor handle = model.embed->weight;
  model.to(kFloat64);
  CHECK(handle.dtype() == kFloat64);
  CHECK(model.steps.dtype() == kInt64);
  sum(model(tensor({0}))).backward();
  CHECK(handle.grad().dtype() == kFloat64);
}

TEST_CASE("replace_submodule changes the listing and the forward pass") {
  Sequential inner;
  inner.push_back("dense2", Linear(ones({1, 2})));
  Sequential model;
  model.push_back("act1", ReLU());
  model.push_back("seq1", std::move(inner));
  model.eval();
  const Tensor x = tensor({-1.0, 3.0});
  check_close(model(x), tensor({3}));

  const auto identity = std::make_shared<Identity>();
  model.replace_submodule("act1", identity);
  model.replace_submodule(
      "seq1.dense2", std::make_shared<Doubled>(std::dynamic_pointer_cast<Layer>(model.get_submodule("seq1.dense2"))));
  check_close(model(x), tensor({4}));
  CHECK(model.named_modules()[1].second == identity.get());
  CHECK(!identity->is_training());
  CHECK(names_of(model.named_parameters()) == Names{"seq1.dense2.base.weight"});

  check_throws([&] { model.replace_submodule("seq1.dense3.x", identity); }, "there is no module 'seq1.dense3'");
  check_throws([&] { model.replace_submodule("act1", std::make_shared<Module>()); }, "not of the type");
  check_throws([&] { model.replace_submodule("seq1.dense2", model.get_submodule("seq1")); }, "would contain itself");
  check_throws([&] { model.push_back("act1", ReLU()); }, "already in use");
}

TEST_CASE("a replaced or subclassed projection is not bypassed by fusion") {
  struct DoubledLinear : Linear {
    using Linear::Linear;
    Tensor forward(const Tensor& x) override { return 2 * Linear::forward(x); }
  };
  TransformerEncoderLayer layer(8, 2, {.dim_feedforward = 16, .dropout = 0.3});
  const Tensor x = randn({5, 2, 8});
  const auto run = [&] {
    manual_seed(1);
    return layer.forward(x);
  };
  const auto original = std::dynamic_pointer_cast<Linear>(layer.get_submodule("linear1"));
  layer.replace_submodule("linear1",
                          std::make_shared<Linear>(2 * original->weight.detach(), 2 * original->bias.detach()));
  const Tensor fused = run();
  layer.replace_submodule("linear1", std::make_shared<Doubled>(original));
  check_close(run(), fused, 1e-5, 1e-5);
  layer.replace_submodule("linear1", std::make_shared<DoubledLinear>(original->weight, original->bias));
  check_close(run(), fused, 1e-5, 1e-5);
}

TEST_CASE("layers start as PyTorch's do, and dropout follows the mode") {
  const Linear linear(100, 300);
  CHECK(abs(linear.weight).max().item<double>() == doctest::Approx(0.1).epsilon(0.01).scale(0));
  CHECK(!Linear(2, 2, {.bias = false}).bias.defined());

  Embedding table(4, 3, {.padding_idx = -1});
  sum(table(tensor({3, 0}))).backward();
  check_close(table.weight[3], zeros(3));
  check_close(sum(table.weight.grad(), 1), tensor({3, 0, 0, 0}));

  Sequential model(Dropout(0.5), Identity());
  CHECK(sum(model(ones(100)) == 0).item<int64_t>() > 20);
  model.eval();
  check_close(model(ones(100)), ones(100));
  check_throws([] { Dropout(1.5); }, "must be from 0 to 1, got 1.5");
}

TEST_CASE("a module cannot be added below itself") {
  const auto outer = std::make_shared<Sequential>();
  const auto inner = std::make_shared<Sequential>();
  outer->push_back(inner);
  check_throws([&] { outer->push_back(outer); }, "would contain itself");
  check_throws([&] { inner->push_back(outer); }, "would contain itself");
}

}  // namespace
}  // namespace wick::nn
