// Lists a folder of data in a fixed order, and says what each entry is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick::data {

struct Entry {
  enum class Kind : uint8_t {
    kFolder,
    kImage,             // a JPEG, PNG or WebP by its extension or, failing that, by its content
    kUnsupportedImage,  // in another format
    kHidden,            // what file managers, archivers and editors leave behind
    kOther,
  };

  std::string name;
  std::string path;
  Kind kind = Kind::kOther;
  int64_t bytes = 0;
  std::pair<uint64_t, uint64_t> identity;  // the device and the inode
};

// Sorted by the bytes of the names. Links are followed, and a broken one with an image's name is an error.
std::vector<Entry> list_folder(const std::string& folder);
// The entries of one kind.
std::vector<Entry> only(const std::vector<Entry>& entries, Entry::Kind kind);

// Changes ASCII letters alone, whatever the locale.
std::string lower_case(std::string_view text);

// Adds the note "folder: ignored 2 files `why`: "a", "b"", unless there are no names.
void note_ignored(std::vector<std::string>& notes, const std::string& folder, const std::vector<std::string>& names,
                  std::string_view noun, std::string_view why = "");

}  // namespace wick::data
