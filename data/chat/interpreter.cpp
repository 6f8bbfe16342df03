// Runs a template's syntax tree, with Jinja's scopes.
#include <forward_list>

#include "data/chat/builtins.h"
#include "data/chat/syntax.h"

namespace wick::data::jinja {
namespace {

constexpr int kDeepestRun = 600;                    // nodes within nodes, through macros too
constexpr size_t kLongestOutput = size_t{4} << 20;  // characters

enum class Flow : uint8_t { kNext, kBreak, kContinue };

struct Loop;

// The variables of the whole template, of one turn of a loop, or of one call of a macro.
struct Scope {
  std::shared_ptr<Scope> outer;
  Variables variables{};
  Loop* loop = nullptr;

  void set(std::string_view name, Value value) {
    spend(variables.size() / 8);
    const auto found = std::ranges::find(variables, name, &Variables::value_type::first);
    if (found == variables.end()) {
      variables.emplace_back(name, std::move(value));
    } else {
      found->second = std::move(value);
    }
  }
};

using ScopePtr = std::shared_ptr<Scope>;

ScopePtr scope_within(const ScopePtr& outer) { return std::allocate_shared<Scope>(Metered<Scope>(), Scope{outer}); }

// What a macro or the variable `loop` holds. The scope holds them in turn, so they must not own it.
struct Closure {
  const Node* node;
  std::weak_ptr<Scope> scope;

  static Value make(Kind kind, const Node& of, const ScopePtr& within) {
    Value value;
    value.kind = kind;
    value.data = std::allocate_shared<Closure>(Metered<Closure>(), Closure{&of, within});
    return value;
  }
  static std::pair<const Node&, ScopePtr> open(const Value& value) {
    const auto& closure = *static_cast<const Closure*>(value.data.get());
    if (closure.scope.expired()) refuse("a macro or a loop is used after the end of its block");
    return {*closure.node, closure.scope.lock()};
  }
};

// As in Jinja, the filter sees an item only when it is needed, and so sees what the turns before it did.
struct Loop {
  Value source;
  int64_t depth;
  size_t tried = 0;
  List items{};  // that passed
  size_t index = 0;
  Value last_changed{};
};

class Interpreter {
 public:
  Text run(const Node& root, const Variables& variables) {
    try {
      const ScopePtr scope = scope_within(nullptr);
      scope->variables = variables;
      Text out;
      execute(root, scope, out);
      return out;
    } catch (const InvalidChat& error) {
      refuse("chat template, line ", line_, ": ", error.what());
    }
  }

 private:
  struct Step {
    Step(Interpreter& interpreter, const Node& node) : depth(interpreter.depth_) {
      if (node.line > 0) interpreter.line_ = node.line;
      spend(1 + node.name.size() / 16);
      if (++depth > kDeepestRun) refuse("it recurses too deeply");
    }
    ~Step() { --depth; }
    int& depth;
  };

  // Statements

  Flow execute(const Node& node, const ScopePtr& scope, Text& out) {
    using enum Syntax;
    const Step step(*this, node);
    const std::vector<Node>& parts = node.children;
    switch (node.syntax) {
      case kBlock: return execute_all(parts, scope, out);
      case kScope: return execute_all(parts, scope_within(scope), out);
      case kBreak: return Flow::kBreak;
      case kContinue: return Flow::kContinue;
      case kFor: return run_loop(node, evaluate(parts[1], scope), 1, scope, out);
      case kIf:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (i + 1 == parts.size()) return execute(parts[i], scope, out);
          if (evaluate(parts[i], scope).is_true()) return execute(parts[i + 1], scope, out);
        }
        break;
      case kSet: assign(parts[0], evaluate(parts[1], scope), scope); break;
      case kGeneration: {
        size_t at = out.size();
        execute(parts[0], scope, out);
        for (; at < out.size(); ++at) out[at].set_generated();
        break;
      }
      default:
        print(out, evaluate(node, scope));
        if (out.size() > kLongestOutput) refuse("the text has more than ", kLongestOutput, " characters");
    }
    return Flow::kNext;
  }

  Flow execute_all(const std::vector<Node>& statements, const ScopePtr& scope, Text& out) {
    for (const Node& statement : statements) {
      if (const Flow flow = execute(statement, scope, out); flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  void assign(const Node& target, const Value& value, const ScopePtr& scope) {
    if (target.syntax == Syntax::kName) return scope->set(target.name, value);
    if (target.syntax == Syntax::kAttribute) {
      const Value object = evaluate(target.children[0], scope);
      if (!object.is(Kind::kNamespace)) object.must_be("a namespace");
      Value& dict = *static_cast<Value*>(object.data.get());
      List pairs = dict.items();
      std::erase_if(pairs, [&](const Value& pair) { return equal(pair.items()[0], target.value); });
      pairs.push_back(Value::pair(target.value, value));
      dict = {std::move(pairs), Kind::kDict};
      return;
    }
    const Value list = to_list(value);
    if (list.items().size() != target.children.size())
      refuse("expected ", target.children.size(), " values to unpack, not ", list.items().size());
    for (size_t i = 0; i < target.children.size(); ++i) assign(target.children[i], list.items()[i], scope);
  }

  // Loops

  Flow run_loop(const Node& node, const Value& source, int64_t depth, const ScopePtr& outer, Text& out) {
    Loop loop{to_list(source), depth};
    const ScopePtr scope = scope_within(outer);
    scope->loop = &loop;
    scope->set("loop", Closure::make(Kind::kLoop, node, scope));
    bool has_ended_a_turn = false;  // without that, Jinja runs the else block
    for (; has_item(node, *scope, loop.index); ++loop.index) {
      const ScopePtr turn = scope_within(scope);
      assign(node.children[0], Value(loop.items[loop.index]), turn);
      const Flow flow = execute(node.children[3], turn, out);
      if (flow == Flow::kBreak) break;
      has_ended_a_turn = has_ended_a_turn || flow == Flow::kNext;
    }
    return has_ended_a_turn ? Flow::kNext : execute(node.children[4], outer, out);
  }

  bool has_item(const Node& node, const Scope& scope, size_t index) {
    Loop& loop = *scope.loop;
    while (loop.items.size() <= index && loop.tried < loop.source.items().size()) {
      const Value& item = loop.source.items()[loop.tried++];
      if (const Node& filter = node.children[2]; filter.syntax != Syntax::kNothing) {
        const ScopePtr trial = scope_within(scope.outer);
        assign(node.children[0], item, trial);
        if (!evaluate(filter, trial).is_true()) continue;
      }
      loop.items.push_back(item);
    }
    return index < loop.items.size();
  }

  Value loop_attribute(const Value& object, const Value& key) {
    const auto [node, scope] = Closure::open(object);
    const Loop& loop = *scope->loop;
    const auto is = [&](std::string_view name) { return is_string(key, name); };
    if (is("index")) return loop.index + 1;
    if (is("index0")) return loop.index;
    if (is("first")) return loop.index == 0;
    if (is("last")) return !has_item(node, *scope, loop.index + 1);
    if (is("previtem") && loop.index > 0) return loop.items[loop.index - 1];
    if (is("nextitem") && has_item(node, *scope, loop.index + 1)) return loop.items[loop.index + 1];
    if (is("depth")) return loop.depth;
    if (is("depth0")) return loop.depth - 1;
    if (!is("length") && !is("revindex") && !is("revindex0")) return Value::undefined(key);
    has_item(node, *scope, SIZE_MAX);
    return loop.items.size() - (is("length") ? 0 : loop.index) - (is("revindex0") ? 1 : 0);
  }

  static Value call_loop_method(const Value& object, std::string_view name, const List& values) {
    Loop& loop = *Closure::open(object).second->loop;
    if (name == "cycle" && !values.empty()) return values[loop.index % values.size()];
    if (name != "changed") refuse("the loop method ", quote(name), " is not supported; wick has changed, cycle");
    const Value before = std::exchange(loop.last_changed, values);
    return !equal(before, loop.last_changed);
  }

  // Expressions

  Value evaluate(const Node& node, const ScopePtr& scope) {
    using enum Syntax;
    const Step step(*this, node);
    const auto part = [&](size_t index) { return evaluate(node.children[index], scope); };
    switch (node.syntax) {
      case kLiteral: return node.value;
      case kName: return look_up(node, scope);
      case kList:
      case kTuple:
      case kDict: return collect(node, scope);
      case kAttribute:
      case kItem:
      case kSlice: return select(node, part(0), scope);
      case kCall: return call(node, scope);
      case kFilter:
      case kTest:
      case kOperator: return apply(node, part(0), scope);
      case kNot: return !part(0).is_true();
      case kLogical: {
        const Value left = part(0);
        return left.is_true() == (node.name == "or") ? left : part(1);
      }
      case kComparison: return compare_all(node, scope);
      case kConditional: {
        const Value value = part(part(0).is_true() ? 1 : 2);
        return value.is_given() ? value : Value::undefined("else");
      }
      case kCapture: {
        Text text;
        execute(node.children[0], scope, text);
        return text;
      }
      case kMacro: return Closure::make(Kind::kMacro, node, scope);
      default: return {};
    }
  }

  static Value look_up(const Node& name, const ScopePtr& innermost) {
    for (const Scope* scope = innermost.get(); scope != nullptr; scope = scope->outer.get()) {
      spend(scope->variables.size() / 8);
      const auto found = std::ranges::find(scope->variables, name.name, &Variables::value_type::first);
      if (found != scope->variables.end()) return found->second;
    }
    return is_function(name.name) ? Value(List{name.value}, Kind::kFunction) : Value::undefined(name.value);
  }

  Value collect(const Node& node, const ScopePtr& scope) {
    List items;
    for (const Node& child : node.children) items.push_back(evaluate(child, scope));
    if (node.syntax == Syntax::kDict) return make_dict(items);
    return {std::move(items), node.syntax == Syntax::kList ? Kind::kList : Kind::kTuple};
  }

  Value select(const Node& node, const Value& object, const ScopePtr& scope) {
    const Value key = node.syntax == Syntax::kAttribute ? node.value : evaluate(node.children[1], scope);
    if (node.syntax == Syntax::kSlice) {
      const Value stop = evaluate(node.children[2], scope);
      return slice(object, key, stop, evaluate(node.children[3], scope));
    }
    if (object.is(Kind::kLoop)) return loop_attribute(object, key);
    return node.syntax == Syntax::kItem ? get_item(object, key) : get_attribute(object, key);
  }

  Value apply(const Node& node, const Value& first, const ScopePtr& scope) {
    if (node.syntax == Syntax::kOperator) return apply_operator(node.name, first, evaluate(node.children[1], scope));
    const Arguments arguments = arguments_of(node, scope);
    if (node.syntax == Syntax::kTest) return apply_test(node.name, first, arguments);
    return apply_filter(node.name, first, arguments);
  }

  Value compare_all(const Node& node, const ScopePtr& scope) {
    Value left = evaluate(node.children[0], scope);
    for (const Node& link : std::span(node.children).subspan(1)) {
      Value right = evaluate(link.children[0], scope);
      if (!apply_operator(link.name, left, right).is_true()) return false;
      left = std::move(right);
    }
    return true;
  }

  // Calls

  Arguments arguments_of(const Node& node, const ScopePtr& scope) {
    Arguments arguments;
    for (const Node& child : std::span(node.children).subspan(1)) {
      if (child.syntax == Syntax::kKeyword) {
        arguments.named.emplace_back(child.value, evaluate(child.children[0], scope));
      } else if (child.syntax != Syntax::kSpread) {
        arguments.positional.push_back(evaluate(child, scope));
      } else if (const Value all = evaluate(child.children[0], scope); child.name == "*") {
        const Value list = to_list(all);
        arguments.positional.insert(arguments.positional.end(), list.items().begin(), list.items().end());
      } else {
        if (!all.is(Kind::kDict)) all.must_be("a dict");
        for (const Value& pair : all.items()) arguments.named.emplace_back(pair.items()[0], pair.items()[1]);
      }
    }
    return arguments;
  }

  // What is called and not there is looked up as a method or a function, for an error that lists those.
  Value call(const Node& node, const ScopePtr& scope) {
    const Node& callee = node.children[0];
    const bool is_method = callee.syntax == Syntax::kAttribute;
    const Value object = is_method ? evaluate(callee.children[0], scope) : Value();
    const Value function = is_method ? select(callee, object, scope) : evaluate(callee, scope);
    const Arguments arguments = arguments_of(node, scope);
    if (function.is(Kind::kMacro)) return call_macro(function, arguments);
    if (function.is(Kind::kLoop)) return call_loop(function, arguments);
    if (object.is(Kind::kLoop)) return call_loop_method(object, callee.name, arguments.positional);
    if (is_method && function.is(Kind::kUndefined)) return call_method(object, callee.name, arguments);
    if (callee.syntax == Syntax::kName && function.is(Kind::kUndefined)) return call_function(callee.name, arguments);
    if (!function.is(Kind::kFunction)) function.must_be("something to call");
    const std::string name = utf8_of(function.items()[0].text());
    if (function.items().size() == 2) return call_method(function.items()[1], name, arguments);
    const Value result = call_function(name, arguments);
    return name == "namespace" ? make_namespace(result) : result;
  }

  // The interpreter owns all namespaces, since they can hold one another in circles.
  Value make_namespace(const Value& dict) {
    Value value;
    value.kind = Kind::kNamespace;
    value.data = std::shared_ptr<void>(std::shared_ptr<void>(), &namespaces_.emplace_front(dict));
    return value;
  }

  Value call_loop(const Value& function, const Arguments& arguments) {
    const auto [node, scope] = Closure::open(function);
    if (node.name != "recursive") refuse("only a loop that is marked recursive can be called");
    Text text;
    run_loop(node, arguments.bind("iterable")[0], scope->loop->depth + 1, scope->outer, text);
    return text;
  }

  Value call_macro(const Value& function, const Arguments& arguments) {
    const auto [node, outer] = Closure::open(function);
    const ScopePtr scope = scope_within(outer);
    bind_parameters(node, arguments, scope);
    Text text;
    execute(node.children[0], scope, text);
    return text;
  }

  void bind_parameters(const Node& macro, Arguments rest, const ScopePtr& scope) {
    const auto take_named = [&](const Value& name) {
      const auto found = std::ranges::find_if(rest.named, [&](const auto& each) { return equal(each.first, name); });
      if (found == rest.named.end()) return Value();
      Value value = found->second;
      rest.named.erase(found);
      return value;
    };
    size_t used = 0;
    for (const Node& parameter : std::span(macro.children).subspan(1)) {
      Value value = used < rest.positional.size() ? rest.positional[used++] : take_named(parameter.value);
      if (!value.is_given()) value = evaluate(parameter.children[0], scope);
      scope->set(parameter.name, value.value_or(Value::undefined(parameter.value)));
    }
    const List extra(rest.positional.begin() + static_cast<std::ptrdiff_t>(used), rest.positional.end());
    if (contains(macro.value, "caller")) {
      if (const Value caller = take_named("caller"); caller.is_given()) scope->set("caller", caller);
    }
    if (contains(macro.value, "varargs")) {
      scope->set("varargs", {extra, Kind::kTuple});
    } else if (!extra.empty()) {
      refuse("the macro takes at most ", used, " arguments");
    }
    if (contains(macro.value, "kwargs")) {
      scope->set("kwargs", call_function("dict", {{}, rest.named}));
    } else if (!rest.named.empty()) {
      refuse("the macro takes no argument ", quote(utf8_of(rest.named[0].first.text())));
    }
  }

  std::forward_list<Value, Metered<Value>> namespaces_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

Text render(const Node& root, const Variables& variables) { return Interpreter().run(root, variables); }

}  // namespace wick::data::jinja
