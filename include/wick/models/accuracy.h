// The result of scoring a model on examples whose answers are known.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick::models {

/// How many examples came out exactly right.
struct Accuracy {
  int64_t correct = 0;             ///< Those whose prediction equals the answer.
  int64_t examples = 0;            ///< All that were scored.
  std::vector<std::string> notes;  ///< What the user should be told, such as which tokens were read as UNK.

  /// From 0 to 1.
  double value() const { return static_cast<double>(correct) / static_cast<double>(examples); }
};

}  // namespace wick::models
