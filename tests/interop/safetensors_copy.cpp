// Loads a safetensors file and saves what it understood: each tensor, its transpose and its values in float64.
#include <cstdio>

#include "wick/safetensors.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: safetensors-copy FROM TO\n", stderr);
    return 2;
  }
  try {
    const auto [tensors, metadata] = wick::safetensors::load(argv[1]);
    wick::NamedTensors copies = tensors;
    for (const auto& [name, values] : tensors) {
      copies[name + ".double"] = values.to(wick::kFloat64);
      if (values.dim() == 2) copies[name + ".t"] = values.t();
    }
    wick::safetensors::save(argv[2], copies, metadata);
  } catch (const wick::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
