// Training steps on adapters through the C API.
#include <cmath>

#include "tests/c/host.h"

namespace wick::test {
namespace {

constexpr const char* kPrompts[] = {"one:", "two:"};
constexpr const char* kAnswers[] = {"uno", "dos"};

Owned<wick_trainer> new_trainer(wick_model* model, const char* name, wick_trainer_options options = {}) {
  options.size = sizeof options;
  wick_trainer* trainer = nullptr;
  REQUIRE_OK(wick_adapter_add(model, name, nullptr));
  REQUIRE_OK(wick_trainer_create(model, name, &options, &trainer));
  return Owned(trainer);
}

double step(wick_trainer* trainer) {
  double loss = 0;
  REQUIRE_OK(wick_train_texts(trainer, kPrompts, kAnswers, 2, &loss));
  return loss;
}

NamedTensors matrices_of(wick_model* model, const char* name) {
  const TempDir folder;
  REQUIRE_OK(wick_adapter_save(model, name, folder.path().c_str()));
  return safetensors::load(folder.path("adapter_model.safetensors")).tensors;
}

void check_same(const NamedTensors& actual, const NamedTensors& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (const auto& [name, values] : expected) check_close(actual.at(name), values, tolerance, tolerance);
}

}  // namespace

TEST_CASE("the steps are those of a loop written by hand") {
  const models::LanguageModel own = tiny_model("llama");
  const auto model = twin_of(own);
  wick_manual_seed(4);
  const auto trainer =
      new_trainer(model, "a", {.optimizer = "sgd", .lr = 0.1, .weight_decay = 0.01, .clip_norm = 0.5, .steps = 3});
  manual_seed(4);
  own.adapters().add("a", {.r = 8, .lora_alpha = 16, .target_pattern = "all-linear"});
  const std::vector<Tensor> parameters = own.adapters().parameters("a");
  optim::SGD optimizer(parameters, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01});
  optim::LambdaLR schedule(optimizer, optim::linear_schedule(0, 3));
  const std::vector<data::TokenSequence> sequences = {{{'o', 'n', 'e', ':', 'u', 'n', 'o', 256}, 4},
                                                      {{'t', 'w', 'o', ':', 'd', 'o', 's', 256}, 4}};
  for (int i = 0; i < 3; ++i) {
    optimizer.zero_grad();
    const Tensor loss = own.loss(sequences);
    loss.backward();
    optim::clip_grad_norm_(parameters, 0.5);
    optimizer.step();
    schedule.step();
    CHECK(step(trainer) == doctest::Approx(loss.item<double>()).epsilon(1e-5));
  }
  check_same(matrices_of(model, "a"), own.adapters().state_dict("a"), 1e-5);
  CHECK_FAILS(wick_train_texts(trainer, kPrompts, kAnswers, 2, nullptr), WICK_FAILED, "all 3 steps");
}

TEST_CASE("an adapter on an int8 base learns its answers in float16, and leaves the others alone") {
  const wick_model_options options{.size = sizeof options, .weights = WICK_INT8};
  const auto model = twin_of(tiny_model("gpt2"), &options);
  const std::string before = continuation(model, "one:");
  REQUIRE_OK(wick_adapter_add(model, "active", nullptr));
  const NamedTensors untouched = matrices_of(model, "active");
  const auto trainer = new_trainer(model, "a", {.lr = 0.01, .precision = WICK_FLOAT16});
  for (int i = 0; i < 80; ++i) step(trainer);
  CHECK(continuation(model, "one:") == before);
  check_same(matrices_of(model, "active"), untouched, 0);
  REQUIRE_OK(wick_adapter_activate(model, "a"));
  CHECK(continuation(model, "one:") == "uno");
  CHECK(continuation(model, "two:") == "dos");
}

TEST_CASE("under a memory limit a step is split to fit, or fails and changes nothing") {
  const std::vector<const char*> texts(64, "a text that fills most of this small context");
  int64_t peak = 0;
  const auto train = [&](int64_t limit) {
    const auto model = twin_of(tiny_model("llama"));
    wick_manual_seed(1);
    const auto trainer = new_trainer(model, "a", {.optimizer = "sgd", .lr = 0.1});
    REQUIRE_OK(wick_empty_cache(nullptr));
    if (limit > 0) {
      REQUIRE_OK(wick_set_memory_limit(nullptr, stats().allocated + 4096));
      CHECK(wick_train_texts(trainer, nullptr, texts.data(), 64, nullptr) == WICK_OUT_OF_MEMORY);
    }
    REQUIRE_OK(wick_set_memory_limit(nullptr, limit));
    REQUIRE_OK(wick_reset_peak_memory_stats(nullptr));
    for (int i = 0; i < 2; ++i) CHECK(outcome(wick_train_texts(trainer, nullptr, texts.data(), 64, nullptr)) == "ok");
    peak = stats().peak_allocated;
    REQUIRE_OK(wick_set_memory_limit(nullptr, 0));
    return matrices_of(model, "a");
  };
  const NamedTensors whole = train(0);
  const int64_t limit = peak / 4;
  check_same(train(limit), whole, 1e-5);
  CHECK(peak <= limit);
}

TEST_CASE("an image classifier learns classes, and its base keeps its statistics") {
  const auto model = twin_of(tiny_classifier());
  const Tensor across = (arange(8).unsqueeze(1) >= 4).to(kUInt8).mul_(200).expand({3, 8, 8});
  const Owned<wick_tensor> owners[] = {wrap(across), wrap(across.transpose(1, 2))};
  wick_tensor* const images[] = {owners[0], owners[1]};
  const Tensor probe = rand({1, 3, 8, 8});
  const Tensor bare = predict(model, probe);
  const auto trainer = new_trainer(model, "a", {.lr = 0.02});
  const int64_t classes[] = {2, 1};
  for (int i = 0; i < 150; ++i) REQUIRE_OK(wick_train_images(trainer, images, classes, 2, nullptr));
  for (int i = 0; i < 2; ++i) {
    wick_class top;
    REQUIRE_OK(wick_classify(model, images[i], 1, &top));
    CHECK(top.index == classes[i]);
    CHECK(top.probability > 0.8);
  }
  const int64_t unknown = 3;
  CHECK_FAILS(wick_train_images(trainer, images, &unknown, 1, nullptr), WICK_FAILED, "classes[0] is 3");
  CHECK_FAILS(wick_train_images(trainer, images, nullptr, 1, nullptr), WICK_MISUSE, "classes is null");
  CHECK_FAILS(wick_train_texts(trainer, nullptr, kAnswers, 1, nullptr), WICK_MISUSE,
              "the model is an image classifier");
  REQUIRE_OK(wick_adapter_activate(model, ""));
  check_close(predict(model, probe), bare);
}

TEST_CASE("an inflector learns forms, and is saved with them") {
  const auto model = twin_of(tiny_inflector());
  const auto trainer = new_trainer(model, "a", {.lr = 0.01});
  const char* const lemmas[] = {"öl", "go"};
  const char* const tags[] = {"N;PL", "V;SG"};
  const char* forms[] = {"öle", "goes"};
  for (int i = 0; i < 300; ++i) REQUIRE_OK(wick_train_forms(trainer, lemmas, tags, forms, 2, nullptr));
  const TempDir folder;
  REQUIRE_OK(wick_model_save(model, folder.path().c_str()));
  CHECK(form_of(model, "go", "V;SG") == "goes");
  CHECK(models::Inflector::load(folder.path()).predict("öl", "N;PL").form == "öle");
  forms[1] = "went";
  CHECK_FAILS(wick_train_forms(trainer, lemmas, tags, forms, 2, nullptr), WICK_FAILED, "\"w\"");
}

TEST_CASE("a trainer outlives its model's handle, but not its adapter") {
  const int64_t idle = stats().allocated;
  {
    auto model = twin_of(tiny_model("llama"));
    const auto orphan = new_trainer(model, "a");
    REQUIRE_OK(wick_adapter_remove(model, "a"));
    const auto trainer = new_trainer(model, "a");
    CHECK_FAILS(wick_train_texts(orphan, kPrompts, kAnswers, 2, nullptr), WICK_FAILED, "the adapter \"a\" was removed");
    model.reset();
    const double first = step(trainer);
    CHECK(step(trainer) < first);
  }
  CHECK(stats().allocated == idle);
}

TEST_CASE("bad options and examples are explained") {
  const auto model = twin_of(tiny_model("llama"));
  const auto trainer = new_trainer(model, "a");
  const auto create = [&](const char* name, wick_trainer_options options) {
    options.size = sizeof options;
    wick_trainer* made = nullptr;
    return wick_trainer_create(model, name, &options, &made);
  };
  CHECK_FAILS(create("b", {}), WICK_FAILED, "\"b\"");
  CHECK_FAILS(create("a", {.optimizer = "lion"}), WICK_FAILED, "there is no optimizer \"lion\"");
  CHECK_FAILS(create("a", {.lr = NAN}), WICK_FAILED, "lr");
  CHECK_FAILS(create("a", {.precision = WICK_INT8}), WICK_FAILED, "precision");
  CHECK_FAILS(create("a", {.steps = -1}), WICK_FAILED, "steps");
  CHECK_FAILS(create("a", {.warmup = 0.1}), WICK_MISUSE, "need options->steps");
  CHECK_FAILS(wick_train_texts(trainer, kPrompts, kAnswers, 0, nullptr), WICK_MISUSE, "count must be at least 1");
  const std::string wordy(60, 'x');
  const char* texts[] = {"fine", wordy.c_str()};
  CHECK_FAILS(wick_train_texts(trainer, kPrompts, texts, 2, nullptr), WICK_FAILED,
              "example:2: the prompt and completion");
  texts[1] = "";
  CHECK_FAILS(wick_train_texts(trainer, kPrompts, texts, 2, nullptr), WICK_FAILED, "texts[1] is empty");
}

}  // namespace wick::test
