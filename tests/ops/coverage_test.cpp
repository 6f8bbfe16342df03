// Checks the table itself: that no declared op lacks a row, and that its comparisons can fail.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "tests/ops/finite_differences.h"
#include "tests/ops/table.h"
#include "tests/ops/trial.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using Counts = std::map<std::string, int>;

// The name in a line that starts to declare a function, such as "inline Tensor operator+(...", or nothing.
std::string declared_name(const std::string& line, size_t indent) {
  const size_t open = line.find('(');
  if (open == std::string::npos || line.find_first_not_of(' ') != indent || line[indent] == '/') return "";
  const size_t space = line.rfind(' ', open);
  return space == std::string::npos ? "" : line.substr(space + 1, open - space - 1);
}

// Counts the overloads that a header declares at one indent, from the line `first` up to the line `last`.
void count_declarations(Counts& counts, const std::string& path, const std::string& prefix, const std::string& first,
                        const std::string& last) {
  std::ifstream header(path);
  std::string line;
  while (std::getline(header, line) && !line.starts_with(first)) continue;
  while (std::getline(header, line) && !line.starts_with(last)) {
    const std::string name = declared_name(line, first.find_first_not_of(' '));
    if (!name.empty()) ++counts[prefix + name];
  }
  REQUIRE_MESSAGE(line.starts_with(last), path, " lacks the lines \"", first, "\" and \"", last, "\"");
}

TEST_CASE("every declared op has a row, or one for each of its overloads") {
  Counts declared;
  std::vector<std::string> headers = {"include/wick/attention.h", "include/wick/sparse.h"};
  for (const auto& file : std::filesystem::directory_iterator("include/wick/ops")) headers.push_back(file.path());
  for (const std::string& path : headers)
    count_declarations(declared, path, "", "namespace wick {", "}  // namespace wick");
  count_declarations(declared, "include/wick/tensor.h", "Tensor::", "  // Views", "  // Further spellings");

  Counts tested;
  const auto count = [&](const std::string& name) { ++tested[name.substr(0, name.find(' '))]; };
  for (const Row& row : table()) {
    count(row.name);
    for (const Spelling& spelling : row.spellings) count(spelling.name);
  }
  for (const auto& entry : tested) CHECK_MESSAGE(declared.contains(entry.first), entry.first, " is not declared");
  for (const auto& entry : declared) CHECK_MESSAGE(tested[entry.first] >= entry.second, entry.first, " needs a row");
}

TEST_CASE("the list of ops has each one that is declared, once for each overload") {
  Counts declared;
  for (const auto& file : std::filesystem::directory_iterator("include/wick/ops")) {
    count_declarations(declared, file.path(), "", "namespace wick {", "}  // namespace wick");
  }
  Counts listed;
#define COUNT(name, ...) ++listed[#name];
  WICK_OPS(COUNT, COUNT)
  for (const auto& entry : declared) {
    if (entry.first.starts_with("operator")) continue;
    CHECK_MESSAGE(listed[entry.first] == entry.second, entry.first, " belongs in the list at the end of its header");
  }
}

TEST_CASE("every further spelling that gives a tensor has a call") {
  std::set<std::string> called;
  for (const Row& row : every_call()) called.insert(row.name.substr(0, row.name.find(' ')));
  std::ifstream header("include/wick/tensor.h");
  std::string line;
  while (std::getline(header, line) && !line.starts_with("  // Further spellings")) continue;
  int found = 0;
  while (std::getline(header, line) && !line.starts_with(" private:")) {
    const std::string name = declared_name(line, 2);
    const std::string result = line.substr(0, line.find(" " + name + "("));
    if (name.empty() || !(result.ends_with("Tensor") || result.ends_with("Tensor&") || result.ends_with("Tensor>")))
      continue;
    CHECK_MESSAGE(called.contains("Tensor::" + name), name, " needs a call in rows_spellings.cpp");
    ++found;
  }
  CHECK(found > 100);
}

TEST_CASE("every row has samples and a name of its own") {
  std::set<std::string> names;
  for (const Row& row : every_call()) {
    INFO(row.name);
    CHECK(names.insert(row.name).second);  // doctest would run only the first of two subcases with one name
    CHECK_FALSE(row.samples.empty());
  }
}

TEST_CASE("the comparison finds a wrong value, a wrong shape and NaN") {
  const Tensor expected = tensor({{1.0, 2.0}, {3.0, 4.0}});
  CHECK(mismatch(expected.to(kFloat16), expected, 0, 0) == "");
  CHECK(mismatch(tensor({{1.0, 2.25}, {3.5, 4.0}}), expected, 0, 0.1).ends_with("[1, 0]: 3.5, expected 3"));
  CHECK(mismatch(expected.flatten(), expected, 1, 1) != "");
  CHECK(mismatch(full({2, 2}, NAN), expected, 1e9, 1e9) != "");
  CHECK(mismatch(expected, full({2, 2}, INFINITY), 1e9, 1e9) != "");
}

TEST_CASE("finite differences find a gradient that is slightly wrong") {
  const Call leaky = [](In x) { return sin(x[0]) + 1e-4 * x[0].detach(); };
  // Its value and gradient are those of x^2, but its second derivative is 0.
  const Call tangent = [](In x) { return x[0].detach() * (2 * x[0] - x[0].detach()); };
  for (const int64_t size : {3, 100}) {
    const Tensors inputs = draw({any(size)}, kFloat64);
    CHECK(gradient_mismatch(leaky, inputs) != "");
    CHECK(gradient_mismatch(tangent, inputs) == "");
    CHECK(second_derivative_mismatch(tangent, inputs) != "");
  }
}

}  // namespace
}  // namespace wick::test
