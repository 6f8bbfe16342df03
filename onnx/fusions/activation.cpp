// Exporters order the factors of an activation in many ways. So each value that follows from x is brought into the form
// p(x) + q(x) g(r(x)), with polynomials p, q and r, and that form is looked up.
#include "onnx/fusions/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "onnx/fusions/fusions.h"

namespace wick::onnx {
namespace {

constexpr size_t kMostNodes = 16;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;
constexpr Cubic kX = {0, 1};

enum class Curve : uint8_t { kNone, kClip, kLeaky, kSigmoid, kTanh, kErf };

struct Form {
  Cubic p{};
  Cubic q{};
  Curve g = Curve::kNone;
  Cubic r{};
  double low = 0;  // or the slope of kLeaky
  double high = 0;
};

using Maybe = std::optional<Form>;

int degree(const Cubic& a) {
  int last = 3;
  while (last > 0 && a[last] == 0) --last;
  return last;
}

// To a few roundings of float32.
bool is_near(const Cubic& a, const Cubic& b) {
  return std::ranges::equal(a, b, [](double u, double v) { return std::abs(u - v) <= 4e-7 * std::abs(v); });
}

// Terms that cancel are left alone: x - x is NaN for an infinite x, and (x + c) - c is a way to round.
Maybe sum(Form a, Form b) {
  if (b.g != Curve::kNone) std::swap(a, b);
  if (b.g != Curve::kNone) return {};
  for (size_t i = 0; i < a.p.size(); ++i) {
    if (a.p[i] * b.p[i] < 0) return {};
    a.p[i] += b.p[i];
  }
  return a;
}

Maybe product(Form a, Form b) {
  if (b.g != Curve::kNone) std::swap(a, b);
  if (b.g != Curve::kNone || b.p == Cubic{} || (a.g == Curve::kNone && a.p == Cubic{})) return {};
  for (Cubic* factor : {&a.p, &a.q}) {
    if (degree(*factor) + degree(b.p) > 3) return {};
    Cubic result{};
    for (size_t i = 0; i < result.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) result[i] += (*factor)[j] * b.p[i - j];
    }
    *factor = result;
  }
  return a;
}

Maybe curve(Curve g, const Form& a, double low = 0, double high = 0) {
  if (a.g != Curve::kNone) return {};
  return Form{{}, {1}, g, a.p, low, high};
}

Maybe line_into_clip(const Form& a, double alpha, double beta) {
  return a.p == kX && a.g == Curve::kNone ? curve(Curve::kClip, {{beta, alpha}}, 0, 1) : std::nullopt;
}

bool is_number(const Form& a) { return a.g == Curve::kNone && degree(a.p) == 0; }

Maybe gelu_form(bool by_tanh) {
  const double c = std::sqrt(2 / std::numbers::pi);
  if (by_tanh) return Form{{0, 0.5}, {0, 0.5}, Curve::kTanh, {0, c, 0, c * 0.044715}};
  return Form{{0, 0.5}, {0, 0.5}, Curve::kErf, {0, 1 / std::numbers::sqrt2}};
}

// The form of a node's result, from those of its inputs.
Maybe form_of(const Node& node, Setup setup, const std::vector<Maybe>& inputs) {
  const std::string& type = node.type;
  const Form& a = *inputs[0];
  if (type == "Relu") return curve(Curve::kClip, a, 0, HUGE_VAL);
  if (type == "LeakyRelu") return curve(Curve::kLeaky, a, setup.real("alpha", 0.01F));
  if (type == "Sigmoid") return curve(Curve::kSigmoid, a);
  if (type == "Tanh") return curve(Curve::kTanh, a);
  if (type == "Erf") return curve(Curve::kErf, a);
  if (type == "HardSigmoid") return line_into_clip(a, setup.real("alpha", 0.2F), setup.real("beta", 0.5F));
  if (type == "HardSwish") {
    const Maybe gate = line_into_clip(a, 1.0 / 6, 0.5);
    return gate ? product(*gate, a) : gate;
  }
  if (type == "Gelu" && a.p == kX && a.g == Curve::kNone) return gelu_form(setup.text("approximate", "none") == "tanh");
  if (type == "Clip" && node.opset >= 11) {
    std::array<double, 3> bounds = {0, -HUGE_VAL, HUGE_VAL};
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (inputs[i] && !is_number(*inputs[i])) return {};
      if (inputs[i]) bounds[i] = inputs[i]->p[0];
    }
    return bounds[1] < bounds[2] ? curve(Curve::kClip, a, bounds[1], bounds[2]) : std::nullopt;
  }
  if (inputs.size() != 2 || !inputs[1]) return {};
  const Form& b = *inputs[1];
  if (type == "Add") return sum(a, b);
  if (type == "Mul") return product(a, b);
  if (type == "Sub") {
    const Maybe negated = product(b, {{-1}});
    return negated ? sum(a, *negated) : negated;
  }
  if (type == "Div" && is_number(b) && b.p[0] != 0) return product(a, {{1 / b.p[0]}});
  if (type == "Pow" && is_number(b) && b.p[0] == 3 && a.p == kX && a.g == Curve::kNone) return Form{{0, 0, 0, 1}};
  return {};
}

std::optional<PackedEpilogue> look_up(const Form& f) {
  const auto as = [&](Pointwise activation, double scale, double alpha = 0, double beta = 0) {
    const auto narrow = [](double value) { return static_cast<float>(value); };
    const PackedEpilogue found{activation, narrow(alpha), narrow(beta), narrow(scale), narrow(f.p[0])};
    return std::isnormal(found.scale) && std::isfinite(found.shift) ? std::optional(found) : std::nullopt;
  };
  const bool is_gate = f.q == Cubic{0, f.q[1]};  // x times the curve
  for (const bool by_tanh : {false, true}) {
    const Form gelu = *gelu_form(by_tanh);
    if (f.g == gelu.g && is_gate && is_near(f.r, gelu.r) && is_near(f.p, {f.p[0], f.q[1]})) {
      return as(by_tanh ? Pointwise::kGeluTanh : Pointwise::kGelu, 2 * f.q[1]);
    }
  }
  if (degree(f.p) > 0 || degree(f.r) != 1 || (!is_gate && degree(f.q) > 0)) return {};
  const double scale = f.q[is_gate ? 1 : 0];
  if (f.r == kX && !is_gate) {
    if (f.g == Curve::kClip && f.low == 0 && f.high == HUGE_VAL) return as(Pointwise::kRelu, scale);
    if (f.g == Curve::kClip) return as(Pointwise::kClip, scale, f.low, f.high);
    if (f.g == Curve::kLeaky) return as(Pointwise::kLeakyRelu, scale, f.low);
    if (f.g == Curve::kTanh) return as(Pointwise::kTanh, scale);
  }
  if (f.r == kX && f.g == Curve::kSigmoid) return as(is_gate ? Pointwise::kSilu : Pointwise::kSigmoid, scale);
  if (f.g != Curve::kClip || f.low != 0 || !std::isfinite(f.high)) return {};
  return as(is_gate ? Pointwise::kHardSwish : Pointwise::kHardSigmoid, scale * f.high, f.r[1] / f.high,
            f.r[0] / f.high);
}

// A value's form, and the nodes that lead to it from x.
struct Derived {
  Form form;
  Pattern pattern;
};

std::optional<Derived> derive(const Rewriter& graph, Node& node, const std::map<ValueId, Derived>& known) {
  if (node.op == nullptr || node.outputs.size() != 1 || node.inputs.size() > 3) return {};
  Pattern pattern{{&node}};
  std::vector<Maybe> inputs;
  for (const ValueId id : node.inputs) {
    if (const auto found = known.find(id); found != known.end()) {
      const Pattern& from = found->second.pattern;
      pattern.nodes.insert(from.nodes.begin(), from.nodes.end());
      pattern.least_rank = std::max(pattern.least_rank, from.least_rank);
      inputs.emplace_back(found->second.form);
    } else if (id == kNoValue) {
      inputs.emplace_back();
    } else {
      const std::optional<double> number = graph.number(id, pattern);
      if (!number || !std::isfinite(*number)) return {};
      inputs.emplace_back(Form{{*number}});
    }
  }
  const Maybe form = !inputs.empty() && inputs[0] ? form_of(node, graph.attributes(node), inputs) : std::nullopt;
  return form ? std::optional(Derived{*form, pattern}) : std::nullopt;
}

}  // namespace

std::optional<FoundActivation> find_activation(const Rewriter& graph, ValueId x, const Pattern& before) {
  std::map<ValueId, Derived> known = {{x, {{kX}, before}}};
  std::set<Node*> waiting;
  const auto wait_for_readers = [&](ValueId id) {
    if (graph.readers(id).size() <= kMostNodes) waiting.insert(graph.readers(id).begin(), graph.readers(id).end());
  };
  wait_for_readers(x);
  std::optional<FoundActivation> best;
  while (!waiting.empty() && known.size() <= kMostNodes) {
    Node& node = *waiting.extract(waiting.begin()).value();
    const std::optional<Derived> derived = derive(graph, node, known);
    if (!derived) continue;
    known.emplace(node.outputs[0], *derived);
    wait_for_readers(node.outputs[0]);
    const std::optional<PackedEpilogue> epilogue = look_up(derived->form);
    if (epilogue && graph.is_closed(derived->pattern)) best = {derived->pattern, *epilogue};
  }
  return best;
}

void fuse_activation(Rewriter& graph, Node& node) {
  // x lies up to 5 steps before the curve, in the cubic of GELU's approximation.
  std::set<ValueId> candidates = {node.inputs[0]};
  for (int step = 0; step <= 5; ++step) {
    std::set<ValueId> earlier;
    for (const ValueId x : candidates) {
      const std::optional<FoundActivation> found = find_activation(graph, x, {});
      const Pointwise kind = found ? found->epilogue.activation : Pointwise::kNone;
      if ((kind == Pointwise::kSilu || kind == Pointwise::kGelu || kind == Pointwise::kGeluTanh) &&
          found->pattern.nodes.contains(&node)) {
        const auto attempt = [e = found->epilogue, rank = found->pattern.least_rank](Call& c) -> Tensor {
          if (c[0].dtype() != kFloat32 || c[0].sizes().size() < rank) return {};
          const char* approximate = e.activation == Pointwise::kGelu ? "none" : "tanh";
          const Tensor y = e.activation == Pointwise::kSilu ? silu(c[0]) : gelu(c[0], approximate);
          const Tensor scaled = e.scale == 1 ? y : y * e.scale;
          return e.shift == 0 ? scaled : scaled + e.shift;
        };
        return graph.fuse(found->pattern, node, "FusedActivation", {x}, attempt);
      }
      for (const char* type : {"Add", "Mul", "Div"}) {
        if (const Node* from = graph.producer(x, type)) earlier.insert(from->inputs.begin(), from->inputs.end());
      }
    }
    std::erase_if(earlier, [&](ValueId id) { return graph.constant(id).has_value(); });
    candidates = std::move(earlier);
  }
}

}  // namespace wick::onnx
