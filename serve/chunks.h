// Checks the framing of a chunked body as it passes. cpp-httplib would buffer a size line of any length, and takes a
// chunk with a broken end for the end of the body, after which the rest would be read as a request.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>

namespace wick::serve {

class ChunkFraming {
 public:
  // Takes the next bytes of the body, and says whether it is well formed so far.
  bool accepts(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t count = std::clamp<size_t>(data_left_, 1, bytes.size());
      if (data_left_ > 0) {
        data_left_ -= count;
      } else {
        line_ += bytes.front();
        if (line_.size() > kLongestLine || (line_.back() == '\n' && !end_line())) return false;
      }
      bytes.remove_prefix(count);
    }
    return true;
  }

 private:
  static constexpr size_t kLongestLine = 1024;

  // Lines take turns: a size, perhaps with extensions, and the empty one after its data.
  bool end_line() {
    const std::string line = std::exchange(line_, {});
    wants_size_ = !wants_size_;
    if (wants_size_) return line == "\r\n";
    const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), data_left_, 16);
    return error == std::errc() && (*end == '\r' || *end == ';') && line.ends_with("\r\n");
  }

  size_t data_left_ = 0;
  bool wants_size_ = true;
  std::string line_;
};

}  // namespace wick::serve
