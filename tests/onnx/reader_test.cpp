// What the reader takes, and how it refuses files that are damaged, that lie or that need what wick lacks.
#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "tests/support/temp_dir.h"
#include "wick/onnx.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

void check_refused(const std::string& bytes, std::string_view part, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  check_throws([&] { onnx::Model::from_bytes(bytes); }, part, file, line);
}

// x + w, where `fields` are those of w's TensorProto beside its name.
std::string adding(const std::string& fields) {
  OnnxGraph g;
  g.bytes = proto_bytes(5, proto_bytes(8, "w") + fields);
  g.node_into({"y"}, "Add", {g.input("x", {2}), "w"});
  g.output("y");
  return g.model();
}

std::string floats(int64_t size) { return proto_integer(1, size) + proto_integer(2, 1); }

std::string raw(const Tensor& values) {
  return {static_cast<const char*>(values.data_ptr()), static_cast<size_t>(values.nbytes())};
}

std::string entry(const std::string& key, const std::string& value) {
  return proto_bytes(13, proto_bytes(1, key) + proto_bytes(2, value));
}

std::string external(const std::string& location, const std::string& more = "") {
  return adding(floats(2) + proto_integer(14, 1) + entry("location", location) + more);
}

std::string function(const std::string& name, const std::string& nodes) {
  return proto_bytes(25, proto_bytes(1, name) + proto_bytes(4, "a") + proto_bytes(5, "b") + nodes +
                             proto_bytes(9, proto_integer(2, 21)));
}

std::string step(const std::string& type, const Names& inputs, const std::string& output,
                 const std::vector<OnnxAttribute>& attributes = {}) {
  return proto_bytes(7, onnx_node(type, inputs, {output}, attributes));
}

std::string calling(const std::string& name, const std::vector<OnnxAttribute>& attributes = {}) {
  OnnxGraph g;
  g.output(g.node(name, {g.input("x", {2})}, attributes));
  return g.model();
}

TEST_CASE("weights are read as raw data, as lists, and from Constant nodes") {
  const Tensor w = tensor({1.5, -2.0});
  for (const int tag : {4, 9})
    check_close(onnx::Model::from_bytes(adding(floats(2) + proto_bytes(tag, raw(w))))(zeros(2)), w);

  // Large enough for the reader to pass over, with small things between them.
  manual_seed(0);
  const Tensor a = randn(9000), b = randn(9000), c = randn(9000);
  OnnxGraph branch;
  branch.output(branch.node("Add", {branch.weight(b), branch.node("Constant", {}, {{"value", c}})}));
  OnnxGraph g;
  const std::string first = g.node("Add", {g.input("x", {1}), g.weight(a)});
  const std::string second =
      g.node("If", {g.weight(ones({}, kBool))}, {{"then_branch", branch}, {"else_branch", branch}});
  g.output(g.node("Add", {first, second}));
  const TempDir folder;
  check_close(onnx::Model::load(folder.write("m.onnx", g.model()))(zeros(1)), a + (b + c), 0, 0);
}

TEST_CASE("a summary reads no large weight") {
  OnnxGraph g;
  g.output(g.node("Relu", {g.node("Add", {g.input("x", {1}), g.weight(ones(1 << 20))})}));
  const TempDir folder;
  const std::string path = folder.write("m.onnx", g.model(17));
  reset_peak_memory_stats();
  const int64_t before = memory_stats().allocated;
  const onnx::Summary summary = onnx::summarize(path);
  CHECK(memory_stats().peak_allocated - before < 65536);
  CHECK(summary.opset == 17);
  CHECK(summary.weight_bytes == 4 << 20);
  CHECK(summary.operators == std::map<std::string, int64_t>{{"Add", 1}, {"Relu", 1}});
}

TEST_CASE("external data must lie in the model's folder, and be long enough") {
  const TempDir outer;
  std::filesystem::create_directories(outer.path("model/parts"));
  const std::string values = raw(tensor({1.0, 2.0, 3.0}));
  outer.write("model/parts/w.bin", values);
  outer.write("other.bin", values);
  std::filesystem::create_symlink(outer.path("other.bin"), outer.path("model/link.bin"));
  const auto load = [&](const std::string& bytes) { return onnx::Model::load(outer.write("model/m.onnx", bytes)); };
  check_close(load(external("parts/w.bin", entry("offset", "4") + entry("length", "8")))(zeros(2)), tensor({2.0, 3.0}));
  for (const std::string& location : {std::string("../other.bin"), std::string("parts/../../other.bin"),
                                      outer.path("other.bin"), std::string("link.bin")})
    check_throws([&] { load(external(location)); }, "outside the model's folder");
  check_throws([&] { load(external("gone.bin")); }, "\"gone.bin\" must lie beside the model");
  check_throws([&] { load(external("parts/w.bin", entry("offset", "8"))); }, "which has only 12");
  check_throws([&] { load(external("parts/w.bin", entry("offset", "-4"))); },
               "the offset of its external data is \"-4\"");
  check_throws([&] { load(external("parts/w.bin", entry("length", "12"))); }, "takes 8 bytes, but it has 12");
  check_refused(external("w.bin"), "needs a model that is opened by its path");
}

TEST_CASE("a size that lies is refused before anything is allocated") {
  check_refused(adding(floats(int64_t{1} << 40) + proto_bytes(9, "12345678")), "but it has 8");
  check_refused(adding(floats(int64_t{1} << 40)), "but it has 0");
  check_refused(adding(floats(-2) + proto_bytes(9, "12345678")), "cannot have the shape");
  check_refused(adding(floats(int64_t{1} << 40) + proto_integer(1, int64_t{1} << 40)), "cannot have the shape");
}

TEST_CASE("nodes may come in any order, but not in a cycle") {
  const auto graph = [](const std::string& source) {
    OnnxGraph g;
    g.node_into({"y"}, "Add", {"h", g.input("x", {2})});
    g.node_into({"h"}, "Relu", {source});
    g.output("y");
    return g.model();
  };
  check_close(onnx::Model::from_bytes(graph("x"))(tensor({-1.0, 2.0})), tensor({-1.0, 4.0}));
  check_refused(graph("y"), "the graph has a cycle");
  check_refused(graph("z"), "\"z\" is read, but nothing makes it");
}

TEST_CASE("functions are inlined with the attributes of their calls") {
  const OnnxAttribute passed(proto_bytes(1, "value_float") + proto_integer(20, 1) + proto_bytes(21, "by"));
  const std::string shift = function("shift", step("Constant", {}, "c", {passed}) + step("Add", {"a", "c"}, "b"));
  const std::string twice =
      function("twice", step("shift", {"a"}, "h", {{"by", 1.0}}) + step("shift", {"h"}, "b", {{"by", 0.5}}));
  check_close(onnx::Model::from_bytes(calling("twice") + shift + twice)(zeros(2)), full(2, 1.5));
}

TEST_CASE("nesting and expansion past the limits are refused") {
  check_refused(calling("f") + function("f", step("f", {"a"}, "b")), "nest more than 32 deep, or one calls itself");

  OnnxGraph leaf;
  leaf.output("x");
  OnnxGraph g = leaf;
  for (int depth = 0; depth < 33; ++depth) {
    OnnxGraph outer;
    outer.output(outer.node("If", {"x"}, {{"then_branch", g}, {"else_branch", leaf}}), kBool);
    g = outer;
  }
  g.input("x", {}, kBool);
  check_refused(g.model(), "nest more than 32 deep");

  // Each calls the one before twice, and is a megabyte long.
  const std::string remark = proto_bytes(8, std::string(1 << 20, ' '));
  std::string bytes = calling("f9") + function("f0", step("Relu", {"a"}, "b") + remark);
  for (int i = 1; i <= 9; ++i) {
    const std::string inner = "f" + std::to_string(i - 1);
    bytes += function("f" + std::to_string(i), step(inner, {"a"}, "h") + step(inner, {"h"}, "b"));
  }
  check_refused(bytes, "its functions expand past");
}

TEST_CASE("all that a model needs and wick lacks is listed at once") {
  OnnxGraph g;
  const std::string x = g.input("x", {2});
  g.node("Teleport", {g.node("Teleport", {x})});
  g.node("my.domain.Thing\x1b", {x});
  g.bytes += proto_bytes(5, proto_bytes(8, "words") + proto_integer(2, 8));
  g.output(g.node("Relu", {x}, {{"slope", 0.5}}));
  check_refused(g.model(),
                "the model needs what wick lacks:\n  Relu with the attribute \"slope\"\n  the element type string\n"
                "  the operator Teleport (2 times)\n  the operator my.domain.Thing\\x1b");
  OnnxGraph plain;
  plain.output(plain.node("Relu", {plain.input("x", {2})}));
  check_refused(plain.model(1000), "opset 1000");
  const TempDir folder;
  const std::string path = folder.write("m.onnx", plain.model());
  check_throws([&] { onnx::Model::load_with_operators(path, {&onnx::op::Add}); }, "the operator Relu");
}

TEST_CASE("a file that is no model is told from one that is cut short") {
  const std::string whole = adding(floats(2) + proto_bytes(9, "12345678"));
  check_refused(whole.substr(0, whole.size() / 2), "damaged or cut short");
  check_refused("", "it is empty");
  check_refused("version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer");
  check_refused("<!DOCTYPE html>", "a web page");
  check_refused("PK\x03\x04", "a PyTorch pickle");
}

}  // namespace
}  // namespace wick::test
