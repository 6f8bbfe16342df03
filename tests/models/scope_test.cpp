// Checks how a Scope names, reads and draws layers, and the account that a WeightSource keeps.
#include "wick/models/scope.h"

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using models::Scope;
using Names = std::vector<std::string>;

// A format of a user's own.
struct InMemory : formats::WeightSource {
  explicit InMemory(NamedTensors all) : WeightSource("memory"), tensors(std::move(all)) {
    for (const auto& [name, values] : tensors) offer({name, values.dtype(), values.sizes(), name});
  }
  Tensor read(const Entry& entry) const override { return tensors.at(entry.name).clone(); }
  Tensor read_rows(const Entry& entry, int64_t first, int64_t count) const override {
    return tensors.at(entry.name).narrow(0, first, count).clone();
  }
  NamedTensors tensors;
};

std::shared_ptr<InMemory> source_of(const NamedTensors& tensors) { return std::make_shared<InMemory>(tensors); }

struct Gate : nn::Layer {
  Gate(const Scope& at, int64_t width)
      : inner(at.linear("deep.inner", width, width)), scale(at.parameter("scale", width)) {}
  Tensor forward(const Tensor& x) override { return inner(x) * scale; }
  nn::Slot<nn::Layer> inner;
  Tensor scale;
};

struct Network : nn::Layer {
  explicit Network(const Scope& at) {
    first = at.add("stem.0", [] { return nn::Sequential(nn::Linear(3, 4), nn::BatchNorm1d(4)); });
    gate = at.child<Gate>("stem.1", 4);
    shift = at.parameter("end.shift", 4, 0);
    at.attach(*this);
  }
  Tensor forward(const Tensor& x) override { return gate(first(x)) + shift; }
  nn::Slot<nn::Layer> first, gate;
  Tensor shift;
};

Names names_of(const nn::Module& module) {
  Names names;
  for (const auto& entry : module.named_parameters()) names.push_back(entry.first);
  return names;
}

TEST_CASE("scope: layers are listed in the order that they were made, and can be replaced") {
  manual_seed(0);
  Network network{Scope()};
  CHECK(names_of(network) == Names{"stem.0.0.weight", "stem.0.0.bias", "stem.0.1.weight", "stem.0.1.bias",
                                   "stem.1.scale", "stem.1.deep.inner.weight", "stem.1.deep.inner.bias", "end.shift"});
  manual_seed(0);
  check_close(network.parameters()[0], nn::Linear(3, 4).weight, 0, 0);
  check_close(network.shift, zeros(4), 0, 0);

  network.eval();
  CHECK_FALSE(network.get_submodule("stem.0.1")->is_training());
  const Tensor x = randn({2, 3});
  network.replace_submodule("stem.1", std::make_shared<nn::Identity>());
  check_close(network(x), network.first(x), 0, 0);

  // A module that attaches itself can be a child too.
  const Scope top;
  const nn::Slot<nn::Layer> inner = top.child<Network>("inner");
  models::detail::Group root;
  top.attach(root);
  CHECK(names_of(root).back() == "inner.end.shift");
  CHECK(names_of(*inner).size() == 8);
}

TEST_CASE("scope: a checkpoint is read into place, in any dtype, and nothing is drawn") {
  manual_seed(1);
  Network original{Scope()};
  original(randn({5, 3}));  // moves the running statistics
  NamedTensors stored = original.state_dict();
  stored["stem.0.0.weight"] = stored["stem.0.0.weight"].to(kFloat64);

  const auto source = source_of(stored);
  const uint64_t draws = default_generator().state().counter;
  const Network loaded{Scope(source)};
  CHECK(default_generator().state().counter == draws);
  CHECK_NOTHROW(source->check_all_taken());
  for (const auto& [name, values] : loaded.state_dict()) CHECK(equal(values, original.state_dict().at(name)));
  for (const Tensor& parameter : loaded.parameters()) CHECK(parameter.requires_grad());

  const auto load_with = [&](const std::string& name, const Tensor& values) {
    NamedTensors changed = stored;
    changed[name] = values;
    if (!values.defined()) changed.erase(name);
    const auto other = source_of(changed);
    const Network network{Scope(other)};
    other->check_all_taken();
  };
  CHECK_NOTHROW(load_with("stem.0.1.num_batches_tracked", {}));
  check_throws([&] { load_with("stem.0.1.running_var", {}); },
               "memory: the weight \"stem.0.1.running_var\" is missing");
  check_throws([&] { load_with("stem.1.scale", zeros(5)); }, "but the config needs floats [4]");
  check_throws([&] { load_with("stem.0.0.bias", zeros(4, kInt64)); }, "it is int64 [4]");
  check_throws([&] { load_with("stem.2.weight", zeros(1)); }, "stem.2.weight: the model that the config describes");
}

TEST_CASE("scope: a fresh head sets aside the old one, and no other weight") {
  const NamedTensors stored = {{"body.weight", ones({2, 32})}, {"head.weight", ones({7, 2})}, {"head.bias", ones(7)}};
  for (const bool has_stray : {false, true}) {
    NamedTensors tensors = stored;
    if (has_stray) tensors["header.weight"] = ones(1);
    const auto source = source_of(tensors);
    const Scope top(source, {.weights = kInt8});
    CHECK(top.linear("body", 32, 2, {.bias = false})->parameters()[0].dtype() == kUInt8);
    const Tensor weight = top.fresh().linear("head", 32, 3)->parameters()[0];
    CHECK(weight.dtype() == kFloat32);
    CHECK(weight.requires_grad());
    if (has_stray) {
      check_throws([&] { source->check_all_taken(); }, "header.weight");
    } else {
      CHECK_NOTHROW(source->check_all_taken());
    }
  }
  const auto source = source_of(stored);
  const Scope head = (Scope(source) / "head").fresh();
  CHECK_FALSE(head.has("weight"));
  check_throws([&] { source->check_all_taken(); }, "body.weight");
  source->ignore("b*.weight");
  CHECK_NOTHROW(source->check_all_taken());
}

TEST_CASE("scope: a body is read with or without its name") {
  for (const std::string prefix : {"", "model."}) {
    const Scope top(source_of({{prefix + "norm.gamma", full(2, 3.0)}, {prefix + "norm.beta", ones(2)}}));
    top.body("model").layer_norm("norm", 2, 1e-5);
    models::detail::Group root;
    top.attach(root);
    check_close(root.state_dict().at("model.norm.weight"), full(2, 3.0));
  }
}

TEST_CASE("scope: a layer from add() can be tied, under either stored name") {
  const auto tied = [](const NamedTensors& stored) {
    const auto source = source_of(stored);
    const Scope top(source);
    (top / "in").tie(top / "out");
    const nn::Slot<nn::Embedding> in = top.add("in", [] { return nn::Embedding(3, 2, {.padding_idx = 0}); });
    CHECK(top.linear("out", 2, 3, {.bias = false})->parameters()[0].is_same(in->weight));
    source->check_all_taken();
    return in->weight;
  };
  const Tensor weight = arange(6).to(kFloat32).view({3, 2});
  check_close(tied({{"in.weight", weight}}), weight);
  check_close(tied({{"out.weight", weight}}), weight);
  check_close(tied({{"in.weight", weight}, {"out.weight", weight}}), weight);
  check_throws([&] { tied({{"in.weight", weight}, {"out.weight", -weight}}); }, "their values differ");

  const Scope top;
  (top / "in").tie(top / "out");
  top.embedding("in", 3, 2);
  check_throws([&] { top.add("out", [] { return nn::Linear(2, 3); }); }, "must come from linear() or embedding()");
}

}  // namespace
}  // namespace wick::test
