// Reads, maps and durably writes files. Every error names the path and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wick {

// All the bytes of a file or a pipe. More than `max_bytes` is an error.
std::string read_file(const std::string& path, int64_t max_bytes = int64_t{1} << 30);

// A private map of a whole file: it may be written to, and the file does not change.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  // Aligned to a page. Null for an empty file.
  char* data() const { return data_; }
  int64_t size() const { return size_; }
  // Gives the pages that lie wholly inside a range back to the system. Changes to them are lost.
  void release(int64_t offset, int64_t bytes) const noexcept;

 private:
  char* data_ = nullptr;
  int64_t size_ = 0;
};

// Writes a temporary file beside `path` and renames it in commit(), so that even after a crash `path` holds either the
// old bytes or all the new ones. Without a commit the temporary file is removed.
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
  std::string temporary_;
  int descriptor_ = -1;
};

// Writes a whole file through an AtomicFile.
void write_file(const std::string& path, std::string_view bytes);

// Puts the names that were made, renamed or removed in a folder on the disk.
void sync_folder(const std::string& folder);

// Removes the temporary files that killed processes left in a folder. Nobody may be writing to it.
void remove_unfinished_files(const std::string& folder);

}  // namespace wick
