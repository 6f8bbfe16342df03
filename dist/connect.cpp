// Starts a process group. No other file names Gloo or NCCL, so a program that starts none does not link them.
#include "dist/group_state.h"

namespace wick::dist {
namespace {

constexpr const char* kWhere = "ProcessGroup";
constexpr int kLargestWorld = 1 << 16;

const GroupOptions& checked(const GroupOptions& options) {
  if (options.world_size < 1 || options.world_size > kLargestWorld)
    fail(kWhere, "the world size must be from 1 to ", kLargestWorld, ", not ", options.world_size);
  if (options.rank < 0 || options.rank >= options.world_size)
    fail(kWhere, "a job of ", options.world_size, " has no rank ", options.rank);
  if (options.master_port < 1 || options.master_port > UINT16_MAX)
    fail(kWhere, "the master's port must be from 1 to 65535, not ", options.master_port);
  if (!(options.timeout_seconds > 0 && options.timeout_seconds <= 1e6))
    fail(kWhere, "the timeout cannot be ", options.timeout_seconds, " seconds");
  check_available(options.device);
  if (options.device.is_cuda() && !is_nccl_available())
    fail(kWhere, "GPUs need NCCL, but libnccl.so.2 could not be opened");
  if (options.device.is_cpu() && !is_gloo_available())
    fail(kWhere, "CPUs need Gloo, but this wick was built without WICK_GLOO");
  return options;
}

}  // namespace

bool is_available() { return is_gloo_available() || is_nccl_available(); }

ProcessGroup::ProcessGroup(const GroupOptions& options)
    : state_(std::make_shared<State>(checked(options), options.device.is_cuda() ? connect_nccl : connect_gloo)) {}

}  // namespace wick::dist
