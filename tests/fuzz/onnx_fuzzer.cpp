// Any bytes are either refused with a clear error, or open as a model whose runs end in a result or an error.
#include "onnx/samples.h"
#include "tests/fuzz/expect.h"
#include "wick/onnx.h"
#include "wick/system.h"

namespace wick::test {
namespace {

void fuzz(std::string_view bytes) {
  set_memory_limit(4 << 20);
  try {
    const onnx::Model model = onnx::Model::from_bytes(bytes);
    if (onnx::may_never_end(model.summary())) return;
    const std::vector<Tensor> inputs = onnx::sample_inputs(model.inputs(), 2, 0);
    std::vector<Tensor> outputs;
    for (int run = 0; run < 3; ++run) {  // the later ones follow the plan
      model.run(inputs, outputs);
      expect(outputs.size() == model.outputs().size(), "a run gives each output");
    }
  } catch (const Error& error) {
    expect(printable_lines(error.what()) == error.what(), "an error is safe to print");
  }
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
