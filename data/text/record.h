// Reads one record of JSON Lines as a document, and sees to it that none of its text is lost.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "data/text/text_file.h"
#include "wick/data/documents.h"

namespace wick::data {

inline constexpr const char* kExpectedRecords =
    R"(expected JSON Lines, with {"text": "..."}, {"prompt": "...", "completion": "..."} or {"messages": [...]} )"
    "on each line";

// The text may be empty. The names of fields that play no part are added to `skipped`, up to a few dozen.
Document read_record(const Line& line, const std::string& path, std::set<std::string>& skipped);

}  // namespace wick::data
