// Reading and atomically writing files, and quoting outside text in messages.
#include "runtime/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "runtime/quote.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using Names = std::vector<std::string>;

// Makes writes past `bytes` fail part of the way through, as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit previous_{};
};

TEST_CASE("a written file reads back and leaves nothing else") {
  const TempDir folder;
  const std::string bytes = std::string(100'000, '\0') + "end";
  CHECK(read_file(folder.write("a", bytes)) == bytes);
  CHECK(read_file(folder.write("a", "")).empty());
  CHECK(folder.names() == Names{"a"});
}

TEST_CASE("file errors name the path and the cause") {
  const TempDir folder;
  check_throws([&] { read_file(folder.path("none")); }, folder.path("none") + ": cannot open: No such file");
  check_throws([&] { read_file(folder.path()); }, "Is a directory");
  check_throws([&] { InputFile(folder.path()).size(); }, "Is a directory");
  check_throws([&] { write_file(folder.path(), "x"); }, "Is a directory");
  check_throws([&] { write_file(folder.path("none/a"), "x"); }, "none/a: cannot write: No such file");
  check_throws([&] { read_file(folder.write("a", "x") + '\0' + "b"); }, "a\\x00b: a path cannot hold a NUL");
  REQUIRE(mkfifo(folder.path("pipe").c_str(), 0600) == 0);
  check_throws([&] { InputFile(folder.path("pipe")).size(); }, "not a regular file");
  check_throws([&] { write_file(folder.path("pipe"), "x"); }, "not a regular file");
}

TEST_CASE("the size limit holds for files and for endless streams") {
  const TempDir folder;
  CHECK(read_file(folder.write("a", "12345"), 5) == "12345");
  check_throws([&] { read_file(folder.path("a"), 4); }, "limit of 4 bytes");
  check_throws([&] { read_file("/dev/zero", 100'000); }, "limit of 100000 bytes");
}

TEST_CASE("the old bytes stay until the commit") {
  const TempDir folder;
  const std::string path = folder.write("a", "old");
  {
    AtomicFile file(path);
    file.write("new");
    CHECK(read_file(path) == "old");
  }
  CHECK(folder.names() == Names{"a"});
  CHECK(read_file(path) == "old");
}

TEST_CASE("a write that runs out of room leaves the old file and nothing else") {
  const TempDir folder;
  const std::string path = folder.write("a", "old");
  {
    const FileSizeLimit limit(1 << 20);
    AtomicFile file(path);
    check_throws([&] { file.write(std::string(2 << 20, 'x')); }, path + ": cannot write: File too large");
    check_throws([&] { file.commit(); }, "cannot write");
  }
  CHECK(read_file(path) == "old");
  CHECK(folder.names() == Names{"a"});
}

TEST_CASE("what a killed writer left can be removed") {
  const TempDir folder;
  const std::string path = folder.write("a", "old");
  const pid_t child = fork();
  if (child == 0) {
    AtomicFile file(path);
    file.write("half");
    raise(SIGKILL);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
  const bool has_nameless_files = Descriptor(open(folder.path().c_str(), O_WRONLY | O_TMPFILE, 0600)).get() >= 0;
  CHECK(folder.names().size() == (has_nameless_files ? 1 : 2));
  folder.write(".wick-unfinished-1-0", "half");
  remove_unfinished_files(folder.path());
  CHECK(folder.names() == Names{"a"});
  CHECK(read_file(path) == "old");
}

TEST_CASE("replacing a private file keeps it private") {
  const TempDir folder;
  REQUIRE(chmod(folder.write("a", "old").c_str(), 0600) == 0);
  struct stat status {};
  REQUIRE(stat(folder.write("a", "new").c_str(), &status) == 0);
  CHECK((status.st_mode & 0777) == 0600);
}

TEST_CASE("replacing a shared file keeps it shared, whatever the umask") {
  const TempDir folder;
  REQUIRE(chmod(folder.write("a", "old").c_str(), 0666) == 0);
  const mode_t mask = umask(077);
  folder.write("a", "new");
  umask(mask);
  CHECK(std::filesystem::status(folder.path("a")).permissions() == std::filesystem::perms(0666));
}

TEST_CASE("writing to a link replaces the file that it points to") {
  const TempDir folder;
  const TempDir elsewhere;
  std::filesystem::create_symlink(elsewhere.write("real", "old"), folder.path("link"));
  folder.write("link", "new");
  CHECK(std::filesystem::is_symlink(folder.path("link")));
  CHECK(read_file(elsewhere.path("real")) == "new");
}

TEST_CASE("an open file may be replaced, but one that is written to is an error that names it") {
  const TempDir folder;
  const std::string path = folder.write("a", "abc");
  const InputFile replaced(path);
  folder.write("a", "def");
  CHECK(replaced.bytes(1, 10) == "bc");

  for (const char* bytes : {"", "xyz", "longer"}) {
    folder.write("a", "def");
    std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::hours(1));
    const InputFile file(path);
    std::ofstream(path) << bytes;
    check_throws([&] { file.bytes(0, 3); }, path + ": the file has changed");
  }
}

TEST_CASE("quoted text cannot act on a terminal") {
  CHECK(quote("größe 語 😀") == "\"größe 語 😀\"");
  CHECK(printable("a\x1b[2J\n\t\xc2\x9b") == "a\\x1b[2J\\n\\t\\u009b");
  CHECK(printable("\xff \xc0\x80 \xed\xa0\x80 \xe2\x82") == "\\xff \\xc0\\x80 \\xed\\xa0\\x80 \\xe2\\x82");
  CHECK(quote(std::string(119, 'a') + "ééé") == '"' + std::string(119, 'a') + "é...\"");
}

}  // namespace
}  // namespace wick::test
