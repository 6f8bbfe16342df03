// Training under a memory limit, against the same run without one.
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "tests/support/ranks.h"
#include "tests/support/thread_count.h"
#include "tests/support/tiny_language_model.h"
#include "tests/train/stripes.h"
#include "tests/train/toy_task.h"
#include "wick/data/loader.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/resnet.h"
#include "wick/nn.h"
#include "wick/system.h"
#include "wick/train/images.h"
#include "wick/train/inflection.h"
#include "wick/train/lora.h"

namespace wick::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Allows this much beyond what earlier test cases have left, and checks at its end that the limit held.
class Limit {
 public:
  explicit Limit(int64_t bytes) {
    empty_cache();
    set_memory_limit(memory_stats().reserved + bytes);
    reset_peak_memory_stats();
  }
  ~Limit() {
    CHECK(memory_stats().peak_reserved <= memory_limit());
    set_memory_limit(0);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
};

// Kernel scratch grows with the threads, and the limits below are set for two.
struct TwoThreads : ThreadCount {
  TwoThreads() : ThreadCount(2) {}
};

int64_t peak_of(const std::function<void()>& work) {
  const int64_t before = memory_stats().allocated;
  reset_peak_memory_stats();
  work();
  return memory_stats().peak_allocated - before;
}

// A folder to train into, and the notes of the run.
struct Run {
  train::FitOptions options(const train::Recipe& recipe) {
    return {.out = out.path(), .recipe = recipe, .resume = true, .on_note = [this](const auto& note) {
              notes += note + "\n";
            }};
  }
  bool noted(const char* part) const { return notes.find(part) != std::string::npos; }
  NamedTensors weights(const char* file = "model.safetensors") const {
    return safetensors::load(out.path(file)).tensors;
  }

  TempDir out;
  std::string notes;
};

void check_same(const NamedTensors& actual, const NamedTensors& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (const auto& entry : expected) {
    INFO(entry.first);
    check_close(actual.at(entry.first), entry.second, 0, tolerance);
  }
}

// The middle layer fills the first bucket of DistributedDataParallel.
struct HungryModel : nn::Module {
  nn::Slot<nn::Layer> first = add("first", nn::Linear(4, 512));
  nn::Slot<nn::Layer> middle = add("middle", nn::Linear(512, 512));
  nn::Slot<nn::Layer> last = add("last", nn::Linear(512, 3));
  Tensor examples_seen = register_buffer("examples_seen", zeros(1));
};

// Late in its backward pass, when most gradients are there, it takes 16 MiB for each example.
struct HungryTask : train::Task {
  train::Plan plan(const train::Settings& /*resumed*/) override {
    return {.examples = 46, .model_files = {"model.safetensors"}};
  }
  nn::Module& build_model(Device /*device*/) override { return model.emplace(); }

  train::Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    return {std::ssize(examples), [this, examples] {
              const Tensor numbers = tensor(examples);
              model->examples_seen += numbers.numel();
              const Tensor hidden = model->first(sin(numbers.unsqueeze(1) * tensor({2.1, 4.2, 1.0, 0.3})));
              const int64_t appetite = (steps < hungry_from ? 0 : numbers.numel()) * 16 * kMiB;
              hidden.register_hook([appetite](const Tensor& /*gradient*/) { empty(appetite, kUInt8); });
              const Tensor logits = model->last(relu(model->middle(dropout(hidden, dropout_rate, true))));
              return cross_entropy(logits, (numbers < 20).to(kInt64), {.reduction = Reduction::kSum});
            }};
  }

  double evaluate() override { return 0; }
  void save_model(const std::string& folder) override {
    safetensors::save(folder + "/model.safetensors", model->state_dict());
  }

  std::optional<HungryModel> model;
  double dropout_rate = 0;
  int64_t steps = 0;
  int64_t hungry_from = 0;
};

train::Progress fit_hungry(const train::FitOptions& options, double dropout_rate = 0) {
  HungryTask task;
  task.dropout_rate = dropout_rate;
  return train::fit(task, options);
}

TEST_CASE_FIXTURE(TwoThreads, "budget: a batch that does not fit is split, with the same gradients and buffers") {
  for (const DType precision : {kFloat32, kFloat16}) {
    const train::Recipe recipe{
        .max_steps = 5, .batch_size = 20, .optimizer = "sgd", .lr = 0.01, .precision = precision};
    Run whole;
    Run split;
    const train::Progress expected = fit_hungry(whole.options(recipe));
    const Limit limit(60 * kMiB);
    const train::Progress result = fit_hungry(split.options(recipe));
    CHECK(split.noted("to fit in the memory limit, a batch runs in pieces of up to 3 examples\n"));
    CHECK_FALSE(whole.noted("memory"));
    CHECK(result.skipped_steps == expected.skipped_steps);
    CHECK(result.skipped_steps < 3);
    // Each piece's float16 gradient is rounded on its own.
    check_same(split.weights(), whole.weights(), precision == kFloat32 ? 1e-6 : 1e-5);
  }
}

TEST_CASE_FIXTURE(TwoThreads, "budget: the attempts that failed leave no trace, not even in the dropout masks") {
  Run split;
  Run accumulated;
  fit_hungry(accumulated.options({.max_steps = 2, .batch_size = 2, .accumulate = 4}), 0.5);
  const Limit limit(45 * kMiB);
  fit_hungry(split.options({.max_steps = 2, .batch_size = 8}), 0.5);
  check_same(split.weights(), accumulated.weights(), 0);
}

TEST_CASE_FIXTURE(TwoThreads, "budget: a resumed run splits as before, unless the limit is another") {
  const train::Recipe recipe{.max_steps = 6, .batch_size = 8};
  const auto resume_sated = [&](Run& run) {
    HungryTask task;
    task.hungry_from = 1;  // never, so that only the checkpoint can tell it to split
    train::fit(task, run.options({}));
  };
  Run unbroken;
  Run same;
  Run other;
  {
    const Limit limit(45 * kMiB);
    fit_hungry(unbroken.options(recipe));
    for (Run* run : {&same, &other}) fit_hungry(stopping_at(2, run->options(recipe)));
    resume_sated(same);
  }
  CHECK(same_files(same.out, unbroken.out));
  other.notes.clear();
  const Limit limit(50 * kMiB);
  resume_sated(other);
  CHECK_FALSE(other.noted("memory"));
}

TEST_CASE_FIXTURE(TwoThreads, "budget: resuming takes no more memory than training") {
  const auto peak_of_step = [](Run& run, int64_t step) {
    HungryTask task;
    task.hungry_from = 1;
    return peak_of([&] { train::fit(task, run.options({.max_steps = step, .batch_size = 1})); });
  };
  Run run;
  const int64_t training = peak_of_step(run, 2);
  CHECK(peak_of_step(run, 3) < training + kMiB / 4);  // the weights take one
}

TEST_CASE_FIXTURE(TwoThreads, "budget: when one example does not fit, the error says how much it needs") {
  Run run;
  const int64_t before = memory_stats().allocated;
  std::string message;
  try {
    const Limit limit(10 * kMiB);
    fit_hungry(run.options({.max_steps = 2, .batch_size = 4}));
  } catch (const OutOfMemory& error) {
    message = error.what();
  }
  CHECK(memory_stats().allocated == before);
  CHECK(message.find("even when the examples of a batch run one at a time; the limit is") != std::string::npos);
  // 16 MiB, and four times the 1 MiB of the weights.
  const double needed = std::stod(message.substr(message.find("at least ") + 9));
  const double left_over = static_cast<double>(before) / kMiB;
  CHECK((needed > 20 + left_over && needed < 21 + left_over));
}

TEST_CASE_FIXTURE(TwoThreads, "budget: a rank whose backward pass runs out of memory stays in step") {
  NEEDS_GLOO;
  on_ranks({2}, [](const dist::GroupOptions& place, const std::string& /*folder*/) {
    const dist::ProcessGroup group(place);
    const train::Recipe recipe{.max_steps = 5, .batch_size = 12, .optimizer = "sgd", .lr = 0.01};
    Run alone;
    Run run;
    fit_hungry(alone.options(recipe));
    HungryTask task;
    task.hungry_from = 2;
    train::FitOptions options = run.options(recipe);
    options.group = group;
    options.on_progress = [&task](const train::Progress& progress) { task.steps = progress.step; };
    std::optional<Limit> limit;
    if (group.rank() == 1) limit.emplace(45 * kMiB);
    train::fit(task, options);
    CHECK(run.noted("pieces of up to 2 examples"));
    for (const auto& [name, values] : task.model->named_parameters()) {
      check_agreement(group, values);
      check_close(values, alone.weights().at(name), 0, 1e-6);
    }
  });
}

TEST_CASE_FIXTURE(TwoThreads, "budget: batch norm keeps its batch whole, and checkpointing changes no bit") {
  const TempDir folder;
  const auto images =
      data::ImageDataset::from_folder(Stripes{.height = 32, .width = 32}.write_folder(folder.path(), 40));
  const auto fit = [&](Run& run, int64_t batch_size) {
    train::fit_images(images, images, run.options({.max_steps = 2, .batch_size = batch_size}));
  };
  Run free;
  Run tight;
  const int64_t peak = peak_of([&] { fit(free, 64); });
  {
    const Limit limit(peak * 95 / 100);
    fit(tight, 64);
  }
  CHECK(tight.noted("to fit in the memory limit, activations are checkpointed"));
  check_same(tight.weights(), free.weights(), 0);
  CHECK(tight.weights().at("features.0.bn.num_batches_tracked").item<int>() == 2);

  Run refused;
  Run advised;
  const Limit limit(peak * 60 / 100);
  check_throws([&] { fit(refused, 64); }, "lower the batch size to 32");
  fit(advised, 32);
}

TEST_CASE_FIXTURE(TwoThreads, "budget: an inflector is checkpointed with the same bits, and then split") {
  const TempDir folder;
  std::string rows;
  for (int i = 0; i < 24; ++i) rows += concat(std::string(60, 'a'), i, "\t", std::string(60, 'b'), i, "\tV\n");
  const data::Corpus words = data::read_corpus(folder.write("words.tsv", rows));
  const data::Corpus dev = data::read_corpus(folder.write("dev.tsv", rows + rows + rows));
  const auto fit = [&](Run& run, double dropout) {
    train::fit_inflection(words, dev,
                          run.options({.max_steps = 2, .batch_size = 8, .optimizer = "sgd", .lr = 0.05, .average = 0}),
                          {.dropout = dropout});
  };
  for (const auto& [dropout, mebibytes] : {std::pair(0.1, 22), {0.0, 16}}) {
    Run free;
    Run tight;
    fit(free, dropout);
    const Limit limit(mebibytes * kMiB);
    fit(tight, dropout);
    INFO(tight.notes);
    CHECK(tight.noted("activations are checkpointed"));
    CHECK(tight.noted("a batch") == (dropout == 0));
    check_same(tight.weights(), free.weights(), dropout == 0 ? 1e-6 : 0);
  }
}

TEST_CASE_FIXTURE(TwoThreads, "budget: an adapter learns the same in a third of the memory") {
  const TempDir base;
  tiny_model("llama").save(base.path());
  data::Documents pairs;
  for (int i = 0; i < 32; ++i) pairs.items.push_back({concat(i, ":"), std::string(20, static_cast<char>('a' + i % 7))});
  const auto fit = [&](Run& run) {
    train::fit_lora(pairs, pairs, run.options({.max_steps = 3, .batch_size = 32, .optimizer = "sgd", .lr = 0.1}),
                    {.model = base.path(), .targets = {"all-linear"}});
  };
  Run free;
  Run tight;
  const Limit limit(peak_of([&] { fit(free); }) / 3);
  fit(tight);
  CHECK(tight.noted("to fit in the memory limit"));
  check_same(tight.weights("adapter_model.safetensors"), free.weights("adapter_model.safetensors"), 1e-6);
}

TEST_CASE_FIXTURE(TwoThreads, "budget: a ResNet's blocks are checkpointed, with the same gradients and statistics") {
  const auto step = [](bool checkpointed, NamedTensors& state) {
    manual_seed(1);
    models::ResNet network({.depth = 18, .num_classes = 2});
    const Tensor images = randn({2, 3, 48, 48});
    const CheckpointedBlocks blocks(checkpointed);
    const int64_t before = memory_stats().allocated;
    const Tensor loss = sum(square(network.forward(images)));
    const int64_t kept = memory_stats().allocated - before;
    loss.backward();
    state = network.state_dict();
    for (const auto& [name, values] : network.named_parameters()) state[name] = values.grad();
    return kept;
  };
  NamedTensors plain;
  NamedTensors checkpointed;
  CHECK(step(true, checkpointed) < step(false, plain) / 2);
  for (const auto& [name, values] : plain) CHECK(equal(checkpointed.at(name), values));
}

TEST_CASE_FIXTURE(TwoThreads, "budget: evaluation takes smaller batches, and gives the same results") {
  const TempDir folder;
  const auto check = [](const std::function<double()>& score) {
    double expected = 0;
    const Limit limit(peak_of([&] { expected = score(); }) * 2 / 3);
    CHECK(score() == doctest::Approx(expected));
  };
  std::string rows;
  for (int i = 0; i < 100; ++i) rows += concat("abcdefghijkl", i, "\tb\tV\n");
  const data::Corpus words = data::read_corpus(folder.write("words.tsv", rows));
  models::Inflector inflector(data::build_vocabularies(words), train::inflection_preset("small").model);
  check([&] {
    double total = 0;
    for (const auto& form : inflector.predict(words, {.max_length = 3})) total += form.log_probability;
    return total;
  });

  const Stripes stripes{.height = 32, .width = 32};
  const auto images = data::ImageDataset::from_folder(stripes.write_folder(folder.path("images"), 30));
  Run run;
  train::fit_images(images, images, run.options({.max_steps = 3, .batch_size = 8}));
  models::ImageClassifier classifier = models::ImageClassifier::load(run.out.path());
  check([&] { return classifier.evaluate(images).value(); });

  const models::LanguageModel model = tiny_model("llama");
  std::vector<data::TokenSequence> sequences;
  sequences.reserve(40);
  for (int64_t i = 0; i < 40; ++i) sequences.push_back({std::vector(20, i), 1});
  check([&] { return model.evaluate(sequences).loss; });
}

TEST_CASE("budget: decoded images count, and a worker that goes over fails its own batch and no later pass") {
  const TempDir folder;
  Stripes{.height = 600, .width = 600}.write_class(folder.path("large"), 0, 1);
  Stripes().write_class(folder.path("small"), 0, 3);
  data::DataLoader loader(data::ImageDataset::from_folder(folder.path()),
                          [](const auto& items) { return items[0].image.numel(); }, {.num_workers = 2});
  const auto pixels_from = [&](int64_t batch) {
    loader.seek(0, batch);
    int64_t pixels = 0;
    for (const int64_t count : loader) pixels += count;
    return pixels;
  };
  {
    const Limit limit(kMiB / 4);
    check_throws([&] { pixels_from(0); }, "0.png: an image of 600 x 600 pixels: out of memory: wanted 360");
    CHECK(pixels_from(1) == 3 * 64);
  }
  CHECK(pixels_from(0) == 600 * 600 + 3 * 64);
}

}  // namespace
}  // namespace wick::test
