// No system call renames two files at once, and a folder that may hold other files cannot be swapped whole. So for a
// moment each name is a link through one more link, and turning that one is the step that counts:
//
//   NAME -> .wick-saving/now/NAME        .wick-saving/now -> old, and then -> new
#include "runtime/folder_update.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "runtime/descriptor.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr const char* kLock = ".wick-lock";
constexpr const char* kWork = ".wick-saving";
constexpr const char* kOld = ".wick-saving/old";
constexpr const char* kNew = ".wick-saving/new";
constexpr const char* kNow = ".wick-saving/now";

// Waits for the folder's other writers. Where the file system has no locks, it does not.
class WriterLock {
 public:
  explicit WriterLock(const fs::path& folder) : path_(folder / kLock) {
    for (struct stat held{}, named{};;) {
      file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
      if (!file_) fail(printable(folder.native()), "cannot write: ", system_error_text());
      if (flock(file_.get(), LOCK_EX) != 0) {
        if (errno == EINTR) continue;
        return;
      }
      // The writer before has removed the file that it held.
      if (fstat(file_.get(), &held) != 0 || (stat(path_.c_str(), &named) == 0 && named.st_ino == held.st_ino)) return;
    }
  }
  ~WriterLock() {
    unlink(path_.c_str());
    flock(file_.get(), LOCK_UN);  // a child that was forked meanwhile would hold it on
  }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;

 private:
  fs::path path_;
  Descriptor file_;
};

bool is_there(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

// Those in subfolders too.
Names files_under(const fs::path& folder) {
  Names names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_directory()) names.push_back(entry.path().lexically_relative(folder));
  }
  return names;
}

bool same_bytes(const fs::path& first, const fs::path& second) {
  constexpr int64_t kBlock = 1 << 16;
  if (!fs::is_regular_file(first) || fs::file_size(first) != fs::file_size(second)) return false;
  const InputFile a(first);
  const InputFile b(second);
  for (int64_t offset = 0; offset < a.size(); offset += kBlock) {
    if (a.bytes(offset, kBlock) != b.bytes(offset, kBlock)) return false;
  }
  return true;
}

bool leads_through_now(const fs::path& path) {
  std::error_code no_link;
  return fs::read_symlink(path, no_link).native().find(kNow) != std::string::npos;
}

void point(const fs::path& folder, const fs::path& link, const fs::path& target) {
  const fs::path temporary = folder / kWork / "link";
  fs::create_symlink(target, temporary);
  fs::rename(temporary, folder / link);
}

// Turns each link into the file that it shows, which no reader can tell, and removes the rest.
void settle(const fs::path& folder) {
  if (!is_there(folder / kWork)) return;
  if (is_there(folder / kNow)) {
    for (const char* side : {kNew, kOld}) {
      for (const std::string& name : fs::exists(folder / side) ? files_under(folder / side) : Names()) {
        if (!leads_through_now(folder / name)) continue;
        if (is_there(folder / kNow / name)) {
          fs::rename(folder / kNow / name, folder / name);
        } else {
          fs::remove(folder / name);
        }
      }
    }
    sync_folder(folder);
  }
  fs::remove_all(folder / kWork);
}

// Says whether the file system has the links for it. If not, each name still shows its old file.
bool switch_at_once(const fs::path& folder, const Names& names) {
  try {
    fs::create_directory(folder / kOld, folder);
    for (const std::string& name : names) {
      const fs::path path = folder / name;
      fs::create_directories((folder / kOld / name).parent_path());
      if (fs::is_symlink(path)) {
        fs::create_symlink(fs::absolute(path.parent_path() / fs::read_symlink(path)), folder / kOld / name);
      } else if (is_there(path)) {
        fs::create_hard_link(path, folder / kOld / name);
      }
    }
    point(folder, kNow, "old");
    for (const char* part : {kOld, kNew, kWork}) sync_folder(folder / part);
    for (const std::string& name : names)
      point(folder, name, (fs::path(kNow) / name).lexically_relative(fs::path(name).parent_path()));
    sync_folder(folder);
    point(folder, kNow, "new");
  } catch (const fs::filesystem_error&) {
    return false;
  }
  sync_folder(folder / kWork);
  return true;
}

void write_and_switch(const fs::path& folder, const FolderWriter& write, const FolderUpdateOptions& options) {
  const fs::path staging = folder / kNew;
  // Nobody else may look in until the files have their modes.
  if (mkdir((folder / kWork).c_str(), 0700) != 0)
    fail(printable(folder.native()), "cannot write: ", system_error_text());
  fs::create_directory(staging, folder);
  write(staging);

  Names names = files_under(staging);
  std::erase_if(names, [&](const std::string& name) { return same_bytes(folder / name, staging / name); });
  for (const std::string& name : options.obsolete) {
    if (!is_there(staging / name) && is_there(folder / name)) names.push_back(name);
  }
  for (const std::string& name : names) {
    if (options.check && fs::exists(folder / name)) options.check(name, staging);
    if (fs::is_directory(folder / name)) fail(printable((folder / name).native()), "cannot write: it is a folder");
  }
  for (const std::string& name : names) {
    fs::create_directories((folder / name).parent_path());
    if (!fs::is_regular_file(fs::symlink_status(staging / name))) continue;
    const Descriptor file(open((staging / name).c_str(), O_RDONLY | O_CLOEXEC));
    copy_owner_and_mode(folder / name, file.get());
    if (fsync(file.get()) != 0) fail(printable((folder / name).native()), "cannot write: ", system_error_text());
  }
  std::error_code has_no_modes;
  fs::permissions(folder / kWork, fs::status(folder).permissions(), has_no_modes);

  if (names.size() > 1 && switch_at_once(folder, names)) return;
  for (const std::string& name : names) {
    if (is_there(staging / name)) {
      fs::rename(staging / name, folder / name);
    } else {
      fs::remove(folder / name);
    }
  }
  sync_folder(folder);
}

}  // namespace

void update_folder(const std::string& folder, const FolderWriter& write, const FolderUpdateOptions& options) {
  if (folder.ends_with(kNew)) return write(folder);  // it is part of a larger update
  try {
    const WriterLock lock(folder);
    settle(folder);
    try {
      write_and_switch(folder, write, options);
    } catch (...) {
      settle(folder);
      throw;
    }
    settle(folder);
  } catch (const fs::filesystem_error& error) {
    fail(printable(error.path1().empty() ? folder : error.path1().native()), "cannot write: ", error.code().message());
  }
}

bool is_placeholder(const std::string& path) {
  std::error_code missing;
  return leads_through_now(path) && !fs::exists(path, missing);
}

}  // namespace wick
