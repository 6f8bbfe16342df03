// Training through the C API goes on from a saved adapter as if it had never stopped.
#include <fstream>

#include "tests/c/host.h"
#include "tests/support/every_moment.h"

namespace wick::test {
namespace {

constexpr wick_adapter_options kDropping{.size = sizeof kDropping, .rank = 2, .dropout = 0.2};
constexpr wick_trainer_options kScheduled{.lr = 0.01, .precision = WICK_FLOAT16, .steps = 20, .warmup = 0.2};

Owned<wick_trainer> trainer_for(wick_model* model, wick_trainer_options options) {
  options.size = sizeof options;
  wick_trainer* trainer = nullptr;
  REQUIRE_OK(wick_trainer_create(model, "a", &options, &trainer));
  return Owned(trainer);
}

void take_steps(wick_model* model, wick_trainer* trainer, int count) {
  wick_model_info info{.size = sizeof info};
  REQUIRE_OK(wick_model_get_info(model, &info));
  const char* const lemmas[] = {"öl", "go"};
  const char* const tags[] = {"N;PL", "V;SG"};
  const char* const forms[] = {"öle", "goes"};
  const Tensor pixels = arange(192).view({3, 8, 8}).to(kUInt8);
  const auto image = wrap(pixels);
  wick_tensor* const images[] = {image};
  const int64_t classes[] = {1};
  for (int i = 0; i < count; ++i) {
    REQUIRE_OK(info.kind == WICK_LANGUAGE_MODEL ? wick_train_texts(trainer, lemmas, forms, 2, nullptr)
               : info.kind == WICK_INFLECTOR    ? wick_train_forms(trainer, lemmas, tags, forms, 2, nullptr)
                                                : wick_train_images(trainer, images, classes, 1, nullptr));
  }
}

// Trains the adapter in `from`, or a new one, on a freshly loaded base, and saves it once its trainer is gone.
void train_and_save(const TempDir& base, const TempDir* from, const wick_trainer_options& options, int steps,
                    const TempDir& to) {
  const auto model = open(base.path());
  wick_manual_seed(from == nullptr ? 1 : 2);
  REQUIRE_OK(from == nullptr ? wick_adapter_add(model, "a", &kDropping)
                             : wick_adapter_load(model, "a", from->path().c_str()));
  if (steps > 0) take_steps(model, trainer_for(model, options), steps);
  REQUIRE_OK(wick_adapter_save(model, "a", to.path().c_str()));
}

// The step from which a new trainer would go on.
int64_t first_step(wick_model* model, const wick_trainer_options& options) {
  int64_t steps = -1;
  REQUIRE_OK(wick_trainer_get_steps(trainer_for(model, options), &steps));
  return steps;
}

Owned<wick_model> with_adapter(const TempDir& base, const TempDir& adapter) {
  Owned<wick_model> model = open(base.path());
  REQUIRE_OK(wick_adapter_load(model, "a", adapter.path().c_str()));
  return model;
}

}  // namespace

TEST_CASE("ten steps, a save, a load and ten steps give the bits of twenty") {
  const TempDir bases[3];
  tiny_model("gpt2").save(bases[0].path());
  tiny_classifier().save(bases[1].path());
  tiny_inflector().save(bases[2].path());
  for (const TempDir& base : bases) {
    for (const wick_trainer_options& options : {wick_trainer_options{}, kScheduled}) {
      const TempDir straight;
      const TempDir broken;
      const TempDir moved;
      train_and_save(base, nullptr, options, 20, straight);
      train_and_save(base, nullptr, options, 10, broken);
      train_and_save(base, &broken, options, 0, moved);
      train_and_save(base, &moved, options, 10, moved);
      CHECK((files_in(moved.path()) == files_in(straight.path())));
    }
  }
}

TEST_CASE("training starts anew with other options, other weights, a finished schedule, or on request") {
  const TempDir base;
  tiny_model("llama").save(base.path());
  const wick_trainer_options options{.steps = 3};
  const TempDir begun;
  const TempDir ended;
  train_and_save(base, nullptr, options, 2, begun);
  train_and_save(base, nullptr, options, 3, ended);
  CHECK(first_step(with_adapter(base, ended), options) == 0);

  const auto model = with_adapter(base, begun);
  CHECK(first_step(model, {.lr = 0.5, .steps = 3}) == 0);
  CHECK(first_step(model, {.steps = 3, .restart = 1}) == 0);
  CHECK(first_step(model, options) == 2);
  take_steps(model, trainer_for(model, {}), 1);
  CHECK(first_step(model, {}) == 1);
  CHECK(first_step(model, options) == 0);

  begun.write("adapter_model.safetensors", read_file(ended.path("adapter_model.safetensors")));
  CHECK(first_step(with_adapter(base, begun), options) == 0);
  train_and_save(base, nullptr, options, 0, begun);
  CHECK(begun.names() == std::vector<std::string>{"adapter_config.json", "adapter_model.safetensors"});
}

TEST_CASE("a training state that is damaged or another program's is an error that names its file") {
  const TempDir base;
  tiny_model("llama").save(base.path());
  const TempDir saved;
  train_and_save(base, nullptr, {}, 1, saved);
  const auto model = with_adapter(base, saved);
  const std::string path = saved.path("wick_training.safetensors");
  std::ofstream(path) << "overwritten in place";
  wick_trainer* trainer = nullptr;
  CHECK_FAILS(wick_trainer_create(model, "a", nullptr, &trainer), WICK_FAILED, path.c_str());
  CHECK_FAILS(wick_adapter_load(model, "b", saved.path().c_str()), WICK_FAILED, path.c_str());
  take_steps(model, trainer_for(model, {.restart = 1}), 1);
  CHECK_FAILS(wick_adapter_save(model, "a", saved.path().c_str()), WICK_FAILED, path.c_str());
}

}  // namespace wick::test
