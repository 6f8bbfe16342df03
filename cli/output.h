// Writes results to stdout and messages to stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/format.h"

namespace wick::cli {

// Whoever read stdout has stopped, as `head` does. That is no failure, and there is nothing more to do.
struct ReaderGone {};

// Writes to stdout, and throws unless all of it got there.
void print(std::string_view text);

// These write to stderr and never throw: a lost message must not end a run.
void print_status(std::string_view text);
void print_note(std::string_view message);
void print_error(std::string_view message);

// For a rank of a job. From now on errors name it, and unless it is rank 0 nothing else is printed.
void print_as_rank(int rank);
// A note that any rank prints.
void print_own_note(std::string_view message);

// A user's text as it may go to stdout: unchanged, unless it could steer a terminal or break a row.
std::string as_text(const std::string& text);

// Running text. A file or a pipe gets it as it is, and a terminal with its controls escaped, but for line ends and
// tabs.
std::string as_lines(const std::string& text);

inline std::string rate(double per_second) { return fixed(per_second, per_second < 100 ? 1 : 0); }
// "4:05" or "1:04:05".
std::string duration(double seconds);
std::string mebibytes(int64_t bytes);

}  // namespace wick::cli
