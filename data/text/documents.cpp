// Tells plain text from JSON Lines, and reads either.
#include "wick/data/documents.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "data/image/listing.h"
#include "data/text/record.h"
#include "data/text/text_file.h"
#include "data/varint.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::data {
namespace {

std::string_view skip_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  const std::string name = lower_case(path);
  return std::ranges::any_of(extensions, [&](std::string_view extension) { return name.ends_with(extension); });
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
  for (Lines rest(text); const std::optional<Line> line = rest.next(); ++lines) {
    if (!opens_record(line->text)) continue;
    ++records;
    has_known_field = has_known_field || names_known_field(line->text);
  }
  return 2 * records > lines || (2 * records == lines && has_known_field);
}

// Refuses a file that is one JSON value, unless that is a single record on a single line.
void refuse_whole_json(std::string_view text, const std::string& path) {
  text = skip_space(text);
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  const bool is_array = text.starts_with('[');
  const bool is_spread = text.starts_with('{') && text.find('\n') != std::string_view::npos;
  if ((is_array || is_spread) && Json::is_well_formed(text)) {
    fail(printable(path), "the file is ", is_array ? "a JSON array" : "JSON that is spread over several lines", "; ",
         kExpectedRecords);
  }
}

void read_records(std::string_view text, Documents& documents) {
  std::set<std::string> skipped;
  for (Lines lines(text); const std::optional<Line> line = lines.next();) {
    // Exports of raw text have an empty record for each blank line.
    const Document record = read_record(*line, documents.path, skipped);
    if (!record.text.empty()) documents.items.push_back(record);
  }
  if (documents.items.empty()) fail(printable(documents.path), "the file has no text");
  note_ignored(documents.notes, documents.path, {skipped.begin(), skipped.end()}, "field");
}

}  // namespace

std::string Document::to_bytes() const {
  std::string bytes;
  put(bytes, line);
  put(bytes, int64_t{is_conversation});
  put(bytes, int64_t{prompt.has_value()});
  if (prompt) put(bytes, *prompt);
  bytes += text;
  return bytes;
}

Document Document::from_bytes(std::string_view bytes) {
  Document document{.line = take_number(bytes), .is_conversation = take_number(bytes) == 1};
  if (take_number(bytes) == 1) document.prompt = take_string(bytes);
  document.text = bytes;
  return document;
}

std::string read_plain_text(const std::string& path) { return decode_whole_text(read_file(path), path); }

Documents read_documents(const std::string& path) {
  std::string text = read_plain_text(path);
  if (skip_space(text).empty()) fail(printable(path), "the file has no text");
  refuse_whole_json(text, path);
  Documents documents{.path = path};
  if (has_extension(path, {".jsonl", ".ndjson", ".jsonlines", ".json"}) || looks_like_records(text)) {
    read_records(text, documents);
  } else if (has_extension(path, {".csv", ".tsv"})) {
    fail(printable(path), "the file is a table; ", kExpectedRecords, ", or plain text in a .txt file");
  } else {
    documents.plain = true;
    documents.items.push_back({.text = std::move(text)});
  }
  return documents;
}

}  // namespace wick::data
