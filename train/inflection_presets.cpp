// The table of shapes and recipes for inflection.
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/train/inflection.h"

namespace wick::train {
namespace {

struct Row {
  const char* name;
  int64_t width;
  int64_t feed_forward;
  int64_t heads;
  int64_t layers;  // in each of the two stacks
  bool tied;
  bool copies;
  double dropout;
  double smoothing;
  int64_t epochs;     // 0 to run for max_steps instead
  int64_t min_steps;  // a small data set gets more epochs
  int64_t max_steps;
  int64_t batch;
  double lr;
  const char* schedule;
  double warmup;
  double weight_decay;  // AdamW's, or 0 for Adam
  double average;
};

// The columns are the fields of Row.
// clang-format off
constexpr Row kRows[] = {
  {"small", 128,  512, 4, 2, true,  true,  0.08, 0.05, 24, 1000,     0,  64, 0.003, "linear",       0.1, 0.3, 0.1},
  {"base",  256, 1024, 4, 2, true,  false, 0.1,  0.1,  30, 1000,     0, 128, 0.001, "linear",       0.1, 0,   0},
  {"paper", 256, 1024, 4, 4, false, false, 0.3,  0.1,   0,    0, 20000, 400, 0.001, "inverse_sqrt", 0.2, 0,   0},
};
// clang-format on

template <class Number>
std::optional<Number> unless_zero(Number value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

}  // namespace

InflectionPreset inflection_preset(const std::string& name) {
  for (const Row& row : kRows) {
    if (name != row.name) continue;
    return {.model = {.embed_dim = row.width,
                      .num_heads = row.heads,
                      .dim_feedforward = row.feed_forward,
                      .encoder_layers = row.layers,
                      .decoder_layers = row.layers,
                      .dropout = row.dropout,
                      .label_smoothing = row.smoothing,
                      .tie_target_embedding = row.tied,
                      .copy_spans = row.copies},
            .recipe = {.epochs = unless_zero(row.epochs),
                       .max_steps = unless_zero(row.max_steps),
                       .batch_size = row.batch,
                       .optimizer = row.weight_decay == 0 ? "adam" : "adamw",
                       .lr = row.lr,
                       .beta1 = 0.9,
                       .beta2 = 0.98,
                       .weight_decay = row.weight_decay,
                       .schedule = row.schedule,
                       .warmup = row.warmup,
                       .clip_norm = 1,
                       .average = unless_zero(row.average)},
            .min_steps = row.min_steps};
  }
  fail("inflection_preset", "there is no preset ", quote(name), ", only ",
       join(kRows, ", ", [](const Row& row) { return row.name; }));
}

}  // namespace wick::train
