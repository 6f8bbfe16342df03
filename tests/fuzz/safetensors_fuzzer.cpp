// Any bytes are either refused with a clear error, or load as tensors that survive being saved again.
#include <cstring>

#include "runtime/safetensors_header.h"
#include "tests/fuzz/expect.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

void expect_same(const safetensors::Contents& a, const safetensors::Contents& b) {
  expect(a.metadata == b.metadata && a.tensors.size() == b.tensors.size(), "a copy has the same entries");
  for (const auto& [name, values] : a.tensors) {
    const Tensor& copy = b.tensors.at(name);
    expect(copy.dtype() == values.dtype() && copy.sizes() == values.sizes(), "a copy has the same dtype and shape");
    expect(values.numel() == 0 || std::memcmp(values.data_ptr(), copy.data_ptr(), values.nbytes()) == 0,
           "a copy has the same values");
  }
}

void fuzz(std::string_view bytes) {
  static const TempDir folder;
  const std::string path = folder.path("input");
  safetensors::Contents contents;
  try {
    // First from the heap, where the sanitizer sees a stray read that it would miss in a map.
    safetensors::parse_header(bytes, path);
    contents = safetensors::load(folder.write("input", bytes));
  } catch (const Error& error) {
    return expect_good_message(error, path);
  }
  uint64_t size = 0;
  std::memcpy(&size, bytes.data(), sizeof size);
  for (const auto& [name, values] : contents.tensors) {
    size += values.nbytes();
    expect(reinterpret_cast<uintptr_t>(values.data_ptr()) % values.element_size() == 0, "values are aligned");
  }
  expect(sizeof size + size == bytes.size(), "the header and the tensors make up the file");
  safetensors::save(path, contents.tensors, contents.metadata);
  expect_same(contents, safetensors::load(path));
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
