// Any template is refused with a clear error or rendered within its budget, and never passes input off as its own.
#include "data/chat/syntax.h"
#include "runtime/utf8.h"
#include "tests/fuzz/expect.h"

namespace wick::test {
namespace {

using namespace data::jinja;

constexpr Origin kInput = 1;
constexpr int kOnlyInInput = 0x10FFFD;

// The names are those that the seeds use.
const char* const kVariables = R"({
  "messages": [{"role": "user", "content": " a\udbff\udffd\n"}, {"role": "tool", "content": [{"text": "\udbff\udffd"}]}],
  "d": {"b": 1, "a": [1.5, null, true], "C": {"\udbff\udffd": "'\"é"}},
  "n": [3, -9223372036854775808, 2],
  "s": "a-b \udbff\udffd,d,,é",
  "people": [{"name": "\udbff\udffd", "age": 1e300}, {"name": "Al", "age": 4, "pet": {"kind": "cat"}}]})";

void fuzz(std::string_view source) {
  static const Json kInputs = Json::parse(kVariables);
  try {
    const Node tree = parse(source, "chat template");
    start_budget();
    Variables variables;
    for (const Json& field : kInputs.fields()) variables.emplace_back(field.name(), Value::from_json(field, kInput));
    const Text text = render(tree, variables);
    expect(is_utf8(utf8_of(text)), "the text is UTF-8");
    const bool can_spell_it = source.find("\\U") != source.npos || source.find("\U0010FFFD") != source.npos;
    for (const Char c : text)
      expect(c.code() != kOnlyInInput || c.origin() == kInput || can_spell_it, "input stays input");
  } catch (const Error& error) {
    expect(printable(error.what()) == error.what(), "an error is safe to print");
  }
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
