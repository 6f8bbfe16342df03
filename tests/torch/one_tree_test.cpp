// A torch:: model is one of wick's modules: wick's tools work on it, and wick's layers can sit in it.
#include <doctest/doctest.h>
#include <torch/torch.h>

#include <sstream>

#include "tests/support/check.h"
#include "tests/support/ranks.h"
#include "wick/wick.h"

namespace {

namespace nn = torch::nn;
using torch::Tensor;
using wick::test::check_close;
using wick::test::check_throws;

struct TaggerImpl : nn::Module {
  Tensor forward(const Tensor& ids) { return head->forward(add(encoder(embed(ids)), embed(ids))); }

  nn::Embedding embed = register_module("embed", nn::Embedding(7, 8));
  nn::TransformerEncoderLayer encoder = register_module(
      "encoder", nn::TransformerEncoderLayer(nn::TransformerEncoderLayerOptions(8, 2).dim_feedforward(6).dropout(0)));
  nn::Sequential head = register_module("head", nn::Sequential(nn::Tanh(), nn::Linear(8, 3)));
};
TORCH_MODULE(Tagger);

Tensor ids() { return torch::tensor({{1, 2}, {3, 4}, {5, 6}}); }

// It holds wick's layers in each of the three ways.
struct MixedImpl : nn::Cloneable<MixedImpl> {
  MixedImpl() { MixedImpl::reset(); }
  void reset() override {
    first = add("first", wick::nn::Linear(3, 4));
    lstm = register_module("lstm", std::make_shared<wick::nn::LSTM>(4, 4));
    last = register_module("last", nn::Linear(4, 2));
  }
  Tensor forward(const Tensor& x) { return last(lstm->forward(first(x)).first); }

  wick::nn::Slot<wick::nn::Layer> first;
  std::shared_ptr<wick::nn::LSTM> lstm;
  nn::Linear last = nullptr;
};
TORCH_MODULE(Mixed);

}  // namespace

TEST_CASE("LoRA trains, merges and leaves a torch model") {
  torch::manual_seed(0);
  Tagger model;
  const Tensor before = model(ids()).detach();
  const std::vector<std::string> names = model->named_parameters().keys();
  const size_t modules = model->modules().size();
  wick::nn::Adapters adapters(*model);
  adapters.add("a", {.r = 2, .target_modules = {"embed", "self_attn", "linear1", "head.1"}});
  check_close(model(ids()), before);
  CHECK_FALSE(model->embed->weight.requires_grad());
  check_close(adapters.base_weight("encoder.linear2").values, model->encoder->linear2->weight);
  CHECK_FALSE(model->encoder->linear2->weight.requires_grad());

  wick::optim::Adam optimizer(adapters.parameters("a"), {.lr = 0.02});
  for (int step = 0; step < 5; ++step) {
    model->zero_grad();
    model(ids()).square().sum().backward();
    optimizer.step();
  }
  REQUIRE(adapters.parameters("a").size() == 10);  // with those of out_proj
  for (const Tensor& matrix : adapters.parameters("a")) CHECK(matrix.grad().abs().sum().item<double>() > 0);
  const Tensor adapted = model(ids()).detach();
  CHECK(adapted.square().sum().item<double>() < before.square().sum().item<double>());
  const Tensor x = torch::randn({3, 2, 8});
  check_close(std::get<0>(model->encoder->self_attn(x, x, x)),
              std::get<0>(model->encoder->self_attn(x, x, x, Tensor(), false)));
  check_throws([&] { model->head->clone(); }, "an adapter or another layer stands in");

  adapters.merge("a");
  std::stringstream file;
  torch::save(model, file);
  Tagger plain;
  torch::load(plain, file);
  check_close(plain(ids()), adapted, 1e-4, 1e-5);
  check_close(model(ids()), adapted, 1e-4, 1e-5);

  adapters.unmerge();
  adapters.remove("a");
  check_close(model(ids()), before, 0, 0);
  CHECK(model->named_parameters().keys() == names);
  CHECK(model->modules().size() == modules);
}

TEST_CASE("a replacement that a torch model would not call is refused") {
  Mixed model;
  check_throws([&] { model->replace_submodule("lstm", std::make_shared<wick::nn::LSTM>(4, 4)); }, "calls it directly");
  check_throws([&] { model->replace_submodule("last", nn::Linear(4, 2).ptr()); }, "calls it directly");
  struct Doubled : nn::LinearImpl {
    using LinearImpl::LinearImpl;
    Tensor forward(const Tensor& x) { return 2 * torch::linear(x, weight); }
  };
  model->register_module("own", std::make_shared<Doubled>(2, 2));
  check_throws([&] { wick::nn::Adapters(*model).add("a", {.target_modules = {"own"}}); }, "is not a Linear");
}

TEST_CASE("wick's layers in a torch model are listed, switched, moved, saved and cloned with it") {
  Mixed model;
  const Tensor x = torch::randn({5, 2, 3});
  CHECK(model->named_parameters().keys()[2] == "lstm.weight_ih_l0");
  CHECK(model->parameters().size() == 8);
  CHECK(c10::str(*model).find("(first): wick::nn::Linear") != std::string::npos);
  model->eval();
  CHECK_FALSE(model->lstm->is_training());
  model(x).sum().backward();
  model->zero_grad(false);
  check_close(model->lstm->parameters()[0].grad(), torch::zeros({16, 4}));

  std::stringstream file;
  torch::save(model, file);
  Mixed loaded;
  torch::load(loaded, file);
  check_close(loaded(x), model(x), 0, 0);
  Mixed copy(std::dynamic_pointer_cast<MixedImpl>(model->clone()));
  model->to(torch::kDouble);
  CHECK(model(x.to(torch::kDouble)).dtype() == torch::kDouble);
  check_close(copy(x), loaded(x), 0, 0);
}

TEST_CASE("a torch Sequential runs wick's layers, and follows their replacement") {
  nn::Sequential model(nn::Identity(), wick::nn::RMSNorm(4), nn::ReLU());
  const Tensor x = torch::randn({3, 4});
  check_close(model->forward(x), torch::relu(wick::rms_norm(x, 4)));
  CHECK(model->at<wick::nn::RMSNorm>(1).weight.is_same(model->named_parameters()["1.weight"]));
  model->replace_submodule("1", std::make_shared<wick::nn::Tanh>());
  check_close(model->forward(x), x.tanh().relu());
}

TEST_CASE("a torch model has a summary and a state dict, and can be a child of one of wick's") {
  struct Outer : wick::nn::Module {
    wick::nn::Slot<TaggerImpl> tagger = add("tagger", std::make_shared<TaggerImpl>());
  };
  Tagger model;
  CHECK(wick::nn::summary(*model).find("513 parameters, of which 513 train") != std::string::npos);
  Outer outer;
  outer.tagger->load_state_dict(model->state_dict());
  check_close(outer.tagger(ids()), model(ids()), 0, 0);
  CHECK(outer.state_dict().contains("tagger.encoder.self_attn.out_proj.bias"));
  outer.eval();
  CHECK_FALSE(outer.tagger->encoder->dropout->is_training());
}

TEST_CASE("the ranks of a job keep their torch models the same") {
  NEEDS_GLOO;
  wick::test::on_ranks({2}, [](const wick::dist::GroupOptions& options, const std::string& /*folder*/) {
    const wick::dist::ProcessGroup group(options);
    torch::manual_seed(0);
    Tagger alone;
    alone(ids()).square().mean().backward();
    torch::manual_seed(group.rank());
    Tagger model;
    const wick::dist::DistributedDataParallel parallel(*model, group);
    model(ids().narrow(1, group.rank(), 1)).square().mean().backward();
    for (const auto& item : alone->named_parameters()) {
      check_close(model->named_parameters()[item.key()].grad(), item->grad(), 1e-4, 1e-5);
    }
  });
}
