// Reads the examples that a text classifier trains and is scored on. docs/encoders.md describes the formats.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick::data {

/// A text and its class, in UTF-8.
struct LabelledText {
  std::string text;   ///< Never empty.
  std::string label;  ///< Likewise.
  int64_t line = 0;   ///< Where it starts in its file, from 1, or 0 if that is not known.
};

/// The examples of a file, in order.
struct LabelledTexts {
  std::string path;                  ///< For messages.
  std::vector<LabelledText> items;   ///< read_labelled_texts() gives at least one.
  std::vector<std::string> notes{};  ///< What the user should be told, such as which rows were left out.

  /// The distinct labels, sorted: as numbers if all are whole numbers, and else by their bytes.
  std::vector<std::string> labels() const;
  /// For each item, the place of its label among `names`, in any case. Unless some name is a number, a label may also
  /// be that place itself. Any other label is an error that gives its line.
  std::vector<int64_t> classes(const std::vector<std::string>& names) const;
};

/// The names of the two columns or fields to read. An empty one is found among the usual names.
struct TextColumns {
  std::string text{};   ///< Usually "text", "sentence", "review" and the like.
  std::string label{};  ///< Usually "label", "class", "category" and the like.
};

/// Reads a table with commas, semicolons or tabs, JSON Lines, or a JSON array of records. A file that is broken or
/// ambiguous is an error that gives the line and the cause.
LabelledTexts read_labelled_texts(const std::string& path, const TextColumns& columns = {});

}  // namespace wick::data
