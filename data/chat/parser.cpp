// Parses Jinja by recursive descent.
#include <algorithm>

#include "data/chat/lexer.h"
#include "data/chat/syntax.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data::jinja {
namespace {

using enum Syntax;
using Words = std::initializer_list<std::string_view>;

constexpr size_t kLargestSource = size_t{1} << 20;
constexpr int kDeepestNesting = 64;  // of brackets and statements, for the parser's own recursion
constexpr int kTallestTree = 400;    // which a long sum adds to as well

// From the loosest to the tightest.
constexpr std::array<std::string_view, 4> kOperators[] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};

bool mentions(const Node& node, std::string_view name) {
  return (node.syntax == kName && node.name == name) ||
         std::ranges::any_of(node.children, [&](const Node& child) { return mentions(child, name); });
}

void adopt(Node& parent, Node child) {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kTallestTree) refuse("an expression has more than ", kTallestTree, " operations in a row");
  parent.children.push_back(std::move(child));
}

class Parser {
 public:
  Parser(std::string_view source, int& line) : tokens_(lex(source, line)), line_(line) { line_ = 1; }

  Node run() { return block({}); }

 private:
  struct Nested {
    explicit Nested(int& depth) : count(depth) {
      if (++count > kDeepestNesting) refuse("it is nested more than ", kDeepestNesting, " deep");
    }
    ~Nested() { --count; }
    int& count;
  };

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& next() {
    line_ = peek().line;
    return tokens_[std::min(at_++, tokens_.size() - 1)];
  }
  bool sees(Words words, size_t ahead = 0) const { return std::ranges::count(words, peek(ahead).spelling) > 0; }
  bool take(std::string_view word) {
    if (peek().spelling != word) return false;
    next();
    return true;
  }
  [[noreturn]] void expected(std::string_view what) {
    const Token& token = next();
    const std::string found = token.spelling.empty() ? utf8_of(to_text(token.value).text()) : token.spelling;
    refuse("expected ", what, ", but found ", token.type == Token::kEnd ? "the end" : quote(found));
  }
  void expect(std::string_view word) {
    if (!take(word)) expected(quote(word));
  }

  template <class... Children>
  Node make(Syntax syntax, std::string_view name = "", Children... children) const {
    Node node{.syntax = syntax, .line = line_, .name = std::string(name)};
    (adopt(node, std::move(children)), ...);
    return node;
  }
  Node literal(Value value) const { return {.syntax = kLiteral, .line = line_, .value = std::move(value)}; }

  // Takes a name, for a node that has it.
  Node named(Syntax syntax) {
    if (peek().type != Token::kName) expected("a name");
    const Token& token = next();
    return {.syntax = syntax, .line = line_, .name = token.spelling, .value = token.value};
  }
  Node named(Syntax syntax, Node child) {
    Node node = named(syntax);
    adopt(node, std::move(child));
    return node;
  }

  // Calls `item` for each of a list with commas, and takes the bracket that ends it.
  template <class Item>
  void until(std::string_view end, const Item& item) {
    while (!take(end)) {
      item();
      if (!take(",")) return expect(end);
    }
  }

  // Statements

  // It stops before the word of a tag that is among `ends`.
  Node block(Words ends, Syntax syntax = kBlock) {
    const Nested nested(depth_);
    Node node = make(syntax);
    while (peek().type != Token::kEnd) {
      if (peek().type == Token::kData) {
        adopt(node, literal(next().value));
      } else if (take("{{")) {
        adopt(node, tuple());
        expect("}}");
      } else {
        expect("{%");
        if (sees(ends)) return node;
        adopt(node, statement(ends));
        expect("%}");
      }
    }
    if (ends.size() > 0) expected(quote(*std::rbegin(ends)));
    return node;
  }

  // The rest of a tag, and the block after it.
  Node body(Words ends, Syntax syntax = kBlock) {
    take(":");
    expect("%}");
    return block(ends, syntax);
  }

  // The same with its closing word, for a block that `break` cannot leave.
  Node closed_body(std::string_view end, Syntax syntax = kScope) {
    const int loops = std::exchange(loops_, 0);
    Node node = body({end}, syntax);
    loops_ = loops;
    next();
    return node;
  }

  Node statement(Words ends) {
    const std::string word = named(kName).name;
    if (word == "if") return if_statement();
    if (word == "for") return for_statement();
    if (word == "set") return set_statement();
    if (word == "macro") return macro_statement();
    if (word == "call") return call_statement();
    if (word == "with") return with_statement();
    if (word == "filter") return capture("endfilter", true);
    if (word == "generation") return make(kGeneration, "", closed_body("endgeneration"));
    if (word == "print") return tuple();
    if (word == "break" || word == "continue") {
      if (loops_ == 0) refuse(quote(word), " is outside a loop");
      return make(word == "break" ? kBreak : kContinue);
    }
    if (word.starts_with("end") || word == "else" || word == "elif")
      refuse(quote(word), " is out of place", ends.size() > 0 ? "; expected " + join(ends, " or ", quote) : "");
    refuse(
        "the statement ", quote(word),
        " is not supported; wick has break, call, continue, filter, for, generation, if, macro, print, raw, set, with");
  }

  Node if_statement() {
    Node node = make(kIf);
    do {
      adopt(node, tuple(false));
      adopt(node, body({"elif", "else", "endif"}));
    } while (take("elif"));
    if (take("else")) adopt(node, body({"endif"}));
    next();
    return node;
  }

  Node for_statement() {
    Node node = make(kFor, "", target());
    expect("in");
    adopt(node, tuple(false));
    adopt(node, take("if") ? expression() : Node());
    if (take("recursive")) node.name = "recursive";
    ++loops_;
    adopt(node, body({"else", "endfor"}));
    --loops_;
    adopt(node, take("else") ? body({"endfor"}, kScope) : make(kBlock));
    next();
    return node;
  }

  Node target() {
    const Nested nested(depth_);
    Node all = make(kTuple);
    do {
      if (!all.children.empty() && sees({"in", "=", ")"})) return all;
      const bool is_nested = take("(");
      Node one = is_nested ? target() : named(kName);
      if (is_nested) expect(")");
      if (one.syntax == kName && take(".")) one = named(kAttribute, std::move(one));
      if (all.children.empty() && !sees({","})) return one;
      adopt(all, std::move(one));
    } while (take(","));
    return all;
  }

  Node set_statement() {
    Node node = make(kSet, "", target());
    adopt(node, take("=") ? tuple() : capture("endset", false));
    return node;
  }

  // Filters, and then the block whose text they take.
  Node capture(std::string_view end, bool starts_with_filter) {
    Node node = make(kCapture);
    for (bool first = starts_with_filter; first || take("|"); first = false) node = filter(std::move(node));
    Node inner = closed_body(end);
    if (node.height + inner.height >= kTallestTree) refuse("a block has too many filters");
    for (Node* outer = &node;; outer = outer->children.data()) {
      outer->height += inner.height + 1;
      if (outer->syntax != kCapture) continue;
      outer->children.push_back(std::move(inner));
      return node;
    }
  }

  // The scope hides what is set in it. Each value is found before any of the names is bound.
  Node with_statement() {
    Node names = make(kTuple);
    Node values = make(kTuple);
    while (!sees({"%}"})) {
      if (!names.children.empty()) expect(",");
      adopt(names, target());
      expect("=");
      adopt(values, expression());
    }
    Node node = make(kScope, "", make(kSet, "", std::move(names), std::move(values)));
    adopt(node, body({"endwith"}));
    next();
    return node;
  }

  std::vector<Node> parameters() {
    std::vector<Node> all;
    until(")", [&] {
      all.push_back(named(kKeyword));
      adopt(all.back(), take("=") ? expression() : Node());
    });
    return all;
  }

  Node macro(std::vector<Node> all, std::string_view end) {
    Node node = make(kMacro, "", closed_body(end, kBlock));
    List extras;
    for (const char* name : {"varargs", "kwargs", "caller"}) {
      if (mentions(node, name)) extras.emplace_back(name);
    }
    node.value = std::move(extras);
    for (Node& parameter : all) adopt(node, std::move(parameter));
    return node;
  }

  Node macro_statement() {
    Node node = make(kSet, "", named(kName));
    expect("(");
    adopt(node, macro(parameters(), "endmacro"));
    return node;
  }

  // The block is a macro too, and is passed as the argument `caller`.
  Node call_statement() {
    std::vector<Node> all = take("(") ? parameters() : std::vector<Node>();
    Node call = expression();
    if (call.syntax != kCall) refuse("\"call\" needs a call");
    Node caller = make(kKeyword, "caller", macro(std::move(all), "endcall"));
    caller.value = "caller";
    adopt(call, std::move(caller));
    return call;
  }

  // Expressions, from the loosest to the tightest

  // One expression, or several with commas.
  Node tuple(bool with_conditional = true) {
    Node all = make(kTuple);
    do {
      if (!all.children.empty() && sees({"}}", "%}", ")"})) break;
      Node one = with_conditional ? expression() : logical("or");
      if (all.children.empty() && !sees({","})) return one;
      adopt(all, std::move(one));
    } while (take(","));
    return all;
  }

  Node expression() {
    const Nested nested(depth_);
    Node node = logical("or");
    while (take("if")) {
      node = make(kConditional, "", logical("or"), std::move(node));
      adopt(node, take("else") ? expression() : Node());
    }
    return node;
  }

  Node logical(std::string_view word) {
    const auto operand = [&] { return word == "or" ? logical("and") : negation(); };
    Node node = operand();
    while (take(word)) node = make(kLogical, word, std::move(node), operand());
    return node;
  }

  Node negation() {
    if (!take("not")) return comparison();
    const Nested nested(depth_);
    return make(kNot, "", negation());
  }

  Node comparison() {
    Node node = make(kComparison, "", binary(0));
    while (sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && sees({"in"}, 1))) {
      std::string name = next().spelling;
      if (name == "not") name += " " + next().spelling;
      adopt(node, make(kKeyword, name, binary(0)));
    }
    return node.children.size() == 1 ? std::move(node.children[0]) : std::move(node);
  }

  Node binary(size_t level) {
    if (level == std::size(kOperators)) return filtered(unary());
    Node node = binary(level + 1);
    while (peek().type == Token::kSymbol && std::ranges::count(kOperators[level], peek().spelling) > 0) {
      const std::string& name = next().spelling;
      node = make(kOperator, name, std::move(node), binary(level + 1));
    }
    return node;
  }

  Node unary() {
    if (!sees({"-", "+"})) return postfix(primary());
    const Nested nested(depth_);
    Node factor = literal(next().spelling == "-" ? -1 : 1);
    return make(kOperator, "*", std::move(factor), unary());
  }

  Node filtered(Node node) {
    while (true) {
      if (take("|")) {
        node = filter(std::move(node));
      } else if (take("is")) {
        node = take("not") ? make(kNot, "", test(std::move(node))) : test(std::move(node));
      } else {
        return node;
      }
    }
  }

  Node filter(Node input) {
    Node node = named(kFilter, std::move(input));
    if (take("(")) arguments(node);
    return node;
  }

  // A test's only argument needs no brackets.
  Node test(Node input) {
    Node node = named(kTest, std::move(input));
    const bool is_name = peek().type == Token::kName && !sees({"and", "or", "if", "else", "is"});
    if (take("(")) {
      arguments(node);
    } else if (is_name || peek().type == Token::kLiteral || sees({"[", "{"})) {
      adopt(node, postfix(primary()));
    }
    return node;
  }

  void arguments(Node& call) {
    until(")", [&] {
      if (peek().type == Token::kName && sees({"="}, 1)) {
        Node keyword = named(kKeyword);
        next();
        adopt(keyword, expression());
        return adopt(call, std::move(keyword));
      }
      if (!sees({"*", "**"})) return adopt(call, expression());
      const std::string& stars = next().spelling;
      adopt(call, make(kSpread, stars, expression()));
    });
  }

  Node postfix(Node node) {
    while (true) {
      if (take(".")) {
        const bool is_index = peek().value.is(Kind::kInt);
        node = is_index ? make(kItem, "", std::move(node), literal(next().value)) : named(kAttribute, std::move(node));
      } else if (take("[")) {
        node = subscript(std::move(node));
      } else if (take("(")) {
        node = make(kCall, "", std::move(node));
        arguments(node);
      } else {
        return node;
      }
    }
  }

  Node subscript(Node object) {
    const auto bound = [&] { return sees({":", "]"}) ? Node() : expression(); };
    Node node = make(kItem, "", std::move(object), sees({":"}) ? Node() : expression());
    if (take(":")) {
      node.syntax = kSlice;
      adopt(node, bound());
      adopt(node, take(":") ? bound() : Node());
    }
    expect("]");
    return node;
  }

  Node primary() {
    if (take("true") || take("True")) return literal(true);
    if (take("false") || take("False")) return literal(false);
    if (take("none") || take("None")) return literal(nullptr);
    if (peek().type == Token::kName) return named(kName);
    if (peek().type == Token::kLiteral) return peek().value.is(Kind::kString) ? strings() : literal(next().value);
    if (take("(")) {
      Node inner = sees({")"}) ? make(kTuple) : tuple();
      expect(")");
      return inner;
    }
    if (!sees({"[", "{"})) expected("an expression");
    const bool is_list = next().spelling == "[";
    Node node = make(is_list ? kList : kDict);
    until(is_list ? "]" : "}", [&] {
      Node item = expression();
      if (!is_list) expect(":");
      adopt(node, is_list ? std::move(item) : make(kTuple, "", std::move(item), expression()));
    });
    return node;
  }

  // Strings in a row are one.
  Node strings() {
    Text text;
    while (peek().type == Token::kLiteral && peek().value.is(Kind::kString)) append(text, next().value.text());
    return literal(std::move(text));
  }

  std::vector<Token> tokens_;
  int& line_;
  size_t at_ = 0;
  int depth_ = 0;
  int loops_ = 0;
};

}  // namespace

Node parse(std::string_view source, const std::string& where) {
  if (source.size() > kLargestSource) fail(where, "the template has more than ", kLargestSource, " bytes");
  int line = 1;
  try {
    start_budget();
    return Parser(source, line).run();
  } catch (const InvalidChat& error) {
    fail(concat(where, ", line ", line), error.what());
  }
}

}  // namespace wick::data::jinja
