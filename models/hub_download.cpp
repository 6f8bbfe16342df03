// Downloads into ETAG.incomplete under a lock, and gives that the blob's name only once it has been verified.
#include "models/hub_download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "models/hub_digest.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::hub {
namespace {

// Attempts in a row that get no further than those before.
constexpr int kMostFailures = 3;
constexpr std::chrono::milliseconds kPause(100);

// A file that is open for writing at its end.
class OpenFile {
 public:
  explicit OpenFile(std::string path) : path_(std::move(path)) {
    make_parents(path_);
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    check(descriptor_ >= 0);
    size_ = lseek(descriptor_, 0, SEEK_END);
  }
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  // The lock that Python takes, which ends with the process. False if the file system has none.
  bool lock(const std::function<void()>& on_wait) const {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) return false;
    on_wait();
    while (flock(descriptor_, LOCK_EX) != 0) {
      if (errno != EINTR) return false;
    }
    return true;
  }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      check(count > 0);
      size_ += count;
      bytes.remove_prefix(count);
    }
  }

  void clear() {
    check(ftruncate(descriptor_, 0) == 0);
    size_ = 0;
  }

  void move_to(const std::string& path) const {
    check(fsync(descriptor_) == 0 && rename(path_.c_str(), path.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    fail(printable(path_), "cannot write: ", cause);
  }

  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

bool is_checksum(const std::string& etag) { return is_hex(etag, 64) || is_hex(etag, 40); }

// Large files are named by their SHA-256, and small ones by git's SHA-1 or, on some mirrors, by the plain one.
bool has_checksum(const std::string& path, const std::string& etag) {
  const MappedFile file(path);
  const std::string_view bytes(file.data(), file.size());
  if (etag.size() == 64) return sha256(bytes) == etag;
  return sha1(concat("blob ", bytes.size(), '\0'), bytes) == etag || sha1(bytes) == etag;
}

class Download {
 public:
  Download(const RemoteFile& file, const std::string& path, Connection& connection, const Options& options,
           const std::string& where)
      : file_(file), part_(path), connection_(connection), options_(options), where_(where) {}

  void run(const std::string& blob) {
    report(0, false);
    for (int failures = 0;;) {
      // Pieces from separate requests are joined only if a checksum can vouch for the whole.
      if (!is_checksum(file_.etag) || part_.size() >= file_.size) part_.clear();
      const std::string problem = attempt();
      if (problem.empty()) break;
      failures = part_.size() > furthest_ ? 0 : failures + 1;
      furthest_ = std::max(furthest_, part_.size());
      if (failures == kMostFailures) give_up(problem);
      std::this_thread::sleep_for(kPause * failures);
    }
    part_.move_to(blob);
    report(part_.size(), true);
  }

 private:
  void report(int64_t bytes, bool done) const {
    if (options_.on_progress) options_.on_progress({file_.name, bytes, std::max<int64_t>(file_.size, 0), done});
  }

  [[noreturn]] void give_up(const std::string& problem) {
    if (part_.size() == 0 || !is_checksum(file_.etag)) unlink(part_.path().c_str());
    fail(where_, "cannot download ", printable(file_.name), " from ", connection_.host(), ": ", problem);
  }

  // Gives what went wrong, or nothing once the file is whole.
  std::string attempt() {
    const Response response = request();
    if (!response.failure.empty() || response.status >= 500 || response.status == 429) {
      return connection_.describe(response);
    }
    if (response.status == 416) return start_over(connection_.describe(response));
    if (response.status / 100 != 2) give_up(connection_.describe(response));
    if (part_.size() < file_.size) return concat("got only ", part_.size(), " of its ", file_.size, " bytes");
    if (is_checksum(file_.etag) && !has_checksum(part_.path(), file_.etag)) {
      return start_over("what arrived does not have the checksum that was announced");
    }
    return {};
  }

  std::string start_over(std::string problem) {
    part_.clear();
    return problem;
  }

  Response request() {
    bool first = true;
    const Connection::Receiver receive = [&](const Response& response, std::string_view bytes) {
      if (std::exchange(first, false) && response.status != 206) part_.clear();  // the server ignores ranges
      if (file_.size >= 0 && part_.size() + std::ssize(bytes) > file_.size) {
        give_up(start_over(concat("it is longer than the ", file_.size, " bytes that were announced")));
      }
      part_.append(bytes);
      report(part_.size(), false);
    };
    Response response{.redirect = file_.url};
    for (int hops = 0; !response.redirect.empty(); ++hops) {
      if (hops > kMostRedirects) give_up("too many redirects");
      response = connection_.get(response.redirect, part_.size(), receive);
    }
    return response;
  }

  const RemoteFile& file_;
  OpenFile part_;
  Connection& connection_;
  const Options& options_;
  const std::string& where_;
  int64_t furthest_ = 0;
};

}  // namespace

bool is_complete(const std::string& path, const RemoteFile& file) {
  const std::optional<int64_t> size = file_size(path);
  return size && (file.size < 0 || *size == file.size);
}

void download(const RemoteFile& file, const Cache& cache, Connection& connection, const Options& options,
              const std::string& where) {
  const std::string blob = cache.blob(file.etag);
  if (is_complete(blob, file)) return;
  const OpenFile lock(cache.lock(file.etag));
  const bool locked = lock.lock([&] {
    if (options.on_note) options.on_note(concat(where, ": waiting for another download of ", printable(file.name)));
  });
  if (is_complete(blob, file)) return;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const std::string path = locked ? blob + ".incomplete" : concat(blob, '.', getpid(), '-', now, ".incomplete");
  Download(file, path, connection, options, where).run(blob);
}

}  // namespace wick::hub
