// Reads and durably writes files. Every error names the path and the cause.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

#include "runtime/descriptor.h"

namespace wick {

// All the bytes of a file or a pipe. More than `max_bytes` is an error.
std::string read_file(const std::string& path, int64_t max_bytes = int64_t{1} << 30);

// The first `count` bytes of a regular file or all that it has, or nothing if it cannot be read.
std::string start_of_file(const std::string& path, int64_t count);

// A regular file, read in parts. Nothing is mapped, since a map shows whatever another program writes to the file, and
// kills the process if that shortens it. The file may be removed or replaced, but once it has been written to, each
// read is an error.
class InputFile {
 public:
  explicit InputFile(std::string path);

  int64_t size() const { return size_; }
  void read(int64_t offset, int64_t count, void* into) const;
  // Up to `count`, or to the end.
  std::string bytes(int64_t offset, int64_t count) const;

 private:
  std::string path_;
  Descriptor descriptor_;
  int64_t size_ = 0;
  timespec written_{};
};

// Writes a temporary file beside `path` and renames it in commit(), so that even after a crash `path` holds either the
// old bytes or all the new ones. Until then it has no name, where the file system allows, so that even a killed
// process leaves nothing. A link is followed, and a file that is replaced passes on its owner and its mode.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  // When it returns, the bytes and the name are on the disk.
  void commit();

 private:
  std::string path_;
  std::string target_;     // where the links end
  std::string temporary_;  // empty while it has no name
  int descriptor_ = -1;
};

// Writes a whole file through an AtomicFile.
void write_file(const std::string& path, std::string_view bytes);

// Gives an open file the mode of the one at `path`, if there is one, and its owner as far as that is allowed.
void copy_owner_and_mode(const std::string& path, int descriptor);

// Puts the names that were made, renamed or removed in a folder on the disk.
void sync_folder(const std::string& folder);

// Removes the temporary files that killed processes left in a folder. Nobody may be writing to it.
void remove_unfinished_files(const std::string& folder);

}  // namespace wick
