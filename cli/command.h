// A command and its flags, which the file that runs it declares.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace wick::cli {

using Text = const std::string&;
using Run = std::function<int(const Arguments&)>;  // prints a result, and gives the exit code

inline constexpr int64_t kLargestCount = 1'000'000'000;

// How often a flag is given. A name without dashes stands for words that follow no flag.
enum class Occurs : uint8_t {
  kAtMostOnce,  // a repeat overrides the earlier one, so that a command can be changed by adding to it
  kOnce,
  kAnyTimes,
  kInARow,  // with one value or more
};

class Command {
 public:
  explicit Command(CLI::App& app, Run run = {}) : app_(app), run_(std::move(run)) {}

  // Without `run`, it only holds further commands.
  Command& add_command(Text name, Text help, Run run = {});
  // `take` throws an Error for a wrong value.
  void add(Text name, Text value_name, Text help, std::function<void(Text)> take, Occurs occurs = Occurs::kAtMostOnce);
  void add_path(Text name, Text value_name, Text help, std::string& path);
  void add_optional_path(Text name, Text value_name, Text help, std::string& path);
  void add_count(Text name, Text help, std::optional<int64_t>& count);
  void add_list(Text name, Text value_name, Text help, std::vector<std::string>& list);
  void add_switch(Text name, Text help, const std::function<void()>& take);
  void add_switch(Text name, Text help, bool& on);
  // Ends its --help.
  void footer(Text text);

  // The innermost command that was named.
  const Command& chosen() const;
  const CLI::App& app() const { return app_; }
  const Run& run() const { return run_; }

 private:
  CLI::App& app_;
  Run run_;
  std::list<Command> commands_;
};

struct Invocation {
  std::string name = "wick";  // as far as it was given, such as "wick train images"
  Run command;
  bool trains = false;
  Arguments arguments;
};

// Fills in what it can, and throws a UsageError if that is not all. After --help or --version there is no command.
void parse(int argc, char** argv, Invocation& invocation);

}  // namespace wick::cli
