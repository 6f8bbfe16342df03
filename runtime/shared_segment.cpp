// Segments are anonymous files, or System V's. One of those is marked for removal as soon as it is made: Linux still
// lets others attach it, and frees it after the last. A name in /dev/shm would outlive a process that is killed.
#include "runtime/shared_segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "runtime/fail.h"
#include "runtime/signals.h"

namespace wick {
namespace {

constexpr const char* kWhere = "shared memory";
constexpr int64_t kHeadBytes = 4096;

[[noreturn]] void fail_to_make(int64_t bytes, int error) {
  const std::string message =
      concat(kWhere, ": cannot make a segment of ", bytes, " bytes: ", system_error_text(error));
  if (error == ENOMEM) throw OutOfMemory(message);
  throw Error(message + (error == EMFILE   ? "; the strategy \"file_system\" holds no descriptors"
                         : error == ENOSPC ? "; see sysctl kernel.shmmni"
                                           : ""));
}

}  // namespace

std::shared_ptr<SharedSegment> SharedSegment::make(int64_t bytes, bool named) {
  if (!named) {
    Descriptor file(memfd_create("wick", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    // With its pages taken and its size sealed, no access to it can end in SIGBUS.
    const SignalsBlocked uninterrupted;
    if (!file || fallocate(file.get(), 0, 0, kHeadBytes + bytes) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0)
      fail_to_make(bytes, errno);
    return open(std::move(file));
  }
  auto segment = std::make_shared<SharedSegment>();
  segment->name_.token = std::random_device()() + int64_t{1};
  const SignalsBlocked until_it_is_marked;
  const int id = shmget(IPC_PRIVATE, kHeadBytes + bytes, IPC_CREAT | S_IRUSR | S_IWUSR);
  const int error = id >= 0 && segment->attach(id) ? 0 : errno;
  if (id >= 0) shmctl(id, IPC_RMID, nullptr);
  if (segment->start_ == nullptr || error != 0) fail_to_make(bytes, error);
  std::memcpy(segment->start_, &segment->name_.token, sizeof(int64_t));
  return segment;
}

std::shared_ptr<SharedSegment> SharedSegment::open(Descriptor descriptor) {
  struct stat status {};
  const int seals = fcntl(descriptor.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(descriptor.get(), &status) != 0 ||
      status.st_size < kHeadBytes) {
    fail(kWhere, "the descriptor is not that of a shared tensor");
  }
  auto segment = std::make_shared<SharedSegment>();
  void* start = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
  if (start == MAP_FAILED) fail_to_make(status.st_size, errno);
  segment->start_ = static_cast<char*>(start);
  segment->mapped_bytes_ = status.st_size;
  segment->descriptor_ = std::move(descriptor);
  return segment;
}

std::shared_ptr<SharedSegment> SharedSegment::open(const Name& name) {
  auto segment = std::make_shared<SharedSegment>();
  if (name.id < 0 || name.id > INT32_MAX || name.token < 1 || !segment->attach(static_cast<int>(name.id)) ||
      segment->bytes() < 0 || std::memcmp(segment->start_, &name.token, sizeof name.token) != 0) {
    fail(kWhere, "no process of this user holds that tensor any more");
  }
  segment->name_.token = name.token;
  return segment;
}

bool SharedSegment::attach(int id) {
  void* start = shmat(id, nullptr, 0);
  if (start == MAP_FAILED) return false;
  start_ = static_cast<char*>(start);
  name_.id = id;
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0) return false;
  mapped_bytes_ = static_cast<int64_t>(status.shm_segsz);
  return true;
}

SharedSegment::~SharedSegment() {
  if (start_ != nullptr) descriptor_ ? munmap(start_, mapped_bytes_) : shmdt(start_);
}

void* SharedSegment::data() const { return start_ + kHeadBytes; }
int64_t SharedSegment::bytes() const { return mapped_bytes_ - kHeadBytes; }

}  // namespace wick
