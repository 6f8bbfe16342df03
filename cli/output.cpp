// Unbuffered writes whose failures are noticed, and the formats of numbers.
#include "cli/output.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::cli {
namespace {

int own_rank = -1;

// Gives 0 or the errno.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd ready{.fd = descriptor, .events = POLLOUT};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void print_message(std::string_view prefix, std::string_view message) {
  write_all(STDERR_FILENO, concat(prefix, printable_lines(message), "\n"));
}

}  // namespace

void print(std::string_view text) {
  if (own_rank > 0) return;
  const int error = write_all(STDOUT_FILENO, text);
  if (error == EPIPE) throw ReaderGone();
  if (error != 0) fail("standard output", "cannot write: ", std::generic_category().message(error));
}

void print_status(std::string_view text) {
  if (own_rank <= 0) write_all(STDERR_FILENO, text);
}

void print_own_note(std::string_view message) { print_message("note: ", message); }

void print_note(std::string_view message) {
  if (own_rank <= 0) print_own_note(message);
}

void print_error(std::string_view message) {
  print_message(own_rank < 0 ? "wick: error: " : concat("wick: error on rank ", own_rank, ": "), message);
}

void print_as_rank(int rank) { own_rank = rank; }

std::string as_text(const std::string& text) {
  // Direction marks and the like belong to the word, so a file or a pipe gets them as they are.
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  bool has_control = false;
  for (std::string_view rest = text; !rest.empty();) {
    const int code = take_code_point(rest);
    has_control |= code < 0x20 || (code >= 0x7F && code < 0xA0);
  }
  return terminal || has_control ? printable(text) : text;
}

std::string as_lines(const std::string& text) {
  if (isatty(STDOUT_FILENO) == 0) return text;
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    const char* start = rest.data();
    const int code = take_code_point(rest);
    const std::string_view character(start, rest.data());
    const bool is_control = (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0);
    shown += is_control ? printable(character) : std::string(character);
  }
  return shown;
}

std::string duration(double seconds) {
  const long long total = std::llround(std::min(seconds, 1e12));
  char text[48];
  if (total < 3600) {
    std::snprintf(text, sizeof text, "%lld:%02lld", total / 60, total % 60);
  } else {
    std::snprintf(text, sizeof text, "%lld:%02lld:%02lld", total / 3600, total / 60 % 60, total % 60);
  }
  return text;
}

std::string mebibytes(int64_t bytes) { return fixed(static_cast<double>(bytes) / (1 << 20), 1) + " MiB"; }

}  // namespace wick::cli
