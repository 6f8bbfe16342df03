// Tells weights from constants, matches them to patterns, and parts those that an exporter has joined.
#include "onnx/training/choose.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "onnx/operator.h"
#include "onnx/training/adapter.h"
#include "onnx/training/head.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/ops.h"

namespace wick::onnx {
namespace {

constexpr double kLeastMaskValue = 1e4;  // BERT's, and no weight comes near it
constexpr int64_t kMostSize = 1 << 24;   // of a rank, or a number of classes

using Readers = std::vector<Read>;

class Patterns {
 public:
  explicit Patterns(std::string_view text) {
    while (!text.empty()) {
      const size_t comma = std::min(text.find(','), text.size());
      std::string_view one = text.substr(0, comma);
      one.remove_prefix(std::min(one.find_first_not_of(' '), one.size()));
      used_.emplace(one, false);
      text.remove_prefix(std::min(comma + 1, text.size()));
    }
  }

  bool names(const std::string& weight) const { return used_.contains(weight); }

  // With no patterns, all match.
  bool match(const std::string& weight, const Readers& readers) {
    known_.push_back(weight);
    bool any = used_.empty();
    for (auto& entry : used_) {
      const auto fits = [&](const std::string& name) {
        return entry.first == name || fnmatch(entry.first.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
      };
      const auto by_node = [&](const Read& read) { return read.node != nullptr && fits(read.node->name); };
      if (fits(weight) || std::ranges::any_of(readers, by_node)) any = entry.second = true;
    }
    return any;
  }

  void check_all_used() const {
    for (const auto& [pattern, used] : used_) {
      if (used) continue;
      fail("tune", "the pattern ", quote(pattern), " matches none of the weights that can learn in this way",
           known_.empty() ? "" : ": " + join_some(known_, quote));
    }
  }

 private:
  std::map<std::string, bool> used_;
  std::vector<std::string> known_;
};

bool is_uniform(const Weight& weight) {
  const Tensor values = weight.read();
  return amin(values).item<double>() == amax(values).item<double>();
}

// A mask has huge values, or zeros and one other number.
bool is_mask(const Weight& weight) {
  const Tensor sizes = abs(weight.read());
  const auto largest = amax(sizes).item<double>();
  if (!(largest < kLeastMaskValue)) return true;
  const auto zeros = sum(sizes == 0).item<int64_t>();
  return zeros > 0 && sizes.numel() > 2 && zeros + sum(sizes == largest).item<int64_t>() == sizes.numel();
}

Readers learning_reads(const Weight& weight, Readers readers) {
  const auto is_arithmetic = [](const Read& read) { return read.use == Use::kOperand || read.use == Use::kBias; };
  const bool masks = std::ranges::any_of(readers, is_arithmetic) && is_mask(weight);
  std::erase_if(readers, [&](const Read& read) {
    if (!is_arithmetic(read)) return read.use != Use::kWeight;
    return masks || (read.use == Use::kBias ? weight.shape().empty() : weight.shape().numel() == 1);
  });
  return readers;
}

// Exporters keep only one of several equal weights, such as the ones and zeros that all norms start from. Readers of
// any other weight share it on purpose.
std::vector<Readers> by_parameter(const Weight& weight, const Readers& readers) {
  if (readers.empty()) return {};
  if (readers.size() == 1 || !std::ranges::all_of(readers, &Read::is_movable) || !is_uniform(weight)) return {readers};
  std::vector<Readers> each;
  for (const Read& read : readers) each.push_back({read});
  return each;
}

std::vector<Readers> by_adapter(const Editor& editor, const Readers& readers) {
  std::vector<Readers> layouts(2);
  for (const Read& read : readers) {
    if (read.node == nullptr || read.input != 1 || !is_dense(editor, *read.node)) continue;
    layouts[has_outputs_first(editor, *read.node) ? 0 : 1].push_back(read);
  }
  std::erase_if(layouts, [](const Readers& group) { return group.empty(); });
  return layouts;
}

void check(const Tuning& tuning) {
  if (tuning.classes < 0 || tuning.classes > kMostSize)
    fail("tune", "classes must be from 0 to ", kMostSize, ", not ", tuning.classes);
  if (tuning.rank < 1 || tuning.rank > kMostSize)
    fail("tune", "the rank must be from 1 to ", kMostSize, ", not ", tuning.rank);
  if (!(tuning.alpha >= 0) || std::isinf(tuning.alpha)) fail("tune", "alpha cannot be ", tuning.alpha);
  if (tuning.tune == Tune::kHead && !tuning.targets.empty())
    fail("tune", "the head alone learns, so it takes no targets");
}

// Such a file would score, and later predict, with dropout and with each batch's own statistics.
void check_mode(Editor& editor) {
  for_each_node(editor.program().graph, [&](const Node& node) {
    Setup setup(editor.program(), node);
    const Weight* mode = node.type == "Dropout" ? setup.weight(2) : nullptr;
    if ((node.type == "BatchNormalization" && setup.flag("training_mode")) ||
        (mode != nullptr && any(mode->read()).item<bool>())) {
      fail("tune", "the ", describe(node), " is in training mode: export the network after eval()");
    }
  });
}

}  // namespace

void apply_tuning(Editor& editor, const Tuning& tuning) {
  check(tuning);
  check_mode(editor);
  if (tuning.classes > 0 || tuning.tune == Tune::kHead) learn_head(editor, tuning.classes);
  if (tuning.tune == Tune::kHead) return;

  const bool adapts = tuning.tune == Tune::kLora;
  const double scale = tuning.alpha == 0 ? 2 : tuning.alpha / static_cast<double>(tuning.rank);
  Patterns patterns(tuning.targets);
  bool learns = tuning.classes > 0;
  const auto count = static_cast<ValueId>(editor.program().values.size());
  for (ValueId id = 0; id < count; ++id) {
    const std::string name = editor.program().values[id].name;
    const Readers all = editor.reads(id);
    if (editor.learns(id)) patterns.match(name, all);  // the new head
    const Weight* weight = editor.weight(id);
    if (weight == nullptr || !is_floating_point(weight->dtype()) || weight->shape().numel() == 0) continue;
    std::vector<Readers> groups =
        adapts ? by_adapter(editor, all) : by_parameter(*weight, learning_reads(*weight, all));
    if (groups.empty() && !adapts && !all.empty() && patterns.names(name)) groups = {all};
    // The last to be separated keeps the weight, and its name.
    for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
      if (!patterns.match(name, *group)) continue;
      const ValueId own = editor.separate(id, *group);
      if (own == kNoValue) continue;
      adapts ? add_adapter(editor, own, *group, tuning.rank, scale) : editor.learn(own);
      learns = true;
    }
  }
  patterns.check_all_used();
  if (!learns) {
    fail("tune", adapts ? "the model has no MatMul, Gemm or Conv with a float weight" : "the model has no float weight",
         " that can learn. A quantized model must be trained in its float form");
  }
}

}  // namespace wick::onnx
