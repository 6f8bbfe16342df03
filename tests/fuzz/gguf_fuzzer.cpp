// Any bytes are either refused with a clear error, or load in little memory as a model that runs.
#include "formats/gguf/file.h"
#include "tests/fuzz/expect.h"
#include "tests/support/temp_dir.h"
#include "wick/models/language_model.h"
#include "wick/system.h"

namespace wick::test {
namespace {

void fuzz(std::string_view bytes) {
  static const TempDir folder;
  const std::string path = folder.path("input.gguf");
  // Without the sync of write_file(), which would take most of the time.
  std::FILE* out = std::fopen(path.c_str(), "wb");
  expect(out != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), out) == bytes.size() && std::fclose(out) == 0,
         "the input is written");
  set_memory_limit(64 << 20);
  std::optional<models::LanguageModel> model;
  try {
    const gguf::File file(path);
    int64_t size = 0;
    for (const gguf::TensorInfo& tensor : file.tensors)
      size += file.read_rows(tensor, 0, tensor.shape.numel() / tensor.shape.back()).nbytes();
    expect(size < std::ssize(bytes), "the tensors fit in the file");
    model = models::LanguageModel::load(path);
  } catch (const OutOfMemory&) {
    expect(false, "a small file needs little memory");
  } catch (const Error& error) {
    return expect_good_message(error, path);
  }
  expect(model->logits({{{0}}}).sizes() == Shape{1, model->config().vocab_size}, "the model runs");
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
