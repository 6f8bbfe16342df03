// Macros that offer a function, a method or a class to Python in one line. Arguments that Python leaves out take the
// defaults of wick's headers, so those are compared too.
#pragma once

#include "tests/interop/server/convert.h"

namespace wick::interop {

template <class... Types>
struct Parameters {};

template <class Result, class... Types>
Parameters<Types...> parameters_of(Result (*)(Types...));
template <class Result, class Class, class... Types>
Parameters<Class, Types...> parameters_of(Result (Class::*)(Types...));
template <class Result, class Class, class... Types>
Parameters<Class, Types...> parameters_of(Result (Class::*)(Types...) const);

// The same for the one overload whose parameters start with these.
template <class... Types, class Result>
Parameters<Types...> parameters_of_overload(Result (*)(Types...));

template <class Call, class... Done>
Value finish(Done&... done) {
  if constexpr (!requires { Call()(done...); }) {
    throw Mismatch();
  } else if constexpr (std::is_void_v<decltype(Call()(done...))>) {
    return Call()(done...), Value();
  } else {
    return pack(Call()(done...));
  }
}

template <class Call, class... Done>
Value read_on(const Values& arguments, Parameters<> /*left*/, Done&... done) {
  if (arguments.size() != sizeof...(done)) throw Mismatch();
  return finish<Call>(done...);
}

// Reads one more argument for as long as there are any, and then calls with those that it has.
template <class Call, class Next, class... Left, class... Done>
Value read_on(const Values& arguments, Parameters<Next, Left...> /*left*/, Done&... done) {
  if constexpr (requires { Call()(done...); }) {
    if (arguments.size() == sizeof...(done)) return finish<Call>(done...);
  }
  if (arguments.size() == sizeof...(done)) throw Mismatch();
  auto&& next = read<Next>(arguments[sizeof...(done)]);
  return read_on<Call>(arguments, Parameters<Left...>(), done..., next);
}

template <class Types, class Call>
void bind(const char* name, Call /*call*/) {
  define(name, [](const Values& arguments) { return read_on<Call>(arguments, Types()); });
}

// For a lambda that names the types of its parameters.
template <class Call>
void bind(const char* name, Call call) {
  bind<decltype(parameters_of(+call))>(name, call);
}

}  // namespace wick::interop

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define RETURNS(...) \
  ->decltype(__VA_ARGS__) { return __VA_ARGS__; }
#define CALL_FUNCTION(name) [](auto&... a) RETURNS(wick::name(a...))
#define CALL_METHOD(name) [](auto& self, auto&... a) RETURNS(self.name(a...))

#define FUNCTION(name) bind<decltype(parameters_of(&wick::name))>(#name, CALL_FUNCTION(name))
// For an entry of WICK_OPS.
#define LISTED(name, ...) bind<decltype(parameters_of_overload<__VA_ARGS__>(&wick::name))>(#name, CALL_FUNCTION(name));
#define METHOD(Class, name) bind<decltype(parameters_of(&Class::name))>(#Class "." #name, CALL_METHOD(name))
// An overload is chosen by the types of its parameters.
#define FUNCTION_OF(name, ...) bind<Parameters<__VA_ARGS__>>(#name, CALL_FUNCTION(name))
#define METHOD_OF(Class, name, ...) \
  bind<Parameters<Class __VA_OPT__(, ) __VA_ARGS__>>(#Class "." #name, CALL_METHOD(name))
#define CLASS(Class, ...)        \
  bind<Parameters<__VA_ARGS__>>( \
      #Class, [](auto&... a) -> decltype(Class(a...), Value()) { return keep(new Held<Class>(a...)); })
// NOLINTEND(bugprone-macro-parentheses)

// Calls macro(name) for each of up to 32 names.
#define EACH(macro, ...) EXPAND(EXPAND(EACH_FROM(macro, __VA_ARGS__)))
#define EACH_FROM(macro, name, ...) \
  macro(name);                      \
  __VA_OPT__(EACH_LATER PARENTHESES(macro, __VA_ARGS__))
#define EACH_LATER() EACH_FROM
#define PARENTHESES ()
#define EXPAND(...) EXPAND4(EXPAND4(EXPAND4(EXPAND4(__VA_ARGS__))))
#define EXPAND4(...) SAME(SAME(SAME(SAME(__VA_ARGS__))))
#define SAME(...) __VA_ARGS__
