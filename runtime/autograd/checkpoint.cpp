// Activation checkpointing. A function saves its tensors in the same order each time, so the nth that the second run
// saves is the nth that the first one left out.
#include "runtime/autograd/checkpoint.h"

#include <utility>

#include "runtime/autograd/graph.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/draw_log.h"
#include "runtime/fail.h"
#include "wick/autograd.h"
#include "wick/modes.h"

namespace wick {
namespace {

// One call of checkpoint(). It lives as long as any of its saved tensors.
struct Region : std::enable_shared_from_this<Region> {
  std::function<Tensor(const Tensor&)> function;
  Saved input;
  std::vector<uint64_t> draws;
  DType autocast = autocast_dtype().value_or(kFloat32);
  bool winograd = is_winograd_enabled();
  std::vector<std::weak_ptr<Deferred>> saved;
  uint64_t first_parameters = 0;  // `parameters` after the first run
  uint64_t first_node = 0;        // the sequence number of the first node that it made
  uint64_t parameters = 0;        // a hash of the older leaves that the present run has used
  bool finished = false;          // with its first run
  size_t replayed = 0;            // how many of `saved` the second run has passed
  Region* outer = nullptr;        // the one around its present run
  std::vector<std::shared_ptr<const void>> settings;
  size_t settings_read = 0;  // by the second run
};

// Makes a region the thread's innermost one.
class Inside {
 public:
  explicit Inside(Region& region)
      : outer_(std::exchange(current, &region)), was_again_(std::exchange(again, again || region.finished)) {
    region.outer = outer_;
  }
  ~Inside() {
    current = outer_;
    again = was_again_;
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  static inline thread_local Region* current = nullptr;
  static inline thread_local bool again = false;  // whether it or one around it is in its second run

 private:
  Region* outer_;
  bool was_again_;
};

thread_local bool blocks_wanted = false;

[[noreturn]] void fail_to_repeat() {
  fail("checkpoint", "the function did not do the same when backward ran it again");
}

}  // namespace

CheckpointedBlocks::CheckpointedBlocks(bool enabled) : before_(std::exchange(blocks_wanted, enabled)) {}

CheckpointedBlocks::~CheckpointedBlocks() { blocks_wanted = before_; }

bool checkpoints_blocks() { return blocks_wanted && Inside::current == nullptr && is_grad_enabled(); }

bool is_recomputing() { return Inside::again; }

std::shared_ptr<const void> as_in_first_run(std::shared_ptr<const void> now) {
  Region* again = Inside::current;
  while (again != nullptr && !again->finished) again = again->outer;
  if (again != nullptr) {
    if (again->settings_read == again->settings.size()) fail_to_repeat();
    now = again->settings[again->settings_read++];
  }
  for (Region* first = Inside::current; first != again; first = first->outer) first->settings.push_back(now);
  return now;
}

struct Deferred {
  std::shared_ptr<Region> region;
  TensorData values;  // without a storage until they have been computed again
  std::weak_ptr<Storage>
      watched;  // that of the first run, which lives on if it is a parameter's, and then the second's
  uint64_t version = 0;

  bool was_changed() const {
    const std::shared_ptr<Storage> storage = watched.lock();
    return storage && storage->version != version;
  }
};

std::shared_ptr<Deferred> defer(const TensorData& values) {
  Region* region = Inside::current;
  if (region == nullptr) return nullptr;
  if (!region->finished) {
    auto deferred = std::make_shared<Deferred>(
        Deferred{region->shared_from_this(), values, values.storage, values.storage->version});
    deferred->values.storage = nullptr;
    region->saved.push_back(deferred);
    return deferred;
  }
  if (region->replayed == region->saved.size()) fail_to_repeat();
  if (const std::shared_ptr<Deferred> deferred = region->saved[region->replayed++].lock()) {
    if (values.layout.sizes != deferred->values.layout.sizes || values.dtype != deferred->values.dtype)
      fail_to_repeat();
    if (!deferred->was_changed()) *deferred = {deferred->region, values, values.storage, values.storage->version};
  }
  return nullptr;
}

void note_parameters(const Node& node) {
  Region* region = Inside::current;
  if (region == nullptr) return;
  if (region->first_node == 0) region->first_node = node.sequence;
  for (const Node::Input& input : node.inputs) {
    const Node* leaf = input.edge.node.get();
    if (leaf != nullptr && leaf->is_leaf && leaf->sequence < region->first_node) {
      region->parameters = region->parameters * 0x100000001b3U + leaf->sequence;
    }
  }
}

const TensorData* recover(Deferred& deferred) {
  if (!deferred.values.storage && !deferred.was_changed()) {
    Region& region = *deferred.region;
    if (!region.finished) fail("checkpoint", "the function cannot run a backward pass itself");
    const Tensor input = *region.input;
    const AutoGradMode recording(true);
    const AutocastGuard autocast(region.autocast);
    const WinogradGuard winograd(region.winograd);
    DrawLog random(region.draws, true);
    const Inside inside(region);
    region.replayed = region.settings_read = region.parameters = 0;
    try {
      region.function(input);
      if (region.replayed != region.saved.size() || region.parameters != region.first_parameters) fail_to_repeat();
      if (random.repeated != region.draws.size()) fail_to_repeat();
    } catch (...) {
      // Another backward pass must not find what this run left.
      for (const std::weak_ptr<Deferred>& one : region.saved) {
        if (const std::shared_ptr<Deferred> alive = one.lock()) alive->values.storage = nullptr;
      }
      throw;
    }
  }
  return deferred.was_changed() ? nullptr : &deferred.values;
}

Tensor autograd::checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input) {
  if (!function || !input.defined()) fail("checkpoint", "it needs a function and an input");
  if (!is_grad_enabled()) return function(input);
  const auto region = std::make_shared<Region>();
  region->function = std::move(function);
  region->input = Saved(input);
  const Inside inside(*region);
  DrawLog random(region->draws, false);
  Tensor result = region->function(input);
  region->finished = true;
  region->first_parameters = region->parameters;
  return result;
}

}  // namespace wick
