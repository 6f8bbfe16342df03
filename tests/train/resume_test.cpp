// Checks that a broken run resumes to the same bits, and that its folder is safe from other runs.
#include <filesystem>

#include "tests/train/toy_task.h"
#include "wick/random.h"

namespace wick::test {
namespace {

using train::Progress;
using train::Recipe;

Tensor last_weight(const TempDir& out) {
  return safetensors::load(out.path("checkpoint.safetensors")).tensors.at("model.weight");
}

TEST_CASE("stopping after any step and resuming gives the same files") {
  for (const DType precision : {kFloat32, kFloat16}) {
    const Recipe recipe{
        .epochs = 2, .optimizer = "adamw", .weight_decay = 0.1, .precision = precision, .seed = UINT64_MAX};
    const TempDir straight;
    const Progress expected = fit_toy({.out = straight.path(), .recipe = recipe});
    for (int64_t step = 0; step < 8; ++step) {
      const TempDir broken;
      CHECK(fit_toy(stopping_at(step, {.out = broken.path(), .recipe = recipe})).step == step);
      CHECK(broken.names() == straight.names());
      manual_seed(123);
      const Progress resumed =
          fit_toy({.out = broken.path(), .resume = true, .num_workers = static_cast<int>(step % 2)});
      CHECK(resumed.loss == expected.loss);
      CHECK(same_files(broken, straight));
    }
  }
}

TEST_CASE("dying between a checkpoint and its best model loses nothing") {
  const auto fit_until = [](const TempDir& out, int fatal_save, bool resume) {
    ToyTask task;
    int saves = 0;
    task.score = [&] {
      return task.model->batches_seen.item<int>() == 12 ? 0 : task.model->batches_seen.item<double>();
    };
    task.before_saving = [&] {
      if (++saves == fatal_save) throw Error("power cut");
    };
    train::fit(task, {.out = out.path(), .recipe = {.epochs = 3}, .resume = resume});
  };
  const TempDir straight;
  fit_until(straight, 0, false);
  for (const int fatal_save : {1, 2}) {
    const TempDir broken;
    check_throws([&] { fit_until(broken, fatal_save, false); }, "power cut");
    fit_until(broken, 0, true);
    CHECK(same_files(broken, straight));
  }
}

TEST_CASE("checkpoints by the clock change nothing, and a crash resumes from the last") {
  const TempDir straight;
  fit_toy({.out = straight.path()});
  const TempDir broken;
  const auto crash = [](const Progress& progress) {
    if (progress.step == 5) throw Error("crash");
  };
  check_throws([&] { fit_toy({.out = broken.path(), .checkpoint_seconds = 0, .on_progress = crash}); }, "crash");
  std::string notes;
  fit_toy({.out = broken.path(), .resume = true, .on_note = [&](const std::string& note) { notes += note; }});
  CHECK(notes == "resuming after step 5 of 12");
  CHECK(same_files(broken, straight));
}

TEST_CASE("a run that died before its first checkpoint keeps its settings") {
  const TempDir straight;
  fit_toy({.out = straight.path(), .recipe = {.lr = 0.3, .seed = 5}});
  const TempDir broken;
  const auto crash = [](const Progress&) { throw Error("crash"); };
  check_throws([&] { fit_toy({.out = broken.path(), .recipe = {.lr = 0.3, .seed = 5}, .on_progress = crash}); },
               "crash");
  CHECK(broken.names() == std::vector<std::string>{"checkpoint.json", "report.html"});
  fit_toy({.out = broken.path(), .resume = true});
  CHECK(same_files(broken, straight));
}

TEST_CASE("resuming in an empty folder starts, and resuming a finished run changes nothing") {
  const TempDir straight;
  const Progress expected = fit_toy({.out = straight.path()});
  const TempDir again;
  fit_toy({.out = again.path(), .resume = true});
  const Progress result =
      fit_toy({.out = again.path(), .resume = true, .on_progress = [](const Progress&) { FAIL_CHECK("it stepped"); }});
  CHECK(result.step == 12);
  CHECK(result.loss == expected.loss);
  CHECK(same_files(again, straight));
}

TEST_CASE("within a number of epochs, max_steps only pauses") {
  const TempDir straight;
  fit_toy({.out = straight.path(), .recipe = {.epochs = 3, .max_steps = 8}});
  const TempDir paused;
  fit_toy({.out = paused.path(), .recipe = {.epochs = 3, .max_steps = 3}});
  CHECK(fit_toy({.out = paused.path(), .recipe = {.max_steps = 8}, .resume = true}).step == 8);
  CHECK(equal(last_weight(paused), last_weight(straight)));
}

TEST_CASE("a raised limit trains further on a longer schedule, whatever the other limit was") {
  const TempDir out;
  const auto resume = [&](const Recipe& recipe) {
    return fit_toy({.out = out.path(), .recipe = recipe, .resume = true});
  };
  CHECK(resume({.max_steps = 5, .lr = 1, .warmup = 0}).step == 5);
  const Progress longer = resume({.epochs = 2});
  CHECK(longer.step == 8);
  CHECK(longer.lr == 1.0 / 8);
  CHECK(resume({.max_steps = 16}).lr == 1.0 / 16);
  CHECK(resume({}).step == 16);
  check_throws([&] { resume({.max_steps = 10}); }, "has already taken 16 steps");
  CHECK(resume({}).total_steps == 16);
}

TEST_CASE("a run shortened to where it stands gets its last evaluation") {
  const TempDir out;
  CHECK_FALSE(fit_toy(stopping_at(3, {.out = out.path()})).best_score.has_value());
  CHECK(fit_toy({.out = out.path(), .recipe = {.max_steps = 3}, .resume = true}).best_step == 3);
}

TEST_CASE("resuming with other settings or data names each difference") {
  const TempDir out;
  fit_toy(stopping_at(2, {.out = out.path()}));
  check_throws([&] { fit_toy({.out = out.path(), .recipe = {.lr = 0.5, .precision = kFloat16}, .resume = true}); },
               "lr was 0.05 and is now 0.5\n  precision was float32 and is now float16");
  ToyTask other;
  other.terms.pop_back();
  check_throws([&] { train::fit(other, {.out = out.path(), .resume = true}); }, "examples was 7 and is now 6");
  CHECK(fit_toy({.out = out.path(), .recipe = {.lr = 0.05}, .resume = true}).step == 12);
}

TEST_CASE("a run or a model is replaced only when asked") {
  const TempDir straight;
  fit_toy({.out = straight.path(), .recipe = {.seed = 1}});
  const TempDir out;
  fit_toy({.out = out.path()});
  check_throws([&] { fit_toy({.out = out.path()}); }, "already holds a run");
  std::filesystem::remove(out.path("checkpoint.safetensors"));
  check_throws([&] { fit_toy({.out = out.path()}); }, "already holds a model");
  check_throws([&] { fit_toy({.out = out.path(), .resume = true}); }, "no checkpoint to resume");
  fit_toy({.out = out.path(), .recipe = {.seed = 1}, .overwrite = true});
  CHECK(same_files(out, straight));
}

TEST_CASE("overwrite with resume replaces another run and continues its own") {
  const TempDir straight;
  fit_toy({.out = straight.path()});
  const TempDir out;
  fit_toy({.out = out.path(), .recipe = {.seed = 1}});
  fit_toy(stopping_at(5, {.out = out.path(), .resume = true, .overwrite = true}));
  int steps = 0;
  fit_toy({.out = out.path(), .resume = true, .overwrite = true, .on_progress = [&](const Progress&) { ++steps; }});
  CHECK(steps == 7);
  CHECK(same_files(out, straight));
}

TEST_CASE("two runs cannot share a folder") {
  const TempDir out;
  const auto intrude = [&](const Progress&) {
    check_throws([&] { fit_toy({.out = out.path(), .overwrite = true}); }, "another run is training");
  };
  fit_toy({.out = out.path(), .recipe = {.max_steps = 1}, .on_progress = intrude});
}

TEST_CASE("a damaged, foreign or newer checkpoint is an error that names its file") {
  const TempDir out;
  const TempDir other;
  fit_toy(stopping_at(2, {.out = out.path()}));
  fit_toy(stopping_at(2, {.out = other.path(), .recipe = {.seed = 1}}));
  const auto refused = [&](const std::string& name, const std::string& bytes, const char* part) {
    const std::string original = read_file(out.path(name));
    out.write(name, bytes);
    check_throws([&] { fit_toy({.out = out.path(), .resume = true}); }, part);
    out.write(name, original);
  };
  const std::string name = "checkpoint.safetensors";
  refused(name, read_file(out.path(name)).substr(0, 100), "checkpoint.safetensors");
  refused(name, read_file(other.path(name)), "belongs to another run");
  refused("checkpoint.json", "{\"format_version\": 2}", "checkpoint.json: format version 2 comes from a newer wick");
  refused("checkpoint.json", "{", "checkpoint.json: not valid JSON");
  refused("checkpoint.json", R"({"format_version": 1, "task": {}, "recipe": {"lr": "fast"}})", "lr cannot be \"fast\"");

  safetensors::Contents contents = safetensors::load(out.path(name));
  CHECK_FALSE(contents.tensors.contains("model.frozen"));
  for (const auto& [version, part] :
       {std::pair("2", "checkpoint.safetensors: format version 2 comes from a newer wick"),
        {"0", "no format version 0"},
        {"1.0", "must be a whole number"}}) {
    safetensors::save(other.path(name), contents.tensors, {{"format_version", version}});
    refused(name, read_file(other.path(name)), part);
  }
  contents.tensors.erase("generator");
  safetensors::save(other.path(name), contents.tensors, contents.metadata);
  refused(name, read_file(other.path(name)), "has no 'generator'");
  CHECK(fit_toy({.out = out.path(), .resume = true}).step == 12);
}

}  // namespace
}  // namespace wick::test
