// Chooses the reader for a file of inflection data.
#include "wick/data/corpus.h"

#include "data/text/columns.h"
#include "data/text/text_file.h"
#include "data/text/token_files.h"
#include "data/varint.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {

std::string Example::to_bytes() const {
  std::string bytes;
  for (const std::vector<std::string>* tokens : {&lemma, &tags, &form}) put(bytes, *tokens);
  put(bytes, line);
  return bytes;
}

Example Example::from_bytes(std::string_view bytes) {
  return {take_strings(bytes), take_strings(bytes), take_strings(bytes), take_number(bytes)};
}

Corpus read_corpus(const std::string& path) {
  if (!is_source_path(path) && !is_target_path(path)) return parse_columns(read_text(path), Forms::kRequired);
  const TextFile named = read_text(path);  // first, so that a mistyped name is the one reported
  const TextFile partner = read_text(partner_path(path));
  return is_source_path(path) ? parse_token_pair(named, partner) : parse_token_pair(partner, named);
}

Corpus read_corpus(const std::string& source_path, const std::string& target_path) {
  const TextFile source = read_text(source_path);
  return parse_token_pair(source, read_text(target_path));
}

Corpus read_queries(const std::string& path) {
  if (is_source_path(path)) return parse_sources(read_text(path));
  if (is_target_path(path)) return parse_sources(read_text(partner_path(path)));
  return parse_columns(read_text(path), Forms::kIgnored);
}

Example parse_query(const std::string& lemma, const std::string& tags, Format format) {
  const std::string where = "query " + quote(lemma);
  check_line(lemma, where, 0);
  check_line(tags, where, 0);
  return format == Format::kColumns ? parse_column_query(lemma, tags, where) : parse_token_query(lemma, tags, where);
}

std::string join_word(const std::vector<std::string>& tokens, Format format) {
  return join(tokens, format == Format::kColumns ? "" : " ");
}

std::string join_tags(const std::vector<std::string>& tags, Format format) {
  return join(tags, format == Format::kColumns ? ";" : " ");
}

}  // namespace wick::data
