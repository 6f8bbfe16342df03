// Learns what fits by trying: no estimate could know the memory that a task's own model and batches take.
#include "train/budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/buffer.h"
#include "optim/state.h"
#include "runtime/allocator.h"
#include "runtime/fail.h"
#include "wick/nn/normalization.h"

namespace wick::train {
namespace {

// Down to this many examples, halving costs less time than running the forward pass twice.
constexpr int64_t kSmallestEfficientPiece = 8;
constexpr double kMebibyte = 1 << 20;

bool has_batch_norm(nn::Module& model) {
  const auto modules = model.named_modules();
  return std::any_of(modules.begin(), modules.end(),
                     [](const auto& entry) { return dynamic_cast<const nn::BatchNorm*>(entry.second) != nullptr; });
}

std::string mebibytes(int64_t bytes) {
  return concat(std::ceil(10 * static_cast<double>(bytes) / kMebibyte) / 10, " MiB");
}

}  // namespace

Budget::Budget(Task& task, nn::Module& model, int64_t batch_size, Device device, Team team)
    : task_(task),
      team_(std::move(team)),
      device_(device),
      limit_(team_.highest(memory_limit(device))),
      has_batch_norm_(has_batch_norm(model)),
      whole_(std::max(kernels::ceil_div(batch_size, int64_t{team_.size()}), std::min(batch_size, 2 * fewest() - 1))),
      piece_(whole_) {}

void Budget::attempt(const std::function<void()>& work, const std::function<int64_t()>& undo) {
  if (!is_set()) return work();
  int64_t needed = 0;
  const auto fits = [&] {
    try {
      work();
      return true;
    } catch (const Shortage& shortage) {
      needed = shortage.needed + undo();
      return false;
    }
  };
  do {
    if (fits()) return;
  } while (take_measure());

  // The run ends here. Smaller batches are tried only so that the error can name one that would do.
  const int64_t needed_whole = needed;
  while (piece_ > 1) {
    piece_ = kernels::ceil_div(piece_, int64_t{2});
    if (fits()) give_up(needed_whole, piece_);
  }
  give_up(needed_whole, 0);
}

bool Budget::take_measure() {
  const bool splits = !has_batch_norm_ && piece_ > 1;
  const std::string economy = splits && piece_ > kSmallestEfficientPiece ? "" : task_.economize();
  if (!economy.empty()) {
    economies_ += concat(economies_.empty() ? "" : ", and ", economy);
  } else if (splits) {
    piece_ = kernels::ceil_div(piece_, int64_t{2});
  } else {
    return false;
  }
  ++taken_;
  return true;
}

void Budget::take_measures(int64_t count) {
  while (taken_ < count) {
    if (!take_measure()) return;
  }
}

void Budget::agree() {
  if (is_set()) take_measures(team_.highest(taken_));
}

std::string Budget::measures() const {
  if (has_batch_norm_ || piece_ == whole_) return economies_;
  return concat(piece_ == 1 ? "the examples of a batch run one at a time"
                            : concat("a batch runs in pieces of up to ", piece(), " examples"),
                economies_.empty() ? "" : ", and ", economies_);
}

std::string Budget::news() {
  return std::exchange(told_, taken_) == taken_ ? "" : "to fit in the memory limit, " + measures();
}

void Budget::give_up(int64_t needed, int64_t fitting_piece) const {
  const int64_t limit = memory_limit(device_);
  const std::string taken = measures();
  std::string text = concat("fit: out of memory: a step needs at least ", mebibytes(needed),
                            taken.empty() ? "" : " even when ", taken);
  text += limit != 0 && needed > limit ? concat("; the limit is ", mebibytes(limit)) : "; the system refused";
  if (has_batch_norm_ && fitting_piece != 0) {
    text += concat(". Batch norm needs each batch whole, so allow more memory or lower the batch size to ",
                   fitting_piece * team_.size());
  }
  throw OutOfMemory(text);
}

void Budget::add_to(NamedTensors& state) const {
  if (taken_ == 0) return;
  state["budget.limit"] = optim::real_entry(static_cast<double>(limit_));
  state["budget.measures"] = optim::count_entry(taken_);
}

void Budget::restore(const NamedTensors& state) {
  if (!state.contains("budget.limit")) return;
  if (optim::read_real("resume", state, "budget.limit") != static_cast<double>(limit_)) return;
  take_measures(optim::read_count("resume", state, "budget.measures"));
}

}  // namespace wick::train
