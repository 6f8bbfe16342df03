// A strict double of the calls that wick makes to NCCL, written from its header. Ranks are processes, which hand each
// other their bytes in files. A collective is queued on its stream, and so runs late. Like NCCL, it never gives
// up on a rank that is only silent.
#include <fcntl.h>
#include <nccl.h>
#include <sys/file.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <set>
#include <thread>
#include <utility>

#include "runtime/descriptor.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "tests/emulator/devices.h"
#include "tests/emulator/emulator.h"

struct ncclComm {
  std::string folder;
  int rank;
  int size;
  int device;
  bool blocks;
  wick::Descriptor presence{};  // a file that this rank keeps locked
  int64_t exchanges = 0;
  bool connected = false;
  std::function<ncclResult_t()> pending{};  // tries to finish the call that is in progress
  // Queued work shares it, and ends once it is set.
  std::shared_ptr<std::atomic<ncclResult_t>> error = std::make_shared<std::atomic<ncclResult_t>>(ncclSuccess);
};

namespace wick::emulator {
namespace {

using Parts = std::vector<std::string>;

Descriptor open_presence(const std::string& folder, int rank) {
  return Descriptor(open(concat(folder, "/here ", rank).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600));
}

// One passing of each rank's bytes to all. They must all make the same call.
class Exchange {
 public:
  Exchange(ncclComm& group, Stall stage, const std::string& call)
      : folder_(group.folder),
        name_(concat(group.exchanges++, " ", call)),
        rank_(group.rank),
        size_(group.size),
        stalls_(settings().nccl_stall == stage) {}

  void post(const std::string& bytes) const {
    if (!stalls_) write_file(path(rank_), bytes);
  }
  bool is_complete() const {
    return all_ranks([&](int rank) { return std::filesystem::exists(path(rank)); });
  }
  // Whether each rank has posted or is still there to do so.
  bool can_complete() const {
    return all_ranks([&](int rank) {
      return flock(open_presence(folder_, rank).get(), LOCK_SH | LOCK_NB) != 0 || std::filesystem::exists(path(rank));
    });
  }
  Parts parts() const {
    Parts all(size_);
    for (int rank = 0; rank < size_; ++rank) all[rank] = read_file(path(rank));
    return all;
  }

 private:
  std::string path(int rank) const { return concat(folder_, "/", name_, " ", rank); }
  bool all_ranks(const std::function<bool(int)>& test) const {
    int rank = 0;
    while (rank < size_ && test(rank)) ++rank;
    return rank == size_;
  }

  std::string folder_;
  std::string name_;
  int rank_;
  int size_;
  bool stalls_;
};

ncclResult_t state_of(ncclComm& group) {
  if (!group.pending) return *group.error;
  const ncclResult_t result = group.pending();
  if (result == ncclInProgress) return result;
  group.pending = nullptr;
  if (result != ncclSuccess) *group.error = result;
  return result;
}

// Calls finish() once all ranks have come. A communicator that does not block leaves that to a later poll.
ncclResult_t meet(ncclComm& group, const Exchange& exchange, const std::string& bytes,
                  const std::function<ncclResult_t()>& finish) {
  exchange.post(bytes);
  group.pending = [=, polls = 0]() mutable {
    return ++polls > 1 && exchange.is_complete() ? finish() : ncclInProgress;
  };
  while (group.blocks && state_of(group) == ncclInProgress) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return group.blocks ? group.error->load() : ncclInProgress;
}

// Calls visit(T()), for the types that the double has.
template <class Visit>
void with_type(ncclDataType_t type, const Visit& visit) {
  if (type == ncclFloat32) visit(float{});
  if (type == ncclFloat64) visit(double{});
  if (type == ncclInt64) visit(int64_t{});
  if (type == ncclInt32) visit(int32_t{});
  if (type == ncclInt8) visit(int8_t{});
  if (type == ncclUint8) visit(uint8_t{});
}

size_t size_of(ncclDataType_t type) {
  size_t size = 0;
  with_type(type, [&](auto value) { size = sizeof value; });
  return size;
}

std::string reduced(Parts parts, ncclDataType_t type, ncclRedOp_t op) {
  with_type(type, [&]<class T>(T /*type*/) {
    for (size_t rank = 1; rank < parts.size(); ++rank) {
      for (size_t at = 0; at < parts[0].size(); at += sizeof(T)) {
        T a;
        T b;
        std::memcpy(&a, &parts[0][at], sizeof a);
        std::memcpy(&b, &parts[rank][at], sizeof b);
        a = static_cast<T>(op == ncclSum    ? a + b
                           : op == ncclProd ? a * b
                           : op == ncclMax  ? std::max(a, b)
                                            : std::min(a, b));
        std::memcpy(&parts[0][at], &a, sizeof a);
      }
    }
  });
  return parts[0];
}

ncclResult_t queue(ncclComm* group, cudaStream_t stream, const std::string& call, const void* from, size_t from_bytes,
                   void* to, size_t to_bytes, std::function<std::string(const Parts&)> combine) {
  if (current_device() != group->device || from_bytes == 0 || !is_on_device(from, from_bytes) ||
      !is_on_device(to, to_bytes))
    return ncclInvalidArgument;
  if (group->pending || *group->error != ncclSuccess) return ncclInvalidUsage;
  const auto launch = [=, combine = std::move(combine), error = group->error] {
    const Exchange exchange(*group, Stall::kKernel, concat(call, " ", from_bytes));
    const auto send = [=] {
      if (*error == ncclSuccess) exchange.post({static_cast<const char*>(from), from_bytes});
    };
    const auto has_ended = [=] {
      if (*error == ncclSuccess && !exchange.can_complete()) *error = ncclRemoteError;
      return *error != ncclSuccess || exchange.is_complete();
    };
    const auto receive = [=] {
      if (*error == ncclSuccess) combine(exchange.parts()).copy(static_cast<char*>(to), to_bytes);
    };
    const bool queued = enqueue(stream, send) == cudaSuccess && enqueue(stream, receive, has_ended) == cudaSuccess;
    return queued ? ncclSuccess : ncclUnhandledCudaError;
  };
  if (std::exchange(group->connected, true)) return launch();
  // The first collective connects the ranks, on the host, before anything is queued.
  return meet(*group, Exchange(*group, Stall::kConnection, "connect"), "", launch);
}

}  // namespace
}  // namespace wick::emulator

using namespace wick::emulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NCCL's names are not in our style
const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "the double refuses";
}
const char* ncclGetLastError(ncclComm_t /*group*/) { return ""; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t group, ncclResult_t* error) {
  return *error = state_of(*group), ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::strcpy(id->internal, "/tmp/wick-nccl-XXXXXX");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
  return mkdtemp(id->internal) != nullptr ? ncclSuccess : ncclSystemError;
}

// Two ranks of one host cannot share a GPU.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
  if (current_device() < 0 || rank < 0 || rank >= size || !std::filesystem::exists(id.internal))
    return ncclInvalidArgument;
  if (!has_room(settings().library_bytes)) return ncclUnhandledCudaError;
  ncclComm& group = *(*made = new ncclComm{id.internal, rank, size, current_device(), config->blocking != 0});
  group.presence = open_presence(group.folder, rank);
  flock(group.presence.get(), LOCK_EX);
  const char* host = std::getenv("NCCL_HOSTID");
  const Exchange exchange(group, Stall::kInit, "init");
  return meet(group, exchange, wick::concat(host != nullptr ? host : "", " ", group.device), [=] {
    const Parts places = exchange.parts();
    return std::ssize(std::set(places.begin(), places.end())) == size ? ncclSuccess : ncclInvalidUsage;
  });
}

// The last rank to go removes the files.
ncclResult_t ncclCommAbort(ncclComm_t group) {
  const std::unique_ptr<ncclComm> owned(group);
  *group->error = ncclRemoteError;
  const auto note = [&](int rank) { return wick::concat(group->folder, "/gone ", rank); };
  std::error_code ignored;
  std::filesystem::create_directory(note(group->rank), ignored);
  for (int rank = 0; rank < group->size; ++rank) {
    if (!std::filesystem::exists(note(rank), ignored)) return ncclSuccess;
  }
  std::filesystem::remove_all(group->folder, ignored);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t group, cudaStream_t stream) {
  const size_t bytes = count * size_of(type);
  return queue(group, stream, "all_reduce", from, bytes, to, bytes,
               [=](const Parts& parts) { return reduced(parts, type, op); });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t group,
                           cudaStream_t stream) {
  const size_t bytes = count * size_of(type);
  return queue(group, stream, wick::concat("broadcast ", root), from, bytes, to, bytes,
               [=](const Parts& parts) { return parts.at(root); });
}

// `count` is what each rank sends.
ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t group,
                           cudaStream_t stream) {
  const size_t bytes = count * size_of(type);
  return queue(group, stream, "all_gather", from, bytes, to, bytes * group->size, [](const Parts& parts) {
    std::string all;
    for (const std::string& part : parts) all += part;
    return all;
  });
}

// `count` is what each rank receives.
ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t group, cudaStream_t stream) {
  const size_t bytes = count * size_of(type);
  return queue(group, stream, "reduce_scatter", from, bytes * group->size, to, bytes,
               [=](const Parts& parts) { return reduced(parts, type, op).substr(bytes * group->rank, bytes); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
