// A TagTransformer with its vocabularies: text in, text out, and a folder on disk.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "wick/data/corpus.h"
#include "wick/data/vocabulary.h"
#include "wick/models/accuracy.h"
#include "wick/models/tag_transformer.h"

namespace wick::models {

/// One predicted form.
struct Inflection {
  std::string form;                             ///< Spelled as in the training data.
  double log_probability = 0;                   ///< The sum over its tokens, in natural logarithms.
  bool finished = true;                         ///< False if the form was cut off at the length limit.
  std::vector<std::string> unknown_characters;  ///< Those of the query that training never saw. They were read as UNK.
  std::vector<std::string> unknown_tags;        ///< The same for tags, which a model that copies leaves out instead.
};

/// A predicted form, and where the model looked as it wrote each token.
struct Alignment {
  std::string form;                 ///< As predict() gives it.
  std::vector<std::string> source;  ///< The query's tokens as the model read them, from <BOS> to <EOS>.
  std::vector<std::string> target;  ///< The tokens that it wrote, with <EOS> unless the form was cut off.
  /// [target, source]: the mean over the heads of the last decoder layer, or 1 where a token was copied from.
  Tensor attention;
};

/// Inflects words: a lemma and tags go in, and a form comes out.
class Inflector {
 public:
  /// An untrained model. The vocabularies decide the three sizes of `options` that describe them.
  Inflector(data::Vocabularies vocabularies, const TagTransformerOptions& options,
            data::Format format = data::Format::kColumns);

  /// Reads config.json and model.safetensors from a folder. The network is in eval mode.
  static Inflector load(const std::string& folder, Device device = kCPU);
  /// Writes those two files, each atomically, and makes the folder if it is missing.
  void save(const std::string& folder) const;

  /// The model itself, which works on ids.
  TagTransformer& network() { return network_; }
  const TagTransformer& network() const { return network_; }
  /// They turn tokens into those ids, and back.
  const data::Vocabularies& vocabularies() const { return vocabularies_; }
  /// How the training data was written. Queries and forms are spelled the same way.
  data::Format format() const { return format_; }

  /// The form of one word: `predict("walk", "V;PST")`.
  Inflection predict(const std::string& lemma, const std::string& tags, const DecodeOptions& options = {});
  /// The form of each example, in order. They are decoded in batches.
  std::vector<Inflection> predict(const data::Corpus& queries, const DecodeOptions& options = {});
  /// Predicts the form of one query, such as data::parse_query() gives, and says what the model attended to.
  Alignment align(const data::Example& query, const DecodeOptions& options = {});
  /// Compares the predictions with the corpus's own forms.
  Accuracy evaluate(const data::Corpus& corpus, const DecodeOptions& options = {});

 private:
  Inflector(TagTransformer&& network, data::Vocabularies vocabularies, data::Format format)
      : vocabularies_(std::move(vocabularies)), format_(format), network_(std::move(network)) {}

  data::Vocabularies vocabularies_;
  data::Format format_;
  TagTransformer network_;
};

}  // namespace wick::models
