// Says which <torch/torch.h> a target finds. It is compiled for two targets that link plain wick.
#if __has_include(<torch/torch.h>)
#include <torch/torch.h>
#else
#define TORCH_VERSION "none"
#endif

namespace wick::test {

const char* NEIGHBOUR() { return TORCH_VERSION; }

}  // namespace wick::test
