// The rules of the CUDA programming guide. Machine code runs on the later GPUs of its own generation. PTX runs on any
// later GPU, but only with a driver that knows its version.
#include "tests/emulator/code.h"

#include <algorithm>
#include <sstream>

#include "tests/emulator/emulator.h"

namespace wick::emulator {

int code_for(int architecture) {
  int machine_code = 0;
  int ptx = 0;
  std::istringstream words(settings().compiled_for.empty() ? WICK_DEFAULT_ARCHITECTURES : settings().compiled_for);
  for (std::string word; words >> word;) {
    const int listed = std::stoi(word);
    if (listed > architecture) continue;
    if (!word.ends_with("-virtual") && listed / 10 == architecture / 10) machine_code = std::max(machine_code, listed);
    if (!word.ends_with("-real") && !settings().old_driver) ptx = std::max(ptx, listed);
  }
  return machine_code != 0 ? machine_code : ptx;
}

}  // namespace wick::emulator
