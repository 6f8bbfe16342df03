// Reads the values of flags. Each function throws a UsageError that says what it expected.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wick/weight_type.h"

namespace wick::cli {

int64_t parse_count(const std::string& text, int64_t lowest, int64_t highest);
uint64_t parse_seed(const std::string& text);
double parse_positive(const std::string& text);
double parse_number(const std::string& text, double lowest, double highest);
// From 0 up to but without 1.
double parse_share(const std::string& text);
// "512M", "1.5GiB", "2GB" or a plain number of bytes.
int64_t parse_bytes(const std::string& text);
// The position of `text` among the choices.
size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);
WeightType parse_weight_type(const std::string& text);

}  // namespace wick::cli
