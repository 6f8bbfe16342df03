// Replacing several files of a folder in one step.
#include "runtime/folder_update.h"

#include "tests/support/every_moment.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;

// What a reader finds under each name, with "-" for nothing.
std::string contents_of(const TempDir& folder) {
  std::string all;
  for (const char* name : {"changed", "linked", "added", "removed", "sub/inner", "other"}) {
    all += (fs::exists(folder.path(name)) ? read_file(folder.path(name)) : "-") + ' ';
  }
  return all;
}

TEST_CASE("files that change, come and go do so in one step, and the next writer tidies up after a kill") {
  const TempDir folder;
  for (const char* name : {"changed", "removed", "other"}) folder.write(name, "old");
  fs::create_symlink("other", folder.path("linked"));
  const auto write = [](const std::string& staging) {
    fs::create_directory(staging + "/sub");
    for (const char* name : {"/changed", "/linked", "/added", "/sub/inner"}) write_file(staging + name, "new");
  };
  const auto look = [](const TempDir& left) {
    const std::string found = contents_of(left);
    CHECK_MESSAGE((found == "old old - old - old " || found == "new new new - new old "), found);
    CHECK(is_placeholder(left.path("added")) == (fs::is_symlink(left.path("added")) && found.starts_with("old")));
    update_folder(left.path(), [](const std::string&) {});
    CHECK(contents_of(left) == found);
    for (const std::string& name : left.names()) {
      CHECK_MESSAGE((!name.starts_with('.') && (name == "linked" || !fs::is_symlink(left.path(name)))), name);
    }
  };
  const auto work = [&] { update_folder(folder.path(), write, {.obsolete = {"removed", "changed", "absent"}}); };
  at_every_moment(folder.path(), work, look);
}

TEST_CASE("an update that fails changes nothing") {
  const TempDir folder;
  folder.write("a", "old");
  fs::create_directory(folder.path("b"));
  const auto write = [](const std::string& staging) {
    for (const char* name : {"/a", "/b"}) write_file(staging + name, "new");
  };
  check_throws([&] { update_folder(folder.path(), write); }, folder.path("b") + ": cannot write: it is a folder");
  CHECK(folder.names() == std::vector<std::string>{"a", "b"});
  CHECK(read_file(folder.path("a")) == "old");
}

}  // namespace
}  // namespace wick::test
