// The report of a run, and anomaly mode in the training loop.
#include <cmath>

#include "tests/train/toy_task.h"
#include "train/curves.h"
#include "train/pictures.h"
#include "wick/modes.h"

namespace wick::test {
namespace {

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

constexpr const char* kMarkup = "<script>alert('x')</script>&\"";

struct TalkativeTask : ToyTask {
  int calls = 0;

  std::vector<train::Sample> samples() override {
    ++calls;
    randn(3);
    return {{kMarkup, kMarkup, std::string(kMarkup) + "\xff", tensor({{0.25, 0.75}}), {kMarkup}, {"a", kMarkup}}};
  }
};

TEST_CASE("the report has four charts and the task's samples, and users' text stays text") {
  const TempDir out;
  TalkativeTask task;
  task.extras.settings[kMarkup] = task.extras.score_name = kMarkup;
  train::fit(task, {.out = out.path(), .recipe = {.eval_every = 1}});
  const std::string page = read_file(out.path("report.html"));
  for (const char* part : {"Finished: step 12 of 12", "Training loss", "Held-out &#60;script&#62;alert(&#39;x&#39;)",
                           "Learning rate", "Loss scale", "216,0.75)", "&#38;&#34;\\xff", "<title>step 8: "}) {
    CHECK_MESSAGE(holds(page, part), std::string(part));
  }
  for (const char* part : {"<script", "\xff", "http:", "https:", "nan"})
    CHECK_MESSAGE(!holds(page, part), std::string(part));
}

TEST_CASE("a report changes nothing else, can be left out, and is no reason to fail") {
  const TempDir with;
  const TempDir without;
  TalkativeTask task;
  train::fit(task, stopping_at(5, {.out = with.path(), .checkpoint_seconds = 0}));
  CHECK(task.calls == 6);  // with each checkpoint, and at the end
  CHECK(holds(read_file(with.path("report.html")), "Unfinished: step 5 of 12"));
  std::filesystem::remove(with.path("report.html"));
  std::filesystem::create_directory(with.path("report.html"));
  std::string notes;
  train::fit(task, {.out = with.path(), .resume = true, .on_note = [&](const std::string& note) { notes += note; }});
  CHECK(holds(notes, "report.html: "));
  std::filesystem::remove(with.path("report.html"));
  fit_toy({.out = without.path(), .report = false});
  CHECK(same_files(with, without));
}

TEST_CASE("a report.html of the user's is kept, and an earlier run's is not") {
  for (const char* own : {"<!DOCTYPE html>\n<title>Training report</title>\n", ""}) {
    const TempDir out;
    write_file(out.path("report.html"), own);
    for (const bool overwrite : {false, true}) {
      std::vector<std::string> notes;
      fit_toy(
          {.out = out.path(), .overwrite = overwrite, .checkpoint_seconds = 0, .on_note = [&](const std::string& note) {
             notes.push_back(note);
           }});
      CHECK(read_file(out.path("report.html")) == own);
      REQUIRE(notes.size() == 1);
      CHECK(holds(notes[0], "report.html: this is not one of wick's reports"));
    }
  }
  const TempDir out;
  fit_toy({.out = out.path()});
  fit_toy({.out = out.path(), .overwrite = true, .report = false});
  CHECK(!std::filesystem::exists(out.path("report.html")));
}

TEST_CASE("samples that fail cost the report only its predictions") {
  struct Careless : ToyTask {
    std::vector<train::Sample> samples() override { return {{"a", "b", "c", ones({2, 2})}}; }
  } task;
  const TempDir out;
  std::string notes;
  train::fit(task, {.out = out.path(), .on_note = [&](const std::string& note) { notes += note; }});
  CHECK(holds(notes, "no predictions: Task::samples: the attention is [2, 2]"));
  CHECK(holds(read_file(out.path("report.html")), "Finished"));
}

TEST_CASE("a run that diverges leaves a report that says so") {
  const TempDir out;
  ToyTask task;
  int calls = 0;
  task.alter_loss = [&](const Tensor& loss) { return ++calls > 5 ? loss * NAN : loss; };
  check_throws([&] { train::fit(task, {.out = out.path()}); }, "training diverged");
  CHECK(holds(read_file(out.path("report.html")), "the loss is NaN after 5 steps"));
}

TEST_CASE("the slips of a task of one's own are named") {
  struct Slipping : ToyTask {
    train::Batch load(const std::vector<int64_t>& /*examples*/, uint64_t /*key*/) override { return batch; }
    train::Batch batch;
  } task;
  const TempDir out;
  std::string notes;
  const train::FitOptions options = {
      .out = out.path(), .overwrite = true, .on_note = [&](const std::string& note) { notes += note; }};
  train::fit(task, options);
  CHECK(holds(notes, "nothing was learned"));
  task.batch.count = 2;
  check_throws([&] { train::fit(task, options); }, "a count, but no loss");
  task.batch.loss = [&] { return task.model->weight * 2; };
  check_throws([&] { train::fit(task, options); }, "must be one number");
}

TEST_CASE("long curves stay short, even and whole") {
  train::Curves curves;
  constexpr int kSteps = 5000;
  for (int step = 1; step <= kSteps; ++step) curves.add_step({1.0 * step, 2, 1, 1.0 / step, 1});
  NamedTensors state;
  curves.add_to(state);
  const train::Curves read = train::Curves::read(state);
  REQUIRE(read.stretches().size() == 313);
  double start = 0;
  for (const train::Curves::Stretch& stretch : read.stretches()) {
    CHECK(stretch.last_step == std::min<double>(start + 16, kSteps));
    CHECK(stretch.count == stretch.last_step - start);
    CHECK(stretch.loss_sum == 2 * stretch.count);
    CHECK(stretch.lr == 1 / stretch.last_step);
    start = stretch.last_step;
  }
  state["history.steps"] = ones(3);
  check_throws([&] { train::Curves::read(state); }, "'history.steps' must be float64 [rows, 5]");
}

TEST_CASE("a chart keeps any values inside its frame") {
  const std::vector<std::vector<double>> series = {
      {0}, {0, 0}, {-3, -3}, {1e-320, 2e-320}, {1e299, -1e299, 1.7e308}, {NAN, 1, HUGE_VAL}, {1, 1 + 1e-15}, {65536}};
  for (const std::vector<double>& values : series) {
    for (const bool logarithmic : {false, true}) {
      train::Chart chart{.logarithmic = logarithmic};
      for (const double value : values) chart.points.emplace_back(chart.points.size() + 1, value);
      const std::string svg = train::draw(chart, 3);
      INFO(svg);
      CHECK(svg.size() < 3000);
      for (const char* part : {"nan", "inf", ",-", "'-"}) CHECK(!holds(svg, part));
    }
  }
}

TEST_CASE("in anomaly mode fp16 gradients may overflow, and a NaN that outlasts the scale is named") {
  const TempDir out;
  const train::FitOptions options = {
      .out = out.path(), .recipe = {.epochs = 8, .precision = kFloat16}, .overwrite = true};
  const AnomalyGuard guard;
  ToyTask task;
  task.alter_loss = [](const Tensor& loss) { return loss * 100; };
  CHECK(train::fit(task, options).skipped_steps > 0);
  task.alter_loss = [](const Tensor& loss) { return loss + sqrt(loss * 0) * 0; };
  check_throws([&] { train::fit(task, options); }, "sqrt backward: found NaN");
  task.alter_loss = [](const Tensor& loss) { return log(-loss); };
  check_throws([&] { train::fit(task, options); }, "log: found NaN");
}

}  // namespace
}  // namespace wick::test
