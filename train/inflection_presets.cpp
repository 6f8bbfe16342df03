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
  double dropout;
  double smoothing;
  int64_t epochs;     // 0 to run for max_steps instead
  int64_t min_steps;  // a small data set gets more epochs
  int64_t max_steps;
  int64_t batch;
  double lr;
  const char* schedule;
  double warmup;
};

// clang-format off
constexpr Row kRows[] = {
  // name   width    ff  heads layers tied  dropout smooth epochs  min    max  batch  lr     schedule       warmup
  {"small",  128,   512,   4,    2,   true,   0.03,  0.1,    20,  1000,     0,   64,  0.002, "linear",       0.1},
  {"base",   256,  1024,   4,    2,   true,   0.1,   0.1,    30,  1000,     0,  128,  0.001, "linear",       0.1},
  {"paper",  256,  1024,   4,    4,   false,  0.3,   0.1,     0,     0, 20000,  400,  0.001, "inverse_sqrt", 0.2},
};
// clang-format on

std::optional<int64_t> unless_zero(int64_t count) { return count == 0 ? std::nullopt : std::optional(count); }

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
                      .tie_target_embedding = row.tied},
            .recipe = {.epochs = unless_zero(row.epochs),
                       .max_steps = unless_zero(row.max_steps),
                       .batch_size = row.batch,
                       .optimizer = "adam",
                       .lr = row.lr,
                       .beta1 = 0.9,
                       .beta2 = 0.98,
                       .schedule = row.schedule,
                       .warmup = row.warmup,
                       .clip_norm = 1},
            .min_steps = row.min_steps};
  }
  fail("inflection_preset", "there is no preset ", quote(name), ", only ",
       join(kRows, ", ", [](const Row& row) { return row.name; }));
}

}  // namespace wick::train
