// Replaces several files of a folder in one step, and leaves its other files alone.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace wick {

// Writes files into the folder that it is given.
using FolderWriter = std::function<void(const std::string& folder)>;

// What update_folder() does besides writing.
struct FolderUpdateOptions {
  std::vector<std::string> obsolete{};  // names that go in the same step, unless they were written
  // Sees each name whose file is about to be replaced or removed, and where the new files wait. It may throw.
  std::function<void(const std::string& name, const std::string& staging)> check{};
};

// Has `write` fill an empty staging folder, whose files then take their places in `folder`. After an error or a kill
// at any moment, any program finds all the old files there or all the new ones. Only on a file system with no links do
// they move one by one. A file keeps the mode of the one that it replaces, and a link is replaced, not followed.
// Writers of one folder take turns, and each tidies up after one that was killed.
void update_folder(const std::string& folder, const FolderWriter& write, const FolderUpdateOptions& options = {});

// Whether this is the link that a killed update has left for a file that is not in the folder.
bool is_placeholder(const std::string& path);

}  // namespace wick
