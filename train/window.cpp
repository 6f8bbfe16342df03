// Cuts a step's examples into batches, the ranks' parts of those, and pieces that fit in memory.
#include "train/window.h"

#include <algorithm>
#include <span>

#include "kernels/buffer.h"
#include "wick/profiler.h"

namespace wick::train {
namespace {

// One of `parts` runs whose lengths differ by at most 1.
std::vector<int64_t> part_of(std::span<const int64_t> examples, int64_t part, int64_t parts) {
  const auto border = [&](int64_t i) { return examples.begin() + kernels::ceil_div(std::ssize(examples) * i, parts); };
  return {border(part), border(part + 1)};
}

}  // namespace

Window::Window(Task& task, const std::vector<int64_t>& examples, int64_t batch_size, uint64_t key, const Team& team,
               int64_t fewest)
    : task_(&task), key_(key), examples_(std::ssize(examples)) {
  for (int64_t first = 0; first < examples_; first += batch_size) {
    const std::span batch = std::span(examples).subspan(first, std::min(batch_size, examples_ - first));
    const int64_t busy = std::clamp<int64_t>(std::ssize(batch) / fewest, 1, team.size());
    if (team.rank() < busy) own_.push_back(part_of(batch, team.rank(), busy));
  }
}

const std::vector<Batch>& Window::load(int64_t piece) {
  if (piece == loaded_piece_) return batches_;
  const ProfileSpan span("load");
  batches_.clear();
  loaded_piece_ = 0;
  std::vector<Batch> batches;
  for (const std::vector<int64_t>& own : own_) {
    const int64_t pieces = kernels::ceil_div(std::ssize(own), piece);
    for (int64_t i = 0; i < pieces; ++i) {
      for (std::vector<int64_t> rest = part_of(own, i, pieces); !rest.empty();) {
        const auto end = rest.begin() + std::clamp<int64_t>(task_->pass_size(rest), 1, std::ssize(rest));
        batches.push_back(task_->load({rest.begin(), end}, key_));
        rest.erase(rest.begin(), end);
      }
    }
  }
  loaded_piece_ = piece;
  return batches_ = std::move(batches);
}

}  // namespace wick::train
