// When to record, and what to forget.
#include "onnx/plan/cache.h"

#include <algorithm>
#include <optional>

#include "runtime/cpu_context.h"
#include "wick/modes.h"
#include "wick/system.h"

namespace wick::onnx {
namespace {

constexpr size_t kMostEntries = 32;
// The latest plan stays in any case.
constexpr int64_t kMostFoldedBytes = 16 << 20;
// A plan that has served so many runs has paid for its recording.
constexpr int64_t kWorthwhileRuns = 4;
constexpr int64_t kLongestPause = 1024;

// What ops may choose their kernels by, beside their tensors.
struct Modes {
  std::optional<DType> autocast = autocast_dtype();
  bool winograd = is_winograd_enabled();
  kernels::Backend backend = preferred_backend();
  int threads = get_num_threads();

  bool operator==(const Modes&) const = default;
};

struct Form {
  Shape sizes;
  Shape strides;
  DType dtype;
};

}  // namespace

struct PlanCache::Entry {
  bool fits(const std::vector<Tensor>& tensors, const Modes& present) const {
    return modes == present && std::ranges::equal(inputs, tensors, [](const Form& form, const Tensor& tensor) {
             return form.sizes == tensor.sizes() && form.strides == tensor.strides() && form.dtype == tensor.dtype();
           });
  }

  Modes modes;
  std::vector<Form> inputs;
  std::shared_ptr<const Plan> plan;
  int64_t runs = 0;   // of the plan
  int64_t wait = 1;   // runs of the interpreter before the next recording, so shapes that come once are never recorded
  int64_t pause = 1;  // the next wait, which grows with each recording that was in vain
};

PlanCache::Turn PlanCache::begin(const std::vector<Tensor>& inputs) {
  const Modes modes;
  const std::lock_guard lock(mutex_);
  auto found = std::ranges::find_if(entries_, [&](const auto& entry) { return entry->fits(inputs, modes); });
  if (found == entries_.end()) {
    auto entry = std::make_shared<Entry>(Entry{.modes = modes});
    for (const Tensor& input : inputs) entry->inputs.push_back({input.sizes(), input.strides(), input.dtype()});
    if (entries_.size() == kMostEntries) entries_.pop_back();
    found = entries_.insert(entries_.end(), std::move(entry));
  }
  std::rotate(entries_.begin(), found, found + 1);

  Entry& entry = *entries_.front();
  Turn turn{entries_.front(), entry.plan};
  if (entry.plan == nullptr && entry.wait-- == 0) {
    turn.records = true;
    entry.wait = entry.pause;
  }
  if (!idle_.empty()) {
    turn.workspace = std::move(idle_.back());
    idle_.pop_back();
  }
  return turn;
}

void PlanCache::end(Turn& turn) {
  const std::lock_guard lock(mutex_);
  ++turn.entry->runs;
  idle_.push_back(std::move(turn.workspace));
}

void PlanCache::replace(const Turn& turn, std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  Entry& entry = *turn.entry;
  if (entry.plan != turn.plan) return;  // another thread was quicker
  if (plan == nullptr) {
    entry.wait = entry.pause = entry.runs >= kWorthwhileRuns ? 1 : std::min(4 * entry.pause, kLongestPause);
  }
  entry.plan = std::move(plan);
  entry.runs = 0;

  int64_t folded = entry.plan != nullptr ? entry.plan->folded_bytes : 0;
  for (const std::shared_ptr<Entry>& other : entries_) {
    if (other == turn.entry || other->plan == nullptr) continue;
    folded += other->plan->folded_bytes;
    if (folded <= kMostFoldedBytes) continue;
    other->plan = nullptr;
    other->wait = other->pause = std::min(4 * other->pause, kLongestPause);
  }
}

bool PlanCache::clear() {
  const std::lock_guard lock(mutex_);
  bool had_any = !idle_.empty();
  idle_.clear();
  for (const std::shared_ptr<Entry>& entry : entries_)
    had_any = std::exchange(entry->plan, nullptr) != nullptr || had_any;
  return had_any;
}

}  // namespace wick::onnx
