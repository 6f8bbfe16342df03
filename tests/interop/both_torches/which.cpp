// Says which library it was built on.
#include <c10/core/Device.h>
#include <torch/version.h>

#include <iostream>

int main() {
#ifdef WICK_TORCH
  std::cout << "wick ";
#else
  std::cout << "LibTorch " << TORCH_VERSION << ' ';
#endif
  std::cout << c10::Device("cpu") << '\n';
}
