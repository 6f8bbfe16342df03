// Tells plain text from JSON Lines, and reads the records of the latter.
#include "wick/data/documents.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "data/json_tree.h"
#include "data/text_file.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr const char* kExpected =
    R"(expected JSON Lines, with {"text": "..."} or {"prompt": "...", "completion": "..."} on each line)";

std::string_view skip_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

// Calls `visit` with each line that is not blank, and its number.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  for (int64_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());  // where two files were joined
    if (!skip_space(line).empty()) visit(line, number);
  }
}

bool has_extension(std::string path, std::initializer_list<std::string_view> extensions) {
  for (char& letter : path) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 32) : letter;
  return std::ranges::any_of(extensions, [&](std::string_view extension) { return path.ends_with(extension); });
}

// Single quotes are what printing Python's dictionaries gives, which is broken JSON Lines and not prose.
bool opens_record(std::string_view text) {
  text = skip_space(text);
  if (!text.starts_with('{')) return false;
  text = skip_space(text.substr(1));
  return text.starts_with('"') || text.starts_with('\'');
}

bool names_known_field(std::string_view text) {
  for (const char* name : {"text", "prompt", "completion", "messages"}) {
    for (const char mark : {'"', '\''}) {
      if (text.find(concat(mark, name, mark)) != std::string_view::npos) return true;
    }
  }
  return false;
}

// Whether the text is meant as records, however broken: it opens with one of ours, or most of its lines open one.
bool looks_like_records(std::string_view text) {
  std::string_view head = skip_space(text);
  if (head.starts_with('[')) head = skip_space(head.substr(1));
  if (opens_record(head) && names_known_field(head.substr(0, head.find('}')))) return true;
  int64_t lines = 0;
  int64_t records = 0;
  bool has_known_field = false;
  for_each_line(text, [&](std::string_view line, int64_t) {
    ++lines;
    if (!opens_record(line)) return;
    ++records;
    has_known_field = has_known_field || names_known_field(line);
  });
  return 2 * records > lines || (2 * records == lines && has_known_field);
}

// Refuses a file that is one JSON value, unless that is a single record on a single line.
void refuse_whole_json(std::string_view text, const std::string& path) {
  text = skip_space(text);
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  const bool is_array = text.starts_with('[');
  const bool is_spread = text.starts_with('{') && text.find('\n') != std::string_view::npos;
  if ((is_array || is_spread) && JsonTree(text, "").is_valid()) {
    fail(printable(path), "the file is ", is_array ? "a JSON array" : "JSON that is spread over several lines", "; ",
         kExpected);
  }
}

Document read_record(std::string_view line, const std::string& path, int64_t number) {
  const std::string where = location(path, number);
  const JsonTree tree(line, where);
  const std::string_view start = skip_space(line);
  const bool is_opening = start.starts_with('{') && skip_space(start.substr(1)).empty();
  if (is_opening) fail(where, "the record is spread over several lines; ", kExpected);
  if (!start.starts_with('{')) fail(where, kExpected, ", but found ", quote(line));
  const JsonValue record = tree.root();
  const auto has = [&](const char* name) { return !record[name].is_null(); };
  const bool is_pair = has("text") ? has("prompt") && has("completion") : has("prompt") || has("completion");
  if (!is_pair && !has("text")) {
    if (has("messages") || has("conversations")) fail(where, "chat messages are not supported; ", kExpected);
    fail(where, kExpected, ", but found ", quote(line));
  }
  const JsonValue text = record[is_pair ? "completion" : "text"];
  Document document{.text = std::string(text.text()), .line = number};
  if (is_pair) document.prompt = record["prompt"].text();
  if (is_pair && document.text.empty()) fail(where, quote(text.name()), " is empty");
  return document;
}

}  // namespace

std::string read_plain_text(const std::string& path) { return decode_whole_text(read_file(path), path); }

Documents read_documents(const std::string& path) {
  std::string text = read_plain_text(path);
  if (skip_space(text).empty()) fail(printable(path), "the file has no text");
  refuse_whole_json(text, path);
  Documents documents{.path = path};
  if (has_extension(path, {".jsonl", ".ndjson", ".jsonlines", ".json"}) || looks_like_records(text)) {
    for_each_line(text, [&](std::string_view line, int64_t number) {
      // Exports of raw text have an empty record for each blank line.
      if (Document record = read_record(line, path, number); !record.text.empty())
        documents.items.push_back(std::move(record));
    });
    if (documents.items.empty()) fail(printable(path), "the file has no text");
  } else if (has_extension(path, {".csv", ".tsv"})) {
    fail(printable(path), "the file is a table; ", kExpected, ", or plain text in a .txt file");
  } else {
    documents.plain = true;
    documents.items.push_back({.text = std::move(text)});
  }
  return documents;
}

}  // namespace wick::data
