// A run replaces what its folder holds only by a trained model, in one step, and never another program's files.
#include <cmath>

#include "tests/support/every_moment.h"
#include "tests/support/tiny_language_model.h"
#include "tests/train/stripes.h"
#include "tests/train/toy_task.h"
#include "wick/train/images.h"
#include "wick/train/lora.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using train::FitOptions;

// Its model is two files that belong together.
struct TwoFileTask : ToyTask {
  train::Plan plan(const train::Settings& resumed) override {
    train::Plan plan = ToyTask::plan(resumed);
    plan.model_files.emplace_back("sum.txt");
    return plan;
  }
  void save_model(const std::string& folder) override {
    ToyTask::save_model(folder);
    write_file(folder + "/sum.txt", std::to_string(model->weight.sum().item<double>()));
  }
};

struct Tasks {
  Tasks() { tiny_model("llama").save(base.path()); }
  void images(FitOptions options) const {
    options.recipe.max_steps = 2;
    train::fit_images(pictures, {}, options);
  }
  void lora(FitOptions options) const {
    options.recipe.max_steps = 2;
    train::fit_lora({.items = {{"cat:", "meow"}}}, {}, options, {.model = base.path()});
  }

  TempDir base;
  TempDir folder;
  data::ImageDataset pictures = data::ImageDataset::from_folder(Stripes().write_folder(folder.path(), 3));
};

TEST_CASE("overwrite: a kill at any moment leaves the old run or the new one, and resuming finishes it") {
  const auto fit = [](const TempDir& out, uint64_t seed, bool resume) {
    TwoFileTask task;
    train::fit(task, {.out = out.path(), .recipe = {.epochs = 1, .seed = seed}, .resume = resume, .overwrite = true});
  };
  const TempDir out;
  const TempDir straight;
  for (const TempDir* folder : {&out, &straight}) folder->write("notes.txt", "mine");
  fit(out, 1, false);
  fit(straight, 2, false);
  const auto old = files_in(out.path());
  const auto fresh = files_in(straight.path());
  const auto look = [&](const TempDir& left) {
    const auto found = files_in(left.path());
    CHECK((found == old || found == fresh));
    fit(left, 2, true);
    CHECK(same_files(left, straight));
  };
  at_every_moment(
      out.path(), [&] { fit(out, 2, false); }, look);
}

TEST_CASE("overwrite: a run that is stopped, fails or learns nothing leaves the old one") {
  const TempDir out;
  fit_toy({.out = out.path()});
  const auto old = files_in(out.path());
  const FitOptions again{.out = out.path(), .recipe = {.seed = 1}, .overwrite = true};
  ToyTask task;
  SUBCASE("stopped before its first step") {
    train::fit(task, stopping_at(0, again));
    CHECK(out.names().size() == old.size());
  }
  SUBCASE("out of memory") {
    task.alter_loss = [](const Tensor&) -> Tensor { throw OutOfMemory("no room"); };
    check_throws([&] { train::fit(task, again); }, "no room");
  }
  SUBCASE("diverged after an evaluation") {
    task.alter_loss = [&](const Tensor& loss) { return task.model->batches_seen.item<int>() > 5 ? loss * NAN : loss; };
    FitOptions options = again;
    options.recipe.eval_every = 1;
    check_throws([&] { train::fit(task, options); }, "diverged");
  }
  SUBCASE("ruined by its last step") {
    FitOptions options = again;
    options.recipe = {.max_steps = 1, .lr = 1e6};
    check_throws([&] { train::fit(task, options); }, "lower learning rate");
  }
  SUBCASE("worse than it began") {
    task.alter_loss = [&](const Tensor& loss) { return task.model->batches_seen.item<int>() > 1 ? loss + 60 : loss; };
    check_throws([&] { train::fit(task, again); }, "lower learning rate");
  }
  SUBCASE("with nothing to count") {
    task.terms = {0, 0};
    check_throws([&] { train::fit(task, again); }, "no step changed the weights");
  }
  SUBCASE("with every step skipped") {
    task.alter_loss = [](const Tensor& loss) { return loss * 1e6; };
    FitOptions options = again;
    options.recipe = {.max_steps = 2, .precision = kFloat16};
    check_throws([&] { train::fit(task, options); }, "no step changed the weights");
  }
  CHECK((files_in(out.path()) == old));
  CHECK(fit_toy({.out = out.path(), .resume = true}).step == 12);
  CHECK((files_in(out.path()) == old));
}

TEST_CASE("overwrite: an interrupted run waits beside the old one, and resuming puts it in place") {
  const TempDir straight;
  fit_toy({.out = straight.path(), .recipe = {.eval_every = 1, .seed = 1}});
  const TempDir out;
  fit_toy({.out = out.path()});
  const auto old = files_in(out.path());
  fit_toy(stopping_at(6, {.out = out.path(), .recipe = {.eval_every = 1, .seed = 1}, .overwrite = true}));
  CHECK((files_in(out.path()) == old));
  int steps = 0;
  fit_toy({.out = out.path(), .resume = true, .on_progress = [&](const train::Progress&) { ++steps; }});
  CHECK(steps == 6);
  CHECK(same_files(out, straight));
}

TEST_CASE("overwrite: each file keeps its mode, and what a link points to is left alone") {
  const TempDir out;
  const TempDir elsewhere;
  fit_toy({.out = out.path()});
  fs::rename(out.path("toy.safetensors"), elsewhere.path("toy.safetensors"));
  fs::create_symlink(elsewhere.path("toy.safetensors"), out.path("toy.safetensors"));
  const auto linked = files_in(elsewhere.path());
  for (const auto mode : {fs::perms(0600), fs::perms(0666)}) {
    for (const std::string& name : out.names()) fs::permissions(out.path(name), mode);
    fit_toy({.out = out.path(), .recipe = {.seed = static_cast<uint64_t>(mode)}, .overwrite = true});
    for (const std::string& name : out.names()) CHECK_MESSAGE(fs::status(out.path(name)).permissions() == mode, name);
  }
  CHECK((files_in(elsewhere.path()) == linked));
}

TEST_CASE("overwrite: an adapter that a huge rate has ruined does not replace a good one") {
  const Tasks tasks;
  const TempDir out;
  tasks.lora({.out = out.path()});
  const auto old = files_in(out.path());
  check_throws([&] { tasks.lora({.out = out.path(), .recipe = {.lr = 1e6}, .overwrite = true}); }, "learning rate");
  CHECK((files_in(out.path()) == old));
}

TEST_CASE("overwrite: an adapter that is far worse than its base does not replace a good one") {
  const Tasks tasks;
  const TempDir out;
  tasks.lora({.out = out.path()});
  const auto old = files_in(out.path());
  // It learns to give one answer to everything.
  const auto fit = [&] {
    train::fit_lora({.items = {{"cat:", "mmmm"}}}, data::Documents{.items = {{"cat:", "a wick burns"}}},
                    {.out = out.path(), .recipe = {.max_steps = 30, .lr = 0.05}, .overwrite = true},
                    {.model = tasks.base.path(), .targets = {"lm_head"}});
  };
  check_throws(fit, "the best perplexity is still worse than");
  CHECK((files_in(out.path()) == old));
  CHECK(fs::exists(out.path(".wick-new-run/adapter_model.safetensors")));
}

TEST_CASE("overwrite: a run that has learnt nothing does not replace one that has") {
  const Tasks tasks;
  const auto images = [&](const FitOptions& options) { train::fit_images(tasks.pictures, {}, options); };
  const auto lora = [&](const FitOptions& options) {
    train::fit_lora({.items = {{"cat:", "meow"}}}, {}, options, {.model = tasks.base.path()});
  };
  for (const auto& fit : std::initializer_list<std::function<void(const FitOptions&)>>{images, lora}) {
    const TempDir out;
    const FitOptions idle = {.out = out.path(), .recipe = {.max_steps = 2, .lr = 1e-9}, .overwrite = true};
    fit(idle);
    fit(idle);  // nothing is lost
    fit({.out = out.path(), .recipe = {.max_steps = 40}, .overwrite = true});
    const auto old = files_in(out.path());
    check_throws([&] { fit(idle); }, "has learnt nothing");
    CHECK((files_in(out.path()) == old));
  }
}

TEST_CASE("another program's file is refused by name, whatever the flags") {
  const Tasks tasks;
  const TempDir other;
  safetensors::save(other.path("w"), {{"w", ones(2)}});
  const auto refuses = [&](auto task, const std::string& name, const std::string& bytes) {
    for (const int flags : {0, 1, 2, 3}) {
      INFO(name, " with flags ", flags);
      const TempDir out;
      out.write(name, bytes);
      check_throws([&] { (tasks.*task)({.out = out.path(), .resume = flags % 2 == 1, .overwrite = flags >= 2}); },
                   out.path(name) + ": ");
      CHECK(out.names() == std::vector{name});
      CHECK(read_file(out.path(name)) == bytes);
    }
  };
  for (const char* name : {"checkpoint.json", "config.json"}) {
    refuses(&Tasks::images, name, R"({"model_type": "mine", "format_version": 1})");
    refuses(&Tasks::lora, name, R"({"step": 3})");
  }
  refuses(&Tasks::images, "config.json", read_file(tasks.base.path("config.json")));
  refuses(&Tasks::lora, "adapter_config.json", R"({"peft_type": "LORA", "peft_version": "0.18.0"})");
  refuses(&Tasks::lora, "adapter_model.safetensors", read_file(other.path("w")));
  for (const char* name : {"checkpoint.safetensors", "model.safetensors"})
    refuses(&Tasks::images, name, read_file(other.path("w")));

  for (const char* name : {"checkpoint.json", "checkpoint.safetensors", "config.json", "model.safetensors"}) {
    const TempDir out;
    tasks.images({.out = out.path()});
    out.write(name, R"({"put here": "later"})");
    const auto old = files_in(out.path());
    check_throws([&] { tasks.images({.out = out.path(), .overwrite = true}); }, out.path(name) + ": ");
    check_throws([&] { tasks.images({.out = out.path(), .resume = true}); }, out.path(name) + ": ");
    CHECK((files_in(out.path()) == old));
  }
}

}  // namespace
}  // namespace wick::test
