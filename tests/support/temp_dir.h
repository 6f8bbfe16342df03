// A folder for one test's files, removed with all it holds when the test ends.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/file.h"
#include "wick/error.h"

namespace wick::test {

class TempDir {
 public:
  TempDir() : path_((std::filesystem::temp_directory_path() / "wick-test-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) throw Error("TempDir: cannot make " + path_);
  }
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  // The path of `name` inside the folder.
  std::string path(const std::string& name) const { return path_ + "/" + name; }

  // Writes a file and gives its path.
  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(path(name), bytes);
    return path(name);
  }

  // The names of what the folder holds, sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) names.push_back(entry.path().filename());
    std::sort(names.begin(), names.end());
    return names;
  }

 private:
  std::string path_;
};

}  // namespace wick::test
