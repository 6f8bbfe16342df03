// Merges and checks recipes.
#include "train/recipe.h"

#include <algorithm>
#include <cmath>

#include "kernels/buffer.h"
#include "train/settings.h"

namespace wick::train {
namespace {

using kernels::ceil_div;

// Products of two such counts fit in 64 bits.
constexpr int64_t kLargestCount = 1'000'000'000;

// Unless the user counts in epochs, evaluations are spaced so that they take little of the time.
constexpr int64_t kMostEvaluations = 50;
constexpr int64_t kFewestStepsBetweenEvaluations = 50;

Recipe general_defaults() {
  return {.batch_size = 32,
          .accumulate = 1,
          .optimizer = "adam",
          .lr = 1e-3,
          .beta1 = 0.9,
          .beta2 = 0.999,
          .weight_decay = 0,
          .schedule = "linear",
          .warmup = 0.1,
          .clip_norm = 1,
          .precision = kFloat32,
          .seed = 0};
}

// Calls visit(name, pointer to member) for each field.
template <class Visit>
void for_each_field(const Visit& visit) {
  visit("epochs", &Recipe::epochs);
  visit("max_steps", &Recipe::max_steps);
  visit("batch_size", &Recipe::batch_size);
  visit("accumulate", &Recipe::accumulate);
  visit("eval_every", &Recipe::eval_every);
  visit("optimizer", &Recipe::optimizer);
  visit("lr", &Recipe::lr);
  visit("beta1", &Recipe::beta1);
  visit("beta2", &Recipe::beta2);
  visit("weight_decay", &Recipe::weight_decay);
  visit("schedule", &Recipe::schedule);
  visit("warmup", &Recipe::warmup);
  visit("clip_norm", &Recipe::clip_norm);
  visit("precision", &Recipe::precision);
  visit("seed", &Recipe::seed);
  visit("average", &Recipe::average);
}

void fill(Recipe& recipe, const Recipe& source) {
  for_each_field([&](const char* /*name*/, auto field) {
    if (!(recipe.*field)) recipe.*field = source.*field;
  });
}

// The optimizer and the schedule check their own fields.
void check(const Recipe& recipe) {
  for_each_field([&](const char* name, auto field) {
    if constexpr (std::is_same_v<decltype(field), std::optional<int64_t> Recipe::*>) {
      const int64_t count = (recipe.*field).value_or(1);
      if (count < 1 || count > kLargestCount) fail("fit", name, " must be from 1 to ", kLargestCount, ", not ", count);
    }
  });
  if (!(*recipe.warmup >= 0 && *recipe.warmup <= 1)) fail("fit", "warmup must be from 0 to 1, not ", *recipe.warmup);
  if (recipe.average && !(*recipe.average >= 0 && *recipe.average <= 1))
    fail("fit", "average must be from 0 to 1, not ", *recipe.average);
  if (!(*recipe.clip_norm >= 0)) fail("fit", "clip_norm must not be negative, but is ", *recipe.clip_norm);
  if (!kernels::fits_float32(*recipe.precision)) {
    fail("fit", "the precision must be float32, float16 or bfloat16, not ", *recipe.precision);
  }
}

int64_t steps_per_epoch(const Recipe& recipe, const Plan& plan) {
  const int64_t window = *recipe.batch_size * *recipe.accumulate;
  return plan.drop_last ? std::max<int64_t>(plan.examples / window, 1) : ceil_div(plan.examples, window);
}

}  // namespace

Recipe complete(const Recipe& given, const Recipe& resumed, const Plan& plan) {
  if (plan.examples < 1 || plan.examples > kLargestCount) {
    fail("fit", "there must be from 1 to ", kLargestCount, " training examples, not ", plan.examples);
  }
  Recipe recipe = given;
  fill(recipe, resumed);
  // The two limits default together: whoever sets one has not asked for the other.
  const bool own_length = recipe.epochs || recipe.max_steps;
  Recipe defaults = plan.recipe;
  if (own_length) defaults.epochs = defaults.max_steps = std::nullopt;
  // A run that does not average records nothing about it.
  if (resumed.seed) defaults.average.reset();
  fill(recipe, defaults);
  if (recipe.average == 0) recipe.average.reset();
  fill(recipe, general_defaults());
  check(recipe);
  if (!recipe.epochs && !recipe.max_steps) fail("fit", "set epochs or max_steps, as the task has no default");

  const int64_t epoch_steps = steps_per_epoch(recipe, plan);
  if (!own_length && recipe.epochs) recipe.epochs = std::max(*recipe.epochs, ceil_div(plan.min_steps, epoch_steps));

  // A limit that changes on resuming is not held back by the other one, unless that is repeated too.
  if (recipe.epochs && recipe.max_steps) {
    const int64_t steps = *recipe.epochs * epoch_steps;
    if (given.max_steps && !given.epochs && *recipe.max_steps > std::max(steps, resumed.max_steps.value_or(0))) {
      recipe.epochs.reset();
    } else if (given.epochs && !given.max_steps && given.epochs != resumed.epochs) {
      recipe.max_steps.reset();
    }
  }

  if (!recipe.eval_every) {
    const int64_t total_steps = length_of(recipe, plan).total_steps;
    const int64_t gap = std::max(kFewestStepsBetweenEvaluations, total_steps / kMostEvaluations);
    recipe.eval_every = given.epochs ? 1 : ceil_div(gap, epoch_steps);
  }
  return recipe;
}

Length length_of(const Recipe& recipe, const Plan& plan) {
  const int64_t epoch_steps = steps_per_epoch(recipe, plan);
  const int64_t schedule_steps = recipe.epochs ? *recipe.epochs * epoch_steps : *recipe.max_steps;
  return {epoch_steps, schedule_steps, std::min(schedule_steps, recipe.max_steps.value_or(schedule_steps))};
}

std::vector<std::string> unused_settings(const Recipe& given, const Recipe& recipe, const Length& length) {
  std::vector<std::string> notes;
  if (given.beta2 && recipe.optimizer == "sgd") notes.emplace_back("beta2 has no effect, as the optimizer is sgd");
  if (given.max_steps > length.total_steps)
    notes.push_back(concat("max_steps has no effect, as the epochs end at step ", length.total_steps));
  if (given.warmup > 0 && std::llround(*recipe.warmup * static_cast<double>(length.schedule_steps)) == 0)
    notes.push_back(concat("warmup has no effect, as that share of ", length.schedule_steps, " steps is not one step"));
  return notes;
}

Settings to_settings(const Recipe& recipe) {
  Settings settings;
  for_each_field([&](const char* name, auto field) {
    if (recipe.*field) settings[name] = concat(*(recipe.*field));
  });
  return settings;
}

Recipe from_settings(const Settings& settings) {
  Recipe recipe;
  for_each_field([&]<class T>(const char* name, std::optional<T> Recipe::*field) {
    recipe.*field = read_setting<T>(settings, name);
  });
  return recipe;
}

Recipe fixed_part(Recipe recipe) {
  recipe.epochs = recipe.max_steps = recipe.eval_every = std::nullopt;
  return recipe;
}

}  // namespace wick::train
