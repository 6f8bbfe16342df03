// Turns text into batches for the TagTransformer, and its output back into text.
#include "wick/models/inflector.h"

#include <algorithm>
#include <numeric>

#include "models/batches.h"
#include "models/inflection/edit_script.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/morphological_dataset.h"

namespace wick::models {
namespace {

// Enough rows to keep the matrix products efficient, and few enough to need less memory than a training step.
constexpr int64_t kHypothesesPerBatch = 128;
// An evaluation holds so many examples at their full size.
constexpr int64_t kPairsAtOnce = 16384;

TagTransformerOptions sized_for(const data::Vocabularies& vocabularies, TagTransformerOptions options) {
  if (options.copy_spans && !share_characters(vocabularies))
    fail("Inflector", "to copy spans, both vocabularies must have the same characters, and the target no tags");
  options.src_vocab_size = vocabularies.source.size();
  options.tgt_vocab_size = vocabularies.target.size();
  options.num_tags = static_cast<int64_t>(vocabularies.source.tags().size());
  return options;
}

const char* describe(data::Format format) {
  return format == data::Format::kColumns ? "columns of lemma, form and tags" : ".src and .tgt token files";
}

void check_format(const data::Corpus& corpus, data::Format format) {
  if (corpus.format == format) return;
  fail(corpus.path.empty() ? "Inflector" : printable(corpus.path), "the model learns from ", describe(format),
       ", so it cannot read ", describe(corpus.format));
}

// Decodes pairs of similar length together, so that few steps run for one long word alone. With `only_to_compare`,
// greedy decoding stops where a form has become too long to equal its target.
std::vector<Hypothesis> decode_all(TagTransformer& network, const std::vector<data::SequencePair>& pairs,
                                   const DecodeOptions& options, bool only_to_compare) {
  std::vector<size_t> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto length = [&](size_t i) { return (only_to_compare ? pairs[i].target : pairs[i].source).size(); };
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return length(a) < length(b); });

  const int64_t beam_size = network.beam_size(options);
  const int64_t batch_size = kHypothesesPerBatch / std::clamp<int64_t>(beam_size, 1, kHypothesesPerBatch);
  std::vector<Hypothesis> results(pairs.size());
  in_batches(std::ssize(pairs), batch_size, [&](int64_t first, int64_t size) {
    std::vector<data::SequencePair> batch;
    for (int64_t i = first; i < first + size; ++i) batch.push_back(pairs[order[i]]);
    DecodeOptions limited = options;
    if (only_to_compare && beam_size == 1) {
      limited.max_length = std::min(options.max_length, static_cast<int64_t>(batch.back().target.size()) - 1);
    }
    std::vector<Hypothesis> decoded = network.decode(data::collate_packed(batch).source, limited);
    for (size_t i = 0; i < decoded.size(); ++i) results[order[first + i]] = std::move(decoded[i]);
  });
  return results;
}

template <class Id>
std::vector<std::string> unknown_among(const std::vector<std::string>& tokens, const Id& id_of) {
  std::vector<std::string> unknown;
  for (const std::string& token : tokens) {
    if (id_of(token) != data::kUnk) continue;
    if (std::find(unknown.begin(), unknown.end(), token) == unknown.end()) unknown.push_back(token);
  }
  return unknown;
}

// A model that copies gets no UNK for an unknown tag, which it would take for a character.
std::vector<data::SequencePair> pairs_of(const TagTransformer& network, const data::Corpus& corpus,
                                         const data::MorphologicalDataset& dataset, int64_t first, int64_t count) {
  std::vector<data::SequencePair> pairs;
  for (int64_t i = first; i < std::min(first + count, dataset.size()); ++i) {
    std::vector<int64_t>& source = pairs.emplace_back(dataset.get(i)).source;
    if (!network.options().copy_spans) continue;
    const auto lemma = source.end() - 1 - std::ssize(corpus.examples[i].lemma);
    source.erase(std::remove(source.begin(), lemma, data::kUnk), lemma);
  }
  return pairs;
}

// The tokens of a hypothesis. Copies are taken from the query, so those that the model does not know come out right.
std::vector<std::string> spell(const Hypothesis& decoded, const data::Example& query, const data::SequencePair& pair,
                               const data::Vocabulary& target) {
  std::vector<std::string> tokens = target.decode(decoded.tokens);
  const int64_t lemma_start = std::ssize(pair.source) - 1 - std::ssize(query.lemma);
  for (size_t i = 0; i < decoded.copied_from.size(); ++i) {
    if (decoded.copied_from[i] >= 0) tokens[i] = query.lemma[decoded.copied_from[i] - lemma_start];
  }
  return tokens;
}

}  // namespace

Inflector::Inflector(data::Vocabularies vocabularies, const TagTransformerOptions& options, data::Format format)
    : vocabularies_(std::move(vocabularies)), format_(format), network_(sized_for(vocabularies_, options)) {}

Inflection Inflector::predict(const std::string& lemma, const std::string& tags, const DecodeOptions& options) {
  return predict({.format = format_, .examples = {data::parse_query(lemma, tags, format_)}}, options).front();
}

std::vector<Inflection> Inflector::predict(const data::Corpus& queries, const DecodeOptions& options) {
  check_format(queries, format_);
  const data::Vocabulary& source = vocabularies_.source;
  const data::MorphologicalDataset dataset(queries, source, vocabularies_.target);
  const std::vector<data::SequencePair> pairs = pairs_of(network_, queries, dataset, 0, dataset.size());
  const std::vector<Hypothesis> decoded = decode_all(network_, pairs, options, false);

  std::vector<Inflection> results;
  results.reserve(decoded.size());
  for (size_t i = 0; i < decoded.size(); ++i) {
    const data::Example& query = queries.examples[i];
    results.push_back({
        .form = data::join_word(spell(decoded[i], query, pairs[i], vocabularies_.target), format_),
        .log_probability = decoded[i].log_probability,
        .finished = decoded[i].finished,
        .unknown_characters = unknown_among(query.lemma, [&](const std::string& s) { return source.character_id(s); }),
        .unknown_tags = unknown_among(query.tags, [&](const std::string& s) { return source.tag_id(s); }),
    });
  }
  return results;
}

Alignment Inflector::align(const data::Example& query, const DecodeOptions& options) {
  const data::Corpus corpus = {.format = format_, .examples = {query}};
  const data::MorphologicalDataset dataset(corpus, vocabularies_.source, vocabularies_.target);
  const data::SequencePair pair = pairs_of(network_, corpus, dataset, 0, 1).front();
  const Hypothesis best = decode_all(network_, {pair}, options, false).front();
  std::vector<int64_t> written = best.tokens;
  if (best.finished) written.push_back(data::kEos);
  // Each token is written while the one before it is read.
  std::vector<int64_t> read = {data::kBos};
  read.insert(read.end(), written.begin(), written.end() - 1);
  const Tensor attention = network_.cross_attention(pair.source, read)[-1].mean(0).cpu();
  for (int64_t i = 0; i < std::ssize(best.copied_from); ++i) {
    if (best.copied_from[i] >= 0) attention[i].zero_()[best.copied_from[i]].fill_(1);
  }
  return {.form = data::join_word(spell(best, query, pair, vocabularies_.target), format_),
          .source = vocabularies_.source.decode(pair.source),
          .target = vocabularies_.target.decode(written),
          .attention = attention};
}

Accuracy Inflector::evaluate(const data::Corpus& corpus, const DecodeOptions& options) {
  check_format(corpus, format_);
  if (corpus.examples.empty()) fail("Inflector::evaluate", "the corpus has no examples");
  for (const data::Example& example : corpus.examples) {
    if (example.form.empty()) fail("Inflector::evaluate", "an example has no form to compare with");
  }
  const data::MorphologicalDataset dataset(corpus, vocabularies_.source, vocabularies_.target);

  Accuracy accuracy{.examples = dataset.size(), .notes = dataset.notes()};
  for (int64_t first = 0; first < dataset.size(); first += kPairsAtOnce) {
    const std::vector<data::SequencePair> pairs = pairs_of(network_, corpus, dataset, first, kPairsAtOnce);
    const std::vector<Hypothesis> decoded = decode_all(network_, pairs, options, true);
    for (size_t i = 0; i < pairs.size(); ++i) {
      const data::Example& example = corpus.examples[first + i];
      if (decoded[i].finished && spell(decoded[i], example, pairs[i], vocabularies_.target) == example.form)
        ++accuracy.correct;
    }
  }
  return accuracy;
}

}  // namespace wick::models
