// The training loop on several ranks, against one process.
#include "tests/support/ranks.h"
#include "runtime/fail.h"
#include "tests/train/toy_task.h"

namespace wick::test {
namespace {

TEST_CASE("ranks: uneven batches and counts give one process's weights") {
  NEEDS_GLOO;
  on_ranks({2, 3}, [](const dist::GroupOptions& place, const std::string& folder) {
    const dist::ProcessGroup group(place);
    // With a batch of one, the other ranks never have data.
    for (const auto& [batch_size, accumulate] : {std::pair(4, 1), {1, 1}, {2, 2}}) {
      train::FitOptions options{
          .out = concat(folder, "/alone", group.rank()),
          .recipe = {.max_steps = 20, .batch_size = batch_size, .accumulate = accumulate, .optimizer = "sgd"},
          .overwrite = true};
      ToyTask alone;
      ToyTask task;
      alone.dropout_rate = task.dropout_rate = 0;
      const train::Progress expected = train::fit(alone, options);
      options.out = concat(folder, "/rank", group.rank());
      options.group = group;
      const train::Progress result = train::fit(task, options);
      check_close(task.model->weight, alone.model->weight, 0, 1e-5);
      check_agreement(group, task.model->weight);
      check_agreement(group, task.model->batches_seen);
      CHECK(result.loss == doctest::Approx(expected.loss));
      CHECK(result.best_score.value_or(0) == doctest::Approx(expected.best_score.value_or(1)));
      CHECK(std::filesystem::exists(options.out) == (group.rank() == 0));
    }
  });
}

TEST_CASE("ranks: they draw other masks, skip and stop together, and resume with the same bits") {
  NEEDS_GLOO;
  on_ranks({3}, [](const dist::GroupOptions& place, const std::string& folder) {
    const dist::ProcessGroup group(place);
    train::FitOptions options{.out = concat(folder, "/whole", group.rank()),
                              .recipe = {.max_steps = 20, .batch_size = 5, .precision = kFloat16},
                              .resume = true,
                              .group = group};
    ToyTask whole;
    Tensor draw;
    whole.alter_loss = [&](const Tensor& loss) {
      if (!draw.defined()) draw = rand(1);
      return loss * (group.rank() == 1 ? 100 : 1);
    };
    const train::Progress result = train::fit(whole, options);
    CHECK((result.skipped_steps > 0 && result.skipped_steps < 15));
    check_agreement(group, whole.model->weight);
    CHECK(sum(group.all_gather(draw) == draw).item<int64_t>() == 1);

    options.out = concat(folder, "/broken", group.rank());
    ToyTask task;
    task.alter_loss = whole.alter_loss;
    draw = {};
    CHECK(train::fit(task, group.rank() == 2 ? stopping_at(13, options) : options).step == 13);
    options.recipe = {};
    CHECK(train::fit(task, options).step == 20);
    check_close(task.model->weight, whole.model->weight, 0, 0);
  });
}

TEST_CASE("ranks: one with other data, or an error, is named to all") {
  NEEDS_GLOO;
  on_ranks({2}, [](const dist::GroupOptions& place, const std::string& folder) {
    ToyTask task;
    task.terms.resize(7 + place.rank, 1);
    check_throws([&] { train::fit(task, {.out = folder + "/a", .group = dist::ProcessGroup(place)}); },
                 "examples is 7 there, and here 8");
    task.terms.resize(7);
    task.before_saving = [] { throw Error("the disk is full"); };
    check_throws([&] { train::fit(task, {.out = folder + "/b", .group = dist::ProcessGroup(place)}); },
                 place.rank == 0 ? "the disk is full" : "rank 0 failed: the disk is full");
  });
}

}  // namespace
}  // namespace wick::test
