// Loading a module: every weight of the file arrives, ties and dtypes stay, and an error changes nothing.
#include <doctest/doctest.h>
#include <torch/torch.h>

#include <sstream>

#include "tests/support/check.h"

namespace {

namespace nn = torch::nn;
using torch::Tensor;
using torch::serialize::InputArchive;
using torch::serialize::OutputArchive;
using wick::test::check_close;
using wick::test::check_throws;

template <class From, class To>
void transfer(const From& from, To& to) {
  std::stringstream stream;
  torch::save(from, stream);
  torch::load(to, stream);
}

InputArchive reopened(const OutputArchive& out) {
  std::stringstream stream;
  out.save_to(stream);
  InputArchive in;
  in.load_from(stream);
  return in;
}

Tensor weights_of(const nn::Module& module) { return nn::utils::parameters_to_vector(module.parameters()).detach(); }

struct TiedImpl : nn::Module {
  explicit TiedImpl(bool ties = true) {
    if (ties) head->weight.set_data(embed->weight);
  }
  // Whether a write to the one reaches the other.
  bool is_tied() { return embed->weight.detach().add_(1), torch::equal(embed->weight, head->weight); }

  nn::Embedding embed = register_module("embed", nn::Embedding(5, 3));
  nn::Linear head = register_module("head", nn::Linear(nn::LinearOptions(3, 5).bias(false)));
};
TORCH_MODULE(Tied);

// It stores a value of its own, and works with its weight as soon as that is loaded.
struct Cached : nn::Module {
  void save(OutputArchive& archive) const override {
    Module::save(archive);
    archive.write("scale", scale);
  }
  void load(InputArchive& archive) override {
    Module::load(archive);
    archive.read("scale", scale);
    product = weight.detach() * scale;
  }

  Tensor weight = register_parameter("weight", torch::randn(3));
  Tensor scale = torch::randn(1);
  Tensor product;
};

}  // namespace

TEST_CASE("torch::load names the weights that the model has no place for, and loads nothing") {
  nn::GRU shallow(2, 3);
  const Tensor before = weights_of(*shallow);
  const nn::GRU deep(nn::GRUOptions(2, 3).num_layers(2));
  check_throws([&] { transfer(deep, shallow); }, R"(the model has no "bias_hh_l1", "bias_ih_l1", "weight_hh_l1")");
  check_close(weights_of(*shallow), before, 0, 0);

  nn::Sequential plain(nn::Linear(nn::LinearOptions(2, 2).bias(false)));
  check_throws([&] { transfer(nn::Sequential(nn::Linear(2, 2)), plain); }, R"(the model has no "0.bias")");
  nn::Sequential one(nn::Linear(2, 2));
  check_throws([&] { transfer(nn::Sequential(nn::Linear(2, 2), nn::Linear(2, 2)), one); }, R"(no "1.bias")");
  nn::BatchNorm1d forgetful(nn::BatchNormOptions(2).track_running_stats(false));
  check_throws([&] { transfer(nn::BatchNorm1d(2), forgetful); }, "running_mean");

  OutputArchive out;
  deep->save(out);
  InputArchive in = reopened(out);
  check_throws([&] { shallow->load(in); }, "weight_ih_l1");
}

TEST_CASE("a torch::load that fails at the second layer leaves the first") {
  nn::Sequential model(nn::Linear(2, 3), nn::Linear(3, 1));
  const Tensor before = weights_of(*model);
  check_throws([&] { transfer(nn::Sequential(nn::Linear(2, 3), nn::Linear(3, 2)), model); }, "\"1.weight\": its shape");
  check_close(weights_of(*model), before, 0, 0);
  check_throws([&] { transfer(nn::Sequential(nn::Linear(2, 3)), model); }, "there is no tensor \"1.weight\"");
  check_close(weights_of(*model), before, 0, 0);
}

TEST_CASE("weights that set_data has tied stay tied through torch::load and to()") {
  const Tied source;
  Tied model;
  transfer(source, model);
  check_close(model->head->weight, source->embed->weight, 0, 0);
  CHECK(model->is_tied());
  check_throws([&] { transfer(Tied(false), model); }, "are tied but their values differ");

  OutputArchive out;
  out.write("embed.weight", torch::ones({5, 3}));
  InputArchive in = reopened(out);
  CHECK_NOTHROW(model->load(in));
  check_close(model->head->weight, torch::ones({5, 3}));

  Tied moved;
  moved->to(torch::kDouble);
  CHECK(moved->head->weight.dtype() == torch::kDouble);
  CHECK(moved->is_tied());
}

TEST_CASE("torch::load converts to the model's dtypes, and keeps its memory format") {
  nn::Sequential narrow(nn::Conv2d(2, 3, 2), nn::BatchNorm2d(3));
  narrow->to(torch::kBFloat16);
  nn::Sequential model(nn::Conv2d(2, 3, 2), nn::BatchNorm2d(3));
  const Tensor filters = model->parameters()[0];
  filters.set_data(filters.contiguous(torch::MemoryFormat::ChannelsLast));
  transfer(narrow, model);
  check_close(weights_of(*model), weights_of(*narrow), 0, 0);
  CHECK(filters.dtype() == torch::kFloat);
  CHECK(model->buffers()[0].dtype() == torch::kFloat);
  CHECK(filters.is_contiguous(torch::MemoryFormat::ChannelsLast));
  CHECK_NOTHROW(model->forward(torch::ones({2, 2, 3, 3})));
}

TEST_CASE("two models that are loaded from one archive share nothing, and a buffer takes any shape") {
  const auto with_buffer = [](int64_t size) {
    nn::Linear layer(2, 2);
    layer->register_buffer("seen", torch::ones(size));
    return layer;
  };
  const nn::Linear source = with_buffer(3);
  OutputArchive out;
  source->save(out);
  InputArchive in = reopened(out);
  nn::Linear online = with_buffer(0);
  nn::Linear target = with_buffer(1);
  online->load(in);
  target->load(in);
  online->weight.detach().zero_();
  online->buffers()[0].zero_();
  check_close(target->weight, source->weight, 0, 0);
  check_close(target->buffers()[0], torch::ones(3));
}

TEST_CASE("a module, an optimizer and the program's own values can share one level of an archive") {
  const nn::Linear source(2, 2);
  OutputArchive out;
  source->save(out);
  torch::optim::SGD(source->parameters(), 0.25).save(out);
  out.write("epoch", torch::tensor(7));
  InputArchive in = reopened(out);
  nn::Linear model(2, 2);
  torch::optim::SGD optimizer(model->parameters(), 1);
  model->load(in);
  CHECK_NOTHROW(optimizer.load(in));
  check_close(weights_of(*model), weights_of(*source), 0, 0);
  CHECK(optimizer.param_groups()[0].options().get_lr() == 0.25);
}

TEST_CASE("a module's own load() reads further values, and sees its new weights") {
  const auto with_child = [](const std::shared_ptr<Cached>& child) {
    auto parent = std::make_shared<nn::Module>();
    parent->register_module("child", child);
    return parent;
  };
  const auto source = std::make_shared<Cached>();
  const auto loaded = std::make_shared<Cached>();
  auto parent = with_child(loaded);
  transfer(with_child(source), parent);
  check_close(loaded->product, source->weight * source->scale, 0, 0);
  check_close(loaded->weight, source->weight, 0, 0);
}
