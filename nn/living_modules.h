// The addresses of all modules that exist. C++ cannot list an object's members, but those that are modules can be
// found among these, between the object's two ends.
#pragma once

#include <vector>

namespace wick::nn {

class Module;

void note_alive(Module* module);
void note_dead(Module* module);

namespace detail {
// The memory of the whole object that a module is.
struct Extent {
  const Module* module;
  const void* begin;
  const void* end;
};
}  // namespace detail

// The other modules that lie within any of these.
std::vector<Module*> modules_within(const std::vector<detail::Extent>& extents);

}  // namespace wick::nn
