// A strict double of the calls that wick makes to NCCL, written from its header. Ranks are processes, which hand each
// other their bytes in files. A collective is queued on its stream, and so runs late.
#include <fcntl.h>
#include <nccl.h>
#include <sys/file.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <set>
#include <thread>

#include "runtime/descriptor.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "tests/emulator/devices.h"

struct ncclComm {
  std::string folder;
  int rank;
  int size;
  int device;
  wick::Descriptor presence{};  // a file that this rank keeps locked
  int64_t calls = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;
};

namespace wick::emulator {
namespace {

using Parts = std::vector<std::string>;

Descriptor open_presence(const ncclComm& group, int rank) {
  return Descriptor(open(concat(group.folder, "/here ", rank).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600));
}

// Each rank's bytes, or none if one does not come. They must all make the same call.
Parts exchange(ncclComm& group, const std::string& call, const std::string& own) {
  const auto path = [&, number = group.calls++](int rank) {
    return concat(group.folder, "/", number, " ", call, " ", rank);
  };
  write_file(path(group.rank), own);
  Parts parts;
  for (int tries = 0; std::ssize(parts) < group.size; ++tries) {
    const std::string next = path(static_cast<int>(parts.size()));
    const bool is_lost =
        group.calls > 1 && flock(open_presence(group, static_cast<int>(parts.size())).get(), LOCK_SH | LOCK_NB) == 0;
    if (tries == 60'000 || (is_lost && !std::filesystem::exists(next))) return group.error = ncclRemoteError, Parts();
    std::filesystem::exists(next) ? parts.push_back(read_file(next))
                                  : std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return parts;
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
  const auto work = [=, combine = std::move(combine)] {
    const Parts parts = exchange(*group, concat(call, " ", from_bytes), {static_cast<const char*>(from), from_bytes});
    if (!parts.empty()) combine(parts).copy(static_cast<char*>(to), to_bytes);
  };
  return enqueue(stream, work) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace
}  // namespace wick::emulator

using namespace wick::emulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NCCL's names are not in our style
const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "the double refuses";
}
const char* ncclGetLastError(ncclComm_t /*group*/) { return ""; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t group, ncclResult_t* error) { return *error = group->error, ncclSuccess; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::strcpy(id->internal, "/tmp/wick-nccl-XXXXXX");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
  return mkdtemp(id->internal) != nullptr ? ncclSuccess : ncclSystemError;
}

// Two ranks of one host cannot share a GPU.
ncclResult_t ncclCommInitRank(ncclComm_t* made, int size, ncclUniqueId id, int rank) {
  if (current_device() < 0 || rank < 0 || rank >= size || !std::filesystem::exists(id.internal))
    return ncclInvalidArgument;
  std::unique_ptr<ncclComm> group(new ncclComm{id.internal, rank, size, current_device()});
  group->presence = open_presence(*group, rank);
  flock(group->presence.get(), LOCK_EX);
  const char* host = std::getenv("NCCL_HOSTID");
  const Parts places = exchange(*group, "init", wick::concat(host != nullptr ? host : "", " ", group->device));
  if (std::ssize(std::set(places.begin(), places.end())) != size) return ncclInvalidUsage;
  *made = group.release();
  return ncclSuccess;
}

// The last rank to go removes the files.
ncclResult_t ncclCommAbort(ncclComm_t group) {
  const std::unique_ptr<ncclComm> owned(group);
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
