// The training loop: steps, evaluations and checkpoints, in an order that survives being killed anywhere.
#include "wick/train/fit.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "kernels/buffer.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "train/curves.h"
#include "train/history.h"
#include "train/report.h"
#include "train/run_folder.h"
#include "train/stepper.h"
#include "wick/data/loader.h"
#include "wick/modes.h"
#include "wick/profiler.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::train {
namespace {

// A loss can stay finite long after all is lost. An epoch this many times worse than the untrained model has diverged.
constexpr double kHopeless = 10;

// Milder than that, but enough to keep a run from replacing a model.
constexpr double kWorse = 2;

// Evaluations may be many and quick, and nobody reads a page that often.
constexpr double kReportSeconds = 10;

// Keeps the keys of Task::load() apart from the weights, dropout and shuffling, which draw from the same seed.
constexpr uint64_t kLoadStream = 0x6C6F6164696E6721;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// The loader shuffles the numbers of the examples, and the task turns them into batches.
struct ExampleNumbers {
  int64_t count;
  int64_t size() const { return count; }
  static int64_t get(int64_t index) { return index; }
};

uint64_t epoch_key(uint64_t seed, int64_t epoch) {
  Generator generator;
  generator.set_state({.seed = seed ^ kLoadStream, .counter = static_cast<uint64_t>(epoch)});
  return generator.next();
}

// `key` may change between passes, as no worker is loading then.
data::DataLoader<Window> make_loader(Task& task, const Plan& plan, const Recipe& recipe, const uint64_t& key,
                                     int num_workers, const Team& team, const Budget& budget) {
  // Workers would take memory at moments of their own, and so make it a matter of chance whether a step fits.
  if (memory_limit() != 0 || (budget.is_set() && !budget.device().is_cuda())) num_workers = 0;
  const int64_t window_size = *recipe.batch_size * *recipe.accumulate;
  const auto load = [&, num_workers, batch_size = *recipe.batch_size](const std::vector<int64_t>& examples) {
    Window window(task, examples, batch_size, key, team, budget.fewest());
    if (num_workers > 0) window.load(budget.piece());
    return window;
  };
  return {ExampleNumbers{plan.examples},
          load,
          {.batch_size = window_size,
           .shuffle = true,
           .seed = *recipe.seed,
           .drop_last = plan.drop_last && plan.examples > window_size,
           .num_workers = num_workers,
           .persistent_workers = num_workers > 0}};
}

nn::Module& seeded_model(Task& task, uint64_t seed, Device device) {
  manual_seed(seed);
  return task.build_model(device);
}

// Eval mode with averaged weights and gradients off. Whatever is drawn meanwhile is undone, so that how often a run is
// evaluated has no effect on its weights.
class Aside {
 public:
  Aside(nn::Module& model, const WeightAverage& average) : model_(model), averaged_(average) { model.eval(); }
  ~Aside() {
    model_.train();
    default_generator().set_state(random_);
  }
  Aside(const Aside&) = delete;
  Aside& operator=(const Aside&) = delete;

 private:
  nn::Module& model_;
  WeightAverage::InPlace averaged_;
  Generator::State random_ = default_generator().state();
  NoGradGuard no_grad_;
};

void check_labels(const Sample& sample) {
  const Shape labels = {std::ssize(sample.rows), std::ssize(sample.columns)};
  if (!sample.attention.defined() || sample.attention.sizes() == labels) return;
  fail("Task::samples", "the attention is ", sample.attention.sizes(), ", but its rows and columns are ", labels);
}

class Loop {
 public:
  Loop(Task& task, const FitOptions& options)
      : task_(task),
        options_(options),
        team_(options.group),
        folder_(task, options),
        length_(length_of(folder_.recipe(), folder_.plan())),
        model_(seeded_model(task, *folder_.recipe().seed, options.device)),
        budget_(task, model_, std::min(*folder_.recipe().batch_size, folder_.plan().examples), options.device, team_),
        stepper_(model_, folder_.recipe(), length_.schedule_steps, team_, budget_),
        first_weight_(folder_.is_replacement() ? stepper_.largest_weight() : 0) {}

  Progress run() {
    if (folder_.has_checkpoint()) {
      restore();
    } else if (options_.resume) {
      note(printable(options_.out), " has no checkpoint of this run, so it starts from the beginning");
    }
    for (const std::string& unused : unused_settings(options_.recipe, folder_.recipe(), length_)) note(unused);
    folder_.begin();
    // The checkpoint commits a new best model, whose own files come second and may not have been written.
    if (history_.step > 0 && history_.best_step == history_.step) save_model();

    try {
      train();
      if (finished() && history_.evaluated_step != history_.step) evaluate();  // the run was shortened to this step
      if (!finished()) save_for_later();
      if (finished() && !has_counted()) note("nothing was learned, since the count of every batch was 0");
      if (finished() && folder_.is_replacement()) check_trained();
    } catch (const Diverged& cause) {
      const std::string failure =
          concat("training diverged: ", cause.what(), " after ", history_.step,
                 " steps; try a lower learning rate than ", *folder_.recipe().lr,
                 *folder_.recipe().precision == kFloat16 ? ", or bf16" : "", ", or find the cause in anomaly mode");
      write_report(failure);
      folder_.abandon();
      tell_whereabouts();
      throw Error(failure);
    } catch (const Error& error) {
      if (history_.step > first_step_) write_report(error.what());
      tell_whereabouts();
      throw;
    }
    if (!has_nothing_to_keep()) write_report();
    if (finished() && folder_.is_replacement()) folder_.replace_old_run();
    tell_whereabouts();
    if (options_.group) options_.group->barrier();  // no rank says that it is done before all is saved
    return progress();
  }

 private:
  bool finished() const { return history_.step == length_.total_steps; }
  bool has_nothing_to_keep() const { return history_.step == 0 && folder_.is_replacement(); }
  bool has_counted() const {
    return std::ranges::any_of(curves_.stretches(), [](const Curves::Stretch& stretch) { return stretch.count > 0; });
  }
  bool is_worse(double score, double other) const {
    return folder_.plan().higher_is_better ? score < other : score > other;
  }
  bool should_stop() const { return team_.any(options_.should_stop && options_.should_stop()); }
  void save_model() const {
    const ProfileSpan span("save model");
    const WeightAverage::InPlace averaged(stepper_.average());
    if (team_.leads()) folder_.save_model([this](const std::string& staging) { task_.save_model(staging); });
  }
  void tell_whereabouts() const {
    if (folder_.is_replacement()) note(folder_.whereabouts());
  }

  // A run can end with finite numbers and yet have no model to put in place of a good one. The losses come from before
  // each update, so only the weights show what the last steps did.
  void check_trained() {
    const auto has_rate = [](const Curves::Stretch& stretch) { return stretch.lr > 0; };
    if (!has_counted() || history_.skipped_steps == history_.step ||
        std::ranges::none_of(curves_.stretches(), has_rate)) {
      folder_.abandon();
      fail("fit", "no step changed the weights, so they replace no model");
    }
    const double first = std::abs(history_.first_loss);
    if (history_.epoch_loss() > kWorse * std::max(first, 1.0)) {
      throw Diverged(concat("the loss has grown to over ", kWorse, " times its first value"));
    }
    const bool has_fallen = history_.first_loss - history_.epoch_loss() > first / kWorse;
    if (!has_fallen && stepper_.largest_weight() > kHopeless * std::max(first_weight_, 1.0)) {
      throw Diverged(concat("the weights have grown to over ", kHopeless, " times their first size"));
    }
    const Aside aside(model_, stepper_.average());
    const std::optional passing = task_.passing_score();
    if (!passing || !is_worse(history_.best_score, *passing)) return;
    const std::string& name = folder_.plan().score_name;
    if (!folder_.plan().higher_is_better && history_.best_score > kWorse * *passing) {
      throw Diverged(concat("the best ", name, " is still worse than ", kWorse * *passing));
    }
    const std::optional old = folder_.old_score();
    if (old ? is_worse(*old, *passing) : !folder_.has_old_model() || !task_.is_worth_keeping(options_.out)) return;
    folder_.abandon();
    fail("fit", "the run has learnt nothing: its best ", name, " is ", history_.best_score,
         old ? concat(", where the old run has ", *old) : ", which the old model may well beat",
         "; try more steps or another learning rate, or delete the old ", old ? "run" : "model");
  }

  // A report is no reason to end a run.
  void write_report(const std::string& failure = "") {
    if (!options_.report || !team_.leads()) return;
    const ProfileSpan span("report");
    Report report = {folder_.plan(), folder_.recipe(), curves_, progress(), failure, {}};
    try {
      const Aside aside(model_, stepper_.average());
      if (failure.empty()) report.samples = task_.samples();
      for (const Sample& sample : report.samples) check_labels(sample);
    } catch (const std::exception& error) {
      report.samples.clear();
      note("the report has no predictions: ", error.what());
    }
    try {
      folder_.save_report(as_html(report));
    } catch (const std::exception& error) {
      if (std::exchange(report_error_, error.what()) != error.what()) note("there is no report: ", error.what());
    }
    reported_time_ = now();
  }

  template <class... Parts>
  void note(const Parts&... parts) const {
    if (options_.on_note) options_.on_note(concat(parts...));
  }

  void restore() {
    const Checkpoint checkpoint = folder_.open_checkpoint();
    const NamedTensors& state = checkpoint.outline();
    try {
      history_ = History::read(state);
      curves_ = Curves::read(state);
      budget_.restore(state);
      stepper_.load_state_dict(state);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      fail(printable(folder_.checkpoint_path()), printable(error.what()));
    }
    checkpoint.fill(stepper_.state_dict());
    first_step_ = saved_step_ = history_.step;
    if (history_.step > length_.total_steps) {
      fail(printable(options_.out), "the run has already taken ", history_.step, " steps, so it cannot end at step ",
           length_.total_steps);
    }
    if (history_.best_step != history_.step && history_.best_step != 0 && !folder_.has_model()) {
      note("the best model, of step ", history_.best_step, ", is gone from the folder; a later one takes its place");
      history_.best_step = history_.evaluated_step = 0;
    }
    if (finished()) {
      note("the run had finished at step ", history_.step, "; raise --epochs or --max-steps to train further");
      return;
    }
    note("resuming after step ", history_.step, " of ", length_.total_steps);
    if (folder_.schedule_changed()) {
      note("the learning rate now follows a schedule of ", length_.schedule_steps, " steps");
    }
  }

  void train() {
    uint64_t key = 0;
    data::DataLoader<Window> loader =
        make_loader(task_, folder_.plan(), folder_.recipe(), key, options_.num_workers, team_, budget_);
    model_.train();
    start_time_ = saved_time_ = reported_time_ = now();
    while (!finished() && !should_stop()) {
      double step_start = now();
      const int64_t epoch = history_.step / length_.epoch_steps;
      key = epoch_key(*folder_.recipe().seed, epoch);
      loader.seek(epoch, history_.step % length_.epoch_steps);
      for (Window& window : loader) {
        record(stepper_.step(window));
        if (const std::string news = budget_.news(); !news.empty()) note(news);
        examples_ += window.examples();
        step_seconds_ += now() - step_start;
        after_step();
        if (finished() || should_stop()) return;
        step_start = now();
      }
    }
  }

  void record(const StepResult& result) {
    if (history_.step % length_.epoch_steps == 0) {
      history_.epoch_loss_sum = 0;
      history_.epoch_terms = 0;
    }
    ++history_.step;
    history_.skipped_steps += result.skipped ? 1 : 0;
    history_.lr = result.lr;
    history_.epoch_loss_sum += result.loss_sum;
    history_.epoch_terms += result.count;
    curves_.add_step({static_cast<double>(history_.step), result.loss_sum, static_cast<double>(result.count), result.lr,
                      result.loss_scale});
    if (history_.first_loss == 0) history_.first_loss = history_.epoch_loss();
  }

  void after_step() {
    score_.reset();
    if (finished() || history_.step % (*folder_.recipe().eval_every * length_.epoch_steps) == 0) {
      evaluate();
    } else if (now() - saved_time_ >= options_.checkpoint_seconds) {
      save_checkpoint();
    }
    if (saved_step_ == history_.step && !finished() &&
        now() - reported_time_ >= std::min(kReportSeconds, options_.checkpoint_seconds))
      write_report();
    if (options_.on_progress) options_.on_progress(progress());
  }

  void evaluate() {
    if (history_.epoch_loss() > kHopeless * std::max(std::abs(history_.first_loss), 1.0)) {
      throw Diverged(concat("the loss has grown to over ", kHopeless, " times its first value"));
    }
    stepper_.check_weights();
    const double score = [this] {
      const ProfileSpan span("evaluate");
      const Aside aside(model_, stepper_.average());
      return team_.share(team_.leads() ? task_.evaluate() : 0);
    }();
    if (std::isnan(score)) throw Diverged("the score is NaN");

    // Of equal scores the later wins, as it has had more training.
    const bool worse = is_worse(score, history_.best_score);
    score_ = score;
    curves_.add_evaluation(history_.step, score);
    history_.evaluated_step = history_.step;
    if (history_.best_step == 0 || !worse) {
      history_.best_step = history_.step;
      history_.best_score = score;
    }
    save_checkpoint();
    if (history_.best_step == history_.step) save_model();
  }

  void save_checkpoint() {
    const ProfileSpan span("save checkpoint");
    if (history_.evaluated_step != history_.step) stepper_.check_weights();
    if (team_.leads()) {
      NamedTensors state = stepper_.state_dict();
      history_.add_to(state);
      curves_.add_to(state);
      budget_.add_to(state);
      folder_.save_checkpoint(state);
    }
    saved_step_ = history_.step;
    saved_time_ = now();
  }

  // Before the first evaluation the present weights stand in for the best model.
  void save_for_later() {
    if (has_nothing_to_keep()) return;
    if (saved_step_ != history_.step) save_checkpoint();
    if (history_.best_step == 0) save_model();
  }

  Progress progress() const {
    const auto steps_taken = static_cast<double>(history_.step - first_step_);
    const auto steps_left = static_cast<double>(length_.total_steps - history_.step);
    return {.step = history_.step,
            .total_steps = length_.total_steps,
            .epoch = kernels::ceil_div(history_.step, length_.epoch_steps),
            .total_epochs = kernels::ceil_div(length_.total_steps, length_.epoch_steps),
            .skipped_steps = history_.skipped_steps,
            .loss = history_.epoch_loss(),
            .lr = history_.lr,
            .loss_scale = stepper_.loss_scale(),
            .score = score_,
            .best_score = history_.best_step == 0 ? std::nullopt : std::optional(history_.best_score),
            .best_step = history_.best_step,
            .examples_per_second = step_seconds_ == 0 ? 0 : static_cast<double>(examples_) / step_seconds_,
            .seconds_left = steps_taken == 0 ? 0 : (now() - start_time_) / steps_taken * steps_left};
  }

  Task& task_;
  const FitOptions& options_;
  Team team_;
  RunFolder folder_;
  Length length_;
  nn::Module& model_;
  Budget budget_;
  Stepper stepper_;
  double first_weight_;  // the largest, before any training
  History history_;
  Curves curves_;
  std::optional<double> score_;

  // Of this call alone. No time enters a checkpoint, so that equal runs give equal files.
  int64_t first_step_ = 0;
  int64_t saved_step_ = -1;
  int64_t examples_ = 0;
  double start_time_ = 0;
  double saved_time_ = 0;
  double reported_time_ = 0;
  double step_seconds_ = 0;
  std::string report_error_;  // the last, which is not said twice
};

}  // namespace

Progress fit(Task& task, const FitOptions& options) {
  try {
    check_available(options.device);
    return Loop(task, options).run();
  } catch (const std::exception& error) {
    if (options.group) options.group->abort(error.what());
    throw;
  }
}

}  // namespace wick::train
