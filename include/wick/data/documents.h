// Reads the text that language models train and are scored on. docs/data.md describes the formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/compact_list.h"

namespace wick::data {

/// One piece of text, in UTF-8.
struct Document {
  std::optional<std::string> prompt;  ///< What is given and not predicted, if the record has such a part.
  std::string text;                   ///< Never empty. With a prompt, it is the completion.
  int64_t line = 0;                   ///< Where it stands in its file, from 1; or 0 for plain text.
  bool is_conversation = false;       ///< Whether the text is a JSON object with "messages".

  /// to_bytes() and from_bytes() are how a CompactList stores it.
  std::string to_bytes() const;
  static Document from_bytes(std::string_view bytes);
};

/// The documents of a file, in order.
struct Documents {
  std::string path;                  ///< For messages.
  bool plain = false;                ///< Whether the file is plain text, which makes one document.
  CompactList<Document> items;       ///< read_documents() gives at least one.
  std::vector<std::string> notes{};  ///< What the user should be told: which fields play no part.
};

/// Reads plain text, or JSON Lines with {"text": ...}, {"prompt": ..., "completion": ...} or {"messages": [...]} on
/// each line. Broken JSON, JSON of another shape, a record with text in a field that would be left out, and a file with
/// no text are errors that give the file, the line and the cause.
Documents read_documents(const std::string& path);

/// A whole file or pipe as UTF-8, without a byte-order mark and with LF for every line end. It may be empty.
std::string read_plain_text(const std::string& path);

}  // namespace wick::data
