// Saving and loading safetensors files, and refusing broken ones.
#include "wick/safetensors.h"

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/factories.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using namespace std::string_literals;
using Floats = std::vector<float>;

std::string file_of(const std::string& json, const std::string& data) {
  const uint64_t length = json.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

void check_refused(const std::string& bytes, const std::string& cause) {
  const TempDir folder;
  const std::string path = folder.write("w.safetensors", bytes);
  check_throws([&] { safetensors::load(path); }, path + ": " + cause);
  check_throws([&] { safetensors::list(path); }, path + ": " + cause);
}

void check_refused(const std::string& entries, size_t data_bytes, const std::string& cause) {
  check_refused(file_of('{' + entries + '}', std::string(data_bytes, '\0')), cause);
}

TEST_CASE("every dtype and shape survives a round trip") {
  const TempDir folder;
  NamedTensors tensors{{"scalar", full({}, 2.5)}, {"empty", empty({3, 0})}, {"a \"name\"\n語", ones({1, 1, 2})}};
  for (const DType dtype : {kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    tensors[to_string(dtype)] = tensor({{0, 1, 100}}).to(dtype);
  }
  const safetensors::Metadata metadata{{"format", "pt"}, {"", "é\\\0"s}};
  safetensors::save(folder.path("w"), tensors, metadata);
  const auto loaded = safetensors::load(folder.path("w"));
  const auto listing = safetensors::list(folder.path("w"));
  CHECK(loaded.metadata == metadata);
  CHECK(listing.metadata == metadata);
  CHECK(loaded.tensors.size() == tensors.size());
  CHECK(listing.tensors.size() == tensors.size());
  for (const auto& [name, expected] : tensors) {
    check_close(loaded.tensors.at(name), expected, 0, 0);
    CHECK(loaded.tensors.at(name).dtype() == expected.dtype());
    CHECK(listing.tensors.at(name).dtype == expected.dtype());
    CHECK(listing.tensors.at(name).shape == expected.sizes());
  }
}

TEST_CASE("the header is padded and the widest dtype comes first") {
  const TempDir folder;
  safetensors::save(folder.path("w"), {{"a", tensor({7}, kUInt8)}, {"bb", tensor({1.0F})}});
  const std::string json = '{' + entry("bb", "F32", "1", "0,4") + ',' + entry("a", "U8", "1", "4,5") + "}     ";
  CHECK(json.size() % 8 == 0);
  CHECK(read_file(folder.path("w")) == file_of(json, "\0\0\x80\x3f\x07"s));
  safetensors::save(folder.path("w"), {});
  CHECK(safetensors::load(folder.path("w")).tensors.empty());
}

TEST_CASE("views and shared tensors are saved by value") {
  const TempDir folder;
  const Tensor base = tensor({{1.0, 2.0}, {3.0, 4.0}}).requires_grad_();
  safetensors::save(folder.path("w"),
                    {{"a", base}, {"b", base}, {"t", base.t()}, {"row", base[1]}, {"wide", base[0][1].expand({3})}});
  const NamedTensors loaded = safetensors::load(folder.path("w")).tensors;
  loaded.at("a").zero_();
  CHECK(loaded.at("b").to_vector<float>() == Floats{1, 2, 3, 4});
  CHECK(loaded.at("t").to_vector<float>() == Floats{1, 3, 2, 4});
  CHECK(loaded.at("row").to_vector<float>() == Floats{3, 4});
  CHECK(loaded.at("wide").to_vector<float>() == Floats{2, 2, 2});
}

TEST_CASE("loaded tensors are held once, and are independent of the file and each other") {
  const TempDir folder;
  const std::string path = folder.path("w");
  safetensors::save(path, {{"a", ones(50'001)}, {"b", ones(50'001)}, {"c", ones(50'001)}});
  const int64_t allocated = memory_stats().allocated;
  NamedTensors loaded = safetensors::load(path).tensors;
  CHECK(memory_stats().allocated - allocated < 3 * 201'000);

  for (const auto& [name, values] : loaded) values.fill_(2);
  CHECK(safetensors::load(path).tensors.at("a").to_vector<float>() == Floats(50'001, 1));
  safetensors::save(path, loaded);
  CHECK(loaded.at("a").to_vector<float>() == Floats(50'001, 2));
  CHECK(safetensors::load(path).tensors.at("c").to_vector<float>() == Floats(50'001, 2));
}

TEST_CASE("unaligned values are loaded into aligned memory") {
  const TempDir folder;
  for (size_t padding = 0; padding < 4; ++padding) {
    const std::string json = '{' + entry("f", "F32", "1", "3,7") + ',' + entry("b", "U8", "3", "0,3") + '}';
    const std::string path = folder.write("w", file_of(json + std::string(padding, ' '), "\1\2\3\0\0\xc0\x3f"s));
    const NamedTensors loaded = safetensors::load(path).tensors;
    CHECK(loaded.at("b").to_vector<float>() == Floats{1, 2, 3});
    CHECK(loaded.at("f").item<float>() == 1.5F);
    CHECK(reinterpret_cast<uintptr_t>(loaded.at("f").data_ptr()) % 4 == 0);
  }
}

TEST_CASE("null metadata and unknown fields are passed over") {
  const TempDir folder;
  const std::string json =
      R"({"__metadata__":null,"w":{"new":{"shape":[5,-1.5]},"data_offsets":[0,1],"shape":[],"dtype":"I8"}})";
  CHECK(safetensors::load(folder.write("w", file_of(json, "\xfe"))).tensors.at("w").item<int>() == -2);
}

TEST_CASE("a file cut at any byte is refused") {
  const TempDir folder;
  safetensors::save(folder.path("w"), {{"weight", ones({2, 2})}});
  const std::string whole = read_file(folder.path("w"));
  for (size_t size = 0; size < whole.size(); ++size) {
    check_refused(whole.substr(0, size), size <= 8                  ? "too short"
                                         : size < whole.size() - 16 ? "truncated inside the header"
                                                                    : "tensor \"weight\": truncated");
  }
}

TEST_CASE("ranges must tile the data exactly") {
  const std::string first = entry("a", "F32", "2", "0,8");
  check_refused(entry("w", "F32", "8,8", "0,12"), 12, "tensor \"w\": float32 [8, 8] takes 256 bytes");
  check_refused(entry("w", "F32", "1", "4,0"), 4, "tensor \"w\": float32 [1] takes 4 bytes, but lies at [4, 0]");
  check_refused(first + ',' + entry("b", "F32", "2", "4,12"), 12, "tensor \"b\": overlaps");
  check_refused(first + ',' + entry("b", "F32", "0", "4,4"), 8, "tensor \"b\": overlaps");
  check_refused(first + ',' + entry("b", "F32", "1", "12,16"), 16, "tensor \"b\": a gap of 4 bytes");
  check_refused(first, 9, "1 bytes at the end belong to no tensor");
}

TEST_CASE("a broken entry is refused by name") {
  const auto check = [](const std::string& json, const std::string& cause) {
    check_refused(json, 0, "tensor \"w\": " + cause);
  };
  check(entry("w", "F8_E4M3", "0", "0,0"), "dtype \"F8_E4M3\" is none of");
  check(entry("w", "U8", "0,1,1,1,1,1,1,1,1", "0,0"), "more than 8 dimensions");
  check(entry("w", "U8", "4294967296,4294967296", "0,0"), "shape [4294967296, 4294967296] is too large");
  check(entry("w", "F64", "0,2305843009213693952", "0,0"), "shape [0, 2305843009213693952] is too large");
  check(entry("w", "U8", "0", "0,18446744073709551615"), "18446744073709551615 is too large");
  for (const char* size : {"-1", "1.0", "\"1\"", "[1]", "{}", "null", "true", "99999999999999999999"}) {
    check(entry("w", "U8", size, "0,0"), "shape must list integers");
  }
  check(entry("w", "U8", "0", "0"), "data_offsets must be two numbers");
  check(entry("w", "U8", "0", "0,0,0"), "data_offsets must be two numbers");
  check(R"("w":{"dtype":"U8","data_offsets":[0,0]})", "no shape");
  check(R"("w":{"dtype":1})", "dtype must be a string");
  check(R"("w":[])", "expected an object");
  check(R"("w":{"x":)" + std::string(100'000, '['), "JSON nested more than 32 deep");
}

TEST_CASE("a broken header is refused") {
  const std::string good = entry("w", "U8", "0", "0,0");
  check_refused(good + ',' + good, 0, "the key \"w\" comes twice in the header");
  check_refused(R"("w":{"dtype":"U8","dtype":"I8"})", 0, "the key \"dtype\" comes twice in \"w\"");
  check_refused(R"("__metadata__":{"a":"1","a":"2"})", 0, "the key \"a\" comes twice");
  check_refused(R"("__metadata__":{"a":1})", 0, "__metadata__ must be an object of strings");
  check_refused(entry("\xff", "U8", "0", "0,0"), 0, "the header is not valid JSON");
  check_refused(entry("\\u001b", "?", "0", "0,0"), 0, "tensor \"\\x1b\": dtype");
  check_refused(file_of("{}x", ""), "the header is not valid JSON");
  check_refused(file_of("{}\0x"s, ""), "the header holds a NUL");
  check_refused(file_of(" {}", ""), "not a safetensors file");
  check_refused(std::string(8, '\xff') + "{}", "the header claims 18446744073709551615 bytes");
  check_refused("PK\x03\x04 and so on", "not a safetensors file; it looks like a PyTorch pickle");
}

TEST_CASE("a bool must be 0 or 1") {
  const TempDir folder;
  const std::string path = folder.write("w", file_of('{' + entry("mask", "BOOL", "2", "0,2") + '}', "\1\2"));
  check_throws([&] { safetensors::load(path); }, "tensor \"mask\": a bool is neither 0 nor 1");
}

TEST_CASE("a save that fails leaves the old file") {
  const TempDir folder;
  const std::string path = folder.write("w", "old");
  check_throws([&] { safetensors::save(path, {{"w", Tensor()}}); }, "tensor \"w\" is undefined");
  check_throws([&] { safetensors::save(path, {{"__metadata__", ones(1)}}); }, "reserves this name");
  check_throws([&] { safetensors::save(path, {}, {{"key", "\xff"}}); }, "\"\\xff\" is not UTF-8");
  CHECK(read_file(path) == "old");
  CHECK(folder.names().size() == 1);
}

}  // namespace
}  // namespace wick::test
