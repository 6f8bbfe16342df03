// Reads graphs: gives each name its number, inlines functions, and turns Constant nodes into weights.
#include "onnx/file/reader.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "onnx/file/order.h"
#include "onnx/file/outline.h"
#include "onnx/file/tensors.h"
#include "onnx/file/wire.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/safetensors_header.h"
#include "wick/factories.h"

namespace wick::onnx {
namespace {

using Bytes = std::string_view;

constexpr int64_t kMostFileBytes = (int64_t{1} << 31) - 1;  // protobuf's own limit
constexpr int kMostNesting = 32;                            // of subgraphs and calls of functions together
constexpr int64_t kMostParts = 1'000'000;                   // nodes, values and attributes, with functions inlined
constexpr int64_t kMostInlinedBytes = int64_t{1} << 28;     // of functions and what they are passed, once for each call

// The numbers of AttributeProto.AttributeType.
enum Kind : uint8_t { kReal = 1, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };

using Opsets = std::map<Bytes, int64_t>;

Bytes plain_domain(Bytes domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets read_opsets(Bytes message, uint32_t tag) {
  Opsets opsets;
  for (const Bytes opset : all_of(message, tag)) {
    opsets[plain_domain(bytes_of(opset, field::opset::kDomain))] = integer_of(opset, field::opset::kVersion);
  }
  return opsets;
}

std::optional<TensorSpec> spec_if_known(Bytes value_info) try {
  return read_spec(value_info);
} catch (const Unsupported&) {
  return {};
}

struct Scope;

// An AttributeProto, and the scope in which the names of its subgraph are to be found.
struct Given {
  Bytes message;
  const Scope* scope;
};
using Attributes = std::map<Bytes, Given>;

// The names of a graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  const Opsets* opsets = nullptr;
  const Attributes* passed = nullptr;  // to the function that this lies in
  std::unordered_map<Bytes, ValueId> names{};
  std::unordered_map<Bytes, ValueId> results{};  // a function's outputs that no node has made yet

  ValueId find(Bytes name) const {
    if (name.empty()) return kNoValue;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    }
    throw Error(concat("the value ", quote(name), " is read, but nothing makes it"));
  }
};

class Reader {
 public:
  Reader(Program& program, Bytes model) : program_(program), model_(model), tensors_(program.source, model) {}

  void read() {
    const std::vector<Bytes> graphs = all_of(model_, field::model::kGraph);
    const Opsets opsets = read_opsets(model_, field::model::kOpset);
    if (graphs.size() != 1 || opsets.empty()) throw protozero::exception();
    program_.producer = bytes_of(model_, field::model::kProducer);
    if (opsets.contains("")) program_.opset = opsets.at("");
    for (const Bytes entry : all_of(model_, field::model::kMetadata)) {
      program_.metadata[std::string(bytes_of(entry, field::entry::kKey))] = bytes_of(entry, field::entry::kValue);
    }
    for (const Bytes function : all_of(model_, field::model::kFunction)) {
      namespace f = field::function;
      functions_[{plain_domain(bytes_of(function, f::kDomain)), bytes_of(function, f::kName),
                  bytes_of(function, f::kOverload)}] = function;
    }
    program_.graph = read_graph(graphs[0], {.opsets = &opsets}, 0);
  }

 private:
  // Runs `part`, and lists what it lacks.
  template <class Part>
  void noting(const Part& part) {
    try {
      part();
    } catch (const Unsupported& lack) {
      ++program_.unsupported[lack.what()];
    }
  }

  void count_part() {
    if (++parts_ > kMostParts) throw Error(concat("it has more than ", kMostParts, " nodes, values and attributes"));
  }

  void count_inlined(Bytes bytes) {
    inlined_ += std::ssize(bytes);
    if (inlined_ > kMostInlinedBytes) throw Error(concat("its functions expand past ", kMostInlinedBytes, " bytes"));
  }

  ValueId define(Scope& scope, Bytes name) {
    count_part();
    if (name.empty()) return kNoValue;
    const auto result = scope.results.extract(name);
    const ValueId id = result ? result.mapped() : program_.add_value(std::string(name));
    if (!scope.names.emplace(name, id).second) throw Error(concat("the value ", quote(name), " is made twice"));
    return id;
  }

  static ValueId named(ValueId id) {
    if (id == kNoValue) throw Error("an input, an output or a weight of a graph has no name");
    return id;
  }

  Graph read_graph(Bytes message, const Scope& outer, int depth) {
    Scope scope{&outer, outer.opsets, outer.passed};
    Graph graph;
    if (!all_of(message, field::graph::kSparseInitializer).empty()) throw Error("wick lacks sparse initializers");
    for (const Bytes initializer : all_of(message, field::graph::kInitializer)) {
      const ValueId id = named(define(scope, bytes_of(initializer, field::tensor::kName)));
      noting([&] { program_.values[id].weight = tensors_.read(initializer); });
    }
    const auto first_input = static_cast<ValueId>(program_.values.size());
    for (const Bytes input : all_of(message, field::graph::kInput)) {
      const Bytes name = bytes_of(input, field::value_info::kName);
      // Older exporters list the weights among the inputs too.
      if (scope.names.contains(name) && scope.names.at(name) < first_input) continue;
      graph.inputs.push_back(named(define(scope, name)));
      if (depth == 0) noting([&] { program_.inputs.push_back(read_spec(input)); });
    }
    read_nodes(all_of(message, field::graph::kNode), scope, depth, graph);
    for (const Bytes output : all_of(message, field::graph::kOutput)) {
      count_part();
      graph.outputs.push_back(named(scope.find(bytes_of(output, field::value_info::kName))));
      if (depth == 0) noting([&] { program_.outputs.push_back(read_spec(output)); });
      if (depth > 0) graph.declared.push_back(spec_if_known(output));
    }
    sort_nodes(graph);
    return graph;
  }

  void read_nodes(const std::vector<Bytes>& messages, Scope& scope, int depth, Graph& graph) {
    if (depth > kMostNesting) {
      throw Error(concat("its subgraphs and functions nest more than ", kMostNesting, " deep, or one calls itself"));
    }
    for (const Bytes message : messages) {
      count_part();
      for (const Bytes name : all_of(message, field::node::kOutput)) define(scope, name);
    }
    for (const Bytes message : messages) read_node(message, scope, depth, graph);
  }

  void read_node(Bytes message, const Scope& scope, int depth, Graph& graph) {
    const Bytes domain = plain_domain(bytes_of(message, field::node::kDomain));
    const Bytes type = bytes_of(message, field::node::kType);
    Node node{.name = std::string(bytes_of(message, field::node::kName)),
              .type = domain.empty() ? std::string(type) : concat(domain, ".", type)};
    if (scope.passed == nullptr) node.place = message.data() - model_.data();
    for (const Bytes name : all_of(message, field::node::kInput)) node.inputs.push_back(scope.find(name));
    for (const Bytes name : all_of(message, field::node::kOutput)) node.outputs.push_back(scope.find(name));
    if (node.name.empty() && !node.outputs.empty() && node.outputs[0] != kNoValue) {
      node.name = program_.values[node.outputs[0]].name;
    }
    Attributes attributes = attributes_of(message, scope);
    const auto function = functions_.find({domain, type, bytes_of(message, field::node::kOverload)});
    if (function != functions_.end()) return inline_call(function->second, node, std::move(attributes), depth, graph);

    if (const auto opset = scope.opsets->find(domain); opset != scope.opsets->end()) node.opset = opset->second;
    if (domain.empty() && node.opset > kNewestOpset) {
      program_.unsupported[concat("opset ", node.opset, ", as the newest that it knows is ", kNewestOpset)] = 1;
    }
    noting([&] {
      for (const auto& [name, given] : attributes) node.attributes.emplace(name, read_attribute(given, node, depth));
      if (node.type == "Constant") return make_constant(node);
      graph.nodes.push_back(std::move(node));
    });
  }

  // Inside a function, an attribute may stand for one of the call's, and is left out if that is.
  Attributes attributes_of(Bytes node, const Scope& scope) {
    Attributes attributes;
    for (const Bytes message : all_of(node, field::node::kAttribute)) {
      count_part();
      Given given{message, &scope};
      if (const Bytes reference = bytes_of(message, field::attribute::kReference); !reference.empty()) {
        if (scope.passed == nullptr) throw Error(concat("no function has the attribute ", quote(reference)));
        if (!scope.passed->contains(reference)) continue;
        given = scope.passed->at(reference);
        count_inlined(given.message);
      }
      const Bytes name = bytes_of(message, field::attribute::kName);
      if (!attributes.emplace(name, given).second)
        throw Error(concat("a node has the attribute ", quote(name), " twice"));
    }
    return attributes;
  }

  Attribute read_attribute(const Given& given, Node& node, int depth) {
    namespace attribute = field::attribute;
    const Bytes message = given.message;
    float real = 0;
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::vector<std::string> texts;
    for (Fields f(message); f.next();) {
      if (f.tag() == attribute::kReal) real = f.real();
      if (f.tag() == attribute::kIntegers) f.append_to(integers);
      if (f.tag() == attribute::kReals) f.append_to(reals);
      if (f.tag() == attribute::kTexts) texts.emplace_back(f.bytes());
    }
    switch (integer_of(message, attribute::kType)) {
      case kReal: return real;
      case kInteger: return integer_of(message, attribute::kInteger);
      case kText: return std::string(bytes_of(message, attribute::kText));
      case kTensor: return tensors_.read(bytes_of(message, attribute::kTensor));
      case kReals: return reals;
      case kIntegers: return integers;
      case kTexts: return texts;
      case kGraph:
        if (node.graphs.size() > UINT8_MAX) return {};
        node.graphs.push_back(read_graph(bytes_of(message, attribute::kGraph), *given.scope, depth + 1));
        return static_cast<Subgraph>(node.graphs.size() - 1);
      default: return {};
    }
  }

  void make_constant(const Node& node) {
    if (node.attributes.size() != 1 || !node.inputs.empty() || node.outputs.size() != 1) {
      throw Error(concat("the ", describe(node), " must have one attribute, no input and one output"));
    }
    const auto& [name, value] = *node.attributes.begin();
    std::optional<Weight>& weight = program_.values[named(node.outputs[0])].weight;
    if (const auto* given = std::get_if<Weight>(&value)) weight = *given;
    if (const auto* real = std::get_if<float>(&value)) weight.emplace(full({}, *real, kFloat32));
    if (const auto* integer = std::get_if<int64_t>(&value)) weight.emplace(full({}, *integer, kInt64));
    if (const auto* reals = std::get_if<std::vector<float>>(&value)) weight.emplace(tensor(*reals));
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) weight.emplace(tensor(*integers));
    if (!weight) throw Unsupported(concat("Constant with the attribute ", quote(name)));
  }

  void inline_call(Bytes function, const Node& call, Attributes attributes, int depth, Graph& graph) {
    count_inlined(function);
    const Opsets opsets = read_opsets(function, field::function::kOpset);
    Scope scope{.opsets = &opsets, .passed = &attributes};
    for (const Bytes fallback : all_of(function, field::function::kDefault)) {
      attributes.emplace(bytes_of(fallback, field::attribute::kName), Given{fallback, &scope});
    }
    const std::vector<Bytes> inputs = all_of(function, field::function::kInput);
    const std::vector<Bytes> outputs = all_of(function, field::function::kOutput);
    if (call.inputs.size() > inputs.size() || call.outputs.size() > outputs.size()) {
      throw Error(concat("the ", describe(call), " has more inputs or outputs than its function"));
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      scope.names[inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kNoValue;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] != kNoValue && !scope.results.emplace(outputs[i], call.outputs[i]).second) {
        throw Error(concat("the function of the ", describe(call), " gives ", quote(outputs[i]), " twice"));
      }
    }
    read_nodes(all_of(function, field::function::kNode), scope, depth + 1, graph);
    if (!scope.results.empty()) {
      throw Error(
          concat("no node in the function of the ", describe(call), " makes ", quote(scope.results.begin()->first)));
    }
  }

  Program& program_;
  Bytes model_;
  TensorReader tensors_;
  std::map<std::tuple<Bytes, Bytes, Bytes>, Bytes> functions_;  // by domain, name and overload
  int64_t parts_ = 0;
  int64_t inlined_ = 0;
};

// What a file that is no model may be instead, to go on from that statement.
std::string guess_kind(const Source& source) {
  std::string start(std::min<int64_t>(source.size(), 256), '\0');
  source.read(0, std::ssize(start), start.data());
  if (start.empty()) return "; it is empty";
  if (start.starts_with('\x08')) return ", or it is damaged or cut short";  // as a model starts, with its IR version
  if (start.find("ORTM") == 4) return "; it is in ONNX Runtime's own format";
  if (start.find(Bytes("\0{\"", 3)) == 7) return "; it looks like a safetensors file";
  return safetensors::guess_kind(start);
}

}  // namespace

Program read_program(const std::shared_ptr<const Source>& source) {
  if (source->size() > kMostFileBytes)
    fail(source->where(), "an ONNX file has under 2 GiB, and the rest as external data");
  Program program{.source = source};
  try {
    const Outline outline(*source);
    Reader(program, outline.bytes()).read();
  } catch (const protozero::exception&) {
    fail(source->where(), "this is no ONNX model", guess_kind(*source));
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail(source->where(), error.what());
  }
  return program;
}

}  // namespace wick::onnx
