// Checks the learning-rate schedules and LambdaLR.
#include <cmath>

#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/optim.h"

namespace wick::test {
namespace {

Tensor first_eight(const optim::Schedule& schedule) {
  std::vector<double> factors(8);
  for (size_t step = 0; step < factors.size(); ++step) factors[step] = schedule(static_cast<int64_t>(step));
  return tensor(factors);
}

TEST_CASE("a step schedule falls after each so many steps") {
  const optim::Schedule halving = optim::step_schedule(2, 0.5);
  CHECK(std::vector{halving(0), halving(1), halving(2), halving(5)} == std::vector{1.0, 1.0, 0.5, 0.25});
}

TEST_CASE("a plateau lowers the rate to its floor, and goes on from a saved state") {
  optim::RMSprop optimizer({ones(1)}, {.lr = 8});
  const optim::PlateauOptions options{.factor = 0.5, .patience = 1, .min_lr = {3}};
  NamedTensors state = optim::ReduceLROnPlateau(optimizer, options).state_dict();
  for (const auto& [metric, rate] : {std::pair{5, 8}, {5, 8}, {6, 4}, {4, 4}, {4, 4}, {4, 3}}) {
    optim::ReduceLROnPlateau plateau(optimizer, options);
    plateau.load_state_dict(state);
    plateau.step(metric);
    CHECK(optimizer.option("lr") == rate);
    state = plateau.state_dict();
  }
}

TEST_CASE("schedules warm up from zero, and then follow their curve") {
  check_close(first_eight(optim::constant_schedule(2)), tensor({0, 0.5, 1, 1, 1, 1, 1, 1}));
  check_close(first_eight(optim::constant_schedule()), ones(8));
  check_close(first_eight(optim::linear_schedule(2, 6)), tensor({0, 0.5, 1, 0.75, 0.5, 0.25, 0, 0}));
  check_close(first_eight(optim::linear_schedule(0, 1)), tensor({1, 0, 0, 0, 0, 0, 0, 0}));
  check_close(first_eight(optim::cosine_schedule(2, 5)), tensor({0, 0.5, 1, 0.75, 0.25, 0, 0, 0}));
  const optim::Schedule paper = optim::inverse_sqrt_schedule(4000);
  CHECK(paper(0) == 0);
  CHECK(paper(1000) == 0.25);
  CHECK(paper(4000) == 1);
  CHECK(paper(16000) == 0.5);
  CHECK(optim::inverse_sqrt_schedule(0)(0) == 1);
  check_throws([] { optim::linear_schedule(5, 4); }, "a warm-up of 5 steps does not fit in 4");
  check_throws([] { optim::constant_schedule(-1); }, "must not be negative");
}

TEST_CASE("LambdaLR scales each group's own rate, and resumes") {
  optim::SGD optimizer({zeros(1)}, {.lr = 1});
  optimizer.add_param_group({zeros(1)}, {.lr = 8});
  optim::LambdaLR schedule(optimizer, optim::linear_schedule(2, 6));
  CHECK(optimizer.option("lr", 1) == 0);
  for (int step = 0; step < 3; ++step) schedule.step();
  CHECK(schedule.get_last_lr() == std::vector{0.75, 6.0});

  optim::SGD other({zeros(1)});
  check_throws([&] { optim::LambdaLR(other, optim::constant_schedule()).load_state_dict(schedule.state_dict()); },
               "rates for 2 groups, but the optimizer has 1");
  other.add_param_group({zeros(1)}, {});
  optim::LambdaLR resumed(other, optim::linear_schedule(2, 6));
  resumed.load_state_dict(schedule.state_dict());
  CHECK(other.option("lr", 1) == 6);
  resumed.step();
  CHECK(resumed.get_last_lr() == std::vector{0.5, 4.0});
}

TEST_CASE("a schedule on a loaded optimizer starts from the first rate, not the decayed one") {
  optim::SGD first({zeros(1)}, {.lr = 0.1});
  optim::LambdaLR earlier(first, optim::linear_schedule(0, 10));
  for (int step = 0; step < 8; ++step) earlier.step();

  optim::SGD second({zeros(1)}, {.lr = 7});
  second.load_state_dict(first.state_dict());
  optim::LambdaLR schedule(second, optim::linear_schedule(0, 10));
  for (int step = 0; step < 8; ++step) schedule.step();
  CHECK(second.option("lr") == doctest::Approx(0.02));
}

TEST_CASE("a second schedule starts from the first rate too, until that is set anew") {
  optim::SGD optimizer({zeros(1)}, {.lr = 4});
  const optim::LambdaLR warming(optimizer, optim::constant_schedule(5));
  REQUIRE(optimizer.option("lr") == 0);
  CHECK(optim::LambdaLR(optimizer, optim::constant_schedule()).get_last_lr() == std::vector{4.0});
  optimizer.set_option("initial_lr", 2);
  CHECK(optim::LambdaLR(optimizer, optim::constant_schedule()).get_last_lr() == std::vector{2.0});
}

TEST_CASE("a schedule's state gives the first rates to an optimizer whose own state has none") {
  optim::SGD optimizer({zeros(1)}, {.lr = 7});
  optim::LambdaLR schedule(optimizer, optim::linear_schedule(0, 4));
  optimizer.load_state_dict(optim::SGD({zeros(1)}, {.lr = 1}).state_dict());
  schedule.load_state_dict({{"last_epoch", tensor(3)}, {"base_lrs", tensor({4.0})}});
  CHECK(optimizer.option("lr") == 1);
  CHECK(optimizer.state_dict().at("param_groups.0.initial_lr").item<double>() == 4);
}

TEST_CASE("a schedule's state that is refused changes no group") {
  optim::SGD optimizer({zeros(1)}, {.lr = 1});
  optimizer.add_param_group({zeros(1)}, {.lr = 8});
  optim::LambdaLR schedule(optimizer, optim::constant_schedule());
  const NamedTensors state{{"last_epoch", tensor(3)}, {"base_lrs", tensor({2.0, -1.0})}};
  check_throws([&] { schedule.load_state_dict(state); }, "not negative");
  CHECK(schedule.get_last_lr() == std::vector{1.0, 8.0});
}

}  // namespace
}  // namespace wick::test
