// What the writer keeps of a file, and where it puts external data.
#include "onnx/file/writer.h"

#include "onnx/file/reader.h"
#include "tests/support/check.h"
#include "tests/support/onnx_classifier.h"
#include "tests/support/temp_dir.h"
#include "wick/modes.h"
#include "wick/onnx/model.h"

namespace wick::test {
namespace {

using onnx::Model;

TEST_CASE("a model without changes is saved with the same bytes, even fields that wick does not know") {
  const TempDir folder;
  const std::string file = onnx_classifier() + proto_bytes(6, "a doc string") + proto_integer(999, 7);
  Model::from_bytes(file).save(folder.path("same.onnx"));
  CHECK(read_file(folder.path("same.onnx")) == file);
  check_throws([&] { Model::from_bytes(file).save(folder.path("no/folder.onnx")); }, "no/folder.onnx");
}

TEST_CASE("external data moves into the file, or into one of its own if that would be too large") {
  const TempDir folder;
  const Tensor w = randn({32, 32}), x = randn({1, 32});
  folder.write("weights.bin", "head" + std::string(onnx::view_of(w)));
  const auto entry = [](const char* key, const char* value) {
    return proto_bytes(13, proto_bytes(1, key) + proto_bytes(2, value));
  };
  OnnxGraph g;
  for (const char* name : {"frozen", "trained"}) {
    g.bytes += proto_bytes(5, proto_integer(1, 32) + proto_integer(1, 32) + proto_integer(2, 1) + proto_bytes(8, name) +
                                  entry("location", "weights.bin") + entry("offset", "4") + proto_integer(14, 1));
  }
  g.output(g.node("MatMul", {g.node("MatMul", {g.input("x", {1, 32}), "frozen"}), "trained"}));
  const std::string path = folder.write("model.onnx", g.model());
  const Tensor expected = matmul(matmul(x, w), w);

  const TempDir other;
  onnx::write_model(onnx::read_program(onnx::Source::open(path)), {}, other.path("large.onnx"), 1000);
  CHECK(other.names() == Names{"large.onnx", "large.onnx.data"});
  // Both files are now replaced by the model that reads them.
  onnx::write_model(onnx::read_program(onnx::Source::open(other.path("large.onnx"))), {}, other.path("large.onnx"),
                    1000);
  check_close(Model::load(other.path("large.onnx"))(x), expected, 1e-4, 1e-4);

  Model model = Model::load(path);
  model.tune({.targets = "trained"});
  const NoGradGuard no_grad;
  for (const int factor : {2, 4}) {
    model.parameters().at(0).mul_(2);
    model.save(path);
    std::filesystem::remove(folder.path("weights.bin"));
    check_close(Model::load(path)(x), factor * expected, 1e-4, 1e-4);
  }
  CHECK(folder.names() == Names{"model.onnx"});
}

}  // namespace
}  // namespace wick::test
