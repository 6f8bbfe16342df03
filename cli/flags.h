// Turns the command line into a command and its arguments.
#pragma once

#include <string>

#include "cli/commands.h"

namespace wick::cli {

struct Invocation {
  std::string name = "wick";  // as far as it was given, such as "wick train images"
  int (*command)(const Arguments&) = nullptr;
  bool trains = false;
  Arguments arguments;
};

// Fills in what it can, and throws a UsageError if that is not all. After --help or --version there is no command.
void parse(int argc, char** argv, Invocation& invocation);

}  // namespace wick::cli
