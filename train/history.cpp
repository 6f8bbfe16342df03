// Stores a run's history as tensors, which keeps every bit of its numbers.
#include "train/history.h"

#include "optim/state.h"

namespace wick::train {
namespace {

constexpr std::pair<const char*, int64_t History::*> kCounts[] = {
    {"history.step", &History::step},
    {"history.skipped_steps", &History::skipped_steps},
    {"history.evaluated_step", &History::evaluated_step},
    {"history.best_step", &History::best_step},
    {"history.epoch_terms", &History::epoch_terms},
};
constexpr std::pair<const char*, double History::*> kReals[] = {
    {"history.best_score", &History::best_score},
    {"history.first_loss", &History::first_loss},
    {"history.epoch_loss_sum", &History::epoch_loss_sum},
    {"history.lr", &History::lr},
};

}  // namespace

void History::add_to(NamedTensors& state) const {
  for (const auto& [name, field] : kCounts) state[name] = optim::count_entry(this->*field);
  for (const auto& [name, field] : kReals) state[name] = optim::real_entry(this->*field);
}

History History::read(const NamedTensors& state) {
  History history;
  for (const auto& [name, field] : kCounts) history.*field = optim::read_count("resume", state, name);
  for (const auto& [name, field] : kReals) history.*field = optim::read_real("resume", state, name);
  return history;
}

}  // namespace wick::train
