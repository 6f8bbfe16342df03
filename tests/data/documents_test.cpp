// Plain text and JSON Lines are told apart, and broken JSON never passes for plain text.
#include "wick/data/documents.h"

#include <unistd.h>

#include "runtime/fail.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using namespace std::string_literals;

const std::string kRecord = "{\"text\": \"one\"}\n";

std::string plain(const std::string& bytes) { return data::read_plain_text(TempDir().write("f.txt", bytes)); }

// "line:prompt>text|" for each document.
std::string spelled(const std::string& name, const std::string& bytes) {
  const data::Documents documents = data::read_documents(TempDir().write(name, bytes));
  std::string text = documents.plain ? "plain " : "";
  for (const data::Document& item : documents.items) {
    text += concat(item.line, ':', item.prompt ? *item.prompt + '>' : "", item.text, '|');
  }
  return text;
}

void check_refused(const std::string& name, const std::string& bytes, const std::string& message) {
  INFO(bytes);
  check_throws([&] { spelled(name, bytes); }, name + message);
}

TEST_CASE("documents: plain text keeps its characters and gets LF for line ends") {
  CHECK(plain("").empty());
  CHECK(plain("\uFEFFa\r\n\r\nb\rc\n") == "a\n\nb\nc\n");
  const std::string odd = " \f\x1B[0m\u2028e\u0301\t" + std::string(100'000, 'x');
  CHECK(plain(odd) == odd);
  CHECK(plain("\xFF\xFE\xE9\0\r\0\n\0"s) == "é\n");
  CHECK(plain("\xFE\xFF\0x\0 \0y"s) == "x y");
  CHECK(plain("\xFF\xFE\0\0\x30\x03\x01\0\r\0\0\0"s) == "𐌰\n");
  CHECK(plain("\0\0\xFE\xFF\0\0\0\xE9"s) == "é");
  CHECK(spelled("f.txt", "a\n\nb") == "plain 0:a\n\nb|");
}

TEST_CASE("documents: plain text comes through a pipe") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  CHECK(write(ends[1], "a\r\nb", 4) == 4);
  close(ends[1]);
  CHECK(data::read_plain_text(concat("/dev/fd/", ends[0])) == "a\nb");
  close(ends[0]);
}

TEST_CASE("documents: what is not text is refused") {
  check_refused("f.txt", "a\ncaf\xE9", R"(:2: not UTF-8: \xe9 in "caf\xe9")");
  check_refused("f.txt", "some text\0and more"s, R"(:1: not UTF-8: \x00)");
  check_refused("f.txt", "\0x\0 \0y"s, R"(:1: not UTF-8: \x00 in "\x00x\x00 \x00y"; save the text as UTF-8)");
  check_refused("f.jsonl.gz", "\x1F\x8B\x08", ": the file is compressed with gzip");
  check_refused("f.csv", "prompt,completion\na,b\n", ": the file is a table");
  check_refused("f.txt", "", ": the file has no text");
  check_refused("f.jsonl", "\uFEFF \r\n", ": the file has no text");
}

TEST_CASE("documents: JSON Lines are read under any name") {
  const std::string bytes =
      "\uFEFF{\"id\": [1, {\"text\": 2}], \"text\": \"a\\r\\n\\u00e9\"}\r\n \r\n"
      "\uFEFF{\"completion\": \"c\", \"prompt\": \"p\", \"text\": null}\n"
      "{\"prompt\": \"\", \"completion\": \"d\"}\n{\"prompt\": \"\", \"text\": \"e\"}";
  for (const char* name : {"f.jsonl", "f.JSON", "f.txt", "f"}) {
    CHECK(spelled(name, bytes) == "1:a\r\né|3:p>c|4:>d|5:e|");
    CHECK(spelled(name, kRecord) == "1:one|");
  }
}

TEST_CASE("documents: broken JSON Lines give the line under any name") {
  for (const char* name : {"f.jsonl", "f.txt"}) {
    check_refused(name, kRecord + "\n{\"text\": \"cut", ":3: not valid JSON at byte 14");
    check_refused(name, "{\"text\": \"raw\nline\nends\"}\n", ":1: not valid JSON");
    check_refused(name, "{'text': 'Python'}\n", ":1: not valid JSON");
    check_refused(name, "My data\n" + kRecord, ":1: expected JSON Lines");
    check_refused(name, kRecord + "{\"text\": 3}", ":2: \"text\" must be a string, not 3");
    check_refused(name, R"({"text": ""})", ": the file has no text");
    check_refused(name, kRecord + R"({"prompt": "a", "completion": ""})", ":2: \"completion\" is empty");
    check_refused(name, R"({"prompt": "p"})", ":1: the field \"completion\" is missing");
    check_refused(name, R"({"completion": "c"})", ":1: the field \"prompt\" is missing");
    check_refused(name, R"({"question": "q"})", ":1: expected JSON Lines");
  }
  check_refused("f.jsonl", "only prose\n", ":1: expected JSON Lines");
}

TEST_CASE("documents: a record never loses a part of its text") {
  for (const char* name : {"completion", "prompt", "Completion", "response", "answer", "instruction", "system"}) {
    check_refused("f.jsonl", concat(kRecord, R"({"text": "Q?", ")", name, R"(": "A"})"),
                  concat(":2: the field \"", name, "\" would be left out"));
  }
  check_refused("f.jsonl", kRecord + R"({"text": "", "completion": "A"})", ":2: the field \"completion\" would be");
  check_refused("f.jsonl", R"({"text": "2 + 2?", "completion": "2"})", ":1: the field \"completion\" would be");
  check_refused("f.jsonl", R"({"text": "2 + 2?", "answer": 4})", ":1: the field \"answer\" would be");
  check_refused("f.jsonl", R"({"prompt": "p", "input": "i", "completion": "c"})", ":1: the field \"input\" would be");
  const std::string chat = R"("messages": [{"role": "user", "content": "Add"}]})";
  check_refused("f.jsonl", R"({"system": "Be brief", )" + chat, ":1: the field \"system\" would be");
  CHECK(spelled("f.jsonl", R"({"prompt": "Add", )" + chat) == R"(1:{"prompt": "Add", )" + chat + '|');
  check_refused("f.jsonl", R"({"text": "a", "text": "b"})", ":1: the field \"text\" comes twice");
  // The text is made of the other fields here.
  CHECK(spelled("f.jsonl", R"({"instruction": "Add", "input": "", "output": "4", "text": "Add: 4"})") == "1:Add: 4|");
  CHECK(spelled("f.jsonl", R"({"prompt": "p", "completion": "c", "text": "<p c>"})") == "1:p>c|");
}

TEST_CASE("documents: the fields that play no part are named") {
  const TempDir folder;
  const std::string path = folder.write("f.jsonl", kRecord + R"({"text": "a", "url": "b", "id": 1, "label": null})");
  CHECK(data::read_documents(path).notes == std::vector{path + R"(: ignored 2 fields: "id", "url")"});
  CHECK(data::read_documents(folder.write("g.jsonl", kRecord)).notes.empty());
}

TEST_CASE("documents: JSON of another shape is told what is expected") {
  for (const char* name : {"f.json", "f.txt"}) {
    check_refused(name, "[\n" + kRecord + "]\n", ": the file is a JSON array; expected JSON Lines");
    check_refused(name, "[\n" + kRecord + ",\n", ":1: expected JSON Lines");
    const std::string pretty = "{\n  \"text\": \"one\"\n}\n";
    check_refused(name, pretty, ": the file is JSON that is spread over several lines; expected JSON Lines");
    check_refused(name, pretty + pretty, ":1: the record is spread over several lines; expected JSON Lines");
    const std::string numbered = "{\n  \"id\": 1,\n  \"text\": \"one\"\n}\n";
    check_refused(name, numbered + numbered, ":1: the record is spread over several lines");
    check_refused(name, R"({"messages": [{"role": "user"}]})", ":1: message 1 has no \"content\"");
    check_refused(name, R"({"conversations": [{"from": "human"}]})", ":1: \"conversations\" is not supported; give");
  }
}

TEST_CASE("documents: text that only starts like JSON is plain") {
  for (const char* text : {"[Chapter 1]\nIt began.\n", "[1] A note.", "{\n  int x = 0;\n}\n", "{{title}}\nwords\n",
                           "{\"port\": 80}\nis the default,\nand it can be changed.\n"}) {
    CHECK(spelled("f.txt", text) == concat("plain 0:", text, '|'));
  }
}

}  // namespace
}  // namespace wick::test
