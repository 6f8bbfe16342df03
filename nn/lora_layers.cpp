// How a wrapper adds its adapters' updates to a module's result, and to its weight.
#include "nn/lora_layers.h"

#include <algorithm>
#include <typeinfo>

#include "nn/lora_conv.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/nn/compact.h"
#include "wick/nn/transformer.h"

namespace wick::nn::lora {
namespace {

// What Choice::select() has been given on this thread, the innermost last.
struct Selected {
  const Choice* choice;
  std::weak_ptr<const std::shared_ptr<const Selection>> held;
};
thread_local std::vector<Selected> selected;

template <class Type>
const Type* as(const Module& module) {
  return dynamic_cast<const Type*>(&module);
}

// A child's name cannot hold a dot.
std::string child_name(const std::string& adapter) {
  std::string name = "lora_";
  for (const char c : adapter) name += c == '.' ? "%2E" : c == '%' ? "%25" : std::string(1, c);
  return name;
}

// y + scale low B^T, for `low` = x A^T.
Tensor add_update(const Tensor& y, const Tensor& low, const Tensor& b, double scale) {
  return linear(low * scale, b, {}, {.residual = y}).to(y.dtype());
}

Tensor project_down(const Tensor& x, const Update& update) {
  return linear(dropout(autocast_dtype() ? x : x.to(update.a.dtype()), update.dropout, update.is_training()), update.a);
}

Tensor product_of(const Update& update) { return matmul(update.b, update.a) * update.scale; }

// The part of a wrapper that needs to be a module.
template <class Base>
class Wrapping : public Base, public Wrapper {
 public:
  void attach(const std::string& adapter, std::shared_ptr<Update> update) override {
    update->train(this->is_training());
    this->add(child_name(adapter), update);
    updates_[adapter] = std::move(update);
  }
  void detach(const std::string& adapter) override {
    if (updates_.erase(adapter) > 0) this->remove(child_name(adapter));
  }

 protected:
  template <class... Args>
  explicit Wrapping(std::shared_ptr<const Choice> choice, const Args&... args)
      : Base(args...), Wrapper(std::move(choice)) {}

  bool is_idle(const Selection& selection) const {
    const auto unused = [this](const Run& run) { return find(run.adapter) == nullptr; };
    return selection.runs.empty() ? find(selection.adapter) == nullptr
                                  : std::all_of(selection.runs.begin(), selection.runs.end(), unused);
  }

  // Gives `y` with adapt(rows of x, rows of y, their update) in place of the rows that have one.
  template <class Adapt>
  Tensor by_rows(const Selection& selection, const Tensor& x, const Tensor& y, const Adapt& adapt) const {
    if (is_idle(selection)) return y;
    const auto& [active, runs, dim] = selection;
    if (runs.empty()) return adapt(x, y, *find(active));

    std::vector<int64_t> counts;
    int64_t total = 0;
    for (const Run& run : runs) total += counts.emplace_back(run.rows);
    if (dim >= y.dim() - 1 || x.size(dim) != total) {
      fail("AdapterRows", "adapters were named for ", total, " rows in dimension ", dim, ", but a module got ",
           x.sizes());
    }
    if (runs.size() == 1) return adapt(x, y, *find(runs[0].adapter));
    const std::vector<Tensor> inputs = x.split_with_sizes(counts, dim);
    std::vector<Tensor> results = y.split_with_sizes(counts, dim);
    for (size_t i = 0; i < runs.size(); ++i) {
      if (const Update* update = find(runs[i].adapter)) results[i] = adapt(inputs[i], results[i], *update);
    }
    return cat(results, dim);
  }
};

class LoraLayer final : public Wrapping<Layer> {
 public:
  LoraLayer(const std::shared_ptr<Layer>& layer, std::shared_ptr<const Choice> choice)
      : Wrapping(std::move(choice)),
        base(add("base_layer", layer)),
        is_embedding_(describe(*layer).kind == Target::kEmbedding) {}

  Tensor forward(const Tensor& input) override { return forward_with(input, {}); }

  // Sums can come in any order, so a residual stays fused.
  Tensor forward_with(const Tensor& input, const Epilogue& epilogue) override {
    const std::shared_ptr<const Selection> selection = choice().current();
    if (is_idle(*selection) || (epilogue.activation == Activation::kNone && epilogue.dropout == 0)) {
      return adapted(*selection, input, base->forward_with(input, epilogue));
    }
    return apply_epilogue(adapted(*selection, input, base(input)), epilogue);
  }

  std::shared_ptr<Module> unwrapped(const Update* update) override {
    if (update == nullptr) return get_submodule("base_layer");
    if (const Conv2d* conv = as_plain_conv(*base)) return merged_conv(*conv, *update);
    std::shared_ptr<Module> layer = merged(is_embedding_ ? product_of(*update).t() : product_of(*update));
    layer->requires_grad_(false);
    return layer;
  }

  const Slot<Layer> base;

 private:
  Tensor adapted(const Selection& selection, const Tensor& input, const Tensor& output) const {
    return by_rows(selection, input, output, [this](const Tensor& x, const Tensor& y, const Update& update) {
      if (const Conv2d* conv = as_plain_conv(*base)) return y + conv_update(*conv, x, update).to(y.dtype());
      return add_update(y, is_embedding_ ? look_up(x, update) : project_down(x, update), update.b, update.scale);
    });
  }

  Tensor look_up(const Tensor& ids, const Update& update) const {
    Shape shape = ids.sizes();
    shape.push_back(update.a.size(0));
    const Tensor low = index_select(update.a, 1, ids.flatten()).t().reshape(shape);
    const auto* table = as<Embedding>(*base);
    if (table == nullptr || table->padding_idx() < 0) return low;
    return where((ids == table->padding_idx()).unsqueeze(-1), low.detach(), low);
  }

  std::shared_ptr<Module> merged(const Tensor& change) const {
    const Module& layer = *base;
    const auto own = [](const Tensor& bias) { return bias.defined() ? bias.detach() : bias; };
    const auto plus = [&](const Tensor& weight) { return (weight + change).to(weight.dtype()); };
    // Most of an update is smaller than a step between a block's levels, so quantizing again would round it away.
    const auto compact_plus = [&](const CompactMatrix& weight) {
      return compact(widen(weight) + change, weight.type().dtype);
    };
    if (const auto* it = as<CompactLinear>(layer))
      return std::make_shared<CompactLinear>(compact_plus(it->weight), own(it->bias));
    if (const auto* it = as<CompactEmbedding>(layer))
      return std::make_shared<CompactEmbedding>(compact_plus(it->weight));
    if (typeid(layer) == typeid(Linear)) {
      const auto& it = static_cast<const Linear&>(layer);
      return std::make_shared<Linear>(plus(it.weight), own(it.bias));
    }
    if (typeid(layer) != typeid(Embedding)) fail("merge", "a subclass of Linear or Embedding cannot be made anew");
    const auto& it = static_cast<const Embedding&>(layer);
    EmbeddingOptions options;
    if (it.padding_idx() >= 0) options.padding_idx = it.padding_idx();
    return std::make_shared<Embedding>(plus(it.weight), options);
  }

  bool is_embedding_;
};

// Attention like another, but with this packed weight.
struct SharedAttention : MultiheadAttention {
  SharedAttention(const MultiheadAttention& original, const Tensor& weight) : MultiheadAttention(original, weight) {}
};

// It adapts the packed projection. `out_proj` gets a wrapper of its own.
class LoraAttention final : public Wrapping<SharedAttention> {
 public:
  LoraAttention(const std::shared_ptr<MultiheadAttention>& base, std::shared_ptr<const Choice> choice)
      : Wrapping(std::move(choice), *base, base->in_proj_weight), base_(base) {}

  std::shared_ptr<Module> unwrapped(const Update* update) override {
    if (update != nullptr) {
      return std::make_shared<SharedAttention>(*this,
                                               (in_proj_weight + product_of(*update)).to(in_proj_weight.dtype()));
    }
    base_->replace_submodule("out_proj", get_submodule("out_proj"));
    return base_;
  }

 private:
  std::vector<Tensor> project(const std::vector<Tensor>& inputs) override {
    std::vector<Tensor> results = MultiheadAttention::project(inputs);
    const int64_t width = in_proj_weight.size(1);
    const std::shared_ptr<const Selection> selection = choice().current();
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      results[i] =
          by_rows(*selection, inputs[i], results[i], [&](const Tensor& x, const Tensor& y, const Update& update) {
            return add_update(y, project_down(x, update), update.b.narrow(0, i * width, width), update.scale);
          });
    }
    return results;
  }

  std::shared_ptr<MultiheadAttention> base_;
};

}  // namespace

std::shared_ptr<const void> Choice::select(Selection selection) const {
  // A checkpoint may keep the selection for longer than it counts here.
  const auto held =
      std::make_shared<std::shared_ptr<const Selection>>(std::make_shared<Selection>(std::move(selection)));
  std::erase_if(selected, [](const Selected& one) { return one.held.expired(); });
  selected.push_back({this, held});
  return held;
}

std::shared_ptr<const Selection> Choice::current() const {
  std::shared_ptr<const Selection> now = active_;
  for (const Selected& one : selected) {
    if (const auto held = one.held.lock(); held && one.choice == this) now = *held;
  }
  return std::static_pointer_cast<const Selection>(as_in_first_run(std::move(now)));
}

Target describe(const Module& module) {
  const auto target = [](Target::Kind kind, const CompactMatrix& weight) {
    const int64_t inputs = kind == Target::kEmbedding ? 0 : 1;
    return Target{kind, weight.sizes()[inputs], weight.sizes()[1 - inputs],
                  weight.values.options().dtype(promote_types(weight.type().dtype, kFloat32))};
  };
  if (const auto native = module.native_layer()) return describe(*native);
  if (const auto* it = as<LoraLayer>(module)) return describe(*it->base);
  if (const auto* it = as<Linear>(module)) return target(Target::kLinear, {it->weight});
  if (const auto* it = as<CompactLinear>(module)) return target(Target::kLinear, it->weight);
  if (const auto* it = as<Embedding>(module)) return target(Target::kEmbedding, {it->weight});
  if (const auto* it = as<CompactEmbedding>(module)) return target(Target::kEmbedding, it->weight);
  if (const Conv2d* it = as_plain_conv(module)) {
    Target conv = target(Target::kConv, {it->weight});
    conv.kernel = it->weight.sizes().slice(2);
    return conv;
  }
  // A user's subclass may have a forward() of its own, which a wrapper would lose.
  if (typeid(module) == typeid(MultiheadAttention) || as<SharedAttention>(module) != nullptr) {
    const Tensor& packed = as<MultiheadAttention>(module)->in_proj_weight;
    if (packed.defined()) return target(Target::kAttention, {packed});
  }
  return {};
}

CompactMatrix weight_of(const Module& module) {
  if (const auto native = module.native_layer()) return weight_of(*native);
  if (const auto* it = as<LoraLayer>(module)) return weight_of(*it->base);
  if (const auto* it = as<Linear>(module)) return {it->weight.detach()};
  if (const auto* it = as<Embedding>(module)) return {it->weight.detach()};
  if (const auto* it = as<CompactLinear>(module)) return it->weight;
  if (const auto* it = as<CompactEmbedding>(module)) return it->weight;
  return {};
}

const Update* Wrapper::find(const std::string& adapter) const {
  const auto found = updates_.find(adapter);
  return found == updates_.end() ? nullptr : found->second.get();
}

std::shared_ptr<Module> wrap(const std::shared_ptr<Module>& base, std::shared_ptr<const Choice> choice) {
  if (const auto native = base->native_layer()) return wrap(native, std::move(choice));
  if (const auto attention = std::dynamic_pointer_cast<MultiheadAttention>(base)) {
    return std::make_shared<LoraAttention>(attention, std::move(choice));
  }
  return std::make_shared<LoraLayer>(std::static_pointer_cast<Layer>(base), std::move(choice));
}

}  // namespace wick::nn::lora
