// The addresses of all modules that exist. C++ cannot list an object's members, but those that are modules can be
// found among these, between the object's two ends.
#pragma once

#include <vector>

namespace wick::nn {

class Module;

void note_alive(Module* module);
void note_dead(Module* module);

std::vector<Module*> modules_between(const void* begin, const void* end);

}  // namespace wick::nn
