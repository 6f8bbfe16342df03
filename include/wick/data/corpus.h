// Reads inflection data as text. docs/data.md describes the formats and their limits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/compact_list.h"

namespace wick::data {

/// How inflection data is written, which decides what a token is.
enum class Format : uint8_t {
  kColumns,  ///< Rows of lemma, form and tags. A token is one Unicode character, which may be a space.
  kTokens,   ///< Line-aligned .src and .tgt files. White space separates the tokens, and `<...>` is a tag.
};

/// One word to inflect, as tokens of UTF-8 in normal form C.
struct Example {
  std::vector<std::string> lemma;  ///< The dictionary form, such as "w", "a", "l", "k".
  std::vector<std::string> tags;   ///< The features of the wanted form, such as "V", "PST".
  std::vector<std::string> form;   ///< Empty only in a query.
  int64_t line = 0;                ///< Where it stands in its file, from 1; or 0.

  /// to_bytes() and from_bytes() are how a CompactList stores it.
  std::string to_bytes() const;
  static Example from_bytes(std::string_view bytes);
};

/// The examples of a file, in order.
struct Corpus {
  std::string path;                  ///< For messages. Of a pair of token files, the source.
  Format format = Format::kColumns;  ///< How the file was written.
  CompactList<Example> examples;     ///< One for each row, or pair of lines.
  std::vector<std::string> notes;    ///< What the user should be told, such as that a header row was skipped.
};

/// Reads a file of columns or, if `path` ends in .src or .tgt, that file and its partner. Anything broken or ambiguous,
/// and a file with no example, is an error that gives the file, the line and the cause.
Corpus read_corpus(const std::string& path);
/// Reads a pair of token files with any names.
Corpus read_corpus(const std::string& source_path, const std::string& target_path);

/// Reads words to inflect, and leaves their forms empty: rows of lemma and tags (a form between them is allowed), or a
/// .src file, which needs no partner.
Corpus read_queries(const std::string& path);
/// One query, spelled as in a file of that format: ("walk", "V;PST") or ("w a l k", "<V;PST>").
Example parse_query(const std::string& lemma, const std::string& tags, Format format = Format::kColumns);

/// The tokens of a lemma or a form as a file of that format spells them.
std::string join_word(const std::vector<std::string>& tokens, Format format);
/// The same for tags.
std::string join_tags(const std::vector<std::string>& tags, Format format);

}  // namespace wick::data
