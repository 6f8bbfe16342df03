// LoRA on plain module trees: the maths, which modules are covered, rows, merging and errors.
#include <cmath>

#include "tests/support/adapters.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using Names = std::vector<std::string>;

nn::Sequential small_model() {
  manual_seed(1);
  return nn::Sequential(nn::Embedding(11, 4, {.padding_idx = 0}), nn::Linear(4, 4), nn::ReLU(), nn::Linear(4, 3));
}

Names covered(const nn::Adapters& adapters, const std::string& name) {
  Names modules;
  for (const auto& entry : adapters.state_dict(name)) {
    if (nn::parse_adapter_name(entry.first).is_a) modules.push_back(nn::parse_adapter_name(entry.first).module);
  }
  return modules;
}

Names state_names(const nn::Module& model) {
  Names names;
  for (const auto& entry : model.state_dict()) names.push_back(entry.first);
  return names;
}

TEST_CASE("lora: a new adapter changes nothing, and only it learns") {
  nn::Sequential model = small_model();
  const Tensor ids = tensor({{0, 3}, {10, 3}});
  const Tensor before = model(ids);
  const std::vector<Tensor> base = model.parameters();
  nn::Adapters adapters(model);
  adapters.add("a.b", {.r = 2, .target_modules = {"0", "3"}});
  CHECK(equal(model(ids), before));
  sum(model(ids)).backward();
  for (const Tensor& parameter : base) CHECK_FALSE(parameter.grad().defined());
  const std::vector<Tensor> own = adapters.parameters("a.b");
  CHECK(own[0].sizes() == Shape{2, 11});
  CHECK(nonzero(sum(abs(own[0].grad()), 0)).flatten().to_vector<int64_t>() == std::vector<int64_t>{3, 10});
  CHECK(amax(abs(own[3].grad())).item<double>() > 0);
}

TEST_CASE("lora: the scale follows alpha, the rank, rsLoRA and the first matching pattern") {
  const auto scales = [](nn::LoraConfig config) {
    nn::Sequential model(nn::Linear(zeros({1, 1})), nn::Linear(zeros({1, 1})));
    nn::Adapters adapters(model);
    config.target_pattern = "all-linear";
    adapters.add("a", config);
    for (const Tensor& matrix : adapters.parameters("a")) matrix.detach().zero_()[0][0] = 1;
    return std::pair(model[0](ones(1)).item<double>(), model[1](ones(1)).item<double>());
  };
  CHECK(scales({.r = 16, .lora_alpha = 8}) == std::pair(0.5, 0.5));
  CHECK(scales({.r = 16, .lora_alpha = 8, .use_rslora = true}) == std::pair(2.0, 2.0));
  CHECK(scales({.r = 4, .lora_alpha = 8, .rank_pattern = {{"1", 2}}, .alpha_pattern = {{"^[1-9]", 16}, {"1", 1}}}) ==
        std::pair(2.0, 8.0));
}

TEST_CASE("lora: targets are matched as PEFT matches them") {
  const auto matched = [](const nn::LoraConfig& config) {
    nn::Sequential model;
    model.push_back("body", nn::Sequential(nn::Linear(2, 2), nn::Linear(2, 2)));
    model.push_back("head", nn::Linear(2, 2));
    model.push_back("subhead", nn::Linear(2, 2));
    nn::Adapters adapters(model, "head");
    adapters.add("a", config);
    return covered(adapters, "a");
  };
  CHECK(matched({.target_modules = {"head", "1", "absent"}}) == Names{"body.1", "head"});
  CHECK(matched({.target_pattern = "ALL-LINEAR", .exclude_modules = {"0"}}) == Names{"body.1", "subhead"});
  CHECK(matched({.target_pattern = R"(.*head|body\.\d)", .exclude_pattern = "sub.*"}) ==
        Names{"body.0", "body.1", "head"});
  check_throws([&] { matched({.target_pattern = "ead"}); }, "no module");
  check_throws([&] { matched({.target_pattern = "(.*)*(.*)*(.*)*(.*)*(.*)*(.*)*x"}); }, "no module");
  check_throws([&] { matched({.target_modules = {"body"}}); }, "\"body\" is not a Linear");
  check_throws([&] { matched({.target_pattern = "(?<=a)b"}); }, "not a regular expression");
  check_throws([&] { matched({.r = 0, .target_modules = {"head"}}); }, "rank");
  check_throws([&] { matched({}); }, "target_modules");
}

TEST_CASE("lora: each row of a batch can have its own adapter, with its own gradient") {
  manual_seed(2);
  nn::TransformerEncoderLayer model(8, 2, {.dim_feedforward = 16, .dropout = 0});
  nn::Adapters adapters(model);
  add_random_adapter(adapters, "a", {.r = 2, .target_modules = {"self_attn"}});
  add_random_adapter(adapters, "b", {.r = 3, .target_modules = {"out_proj", "linear1"}});
  CHECK(covered(adapters, "a") == Names{"self_attn.base_layer.out_proj", "self_attn"});
  const Names names = {"b", "a", "a", "", "b"};
  const Tensor x = randn({5, 5, 8});  // [tokens, batch, width]
  const Tensor upstream = randn_like(x);

  std::vector<Tensor> rows;
  for (int64_t i = 0; i < 5; ++i) {
    adapters.activate(names[i]);
    rows.push_back(model.forward(x.narrow(1, i, 1)));
  }
  const Tensor apart = cat(rows, 1);
  const nn::AdapterRows each(adapters, names, {.dim = 1});
  const Tensor together = model.forward(x);
  check_close(together, apart, 1e-5, 1e-5);
  for (const char* name : {"a", "b"}) {
    const std::vector<Tensor> expected = autograd::grad({apart}, adapters.parameters(name), {upstream}, true);
    const std::vector<Tensor> actual = autograd::grad({together}, adapters.parameters(name), {upstream}, true);
    for (size_t i = 0; i < actual.size(); ++i) check_close(actual[i], expected[i], 1e-4, 1e-4);
  }
  check_throws([&] { model.forward(x.narrow(1, 0, 4)); }, "named for 5 rows");
  check_throws([&] { nn::AdapterRows(adapters, {"c"}); }, "no adapter \"c\"");
}

TEST_CASE("lora: merging gives the same results, and unmerging and removing give the very base back") {
  manual_seed(3);
  nn::TransformerEncoderLayer model(8, 2, {.dim_feedforward = 8, .dropout = 0});
  const Tensor x = randn({3, 2, 8});
  const Tensor bare = model.forward(x);
  const Names plain = state_names(model);
  nn::Adapters adapters(model);
  add_random_adapter(adapters, "a", {.target_modules = {"self_attn", "linear1"}});
  add_random_adapter(adapters, "b", {.target_modules = {"out_proj", "linear2"}});
  for (const char* name : {"a", "b"}) {
    adapters.activate(name);
    const Tensor adapted = model.forward(x);
    CHECK(mismatch(adapted, bare, 0, 1e-2) != "");
    adapters.merge(name);
    CHECK(state_names(model) == plain);
    check_close(model.forward(x), adapted, 1e-5, 1e-5);
    check_throws([&] { adapters.activate(""); }, "is merged");
    adapters.unmerge();
    CHECK(equal(model.forward(x), adapted));
  }
  const Tensor with_b = model.forward(x);
  adapters.remove("a");
  CHECK(equal(model.forward(x), with_b));
  adapters.remove(adapters.active());
  CHECK(state_names(model) == plain);
  CHECK(equal(model.forward(x), bare));
}

TEST_CASE("lora: after an error the model is as it was") {
  struct Strict : nn::Module {
    nn::Slot<nn::Layer> first = add("first", nn::Linear(2, 2));
    nn::Slot<nn::Linear> second = add("second", nn::Linear(2, 2));
  } model;
  const Names plain = state_names(model);
  nn::Adapters adapters(model);
  check_throws([&] { adapters.add("a", {.target_pattern = "all-linear"}); }, "not of the type");

  const nn::LoraConfig config{.r = 1, .target_modules = {"first"}};
  const std::string a = "base_model.model.first.lora_A.weight";
  const std::string b = "base_model.model.first.lora_B.weight";
  check_throws([&] { adapters.add("a", config, {{a, ones({1, 2})}}); }, "lacks \"" + b);
  check_throws([&] { adapters.add("a", config, {{a, ones({2, 2})}, {b, ones({2, 2})}}); }, "need floats [1, 2]");
  check_throws([&] { adapters.add("a", config, {{a, ones({1, 2})}, {b, full({2, 1}, NAN)}}); }, "not finite");
  check_throws(
      [&] {
        adapters.add("a", config, {{a, ones({1, 2})}, {b, ones({2, 1})}, {"more", ones(1)}});
      },
      "\"more\" belongs to none");
  CHECK(state_names(model) == plain);
  CHECK(adapters.names().empty());
  CHECK(model.second->weight.requires_grad());

  adapters.add("a", config);
  check_throws([&] { adapters.add("a", config); }, "already");
  check_throws([&] { nn::Adapters(model).add("b", config); }, "another Adapters");
}

}  // namespace
}  // namespace wick::test
