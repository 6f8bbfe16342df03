// File access through POSIX calls, each of them checked.
#include "runtime/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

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

// A file or folder that is open for reading.
class OpenFile {
 public:
  OpenFile(const std::string& path, int flags) : descriptor_(open(system_path(path), O_RDONLY | O_CLOEXEC | flags)) {
    if (descriptor_ < 0) fail_to("open", path);
    if (fstat(descriptor_, &status_) != 0) {
      const int cause = errno;
      close(descriptor_);
      fail_to("open", path, cause);
    }
  }
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int descriptor() const { return descriptor_; }
  const struct stat& status() const { return status_; }

 private:
  int descriptor_;
  struct stat status_ {};
};

}  // namespace

std::string read_file(const std::string& path, int64_t max_bytes) {
  const OpenFile file(path, 0);
  const auto check_size = [&](int64_t size) {
    if (size > max_bytes) fail(printable(path), "the file is larger than the limit of ", max_bytes, " bytes");
  };
  // The stated size is only a hint: a pipe has none.
  const int64_t expected = S_ISREG(file.status().st_mode) ? file.status().st_size : 0;
  check_size(expected);
  std::string bytes;
  bytes.reserve(expected);
  for (char block[16384];;) {
    const ssize_t count = read(file.descriptor(), block, sizeof block);
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path);
    check_size(static_cast<int64_t>(bytes.size()) + count);
    bytes.append(block, count);
  }
}

MappedFile::MappedFile(const std::string& path) {
  const OpenFile file(path, O_NONBLOCK);  // or a named pipe would wait for a writer before it could be refused
  if (S_ISDIR(file.status().st_mode)) fail_to("read", path, EISDIR);
  if (!S_ISREG(file.status().st_mode)) fail(printable(path), "cannot map: not a regular file");
  size_ = file.status().st_size;
  if (size_ == 0) return;
  // Without NORESERVE, a writable map that is larger than the memory is refused.
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.descriptor(), 0);
  if (memory == MAP_FAILED) fail_to("map", path);  // NOLINT(performance-no-int-to-ptr)
  data_ = static_cast<char*>(memory);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

void MappedFile::release(int64_t offset, int64_t bytes) const noexcept {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t begin = (offset + page - 1) / page * page;
  const int64_t end = (offset + bytes) / page * page;
  if (begin < end) madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat old {};
  const bool replaces = stat(system_path(path_), &old) == 0;
  if (path_.empty()) fail_to("write", path_, ENOENT);
  if (replaces && S_ISDIR(old.st_mode)) fail_to("write", path_, EISDIR);
  if (replaces && !S_ISREG(old.st_mode)) fail(printable(path_), "cannot write: not a regular file");
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;  // a private file stays private
  static std::atomic<uint64_t> count = 0;
  do {
    temporary_ = concat(folder_of(path_), kTemporaryPrefix, getpid(), '-', count++);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_to("write", path_);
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
  const int sync_error = fsync(descriptor) == 0 ? 0 : errno;
  const int close_error = close(descriptor) == 0 ? 0 : errno;
  if (sync_error != 0 || close_error != 0) fail_to("write", path_, sync_error != 0 ? sync_error : close_error);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail_to("replace", path_);
  temporary_.clear();
  sync_folder(folder_of(path_));
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void sync_folder(const std::string& folder) {
  const OpenFile file(folder, O_DIRECTORY);
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (fsync(file.descriptor()) != 0 && errno != EINVAL) fail_to("sync", folder);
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
