// The loss of a TagTransformer that copies: the decoder learns each target's edit script.
#include <algorithm>
#include <cmath>

#include "models/inflection/pointer.h"
#include "runtime/fail.h"

namespace wick::models {

Tensor TagTransformer::script_loss(const data::PackedSequences& source, const Packing& targets,
                                   const std::vector<int64_t>& ids, Reduction reduction) {
  const Tensor memory = encode(source);
  const Pointer pointer(*copier_, source, memory);
  const std::vector<int64_t>& offsets = targets.offsets();
  if (targets.sequences() != source.packing.sequences())
    fail("TagTransformer", "there must be as many targets as sources");

  std::vector<ScriptRow> rows;
  std::vector<int64_t> labels;
  std::vector<int64_t> positions;
  std::vector<int64_t> lengths(targets.sequences());
  for (int64_t item = 0; item < std::ssize(lengths); ++item) {
    if (offsets[item] == offsets[item + 1]) continue;
    const EditScripts::Ids target(ids.begin() + offsets[item], ids.begin() + offsets[item + 1]);
    pointer.scripts().check(target);
    ScriptRow row = {item, target[0], false};
    for (const int64_t step : pointer.scripts().script(pointer.source(item), target.subspan(1))) {
      rows.push_back(row);
      labels.push_back(step);
      positions.push_back(++lengths[item]);
      row = pointer.next(row, step);
    }
  }
  const Packing packing(lengths);
  const Tensor states =
      decoder_->forward(add_positions(pointer.embed(rows, *trg_embed_), positions), memory,
                        {.is_causal = true, .queries = packing}, {.queries = packing, .keys = source.packing});
  const Tensor all = pointer.log_probabilities(rows, states, final_out_(states));

  // Smoothing spreads its share over the steps that could follow.
  const Tensor possible = all != -HUGE_VAL;
  const Tensor spread = where(possible, all, 0.0).sum(1) / possible.sum(1);
  const Tensor wanted = tensor(labels, all.device());
  const double smoothing = options_.label_smoothing;
  const Tensor terms = where(wanted == data::kPad, 0.0,
                             all.gather(1, wanted.unsqueeze(1)).squeeze(1) * (smoothing - 1) - spread * smoothing);
  if (reduction == Reduction::kNone) return terms;
  const int64_t counted = std::ssize(labels) - std::ranges::count(labels, data::kPad);
  return reduction == Reduction::kSum || counted == 0 ? terms.sum() : terms.sum() / static_cast<double>(counted);
}

}  // namespace wick::models
