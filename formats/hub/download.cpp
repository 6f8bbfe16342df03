// Downloads into a part file of its own, and gives that the blob's name only once it has been verified. The lock only
// saves a second download, since on some network file systems it holds nobody back.
#include "formats/hub/download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "formats/hub/digest.h"
#include "formats/hub/retries.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::hub {
namespace {

namespace fs = std::filesystem;

// A part that has not grown for so long is taken to have no writer. If it has one after all, that one starts again.
constexpr std::chrono::seconds kAbandonedAfter(20);
constexpr int kMostStarts = 5;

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

  // The lock that Python takes, which ends with the process.
  void lock(const std::function<void()>& on_wait) const {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    on_wait();
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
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
bool has_checksum(const OpenFile& file, const std::string& etag) {
  if (etag.size() == 64) return digest("SHA256", "", file.path()) == etag;
  return digest("SHA1", concat("blob ", file.size(), '\0'), file.path()) == etag ||
         digest("SHA1", "", file.path()) == etag;
}

// What wick's downloads of a blob have written, whether they still run or not.
std::vector<fs::path> parts_of(const fs::path& blob) {
  const std::string etag = blob.filename();
  std::vector<fs::path> parts;
  std::error_code error;
  for (fs::directory_iterator it(blob.parent_path(), error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (name.starts_with(etag + ".wick-") || name == etag + ".incomplete") parts.push_back(it->path());
  }
  return parts;
}

// Starts a part as a copy of the longest one, whose writer may still be at work.
void resume_into(const std::string& path, const std::string& blob) {
  const std::vector<fs::path> parts = parts_of(blob);
  const auto is_shorter = [](const fs::path& a, const fs::path& b) {
    return hub::file_size(a.string()) < hub::file_size(b.string());
  };
  if (parts.empty()) return;
  std::error_code error;  // at worst the download starts from nothing
  if (!fs::copy_file(*std::max_element(parts.begin(), parts.end(), is_shorter), path, error)) return;
  const fs::file_time_type now = fs::last_write_time(path, error);  // by the file system's clock
  if (error) return;
  for (const fs::path& part : parts) {
    if (fs::last_write_time(part, error) < now - kAbandonedAfter) fs::remove(part, error);
  }
}

class Download {
 public:
  Download(const RemoteFile& file, const std::string& path, Connection& connection, const Options& options,
           const std::string& where)
      : file_(file), part_(path), connection_(connection), options_(options), where_(where) {}

  // False if another download has removed the part, and is not done yet.
  bool run(const std::string& blob) {
    report(0, false);
    try {
      if (fetch()) part_.move_to(blob);
    } catch (const Error&) {
      if (!is_complete(blob, file_)) throw;  // else another download has finished first
    }
    if (!is_complete(blob, file_)) return false;
    std::error_code ignored;
    for (const fs::path& part : parts_of(blob)) fs::remove(part, ignored);
    report(hub::file_size(blob).value_or(0), true);
    return true;
  }

 private:
  bool fetch() {
    Retries retries(options_, concat(where_, ": ", printable(file_.name)));
    for (int64_t furthest = 0;;) {
      // Pieces from separate requests are joined only if a checksum can vouch for the whole.
      if (!is_checksum(file_.etag) || part_.size() >= file_.size) part_.clear();
      const Response response = request();
      if (!hub::file_size(part_.path())) return false;
      const std::string problem = problem_with(response);
      if (problem.empty()) return true;
      if (part_.size() > furthest) retries.reset();
      furthest = std::max(furthest, part_.size());
      if (!retries.wait(problem, response)) give_up(problem);
    }
  }

  void report(int64_t bytes, bool done) const {
    if (options_.on_progress) options_.on_progress({file_.name, bytes, std::max<int64_t>(file_.size, 0), done});
  }

  [[noreturn]] void give_up(const std::string& problem) {
    if (part_.size() == 0 || !is_checksum(file_.etag)) unlink(part_.path().c_str());
    fail(where_, "cannot download ", printable(file_.name), " from ", connection_.host(), ": ", problem);
  }

  // Gives what went wrong, or nothing once the file is whole.
  std::string problem_with(const Response& response) {
    if (response.is_worth_retrying()) return connection_.describe(response);
    if (response.status == 416) return start_over(connection_.describe(response));
    if (!response.failure.empty() || response.status / 100 != 2) give_up(connection_.describe(response));
    if (part_.size() < file_.size) return concat("got only ", part_.size(), " of its ", file_.size, " bytes");
    if (is_checksum(file_.etag) && !has_checksum(part_, file_.etag)) {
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
  lock.lock([&] {
    if (options.on_note) options.on_note(concat(where, ": waiting for another download of ", printable(file.name)));
  });
  if (is_complete(blob, file)) return;
  for (int starts = 0; starts < kMostStarts; ++starts) {
    const std::string path = concat(blob, '.', unique_name(), ".incomplete");
    if (is_checksum(file.etag)) resume_into(path, blob);
    if (Download(file, path, connection, options, where).run(blob)) return;
  }
  fail(where, "cannot download ", printable(file.name), ": something keeps removing it from the cache");
}

}  // namespace wick::hub
