// Which of a program's compiled forms the driver picks for a GPU.
#pragma once

namespace wick::emulator {

// The architecture that the form was compiled for, or 0 if none can run.
int code_for(int architecture);

}  // namespace wick::emulator
