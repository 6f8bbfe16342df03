// Extra examples for inflection, after Anastasopoulos and Neubig (2019). A letter deep inside what a form shares with
// its lemma rarely decides anything, so changing it on both sides gives a new example that keeps the model from
// learning words by heart.
#pragma once

#include <cstdint>

#include "wick/data/morphological_dataset.h"

namespace wick::train {

// Example `index` with a few such letters replaced, by those of other lemmas or by UNK. `key` and the index decide
// which. Both sides give a character the same id below `vocabulary`.
data::SequencePair with_stem_noise(const data::MorphologicalDataset& dataset, int64_t index, int64_t vocabulary,
                                   uint64_t key);

}  // namespace wick::train
