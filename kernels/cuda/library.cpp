// Opens a shared library and looks up its functions.
#include "kernels/cuda/library.h"

#include <dlfcn.h>

namespace wick::kernels::cuda {

Library::Library(const std::string& file, const char* marker) {
  const bool linked = dlsym(RTLD_DEFAULT, marker) != nullptr;
  handle_ = linked ? RTLD_DEFAULT : dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  whole_ = linked || handle_ != nullptr;
}

void* Library::find(const char* name) {
  void* function = whole_ ? dlsym(handle_, name) : nullptr;
  whole_ = function != nullptr;
  return function;
}

}  // namespace wick::kernels::cuda
