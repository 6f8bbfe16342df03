// Stands in for nccl.cpp in a build without CUDA.
#include "dist/transport.h"

namespace wick::dist {

bool is_nccl_available() { return false; }
std::unique_ptr<Transport> connect_nccl(const GroupOptions& /*options*/, RollCall& /*roll*/) { return nullptr; }

}  // namespace wick::dist
