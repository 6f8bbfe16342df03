// A program for wick 0.1's C++ API. It must build and pass with every later version, unchanged.
#include <wick/data.h>
#include <wick/dist.h>
#include <wick/models/generation.h>
#include <wick/models/image_classifier.h>
#include <wick/models/inflector.h>
#include <wick/models/peft.h>
#include <wick/serve/server.h>
#include <wick/train/fit.h>
#include <wick/wick.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

using namespace wick;

namespace {

void expect(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(line) + " does not hold");
}

template <class Exception = Error, class Deed>
bool throws(const Deed& deed) {
  try {
    deed();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

void tensors() {
  using namespace indexing;
  const Tensor x = arange(6).view({2, 3}).to(kFloat32);
  expect(x.t().strides() == Shape{1, 3} && x.dtype() == kFloat32 && x.device() == kCPU);
  expect(equal(matmul(x, x.t()), tensor({{5.0, 14.0}, {14.0, 50.0}})));
  expect(x.index({Ellipsis, Slice(1, None)}).sum().item<double>() == 12);
  expect(cat({x, x}, 1).size(1) == 6 && argmax(x, 1).to_vector<int64_t>() == std::vector<int64_t>{2, 2});
  expect(allclose(softmax(x, -1).sum(-1), ones(2)) && equal(x.to_sparse().to_dense(), x));
  expect(autocast(kBFloat16, [&] { return linear(x, x); }).dtype() == kBFloat16);
  expect(max_pool2d(conv2d(ones({1, 2, 4, 4}), ones({3, 2, 3, 3}), {}, 1, 1), 2).max().item<double>() == 18);
  expect(allclose(attention(x, x, x, {.causal = Causal::kTopLeft})[0], x[0]));
  expect(throws([&] { matmul(x, x); }));

  set_memory_limit(1 << 20);
  expect(throws<OutOfMemory>([] { zeros(1 << 20); }) && memory_stats().allocated > 0);
  set_memory_limit(0);
}

void gradients() {
  const Tensor x = tensor({2.0}).requires_grad_();
  const Tensor slope = autograd::grad({pow(x, 3)}, {x}, {}, true, true)[0];
  expect(autograd::to_dot(slope, {{"x", x}}).starts_with("digraph"));
  slope.backward();
  expect(x.grad().item<double>() == 12);

  using Tensors = std::vector<Tensor>;
  const auto twice = [](autograd::Context& /*context*/, const Tensors& in) { return Tensors{2 * in[0]}; };
  const Tensor y =
      autograd::checkpoint([&](const Tensor& in) { return autograd::custom_op("twice", {in}, twice, twice)[0]; }, x);
  expect(autograd::grad({y}, {x})[0].item<double>() == 2);
  const AnomalyGuard anomalies;
  expect(throws([&] { log(-x); }));
}

struct Mlp : nn::Layer {
  nn::Slot<nn::Layer> hidden = add("hidden", nn::Linear(2, 16));
  nn::Slot<nn::Layer> out = add("out", nn::Linear(16, 1, {.bias = false}));
  Tensor forward(const Tensor& x) override { return out(relu(hidden(x))); }
};

struct Points {
  Tensor all = randn({64, 2});
  int64_t size() const { return all.size(0); }
  Tensor get(int64_t index) const { return all[index]; }
};

Tensor loss_of(nn::Layer& model, const Tensor& x) { return mse_loss(model(x).to(kFloat32), x.sum(1, true)); }

void own_loop(const std::string& folder) {
  manual_seed(1);
  Mlp model;
  const Points points;
  data::DataLoader loader(points, [](const std::vector<Tensor>& items) { return stack(items); },
                          {.batch_size = 16, .shuffle = true, .num_workers = 1});
  optim::AdamW optimizer(model.parameters(), {.lr = 0.05, .weight_decay = 0});
  optim::LambdaLR schedule(optimizer, optim::cosine_schedule(4, 80));
  optim::GradScaler scaler({.init_scale = 256});
  Profiler profiler;
  for (int epoch = 0; epoch < 20; ++epoch) {
    for (const Tensor& x : loader) {
      const ProfileSpan span("step");
      optimizer.zero_grad();
      scaler.scale(autocast(kFloat16, [&] { return loss_of(model, x); })).backward();
      scaler.unscale_(optimizer);
      optim::clip_grad_norm_(model.parameters(), 1);
      scaler.step(optimizer);
      scaler.update();
      schedule.step();
    }
  }
  profiler.stop();
  profiler.save_trace(folder + "/trace.json");
  expect(profiler.rows().at(0).calls > 0 && loss_of(model, points.all).item<double>() < 0.05);

  safetensors::save(folder + "/mlp.safetensors", model.state_dict(), {{"by", "program"}});
  Mlp again;
  again.load_state_dict(safetensors::load(folder + "/mlp.safetensors").tensors);
  expect(equal(again(points.all), model(points.all)) && nn::summary(again).find("hidden") != std::string::npos);

  nn::Adapters adapters(again);
  adapters.add("mine", {.r = 2, .lora_alpha = 4, .target_modules = {"hidden"}});
  models::save_adapter(adapters, "mine", folder + "/adapter");
  expect(adapters.parameters("mine").size() == 2 && allclose(again(points.all), model(points.all), 1e-4, 1e-5));
}

struct SumTask : train::Task {
  train::Plan plan(const train::Settings& /*resumed*/) override {
    return {.examples = points.size(),
            .recipe = {.epochs = 10, .batch_size = 8, .lr = 0.03},
            .higher_is_better = false,
            .model_files = {"sum.safetensors"},
            .score_name = "error"};
  }
  nn::Module& build_model(Device /*device*/) override { return model.emplace(); }
  train::Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    const Tensor x = index_select(points.all, 0, tensor(examples));
    return {.count = x.size(0), .loss = [this, x] { return loss_of(*model, x) * x.size(0); }};
  }
  double evaluate() override { return loss_of(*model, points.all).item<double>(); }
  void save_model(const std::string& folder) override {
    safetensors::save(folder + "/sum.safetensors", model->state_dict());
  }

  Points points;
  std::optional<Mlp> model;
};

void stock_loop(const std::string& folder) {
  SumTask task;
  int64_t calls = 0;
  const train::Progress end =
      train::fit(task, {.out = folder, .recipe = {.seed = 2}, .on_progress = [&](const train::Progress&) { ++calls; }});
  expect(end.step == 80 && calls == 80 && end.best_score.value_or(1) < 0.05);
  expect(std::filesystem::exists(folder + "/report.html"));
}

void stored_models(const std::string& release) {
  models::Inflector inflector = models::Inflector::load(release + "/inflector");
  expect(inflector.predict("wall", "V;FUT", {.beam_size = 2, .max_length = 4}).unknown_tags.at(0) == "FUT");
  expect(inflector.evaluate(data::read_corpus(release + "/data/words.tsv")).examples == 4);
  expect(inflector.align(data::parse_query("walk", "V;PST"), {.max_length = 2}).attention.size(1) == 8);

  models::ImageClassifier classifier = models::ImageClassifier::load(release + "/classifier");
  expect(!classifier.predict(zeros({3, 5, 5}, kUInt8), 1).at(0).label.empty());

  const models::LanguageModel model = models::LanguageModel::load(release + "/base", {.weights = kFloat16});
  models::load_adapter(model.adapters(), "stored", release + "/adapter");
  expect(model.tokenizer().decode(model.tokenizer().encode("é")) == "é");
  const models::Completion completion =
      models::generate(model, {"Lamp"},
                       {.max_tokens = 3, .temperature = 0.5, .seed = 1, .ignore_eos = true, .adapter = "stored"})
          .at(0);
  expect(completion.tokens.size() == 3 && completion.finish == models::Finish::kLength);
  expect(model.evaluate(model.tokenize(data::read_documents(release + "/data/text.txt"))).value() > 1);

  nn::TransformerEncoder encoder(8, 2, {.num_layers = 1, .layer = {.dim_feedforward = 8, .batch_first = true}});
  expect(encoder.forward(ones({2, 3, 8}), {.is_causal = true}).sizes() == Shape{2, 3, 8});
}

// These need optional parts or other processes to run, and so only have to compile.
struct Echo : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"x", {-1}}}; }
  std::vector<serve::TensorSpec> outputs() const override { return inputs(); }
  serve::Values infer(const serve::Values& values) override { return {{"x", values.at("x").tensor()}}; }
};

[[maybe_unused]] inline void among_others(nn::Module& model) {
  const dist::ProcessGroup group;
  const dist::DistributedDataParallel parallel(model, group);
  group.barrier();
  serve::Server server({.host = "127.0.0.1", .port = group.rank()});
  server.add("echo", std::make_shared<Echo>());
  server.start();
  server.stop();
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = std::filesystem::temp_directory_path() / "wick-program-XXXXXX";
  expect(argc == 2 && mkdtemp(folder.data()) != nullptr);
  set_num_threads(2);
  tensors();
  gradients();
  own_loop(folder);
  stock_loop(folder + "/run");
  stored_models(argv[1]);
  std::filesystem::remove_all(folder);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
