// Prints what module trees, optimizers, loaders and archives do. It builds on both libraries, which must print the
// same.
#include <algorithm>
#include <memory>
#include <sstream>

#include "tests/torch/programs/show.h"

// As many programs do. No name may become ambiguous by it.
using namespace torch;
using show::line;
using show::wave;

struct BlockImpl : nn::Cloneable<BlockImpl> {
  explicit BlockImpl(int64_t size) : width(size) { BlockImpl::reset(); }
  void reset() override {
    gain = register_parameter("gain", torch::ones(width));
    fixed = register_parameter("fixed", torch::full({1}, 2.0), false);
    shift = register_buffer("shift", wave({width}));
    body = register_module("body", nn::Sequential(nn::Linear(width, width), nn::Functional(torch::tanh)));
  }
  Tensor forward(const Tensor& x, double scale = 1) { return body->forward(x) * gain * fixed * scale + shift; }

  int64_t width;
  Tensor gain, fixed, shift;
  nn::Sequential body = nullptr;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, nn::AnyValue(1.0)})
};
TORCH_MODULE(Block);

struct Plain : nn::Module {
  int forward(int a, const std::string& b) { return a + static_cast<int>(b.size()); }
};

// Item i is [i, 10 i] with the target i.
struct Numbers : data::Dataset<Numbers> {
  explicit Numbers(size_t given) : count(given) {}
  data::Example<> get(size_t index) override {
    const auto i = static_cast<float>(index);
    return {torch::tensor({i, 10 * i}).view({2, 1, 1}), torch::tensor(static_cast<int64_t>(index))};
  }
  std::optional<size_t> size() const override { return count; }
  size_t count;
};

struct Words : data::datasets::BatchDataset<Words, std::string> {
  std::string get_batch(ArrayRef<size_t> indices) override {
    std::string word;
    for (const size_t index : indices) word += static_cast<char>('a' + index);
    return word;
  }
  std::optional<size_t> size() const override { return 7; }
};

struct Doubling : data::transforms::TensorTransform<> {
  Tensor operator()(Tensor input) override { return input * 2; }
};

// Batches of 1, 2, 3, ... indices.
struct Growing : data::samplers::Sampler<> {
  void reset(std::optional<size_t> /*size*/ = {}) override { count = 0; }
  std::optional<std::vector<size_t>> next(size_t most) override {
    if (++count > most) return std::nullopt;
    return std::vector<size_t>(count, count);
  }
  void save(serialize::OutputArchive& /*archive*/) const override {}
  void load(serialize::InputArchive& /*archive*/) override {}
  size_t count = 0;
};

struct SignOptions : optim::OptimizerCloneableOptions<SignOptions> {
  double get_lr() const override { return lr(); }
  void set_lr(double rate) override { lr(rate); }
  TORCH_ARG(double, lr) = 0.25;
};

struct SignDescent : optim::Optimizer {
  explicit SignDescent(std::vector<Tensor> all) : Optimizer(std::move(all), std::make_unique<SignOptions>()) {}
  Tensor step(LossClosure /*closure*/ = nullptr) override {
    const NoGradGuard no_grad;
    for (auto& group : param_groups_) {
      for (auto& p : group.params()) p.sub_(p.grad().sign() * group.options().get_lr());
    }
    return {};
  }
};

struct Halving : optim::LRScheduler {
  using LRScheduler::LRScheduler;
  std::vector<double> get_lrs() override { return {get_current_lrs()[0] / 2 + step_count_}; }
};

namespace {

void trees() {
  nn::Sequential model({{"first", Block(3)}, {"norm", nn::BatchNorm1d(3)}, {"last", nn::Linear(3, 2)}});
  model->push_back(nn::ReLUImpl());
  model->push_back("scaled", nn::Functional([](const Tensor& x, double by) { return x * by; }, 3.0));
  show::fill(*model);
  std::cout << model << '\n';
  SHOW(model->named_parameters().keys(), model->named_buffers().keys(), model->named_children().keys());
  SHOW(model->named_modules("top").keys(), model->modules(false).size(), model->parameters(false).size());
  SHOW(model[0]->name(), model[2]->name(), model->at<nn::LinearImpl>(2).weight, model->size());
  SHOW(model[2]->as<nn::Linear>() != nullptr, model[2]->as<nn::Conv2dImpl>() != nullptr);
  model->apply([](const std::string& name, const nn::Module& module) { line(name, module.name()); }, "top");
  model->apply([](const std::shared_ptr<nn::Module>& module) { SHOW(module->children().size()); });
  for (auto& module : *model) SHOW(module.ptr()->is_training());
  SHOW(model->forward(wave({4, 3})));  // a statement of its own, since the running mean depends on the order
  SHOW(model->forward(wave({4, 3}), 0.5));
  REFUSED(model->forward(1));
  REFUSED(model->forward<int>(wave({4, 3})));
  REFUSED(model[9]);

  const auto copy = std::dynamic_pointer_cast<nn::SequentialImpl>(model->clone());
  model->forward(wave({4, 3})).sum().backward();
  model->zero_grad(false);
  SHOW(model->parameters()[0].grad(), copy->parameters()[0].grad(), copy->parameters()[1].requires_grad());
  model->zero_grad();
  nn::init::constant_(model->parameters()[0], 5);
  model->eval();
  SHOW(model->parameters()[0].grad(), model[1]->is_training(), copy->forward(wave({4, 3})), copy->buffers());
  Block block(3);
  block->to(kDouble);
  SHOW(block->gain.element_size(), block->shift.element_size(), block(wave({1, 3}).to(kDouble)).element_size());
  block->body = block->replace_module("body", nn::Sequential(nn::Identity()));
  SHOW(block(wave({1, 3})), block->named_parameters().keys());
  REFUSED(block->register_parameter("gain", torch::ones(1)));
  REFUSED(block->register_buffer("a.b", torch::ones(1)));
  REFUSED(block->replace_module("absent", nn::ReLU()));
  block->unregister_module("body");
  SHOW(block->children().size());
  REFUSED(Block(nullptr)->width);
  REFUSED(Plain().clone());
  REFUSED(Plain().modules());

  nn::AnyModule any(Plain{});
  SHOW(any.forward<int>(1, std::string("abc")), any.is_empty(), any.get<Plain>().name());
  REFUSED(any.forward<int>(1));
  REFUSED(nn::AnyModule().forward(1));
  nn::Sequential defaults(nn::ConvTranspose2d(1, 1, 2), nn::Flatten(), nn::GRUCell(9, 2));
  show::fill(*defaults);
  SHOW(defaults->forward(wave({1, 1, 2, 2})));

  nn::ModuleList list(nn::Linear(1, 2), nn::Tanh());
  list->insert(1, nn::Linear(2, 3));
  list->extend(std::vector{nn::ReLU()});
  std::cout << list << '\n';
  SHOW(list->at<nn::LinearImpl>(1).options.out_features(), list->clone()->named_parameters().keys());
  nn::ModuleDict dict(std::vector<std::pair<std::string, std::shared_ptr<nn::Module>>>{{"b", list[0]}, {"a", list[2]}});
  dict->update({{"b", list[1]}, {"c", list[3]}});
  SHOW(dict->keys(), dict->contains("a"), dict->at<nn::LinearImpl>("b").weight.sizes());
  SHOW(dict->pop("a")->name());
  SHOW(dict->keys());

  nn::ParameterList loose(wave({2}), wave({3}).requires_grad_());
  loose->append(wave({1}));
  SHOW(loose->named_parameters().keys(), loose[1], loose->at(0).requires_grad(), loose[1].requires_grad());
  SHOW(nn::Sequential(nn::Functional(torch::leaky_relu, 0.2), nn::Functional(torch::relu))->forward(wave({4})));

  OrderedDict<std::string, int> numbers{{"z", 1}, {"y", 2}, {"x", 3}};
  numbers.erase("z");
  numbers.insert("w", 4);
  SHOW(numbers.keys(), numbers.values(), numbers["x"], numbers[0].key(), *numbers.back(), numbers.find("z") == nullptr);
  REFUSED(numbers["z"]);
}

void weights() {
  SHOW(nn::init::calculate_gain(kLeakyReLU, 0.2), nn::init::calculate_gain(kTanh), nn::init::calculate_gain(kConv2D));
  const auto [fan_in, fan_out] = nn::init::_calculate_fan_in_and_fan_out(torch::empty({2, 3, 4}));
  SHOW(fan_in, fan_out, nn::init::eye_(torch::empty({2, 3})), nn::init::dirac_(torch::empty({2, 2, 3})));
  // The draws differ, but not their spread to two digits.
  const auto spread = [](const Tensor& x) { return std::round(x.std().item<double>() * 100); };
  SHOW(spread(nn::init::kaiming_normal_(torch::empty({50, 4000}), 0, kFanOut, kReLU)));
  SHOW(spread(nn::init::kaiming_uniform_(torch::empty({4000, 100}), 1)));
  SHOW(spread(nn::Linear(33, 4000)->weight), spread(nn::Conv2d(3, 4000, 3)->weight));
  SHOW(spread(nn::LSTM(4000, 33)->parameters()[0]), spread(nn::MultiheadAttention(200, 1)->in_proj_weight));

  const std::vector<Tensor> pair{wave({3}).requires_grad_(), wave({2, 2}).requires_grad_()};
  (pair[0].square().sum() + pair[1].sum()).backward();
  SHOW(nn::utils::clip_grad_norm_(pair, 1), pair[0].grad());
  SHOW(nn::utils::clip_grad_norm_(pair[1], 0.1, 1), pair[1].grad());
  nn::utils::clip_grad_value_({pair[0], pair[1]}, 0.05);
  nn::utils::vector_to_parameters(wave({7}, 3), pair);
  SHOW(pair[0].grad(), pair[1], nn::utils::parameters_to_vector(pair));
}

std::vector<Tensor> fresh() { return {wave({5}).requires_grad_(), wave({2, 3}, 1).requires_grad_()}; }

void descend(optim::Optimizer& optimizer, const std::vector<Tensor>& all, int steps = 4) {
  for (int i = 0; i < steps; ++i) {
    optimizer.zero_grad();
    ((all[0] - 2).square().sum() + all[1].exp().sum()).backward();
    optimizer.step();
  }
}

// Half of the steps are taken by a second optimizer, from the saved state of the first.
template <class Kind, class Options>
void optimize(const char* name, const Options& options) {
  const std::vector<Tensor> all = fresh();
  Kind first(all, options);
  descend(first, all);
  line(name, all);
  std::stringstream saved;
  torch::save(first, saved);
  Kind second(all, options);
  torch::load(second, saved);
  descend(second, all);
  line("  resumed", all);
}

#define OPTIMIZE(Kind, ...) optimize<optim::Kind>(#__VA_ARGS__, optim::__VA_ARGS__)

void optimizers() {
  OPTIMIZE(SGD, SGDOptions(0.1));
  OPTIMIZE(SGD, SGDOptions(0.1).momentum(0.9).dampening(0.2).weight_decay(0.1));
  OPTIMIZE(SGD, SGDOptions(0.1).momentum(0.5).nesterov(true));
  OPTIMIZE(Adam, AdamOptions());
  OPTIMIZE(Adam, AdamOptions(0.3).betas({0.5, 0.6}).eps(0.1).weight_decay(0.2).amsgrad(true));
  OPTIMIZE(AdamW, AdamWOptions(0.3));
  OPTIMIZE(RMSprop, RMSpropOptions());
  OPTIMIZE(RMSprop, RMSpropOptions(0.05).alpha(0.8).momentum(0.5).centered(true).weight_decay(0.1).eps(0.1));
  OPTIMIZE(Adagrad, AdagradOptions());
  OPTIMIZE(Adagrad, AdagradOptions(0.3).lr_decay(0.2).initial_accumulator_value(2).weight_decay(0.1));
  REFUSED(optim::Adam(fresh(), -1));
  REFUSED(optim::SGD(fresh(), optim::SGDOptions(0.1).nesterov(true)));
  REFUSED(optim::SGD({fresh()[0] * 2}, 0.1));

  const std::vector<Tensor> all = fresh();
  optim::Adam adam({all[0]}, optim::AdamOptions(0.1).weight_decay(0.5).betas({0.7, 0.8}));
  descend(adam, all);
  adam.add_param_group(optim::OptimizerParamGroup({all[1]}, std::make_unique<optim::AdamOptions>(0.2)));
  auto& second = static_cast<optim::AdamOptions&>(adam.param_groups()[1].options());
  SHOW(second.lr(), second.weight_decay(), std::get<0>(second.betas()), adam.size(), adam.defaults().get_lr());
  descend(adam, all);
  second.lr(0.01).betas({0.1, 0.2});
  adam.param_groups()[0].options().set_lr(0.3);
  descend(adam, all);
  SHOW(all);

  optim::SGD sgd({optim::OptimizerParamGroup(std::vector<Tensor>())},
                 optim::SGDOptions(0.1).momentum(0.5).nesterov(true));
  sgd.step();
  sgd.param_groups()[0].params() = all;
  descend(sgd, all);
  static_cast<optim::SGDOptions&>(sgd.param_groups()[0].options()).nesterov(false).dampening(0.3);
  const Tensor loss = sgd.step([&] {
    sgd.zero_grad(false);
    const Tensor value = all[0].square().sum();
    value.backward();
    return value;
  });
  SHOW(loss, all);

  SignDescent own(all);
  Halving halving(own);
  for (int i = 0; i < 3; ++i) {
    descend(own, all, 1);
    halving.step();
  }
  SHOW(all, own.param_groups()[0].options().get_lr());

  optim::StepLR steps(sgd, 2, 0.5);
  using Plateau = optim::ReduceLROnPlateauScheduler;
  Plateau falling(adam, Plateau::min, 0.5F, 1, 0.1, Plateau::rel, 1, {0.1F, 0});
  Plateau rising(own, Plateau::max, 0.1F, 0, 0.1, Plateau::rel);
  for (const float metric : {5.0F, 4.8F, 4.7F, 6.0F, 6.1F, 3.0F, 3.0F, 3.0F, 3.0F}) {
    steps.step();
    falling.step(metric);
    rising.step(metric);
    line("rates", sgd.param_groups()[0].options().get_lr(), adam.param_groups()[0].options().get_lr(), second.lr(),
         own.param_groups()[0].options().get_lr());
  }
}

void loaders() {
  namespace transforms = data::transforms;
  using data::samplers::SequentialSampler;
  for (const size_t workers : {0, 3}) {
    auto dataset = Numbers(7)
                       .map(Doubling())
                       .map(transforms::Normalize<>({1, 2}, {2, 4}))
                       .map(transforms::TensorLambda<>([](const Tensor& x) { return x + 1; }))
                       .map(transforms::Stack<>());
    SHOW(dataset.size().value());
    const auto loader = data::make_data_loader<SequentialSampler>(
        dataset, data::DataLoaderOptions(3).workers(workers).drop_last(workers > 0));
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const data::Example<>& batch : *loader) line("batch", batch.data, batch.target);
    }
    SHOW(loader->options().max_jobs, std::distance(loader->begin(), loader->end()));
  }

  const auto shuffled = data::make_data_loader(Numbers(50).map(transforms::Lambda<data::Example<>, int>(
                                                   [](const auto& item) { return item.target.template item<int>(); })),
                                               8);
  std::vector<std::vector<int>> epochs(2);
  for (std::vector<int>& seen : epochs) {
    for (const std::vector<int>& batch : *shuffled) seen.insert(seen.end(), batch.begin(), batch.end());
  }
  SHOW(epochs[0] == epochs[1]);
  std::sort(epochs[1].begin(), epochs[1].end());
  SHOW(epochs[1]);

  const auto words = data::make_data_loader(Words(), Growing(), 4);
  for (auto word = words->begin(); word != words->end(); ++word) SHOW(*word, word->size());
  const auto slices = data::make_data_loader<SequentialSampler>(
      data::datasets::TensorDataset(wave({3, 2})).map(transforms::Stack<data::TensorExample>()), 2);
  for (const auto& batch : *slices) SHOW(batch.data);
  const auto counts = data::make_data_loader<SequentialSampler>(
      Numbers(5).map(
          transforms::Collate<size_t, std::vector<data::Example<>>>([](const auto& all) { return all.size(); })),
      3);
  for (const size_t count : *counts) SHOW(count);
  const auto nothing = data::make_data_loader<SequentialSampler>(Numbers(0));
  SHOW(nothing->begin() == nothing->end());

  data::samplers::DistributedSequentialSampler part(7, 3, 2, false);
  SHOW(part.next(9).value().size());
  SHOW(part.next(9).has_value());
  SequentialSampler sampler(5);
  sampler.next(2);
  std::stringstream saved;
  torch::save(sampler, saved);
  SequentialSampler resumed(5);
  torch::load(resumed, saved);
  SHOW(resumed.index());
  SHOW(resumed.next(9).value());
}

void archives() {
  Block original(3);
  Block loaded(3);
  show::fill(*original);
  original->shift.fill_(4);
  std::stringstream stream;
  torch::save(original, stream);
  const Tensor handle = loaded->gain;
  torch::load(loaded, stream);
  SHOW(loaded(wave({2, 3})), handle, handle.requires_grad(), loaded->fixed.requires_grad());
  nn::Linear other(3, 3);
  REFUSED(torch::load(other, stream));

  std::stringstream list;
  torch::save(std::vector{wave({2, 3}).t(), torch::arange(3), wave({2}).requires_grad_()}, list);
  std::vector<Tensor> tensors;
  torch::load(tensors, list);
  std::stringstream single;
  torch::save(tensors[1], single);
  const std::string bytes = single.str();
  Tensor tensor;
  torch::load(tensor, bytes.data(), bytes.size());
  SHOW(tensors, tensor, tensor.scalar_type() == kLong, tensors[0].requires_grad(), tensors[2].requires_grad());

  serialize::OutputArchive out;
  serialize::OutputArchive nested;
  original->save(nested);
  nested.write("name", c10::IValue("block"));
  out.write("model", nested);
  out.write("steps", c10::IValue(12));
  out.write("best", c10::IValue(0.25));
  out.write("epoch", torch::tensor(7));
  std::stringstream both;
  out.save_to(both);
  serialize::InputArchive in;
  serialize::InputArchive inner;
  in.load_from(both);
  Tensor epoch;
  in.read("epoch", epoch);
  in.read("model", inner);
  Block third(3);
  third->load(inner);
  SHOW(epoch, third->gain, in.try_read("absent", epoch), in.try_read("absent", inner));
  REFUSED(in.read("absent", epoch));
  std::vector<c10::IValue> values(4);
  inner.read("name", values[0]);
  in.read("steps", values[1]);
  in.read("best", values[2]);
  in.read("epoch", values[3]);
  SHOW(values[0].toStringRef(), values[1].toInt(), values[2].toDouble(), values[3].toTensor());

  const auto shared = std::make_shared<BlockImpl>(3);
  torch::load(shared, stream);
  torch::save(shared, both);
  SHOW(shared->gain);
}

}  // namespace

int main() {
  trees();
  weights();
  optimizers();
  loaders();
  archives();
}
