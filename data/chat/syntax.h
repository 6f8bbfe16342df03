// The syntax tree of a Jinja template: parse() makes it, and render() runs it.
#pragma once

#include "data/chat/value.h"

namespace wick::data::jinja {

// The comments give a node's children. One that is left out in the source is kNothing.
enum class Syntax : uint8_t {
  kNothing,
  // Expressions
  kLiteral,
  kName,
  kList,         // items
  kTuple,        // items
  kDict,         // tuples of a key and a value
  kAttribute,    // object
  kItem,         // object, key
  kSlice,        // object, start, stop, step
  kCall,         // function, arguments
  kFilter,       // input, arguments
  kTest,         // input, arguments
  kKeyword,      // value: a named argument, or a parameter with its default
  kSpread,       // value: an argument after * or **
  kNot,          // operand
  kLogical,      // left, right: `and` or `or`
  kOperator,     // left, right
  kComparison,   // first operand, then for each further one a kKeyword that is named for its operator
  kConditional,  // condition, value if true, value if false
  kCapture,      // block: the text that it prints
  kMacro,        // block, parameters
  // Statements. An expression among them is printed.
  kBlock,       // statements, with no scope of their own
  kScope,       // statements
  kIf,          // condition, block, condition, block, ..., perhaps a last block
  kFor,         // target, items, filter, block, else block. Its name is "recursive" or empty
  kSet,         // target, value
  kGeneration,  // scope
  kBreak,
  kContinue,
};

struct Node {
  Syntax syntax = Syntax::kNothing;
  int line = 0;
  int height = 0;
  std::string name{};
  Value value{};  // of a literal, the name as a string, or the names that a macro's block takes beyond its parameters
  std::vector<Node> children{};
};

// A mistake is an Error that starts with `where` and the line.
Node parse(std::string_view source, const std::string& where);

// The caller starts the budget, on which the variables draw too. Any failure is an InvalidChat with the line.
Text render(const Node& root, const Variables& variables);

}  // namespace wick::data::jinja
