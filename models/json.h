// Reads and writes JSON for the layers from models up. Only json.cpp pays for compiling the JSON library.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace wick {

// A value to write. A number that is not finite becomes null, and bytes that are not UTF-8 become U+FFFD.
class Json {
 public:
  Json(std::nullptr_t);
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(const char* text) : Json(std::string(text)) {}
  Json(const std::string& text);
  Json(const std::vector<std::string>& texts);
  Json(const std::map<std::string, std::string>& texts);
  static Json array(const std::vector<Json>& items);
  static Json object(const std::vector<std::pair<std::string, Json>>& fields);

  // One line that is safe to show on a terminal, or indented lines for a file. Both end with a line break.
  std::string line() const;
  std::string indented() const;
  // line() without the line break.
  std::string compact() const;

 private:
  friend class JsonFile;
  struct Value;
  explicit Json(Value value);
  std::shared_ptr<const Value> value_;
};

// A file that holds one object. A field that is missing or not as asked is an error that names it and the file.
class JsonFile {
 public:
  explicit JsonFile(const std::string& path);

  // Throws unless "format_version" is from 1 to `newest`.
  void check_version(int64_t newest) const;

  // Whether the field is there and not null.
  bool has(const std::string& name) const;
  bool has_object(const std::string& name) const;
  bool has_array(const std::string& name) const;
  bool has_text(const std::string& name) const;
  // Whether it is there and is neither null, false nor empty.
  bool is_set(const std::string& name) const;
  // The names of all fields, sorted.
  std::vector<std::string> names() const;
  // Those of an object at the top of the file, in the order in which they are written.
  std::vector<std::string> names_in(const std::string& object) const;
  // Throws an error that shows a field's value, and says that wick does not implement it.
  [[noreturn]] void refuse(const std::string& name, const std::string& advice = "") const;

  Json value(const std::string& name) const;
  JsonFile object(const std::string& name) const;
  bool boolean(const std::string& name) const;
  int64_t integer(const std::string& name, int64_t lowest, int64_t highest) const;
  double real(const std::string& name, double lowest, double highest) const;
  std::vector<int64_t> integers(const std::string& name, int64_t lowest, int64_t highest) const;
  std::vector<double> reals(const std::string& name) const;
  std::string text(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;
  std::map<std::string, std::string> named_texts(const std::string& name) const;

 private:
  std::string where_;
  Json root_ = nullptr;
  std::shared_ptr<const std::map<std::string, std::vector<std::string>>> order_;  // for names_in()
};

}  // namespace wick
