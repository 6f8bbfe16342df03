// What crosses between Python and the server. remote.py has the other half.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick::interop {

// The base of all that stays in the server, and that Python knows by a number. It lasts until Python calls "reset".
struct Object {
  virtual ~Object() = default;
};

template <class T>
struct Held : Object, T {
  template <class... Arguments>
  explicit Held(Arguments&&... arguments) : T(arguments...) {}
};

struct Value {
  enum Kind : char {
    kNone = 'n',
    kBool = 'b',
    kInteger = 'i',
    kReal = 'r',
    kObject = 'o',    // by its number
    kCallback = 'c',  // a Python function, by its number
    kText = 't',
    kBytes = 'y',
    kList = 'l',
    kDict = 'd',  // the items are names and values in turn
  };

  Kind kind = kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text{};
  std::vector<Value> items{};
};

using Values = std::vector<Value>;

// Thrown when the arguments are not for this overload.
struct Mismatch {};

// Takes ownership.
Value keep(Object* object);
// Null if the value is no object.
Object* object_of(const Value& value);
// Calls a Python function, which may call the server in turn.
Value call_back(const Value& function, const Values& arguments);

// Offers `function` as "name", or as "Class.name" with the object as its first argument. Overloads are tried in order.
void define(const char* name, Value (*function)(const Values&));

void define_ops();
void define_tensor();
void define_nn();
void define_optim();

}  // namespace wick::interop
