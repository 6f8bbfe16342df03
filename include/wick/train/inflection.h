// Trains an Inflector on lemmas, tags and forms.
#pragma once

#include <optional>
#include <string>

#include "wick/data/corpus.h"
#include "wick/models/tag_transformer.h"
#include "wick/train/fit.h"

namespace wick::train {

/// The shape of a model and the recipe that suits it.
struct InflectionPreset {
  models::TagTransformerOptions model{};  ///< Without the sizes that the vocabularies decide.
  Recipe recipe{};                        ///< The defaults for what FitOptions leaves empty.
  int64_t min_steps = 0;                  ///< As in Plan.
};

/// "small", "base" or "paper".
InflectionPreset inflection_preset(const std::string& name);

/// The options of fit_inflection(). An empty one comes from the run being resumed, or else is as noted.
struct InflectionOptions {
  std::optional<std::string> preset{};      ///< "small".
  std::optional<double> dropout{};          ///< The preset's.
  std::optional<double> label_smoothing{};  ///< The preset's.
  std::optional<bool> copy_spans{};  ///< The preset's. A model that copies also trains on variations of the examples.
};

/// Runs fit() with exact-match accuracy on `dev` as the score. models::Inflector::load() reads the resulting folder.
Progress fit_inflection(const data::Corpus& train, const data::Corpus& dev, const FitOptions& options,
                        const InflectionOptions& inflection = {});

}  // namespace wick::train
