// The outputs that are recorded with a release's files, and that later releases must get from them.
#pragma once

#include <string>

#include "wick/data/morphological_dataset.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/language_model.h"
#include "wick/modes.h"
#include "wick/train/images.h"
#include "wick/train/inflection.h"
#include "wick/train/lora.h"

namespace wick::test {

// Each goes from text or pixels to numbers, and so covers the vocabulary or the preprocessing too.
inline Tensor probe(models::Inflector& model, const std::string& release) {
  const data::Vocabularies& vocabularies = model.vocabularies();
  const data::MorphologicalDataset words(data::read_corpus(release + "/data/words.tsv"), vocabularies.source,
                                         vocabularies.target);
  const NoGradGuard no_grad;
  return model.network().loss(data::collate_packed({words.get(0), words.get(3)}), Reduction::kNone);
}

inline Tensor probe(models::ImageClassifier& model) {
  const Tensor probabilities = zeros(model.config().num_classes);
  for (const models::ClassProbability& one : model.predict(arange(3 * 7 * 9).view({3, 7, 9}).to(kUInt8))) {
    probabilities[one.index] = one.probability;
  }
  return probabilities;
}

inline Tensor probe(const models::LanguageModel& model) {
  const NoGradGuard no_grad;
  return model.next_logits({{model.tokenizer().encode("a wick é")}});
}

// The runs. Resuming takes what they leave out from the folder.
inline train::Progress run_lora(const std::string& release, const train::FitOptions& options,
                                train::LoraOptions lora = {}) {
  lora.model = release + "/base";
  return train::fit_lora(data::read_documents(release + "/data/text.txt"), {}, options, lora);
}

inline train::Progress run_inflection(const std::string& release, const train::FitOptions& options) {
  const data::Corpus words = data::read_corpus(release + "/data/words.tsv");
  return train::fit_inflection(words, words, options);
}

inline train::Progress run_images(const std::string& release, const train::FitOptions& options) {
  const auto images = data::ImageDataset::from_idx(release + "/data/images.idx", release + "/data/labels.idx");
  return train::fit_images(images, {}, options);
}

// Those whose checkpoint.json alone is kept, by their folders.
inline constexpr std::pair<const char*, decltype(&run_images)> kLargeRuns[] = {{"/inflection_run", run_inflection},
                                                                               {"/images_run", run_images}};

}  // namespace wick::test
