// Lets Python call wick: it reads [name, arguments...] from stdin, and writes [outcome, detail, result] to stdout.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>

#include "tests/interop/server/value.h"
#include "wick/error.h"

namespace wick::interop {
namespace {

struct Overload {
  std::string name;
  Value (*function)(const Values&);
};

std::vector<Overload> overloads;
std::multimap<std::string, size_t> by_name;  // a method is listed as ".name", whatever its class
std::vector<std::unique_ptr<Object>> objects;

Value text(const std::string& text) { return {.kind = Value::kText, .text = text}; }
Value list(const Values& items) { return {.kind = Value::kList, .items = items}; }

void read_bytes(void* to, size_t count) {
  if (std::fread(to, 1, count, stdin) != count) std::exit(0);  // Python has finished
}

bool has_text(const Value& value) { return value.kind == Value::kText || value.kind == Value::kBytes; }
bool has_items(const Value& value) { return value.kind == Value::kList || value.kind == Value::kDict; }

// A value is its kind, eight bytes of number or length, and then its text or items.
Value read() {
  Value value;
  read_bytes(&value.kind, 1);
  read_bytes(value.kind == Value::kReal ? static_cast<void*>(&value.real) : &value.integer, 8);
  if (has_text(value)) value.text.resize(value.integer);
  read_bytes(value.text.data(), value.text.size());
  if (has_items(value)) value.items.resize(value.integer);
  for (Value& item : value.items) item = read();
  return value;
}

void write(const Value& value) {
  const int64_t number = has_text(value)    ? std::ssize(value.text)
                         : has_items(value) ? std::ssize(value.items)
                                            : value.integer;
  std::fputc(value.kind, stdout);
  std::fwrite(value.kind == Value::kReal ? static_cast<const void*>(&value.real) : &number, 1, 8, stdout);
  std::fwrite(value.text.data(), 1, value.text.size(), stdout);
  for (const Value& item : value.items) write(item);
}

// Any exception but wick's own ends the server, and so fails the test.
Value answer(const std::string& name, const Values& arguments) {
  for (auto [entry, end] = by_name.equal_range(name); entry != end; ++entry) {
    try {
      const Value number{.kind = Value::kInteger, .integer = static_cast<int64_t>(entry->second)};
      return list({text("done"), number, overloads[entry->second].function(arguments)});
    } catch (const Mismatch&) {
      continue;
    } catch (const Error& error) {
      return list({text("refused"), text(error.what()), {}});
    }
  }
  return list({text("unknown"), {}, {}});
}

// Answers requests until Python returns from a callback.
Value serve() {
  while (true) {
    std::fflush(stdout);
    Values request = read().items;
    const std::string name = request.at(0).text;
    request.erase(request.begin());
    if (name == "return") return request.at(0);
    write(answer(name, request));
  }
}

Value reset(const Values& /*arguments*/) {
  while (!objects.empty()) objects.pop_back();
  return {};
}

Value list_overloads(const Values& /*arguments*/) {
  Value names = list({});
  for (const Overload& overload : overloads) names.items.push_back(text(overload.name));
  return names;
}

}  // namespace

Value keep(Object* object) {
  objects.emplace_back(object);
  return {.kind = Value::kObject, .integer = std::ssize(objects) - 1};
}

Object* object_of(const Value& value) {
  return value.kind == Value::kObject ? objects.at(value.integer).get() : nullptr;
}

Value call_back(const Value& function, const Values& arguments) {
  write(list({text("callback"), {.kind = Value::kInteger, .integer = function.integer}, list(arguments)}));
  return serve();
}

void define(const char* name, Value (*function)(const Values&)) {
  const std::string whole = name;
  const size_t dot = whole.find('.');
  by_name.emplace(dot == std::string::npos ? whole : whole.substr(dot), overloads.size());
  overloads.push_back({whole, function});
}

}  // namespace wick::interop

int main() {
  using namespace wick::interop;
  define("reset", reset);
  define("overloads", list_overloads);
  define_ops();
  define_tensor();
  define_nn();
  define_optim();
  serve();
}
