// What the programs in programs/ cannot compare with LibTorch: wick's files, its messages, and where it differs.
#include <doctest/doctest.h>
#include <torch/torch.h>

#include <atomic>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/nn.h"
#include "wick/safetensors.h"

namespace {

namespace nn = torch::nn;
namespace data = torch::data;
using torch::Tensor;
using wick::test::check_close;
using wick::test::check_throws;
using wick::test::TempDir;

std::string idx(const std::vector<int>& sizes, const std::string& values) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const int size : sizes) bytes += std::string{0, 0, 0, static_cast<char>(size)};
  return bytes + values;
}

// It notices two threads in one copy, and fails at one index.
struct Fragile : data::Dataset<Fragile, size_t> {
  Fragile() = default;
  Fragile(const Fragile& other) : Dataset(other), bad(other.bad) {}
  Fragile(Fragile&& other) noexcept : bad(other.bad) {}
  size_t get(size_t index) override {
    TORCH_CHECK(index != bad, "item ", index, " is bad");
    TORCH_CHECK(++users == 1, "two threads share a copy");
    torch::zeros(1000).sum();
    --users;
    return index;
  }
  std::optional<size_t> size() const override { return 400; }

  size_t bad = 400;
  std::atomic<int> users = 0;
};

}  // namespace

TEST_CASE("torch::save writes a state dict that wick's own modules load, and torch::load reads theirs") {
  const TempDir folder;
  const std::string path = folder.path("model.pt");
  nn::Sequential model(nn::Linear(3, 4), nn::BatchNorm1d(4), nn::ReLU(), nn::Linear(4, 2));
  const Tensor x = torch::randn({5, 3});
  model->forward(x);
  model->eval();
  torch::save(model, path);

  wick::nn::Sequential native(wick::nn::Linear(3, 4), wick::nn::BatchNorm1d(4), wick::nn::ReLU(),
                              wick::nn::Linear(4, 2));
  native.load_state_dict(wick::safetensors::load(path).tensors);
  native.eval();
  check_close(native(x), model->forward(x));

  native.parameters()[0].detach().mul_(3);
  wick::safetensors::save(path, native.state_dict());
  torch::load(model, path);
  std::ofstream(path) << "overwritten in place";
  check_close(model->forward(x), native(x));
}

TEST_CASE("torch::load names what is wrong with a file") {
  const TempDir folder;
  nn::Linear layer(2, 3);
  const auto load = [&](std::string_view bytes) { torch::load(layer, folder.write("model.pt", bytes)); };
  check_throws([&] { load("PK\x03\x04 and so on"); }, "model.pt: this is a zip archive of pickles");
  check_throws([&] { load("\x80\x04\x95 and so on"); }, "this is a pickle; wick::torch reads only safetensors");
  check_throws([&] { load(""); }, "too short");
  check_throws([&] { torch::load(layer, folder.path("absent")); }, "absent: cannot open");

  std::ostringstream whole;
  torch::save(layer, whole);
  std::istringstream cut(whole.str().substr(0, whole.str().size() - 1));
  check_throws([&] { torch::load(layer, cut); }, "truncated");
  std::ifstream closed;
  closed.setstate(std::ios::failbit);
  check_throws([&] { torch::load(layer, closed); }, "cannot read from the stream");
  std::ofstream unopened;
  check_throws([&] { torch::save(layer, unopened); }, "cannot write to the stream");

  torch::save(layer, folder.path("model.pt"));
  wick::safetensors::Contents newer = wick::safetensors::load(folder.path("model.pt"));
  CHECK(std::exchange(newer.metadata["wick.format_version"], "2") == "1");
  wick::safetensors::save(folder.path("newer.pt"), newer.tensors, newer.metadata);
  check_throws([&] { torch::load(layer, folder.path("newer.pt")); }, "format version 2 comes from a newer wick");

  nn::Linear wider(4, 3);
  check_throws([&] { torch::load(wider, folder.write("model.pt", whole.str())); },
               "tensor \"weight\": its shape is [3, 2] but the model needs [3, 4]");
  nn::Sequential deeper(layer);
  check_throws([&] { torch::load(deeper, folder.path("model.pt")); }, "there is no tensor \"0.weight\"");
  std::vector<Tensor> list;
  check_throws([&] { torch::load(list, folder.path("model.pt")); }, "there is no tensor \"0\"");
}

TEST_CASE("a loaded optimizer takes the saved options, and refuses those of another kind") {
  const std::vector<Tensor> parameters{torch::ones(2, torch::requires_grad())};
  std::stringstream saved;
  torch::save(torch::optim::Adam(parameters, torch::optim::AdamOptions(0.25).amsgrad(true)), saved);
  torch::optim::Adam adam(parameters);
  torch::load(adam, saved);
  const auto& options = static_cast<torch::optim::AdamOptions&>(adam.param_groups()[0].options());
  CHECK(options.lr() == 0.25);
  CHECK(options.amsgrad());

  torch::optim::SGD sgd(parameters, 0.1);
  check_throws([&] { torch::load(sgd, saved); }, "the state has no 'param_groups.0.dampening'");
  sgd.param_groups()[0].set_options(options.clone());
  check_throws([&] { sgd.step(); }, "another kind of optimizer");
}

TEST_CASE("a tied weight is listed twice and updated once") {
  nn::Linear layer(nn::LinearOptions(1, 1).bias(false));
  nn::init::constant_(layer->weight, 3);
  nn::Sequential twice(layer, layer);
  CHECK(twice->parameters().size() == 2);
  torch::optim::SGD sgd(twice->parameters(), 0.25);
  twice->forward(torch::ones({1, 1})).sum().backward();
  sgd.step();
  CHECK(layer->weight.item<float>() == 3 - 0.25F * 6);
}

TEST_CASE("a rising metric must beat its best by an absolute threshold") {
  using Plateau = torch::optim::ReduceLROnPlateauScheduler;
  torch::optim::SGD sgd({torch::ones(1)}, 8);
  Plateau scheduler(sgd, Plateau::max, 0.5F, 0, 1, Plateau::abs);
  for (const auto& [metric, rate] : {std::pair{5.0F, 8}, {5.5F, 4}, {6.5F, 4}, {7.0F, 2}}) {
    scheduler.step(metric);
    CHECK(sgd.param_groups()[0].options().get_lr() == rate);
  }
}

TEST_CASE("mistakes in a module tree are named") {
  struct Careless : nn::Cloneable<Careless> {
    Careless() { register_parameter("weight", torch::ones(1)); }
    void reset() override {}
  };
  check_throws([] { Careless().clone(); }, "has 1 parameters, but its reset() registers 0");
  nn::ModuleList outer;
  outer->push_back(nn::ModuleList());
  check_throws([&] { outer->at<nn::ModuleListImpl>(0).push_back(outer); }, "would contain itself");
  check_throws([&] { outer->at<nn::LinearImpl>(0); },
               "expected the type torch::nn::LinearImpl, got torch::nn::ModuleListImpl");
  check_throws([] { nn::Sequential()->forward(torch::ones(1)); }, "there is no module 0");
  check_throws([] { nn::GRU(nn::GRUOptions(2, 3).proj_size(1)); }, "only an LSTM has a proj_size");
}

TEST_CASE("a clone shares no tensor that the original was given") {
  const Tensor table = torch::ones({2, 2});
  const nn::Embedding embedding = nn::Embedding::from_pretrained(table);
  nn::init::zeros_(embedding->clone()->parameters()[0]);
  const nn::NLLLoss loss(nn::NLLLossOptions().weight(table[0]));
  loss->clone()->buffers()[0].zero_();
  nn::init::zeros_(nn::ParameterList(table)->clone()->parameters()[0]);
  check_close(embedding->weight, torch::ones({2, 2}));
  check_close(loss->options.weight(), torch::ones(2));
}

TEST_CASE("a bool attention mask is true where attention is not allowed, and a learned one gets a gradient") {
  nn::MultiheadAttention attention(4, 2);
  const Tensor x = torch::randn({3, 2, 4});
  const Tensor future = nn::TransformerImpl::generate_square_subsequent_mask(3);
  const auto [expected, weights] = attention->forward(x, x, x, {}, true, future);
  check_close(weights.triu(1), torch::zeros({2, 3, 3}));
  check_close(std::get<0>(attention->forward(x, x, x, {}, false, future < 0)), expected);

  const Tensor learned = torch::zeros({3, 3}, torch::requires_grad());
  std::get<0>(attention->forward(x, x, x, {}, false, learned)).square().sum().backward();
  CHECK(learned.grad().abs().sum().item<double>() > 0);
}

TEST_CASE("a query that sees no key attends to nothing, whether or not the weights are wanted") {
  torch::manual_seed(0);
  nn::MultiheadAttention attention(nn::MultiheadAttentionOptions(4, 2).bias(false));
  const Tensor queries = torch::randn({2, 1, 4}, torch::requires_grad());
  const Tensor keys = torch::randn({3, 1, 4}, torch::requires_grad());
  const Tensor hidden = torch::tensor({{false, true, false}, {true, true, true}});
  const auto gradients = [&](bool need_weights) {
    const auto [out, weights] = attention->forward(queries, keys, keys, {}, need_weights, hidden);
    check_close(out[1], torch::zeros({1, 4}), 0, 0);
    if (need_weights) check_close(weights.sum(-1), torch::tensor({{1.0, 0.0}}));
    return torch::autograd::grad({out[0].sum()}, {queries, keys, attention->in_proj_weight});
  };
  const std::vector<Tensor> fused = gradients(false);
  const std::vector<Tensor> composed = gradients(true);
  for (size_t i = 0; i < fused.size(); ++i) {
    CHECK(torch::isfinite(fused[i]).all().item<bool>());
    check_close(composed[i], fused[i]);
  }
}

TEST_CASE("is_causal shows a single query the first key alone, as in PyTorch") {
  const Tensor values = torch::arange(1.0, 6.0).view({5, 1});
  check_close(torch::scaled_dot_product_attention(torch::zeros({1, 2}), torch::zeros({5, 2}), values, {}, 0, true),
              torch::ones({1, 1}));
}

TEST_CASE("dropout follows its layer's mode") {
  nn::Dropout2d channels(0.5);
  const Tensor y = channels(torch::ones({10, 100, 2, 2}));
  check_close(y.amin({2, 3}), y.amax({2, 3}));
  CHECK(y.max().item<float>() == 2);
  CHECK(y.mean().item<double>() == doctest::Approx(1).epsilon(0.1));

  nn::TransformerEncoderLayer layer(nn::TransformerEncoderLayerOptions(4, 2).dim_feedforward(8).dropout(0.5));
  const Tensor x = torch::randn({3, 2, 4});
  CHECK_FALSE(torch::equal(layer(x), layer(x)));
  layer->eval();
  CHECK(torch::equal(layer(x), layer(x)));
}

TEST_CASE("MNIST reads IDX files of any size") {
  const TempDir folder;
  using Mnist = data::datasets::MNIST;
  check_throws([&] { Mnist{folder.path()}; }, "train-images-idx3-ubyte: cannot open");
  folder.write("t10k-images-idx3-ubyte", idx({2, 1, 2}, {0, 51, 102, '\xFF'}));
  folder.write("t10k-labels-idx1-ubyte", idx({2}, {7, 3}));
  Mnist test(folder.path(), Mnist::Mode::kTest);
  CHECK(test.size() == 2);
  CHECK_FALSE(test.is_train());
  check_close(test.get(1).data, torch::tensor({0.4, 1.0}).view({1, 1, 2}));
  CHECK(test.targets().dtype() == torch::kLong);
  CHECK(test.get(0).target.item<int64_t>() == 7);

  const auto with_labels = [&](const std::string& bytes) {
    folder.write("t10k-labels-idx1-ubyte", bytes);
    Mnist(folder.path(), Mnist::Mode::kTest);
  };
  check_throws([&] { with_labels(idx({1}, {7})); }, "there are 1 labels for 2 images");
  check_throws([&] { with_labels(idx({2}, {7})); }, "cut short");
  check_throws([&] { with_labels(idx({1, 2}, {7, 3})); }, "expected one list of labels");
  check_throws([&] { with_labels("\x1F\x8B\x08"); }, "gunzip");
}

TEST_CASE("each worker has a copy of the dataset, and the seed alone decides the order") {
  const auto epoch = [](size_t workers) {
    torch::manual_seed(5);
    const auto loader = data::make_data_loader(Fragile(), data::DataLoaderOptions(3).workers(workers));
    std::vector<size_t> seen;
    for (const auto& batch : *loader) seen.insert(seen.end(), batch.begin(), batch.end());
    return seen;
  };
  const std::vector<size_t> order = epoch(4);
  CHECK(order == epoch(0));
  CHECK(std::set(order.begin(), order.end()).size() == 400);
  CHECK_FALSE(std::is_sorted(order.begin(), order.end()));
}

TEST_CASE("a loader throws a worker's error at its batch, and stays usable") {
  Fragile dataset;
  dataset.bad = 25;
  auto loader =
      data::make_data_loader<data::samplers::SequentialSampler>(dataset, data::DataLoaderOptions(10).workers(2));
  for (int attempt = 0; attempt < 2; ++attempt) {
    size_t items = 0;
    check_throws(
        [&] {
          for (const auto& batch : *loader) items += batch.size();
        },
        "item 25 is bad");
    CHECK(items == 20);
  }
  const auto old = loader->begin();
  const auto newer = loader->begin();
  check_throws([&] { *old; }, "has been ended");
  CHECK(newer->front() == 0);
  check_throws([&] { *loader->end(); }, "end() has no batch");
  loader.reset();
  check_throws([&] { *newer; }, "has been ended");
  check_throws([] { data::make_data_loader(Fragile(), 0); }, "batch_size must be at least 1");
  check_throws([] { data::make_data_loader(Fragile(), data::DataLoaderOptions().workers(-1)); },
               "workers must be at most");
}

TEST_CASE("the ranks' samplers share out a new order for each epoch") {
  std::vector<std::vector<size_t>> epochs;
  for (const size_t epoch : {0, 1}) {
    std::vector<size_t>& all = epochs.emplace_back();
    for (const size_t rank : {0, 1, 2}) {
      data::samplers::DistributedRandomSampler sampler(20, 3, rank);
      sampler.set_epoch(epoch);
      sampler.reset();
      const std::vector<size_t> part = sampler.next(100).value();
      CHECK(part.size() == 7);
      all.insert(all.end(), part.begin(), part.end());
    }
    CHECK(std::set(all.begin(), all.end()).size() == 20);
  }
  CHECK(epochs[0] != epochs[1]);
}
