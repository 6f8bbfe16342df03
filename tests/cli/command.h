// Runs the real wick command as a child process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/temp_dir.h"

namespace wick::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

// What the child finds around it.
struct Surroundings {
  std::string input{};           // its standard input
  int output = -1;               // a descriptor for its standard output, instead of a file
  int errors = -1;               // the same for its standard error
  int64_t file_size_limit = -1;  // makes larger files fail as on a full disk
};

struct Outcome {
  int status = 0;  // the exit code, or minus the signal
  std::string output;
  std::string errors;

  // The number that follows "name": in JSON output.
  double number(const std::string& name) const;
};

class Command {
 public:
  explicit Command(const Words& arguments, const Surroundings& surroundings = {});
  ~Command();
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  bool running() const;
  // Returns once standard error holds `part`, and fails if the child ends first.
  void await(const std::string& part) const;
  void send(int signal) const;
  Outcome wait();

 private:
  TempDir streams_;
  pid_t child_ = 0;
};

// Runs the command to its end.
Outcome run(const Words& arguments, const Surroundings& surroundings = {});

bool contains(const std::string& text, const std::string& part);

// Fails unless the command gave this exit code and said `part` on standard error.
void check_outcome(const Outcome& outcome, int status, const std::string& part = "",
                   const char* file = __builtin_FILE(), int line = __builtin_LINE());

// A file of six examples, and the arguments that train on it.
const std::string& words_file();
Words train_into(const std::string& out);

}  // namespace wick::test
