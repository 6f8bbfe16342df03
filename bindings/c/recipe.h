// The options of a trainer, as the training loop has them.
#pragma once

#include "bindings/c/call.h"
#include "wick/train/task.h"

namespace wick::c {

// The longest schedule that a recipe may have.
inline constexpr int64_t kEndless = 1'000'000'000;

inline train::Recipe read_recipe(const wick_trainer_options& own) {
  if (own.steps == 0 && (own.schedule != nullptr || own.warmup != 0))
    misuse("a schedule and a warmup need options->steps");
  train::Recipe recipe{.max_steps = or_default(own.steps, kEndless),
                       .optimizer = or_default(own.optimizer, "adamw"),
                       .weight_decay = own.weight_decay,
                       .schedule = or_default(own.schedule, own.steps == 0 ? "constant" : "linear"),
                       .warmup = own.warmup};
  if (own.lr != 0) recipe.lr = own.lr;
  if (own.clip_norm != 0) recipe.clip_norm = own.clip_norm;
  if (own.precision != 0) recipe.precision = read_dtype(own.precision, "options->precision");
  return recipe;
}

}  // namespace wick::c
