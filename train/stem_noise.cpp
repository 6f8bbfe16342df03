// Replaces letters inside the spans that a model would copy.
#include "train/stem_noise.h"

#include "models/inflection/edit_script.h"
#include "wick/random.h"

namespace wick::train {
namespace {

constexpr int64_t kMargin = 3;  // the letters at each end of a span, which do decide the affixes
constexpr uint64_t kReplacedOneIn = 5;
constexpr uint64_t kUnknownOneIn = 8;  // of those replaced, so that letters which training never saw are copied too

}  // namespace

data::SequencePair with_stem_noise(const data::MorphologicalDataset& dataset, int64_t index, int64_t vocabulary,
                                   uint64_t key) {
  Generator generator;
  generator.set_state({.seed = key, .counter = static_cast<uint64_t>(index) << 16U});
  const auto below = [&](uint64_t count) { return static_cast<int64_t>(generator.next() % count); };
  const models::EditScripts scripts(vocabulary);
  data::SequencePair pair = dataset.get(index);
  for (const models::SharedSpan& span : scripts.spans(pair.source, pair.target)) {
    for (int64_t i = kMargin; i + kMargin < span.length; ++i) {
      if (below(kReplacedOneIn) != 0) continue;
      const std::vector<int64_t> other = dataset.get(below(dataset.size())).source;
      const int64_t letter = below(kUnknownOneIn) == 0 ? data::kUnk : other[below(other.size())];
      if (scripts.is_character(letter)) pair.source[span.in_source + i] = pair.target[span.in_target + i] = letter;
    }
  }
  return pair;
}

}  // namespace wick::train
