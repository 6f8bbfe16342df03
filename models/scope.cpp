// Makes layers at their places in a tree, with weights from a checkpoint or at random.
#include "wick/models/scope.h"

#include <map>

#include "kernels/buffer.h"
#include "models/stored_weights.h"
#include "nn/paths.h"
#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/nn/compact.h"
#include "wick/nn/normalization.h"
#include "wick/system.h"

namespace wick::models {
namespace {

using nn::joined;
using nn::last_part;
using nn::parent_of;

constexpr double kRandomDeviation = 0.02;

// BERT's first checkpoints have these names for the parameters of a norm.
constexpr std::pair<std::string_view, const char*> kOlderNames[] = {{"weight", "gamma"}, {"bias", "beta"}};

// Rows that are not whole blocks stay as they are stored. An embedding, which is often the head too, loses the most by
// rounding, so it is never rounded to under 8 bits.
WeightType type_for(std::optional<WeightType> wanted, WeightType stored, int64_t columns, bool is_embedding) {
  const WeightType own = stored == kFloat64 ? kFloat32 : stored;
  if (is_embedding && wanted && wanted->is_quantized() && *wanted != kQ8_0) wanted = own.is_quantized() ? own : kQ8_0;
  return wanted ? wanted->for_rows_of(columns).value_or(own) : own;
}

// The weight of two places.
struct Tie {
  std::string names[2];  // in the checkpoint
  CompactMatrix matrix{};

  // The name to read it under.
  const std::string& stored_name(formats::WeightSource& source, const Shape& shape) const {
    const auto& [first, second] = names;
    if (!source.has(second)) return first;
    if (!source.has(first)) return second;
    check_same(source, source.take(first, shape), source.take(second, shape));
    return first;
  }
};

}  // namespace

struct Scope::Tree {
  // A level is added to its parent when something is first made in it.
  detail::Group& group(const std::string& path) {
    std::shared_ptr<detail::Group>& found = groups[path];
    if (found) return *found;
    const auto made = std::make_shared<detail::Group>();
    if (!path.empty()) group(parent_of(path)).add(last_part(path), made);
    return *(found = made);
  }

  Tie* tie_at(const std::string& path) const {
    const auto found = ties.find(path);
    return found == ties.end() ? nullptr : found->second.get();
  }

  std::shared_ptr<formats::WeightSource> source;
  WeightOptions options;
  std::map<std::string, std::shared_ptr<detail::Group>> groups{};  // these three go by the names in the tree
  std::map<std::string, std::shared_ptr<Tie>> ties{};
  std::set<std::string> transposed{};
};

Scope::Scope(std::shared_ptr<formats::WeightSource> source, const WeightOptions& options)
    : tree_(std::make_shared<Tree>(Tree{std::move(source), options})), is_fresh_(tree_->source == nullptr) {
  check_available(options.device);
  if (options.weights && !kernels::fits_float32(options.weights->dtype))
    fail("Scope", "the weights can be floats of up to 32 bits or a block format, not ", *options.weights);
}

Scope Scope::operator/(const std::string& name) const {
  if (name.empty()) fail("Scope", "a name is empty");
  Scope below = *this;
  below.path_ = joined(path_, name);
  below.stored_ = joined(stored_, name);
  if (is_fresh_ && tree_->source) {
    tree_->source->ignore(below.stored_);
    tree_->source->ignore(below.stored_ + ".*");
  }
  return below;
}

Scope Scope::body(const std::string& name) const {
  Scope below = *this / name;
  if (!has(name)) below.stored_ = stored_;
  return below;
}

// At the top, to set aside all that is there would hide every weight that the network has left over.
Scope Scope::fresh() const {
  if (!stored_.empty()) ignore("*");
  Scope same = *this;
  same.is_fresh_ = true;
  return same;
}

Device Scope::device() const { return tree_->options.device; }

bool Scope::has(const std::string& name) const { return !is_fresh_ && tree_->source->has(joined(stored_, name)); }

void Scope::ignore(const std::string& pattern) const {
  if (!is_fresh_) tree_->source->ignore(joined(stored_, pattern));
}

void Scope::tie(const Scope& other) const {
  tree_->ties[path_] = tree_->ties[other.path_] =
      std::make_shared<Tie>(Tie{{joined(stored_, "weight"), joined(other.stored_, "weight")}});
}

const std::set<std::string>& Scope::transposed() const { return tree_->transposed; }

std::string Scope::last_name() const { return last_part(path_); }

detail::Group& Scope::parent() const { return tree_->group(parent_of(path_)); }

void Scope::attach(nn::Module& module) const {
  const auto found = tree_->groups.find(path_);
  if (found == tree_->groups.end()) return;
  module.adopt(*found->second);
  tree_->groups.erase(found);
  if (!path_.empty()) parent().remove(last_name());
}

CompactMatrix Scope::matrix(int64_t rows, int64_t columns, bool transposed, bool is_embedding) const {
  Tie* tie = tree_->tie_at(path_);
  if (tie != nullptr && tie->matrix.values.defined()) {
    if (tie->matrix.sizes() != Shape{rows, columns})
      fail(path_, "it is ", Shape{rows, columns}, ", but is tied to a weight that is ", tie->matrix.sizes());
    return tie->matrix;
  }
  if (transposed) tree_->transposed.insert(joined(path_, "weight"));

  is_embedding |= tie != nullptr;
  CompactMatrix made;
  if (is_fresh_) {
    const WeightType type =
        tree_->source ? kFloat32 : type_for(tree_->options.weights, kFloat32, columns, is_embedding);
    made = compact(empty({rows, columns}).normal_(0, kRandomDeviation), type);
  } else {
    formats::WeightSource& source = *tree_->source;
    const auto own = source.entries().find(joined(stored_, "weight"));
    if (own != source.entries().end() && own->second.is_out_by_in) transposed = false;
    const Shape shape = transposed ? Shape{columns, rows} : Shape{rows, columns};
    const std::string name = tie != nullptr ? tie->stored_name(source, shape) : joined(stored_, "weight");
    const StoredEntry& entry = source.take(name, shape);
    made =
        read_matrix(source, entry, transposed, type_for(tree_->options.weights, entry.type(), columns, is_embedding));
  }
  made = made.to(device());
  if (tie != nullptr) tie->matrix = made;
  return made;
}

Tensor Scope::floats(const std::string& name, const Shape& shape, double deviation) const {
  if (is_fresh_) return (deviation == 0 ? zeros(shape) : randn(shape) * deviation).to(device());
  const StoredEntry& entry = tree_->source->take(joined(stored_, name), shape);
  const Tensor values = empty(shape, device());
  read_into(*tree_->source, entry, values);
  return values;
}

void Scope::fill(nn::Module& module) const {
  Tie* tie = tree_->tie_at(path_);
  if (tie != nullptr && tie->matrix.values.defined())
    fail(path_, "it is tied to a weight that has been made, so it must come from linear() or embedding()");
  if (!is_fresh_) {
    formats::WeightSource& source = *tree_->source;
    const NamedTensors distinct = module.state_dict(false);
    for (const auto& [name, place] : module.state_dict()) {
      if (tie != nullptr && name == "weight") {
        read_into(source, source.take(tie->stored_name(source, place.sizes()), place.sizes()), place);
        continue;
      }
      std::string stored = name;
      for (const auto& [present, older] : kOlderNames) {
        if (name == present && !has(name) && has(older)) stored = older;
      }
      // A tied weight needs only its first name, and older checkpoints do not count a batch norm's batches.
      if (!has(stored) && (!distinct.contains(name) || name.ends_with("num_batches_tracked"))) continue;
      read_into(source, source.take(joined(stored_, stored), place.sizes(), place.is_floating_point()), place);
    }
  }
  if (device() != Device()) module.to(device());
  if (tie == nullptr) return;
  for (const auto& [name, parameter] : module.named_parameters()) {
    if (name == "weight") tie->matrix = {parameter};
  }
  if (!tie->matrix.values.defined()) fail(path_, "it is tied, but has no \"weight\"");
}

nn::Slot<nn::Layer> Scope::linear(const std::string& name, int64_t inputs, int64_t outputs,
                                  const ProjectionOptions& options) const {
  const Scope at = *this / name;
  const CompactMatrix weight = at.matrix(outputs, inputs, options.transposed, false);
  const Tensor bias = options.bias ? at.floats("bias", outputs, 0) : Tensor();
  if (weight.type() == kFloat32) return at.put(std::make_shared<nn::Linear>(weight.values, bias));
  return at.put(std::make_shared<nn::CompactLinear>(weight, bias));
}

nn::Slot<nn::Layer> Scope::embedding(const std::string& name, int64_t rows, int64_t width) const {
  const Scope at = *this / name;
  const CompactMatrix weight = at.matrix(rows, width, false, true);
  if (weight.type() == kFloat32) return at.put(std::make_shared<nn::Embedding>(weight.values));
  return at.put(std::make_shared<nn::CompactEmbedding>(weight));
}

nn::Slot<nn::Layer> Scope::table(const std::string& name, int64_t rows, int64_t width) const {
  const Scope at = *this / name;
  return at.put(std::make_shared<nn::Embedding>(at.floats("weight", {rows, width}, kRandomDeviation)));
}

nn::Slot<nn::Layer> Scope::layer_norm(const std::string& name, int64_t width, double eps) const {
  return add(name, [&] { return nn::LayerNorm(width, {.eps = eps}); });
}

nn::Slot<nn::Layer> Scope::rms_norm(const std::string& name, int64_t width, double eps) const {
  return add(name, [&] { return nn::RMSNorm(width, {.eps = eps}); });
}

nn::Slot<nn::Dropout> Scope::dropout(const std::string& name, double p) const {
  return (*this / name).put(std::make_shared<nn::Dropout>(p));
}

Tensor Scope::parameter(const std::string& name, const Shape& shape, double deviation) const {
  const Scope at = *this / name;
  return at.parent().register_parameter(at.last_name(), floats(name, shape, deviation));
}

}  // namespace wick::models
