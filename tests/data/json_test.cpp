// The rules that all JSON is read by, and the bytes that it is written as.
#include "wick/json.h"

#include "tests/support/check.h"

namespace wick::test {
namespace {

void check_refused(const std::string& text, const std::string& message) {
  check_throws([&] { Json::parse(text, "f.json"); }, "f.json: " + message);
}

TEST_CASE("json: what is broken, repeated or too deep is refused") {
  check_refused("{\n\"a\": 1,\n}", "not valid JSON at byte 11, in line 3: ");
  check_refused("", "not valid JSON at byte 1: ");
  check_refused("[1e999]", "not valid JSON at byte 6: number overflow");
  check_refused(std::string("{}\0x", 4), "not JSON in UTF-8");
  check_refused(R"([{"a": 1, "b": {"a": 2}, "\u0061": 3}])", "the field \"a\" comes twice");
  check_refused(std::string(33, '[') + std::string(33, ']'), "the JSON is nested more than 32 deep");
  CHECK(Json::parse(std::string(32, '[') + std::string(32, ']')).items().size() == 1);
  check_throws([] { Json::parse("[tru]"); }, "not valid JSON near \"[tru]\": ");
}

TEST_CASE("json: a value is read only as what it is") {
  const Json root = Json::parse(R"({"z": [2.0, 2.5], "big": 18446744073709551615, "none": null, "a": {}})", "f.json");
  CHECK(root.fields().front().name() == "z");
  CHECK(root["z"].items()[0].integer(2, 2) == 2);
  CHECK(root["big"].bits() == UINT64_MAX);
  CHECK(root["big"].real() == 0x1p64);
  CHECK((root["a"].is_empty() && !root["none"].is_missing() && root["other"].is_missing()));
  check_throws([&] { root["z"].integers(0, 9); }, "f.json: \"z\" must be made of whole numbers from 0 to 9, not 2.5");
  check_throws([&] { root["big"].integer(-1, 1); }, "from -1 to 1, not 18446744073709551615");
  check_throws([&] { root["none"].text(); }, "f.json: \"none\" must be a string, not null");
  check_throws([&] { root["a"]["b"]["c"]; }, "f.json: the field \"b\" is missing");
}

TEST_CASE("json: fields are written sorted, and a part outlives its whole") {
  const Json part = Json::parse(R"({"x": 0, "y": {"b": [1E-5, "\u00e9"], "a": -3}})")["y"];
  const Json all = Json::object({{"p", 1.0}, {"n", HUGE_VAL}, {"t", "\xFF"}, {"p", part}});
  CHECK(all.line() == "{\"n\":null,\"p\":{\"a\":-3,\"b\":[1e-05,\"é\"]},\"t\":\"\uFFFD\"}\n");
  CHECK(Json::array({true, 1.0}).indented() == "[\n  true,\n  1.0\n]\n");
  CHECK(Json("\u202E").compact() == R"("\u202e")");
}

TEST_CASE("json: a copy with other fields still names its file") {
  const Json file = Json::parse(R"({"a": 1, "b": [2], "c": 3})", "config.json");
  const Json copy = file.with_fields({{"a", 4}, {"d", 5}, {"a", "six"}}, {"c", "absent"});
  CHECK(copy.compact() == R"({"a":"six","b":[2],"d":5})");
  CHECK(copy["a"] == "six");
  check_throws([&] { copy["d"].text(); }, "config.json");
  check_throws([&] { file["b"].with_fields({}); }, "must be an object");
}

}  // namespace
}  // namespace wick::test
