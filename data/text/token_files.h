// Reads inflection examples from lines of tokens.
#pragma once

#include <string>

#include "data/text/text_file.h"
#include "wick/data/corpus.h"

namespace wick::data {

// Whether the name ends in .src or in .tgt, in either case.
bool is_source_path(const std::string& path);
bool is_target_path(const std::string& path);
// The other file of the pair.
std::string partner_path(const std::string& path);

// Each line's tags, and its other tokens as the lemma.
Corpus parse_sources(const TextFile& source);
// The same with the matching lines of `target` as the forms.
Corpus parse_token_pair(const TextFile& source, const TextFile& target);

// A query from two strings that check_line() has passed.
Example parse_token_query(const std::string& lemma, const std::string& tags, const std::string& where);

}  // namespace wick::data
