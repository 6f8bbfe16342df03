// Thins out the figures of a run as it grows, and stores them as two tables.
#include "train/curves.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/buffer.h"
#include "optim/state.h"
#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::train {
namespace {

constexpr const char* kStretches = "history.steps";
constexpr const char* kEvaluations = "history.evaluations";

template <class Row>
constexpr int64_t kColumns = sizeof(Row) / sizeof(double);

template <class Row>
Tensor as_table(std::vector<Row>& rows) {
  const Shape shape = {std::ssize(rows), kColumns<Row>};
  return rows.empty() ? empty(shape, kFloat64) : from_blob(rows.data(), shape, kFloat64);
}

template <class Row>
std::vector<Row> rows_of(const NamedTensors& state, const char* name) {
  const Tensor& table = optim::find_entry("resume", state, name);
  if (table.dim() != 2 || table.size(1) != kColumns<Row> || table.dtype() != kFloat64) {
    fail("resume", "'", name, "' must be float64 [rows, ", kColumns<Row>, "], but is ", table.dtype(), " ",
         table.sizes());
  }
  std::vector<Row> rows(table.size(0));
  if (!rows.empty()) std::memcpy(rows.data(), table.to_vector<double>().data(), table.nbytes());
  return rows;
}

// Adds to the last stretch, unless that ends at a multiple of `length`.
void extend(std::vector<Curves::Stretch>& stretches, Curves::Stretch more, double length) {
  if (!stretches.empty() && std::fmod(stretches.back().last_step, length) != 0) {
    more.loss_sum += stretches.back().loss_sum;
    more.count += stretches.back().count;
    stretches.pop_back();
  }
  stretches.push_back(more);
}

}  // namespace

void Curves::add_step(const Stretch& step) {
  const auto shortest = static_cast<uint64_t>(kernels::ceil_div(static_cast<int64_t>(step.last_step), kMaxStretches));
  const auto length = static_cast<double>(std::bit_ceil(shortest));
  extend(stretches_, step, length);
  if (std::ssize(stretches_) <= kMaxStretches) return;
  std::vector<Stretch> merged;
  for (const Stretch& stretch : stretches_) extend(merged, stretch, length);
  stretches_ = std::move(merged);
}

void Curves::add_evaluation(int64_t step, double score) {
  std::erase_if(evaluations_, [&](const Evaluation& earlier) { return earlier.step == static_cast<double>(step); });
  evaluations_.push_back({static_cast<double>(step), score});
}

void Curves::add_to(NamedTensors& state) {
  state[kStretches] = as_table(stretches_);
  state[kEvaluations] = as_table(evaluations_);
}

Curves Curves::read(const NamedTensors& state) {
  Curves curves;
  curves.stretches_ = rows_of<Stretch>(state, kStretches);
  curves.evaluations_ = rows_of<Evaluation>(state, kEvaluations);
  return curves;
}

}  // namespace wick::train
