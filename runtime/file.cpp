// File access through POSIX calls, each of them checked.
#include "runtime/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <memory>
#include <system_error>
#include <utility>

#include "runtime/cpu_context.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick {
namespace {

constexpr std::string_view kTemporaryPrefix = ".wick-unfinished-";
constexpr size_t kLargestTransfer = size_t{1} << 30;  // some systems refuse 2 GiB in one call

[[noreturn]] void fail_to(const char* action, const std::string& path, int cause = errno) {
  fail(path.empty() ? quote(path) : printable(path), "cannot ", action, ": ", std::generic_category().message(cause));
}

// The system would silently stop at a NUL and use another file.
const char* system_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail(printable(path), "a path cannot hold a NUL");
  return path.c_str();
}

// With its final slash.
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

Descriptor open_to_read(const std::string& path, int flags) {
  Descriptor file(open(system_path(path), O_RDONLY | O_CLOEXEC | flags));
  if (!file) fail_to("open", path);
  return file;
}

struct stat status_of(const Descriptor& file, const std::string& path) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail_to("read", path);
  return status;
}

// The file that a chain of links names, which need not exist. The chain must have an end.
std::string end_of_links(std::string path) {
  char target[PATH_MAX];
  for (ssize_t size = 0; (size = readlink(path.c_str(), target, sizeof target)) > 0;) {
    path = (target[0] == '/' ? "" : folder_of(path)) + std::string(target, size);
  }
  return path;
}

std::string temporary_beside(const std::string& path) {
  static std::atomic<uint64_t> count = 0;
  return concat(folder_of(path), kTemporaryPrefix, getpid(), '-', count++);
}

// Only through this can an ordinary user give a name to a file that has none.
std::string link_to(int descriptor) { return "/proc/self/fd/" + concat(descriptor); }

}  // namespace

std::string read_file(const std::string& path, int64_t max_bytes) {
  const Descriptor file = open_to_read(path, 0);
  const struct stat status = status_of(file, path);
  const auto check_size = [&](int64_t size) {
    if (size > max_bytes) fail(printable(path), "the file is larger than the limit of ", max_bytes, " bytes");
  };
  // The stated size is only a hint: a pipe has none.
  const int64_t expected = S_ISREG(status.st_mode) ? status.st_size : 0;
  check_size(expected);
  std::string bytes;
  bytes.reserve(expected);
  for (char block[16384];;) {
    const ssize_t count = read(file.get(), block, sizeof block);
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path);
    check_size(static_cast<int64_t>(bytes.size()) + count);
    bytes.append(block, count);
  }
}

std::string start_of_file(const std::string& path, int64_t count) {
  try {
    return InputFile(path).bytes(0, count);
  } catch (const Error&) {
    return {};
  }
}

// Without O_NONBLOCK, a named pipe would wait for a writer before it could be refused.
InputFile::InputFile(std::string path) : path_(std::move(path)), descriptor_(open_to_read(path_, O_NONBLOCK)) {
  const struct stat status = status_of(descriptor_, path_);
  if (S_ISDIR(status.st_mode)) fail_to("read", path_, EISDIR);
  if (!S_ISREG(status.st_mode)) fail(printable(path_), "cannot read: not a regular file");
  size_ = status.st_size;
  written_ = status.st_mtim;
}

void InputFile::read(int64_t offset, int64_t count, void* into) const {
  // Copying from the page cache into new pages is work for the CPU, so the threads share it.
  constexpr int64_t kPiece = 1 << 17;
  std::atomic<int64_t> done = 0;
  std::atomic<int> error = 0;
  CpuContext().parallel_ranges(count, kPiece, [&](int64_t at, int64_t end) {
    while (at < end && error == 0) {
      const ssize_t part = pread(descriptor_.get(), static_cast<char*>(into) + at, end - at, offset + at);
      if (part == 0) break;
      if (part < 0 && errno != EINTR) error = errno;
      at += std::max<ssize_t>(part, 0);
      done += std::max<ssize_t>(part, 0);
    }
  });
  if (error != 0) fail_to("read", path_, error);
  const struct stat now = status_of(descriptor_, path_);
  if (done < count || now.st_size != size_ || now.st_mtim.tv_sec != written_.tv_sec ||
      now.st_mtim.tv_nsec != written_.tv_nsec) {
    fail(printable(path_), "the file has changed since it was opened");
  }
}

std::string InputFile::bytes(int64_t offset, int64_t count) const {
  std::string part(std::clamp<int64_t>(size_ - offset, 0, count), '\0');
  read(offset, std::ssize(part), part.data());
  return part;
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat old {};
  const bool replaces = stat(system_path(path_), &old) == 0;
  if (!replaces && (errno != ENOENT || path_.empty())) fail_to("write", path_);
  if (replaces && S_ISDIR(old.st_mode)) fail_to("write", path_, EISDIR);
  if (replaces && !S_ISREG(old.st_mode)) fail(printable(path_), "cannot write: not a regular file");
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;  // a private file stays private
  target_ = end_of_links(path_);
  descriptor_ = open(folder_of(target_).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor_ >= 0 && access(link_to(descriptor_).c_str(), F_OK) != 0) close(std::exchange(descriptor_, -1));
  while (descriptor_ < 0) {
    temporary_ = temporary_beside(target_);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) fail_to("write", path_);
  }
  copy_owner_and_mode(path_, descriptor_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kLargestTransfer));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      const int cause = count < 0 ? errno : ENOSPC;
      close(std::exchange(descriptor_, -1));  // so that a commit of the part already written fails too
      fail_to("write", path_, cause);
    }
    bytes.remove_prefix(count);
  }
}

void AtomicFile::commit() {
  const int descriptor = std::exchange(descriptor_, -1);
  int error = fsync(descriptor) == 0 ? 0 : errno;
  while (error == 0 && temporary_.empty()) {
    temporary_ = temporary_beside(target_);
    if (linkat(AT_FDCWD, link_to(descriptor).c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0) break;
    error = errno == EEXIST ? 0 : errno;
    temporary_.clear();
  }
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error != 0) fail_to("write", path_, error);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to("replace", path_);
  temporary_.clear();
  sync_folder(folder_of(target_));
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

// These calls fail where the owner is not ours to give, and on file systems that have no modes.
void copy_owner_and_mode(const std::string& path, int descriptor) {
  struct stat old {};
  if (stat(path.c_str(), &old) != 0) return;
  fchmod(descriptor, old.st_mode & 0777);
  for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
    if (fchown(descriptor, owner, old.st_gid) == 0) return;
  }
}

void sync_folder(const std::string& folder) {
  const Descriptor file = open_to_read(folder, O_DIRECTORY);
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (fsync(file.get()) != 0 && errno != EINVAL) fail_to("sync", folder);
}

void remove_unfinished_files(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(system_path(folder)), closedir);
  if (!listing) fail_to("list", folder);
  while (const dirent* entry = readdir(listing.get())) {
    if (!std::string_view(entry->d_name).starts_with(kTemporaryPrefix)) continue;
    const std::string path = concat(folder, '/', entry->d_name);
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_to("remove", path);
  }
}

}  // namespace wick
