// The kinds of model, and the simplest of them, WordPiece.
#include "data/tokenizer/model.h"

#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

// Takes the longest token that starts the rest of the word, until none is left. If it gets stuck, the word is unknown.
class WordPiece final : public TokenModel {
 public:
  explicit WordPiece(const ModelSource& source)
      : vocabulary_(source.vocabulary),
        unknown_(read_unknown_token(source)),
        prefix_(read_insertion(source.options["continuing_subword_prefix"].value_or("##"))),
        longest_word_(source.options["max_input_chars_per_word"].value_or(100).integer(0, INT32_MAX)) {
    if (vocabulary_.longest() > kLongestToken)
      fail(source.file.where(), "a WordPiece token has more than ", kLongestToken, " bytes");
  }

  void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const override {
    const size_t before = scratch.tokens.size();
    if (word.text.size() - std::ranges::count_if(word.text, is_continuation) > longest_word_ ||
        !split(word, plain, scratch)) {
      scratch.tokens.resize(before);
      scratch.tokens.push_back({unknown_, 0, static_cast<uint32_t>(word.text.size())});
    }
  }

 private:
  bool split(const Piece& word, const PlainText& plain, ModelScratch& scratch) const {
    const std::string_view text = word.text;
    for (size_t begin = 0; begin < text.size();) {
      size_t end = std::min(text.size(), begin + vocabulary_.longest());
      const size_t prefix_size = begin == 0 ? 0 : prefix_.size();
      scratch.spelling.assign(prefix_, 0, prefix_size).append(text, begin, end - begin);
      for (;; end = previous_character(text, end)) {
        if (end <= begin) return false;
        const int32_t id = vocabulary_.find({scratch.spelling.data(), prefix_size + end - begin});
        if (id == kNoToken) continue;
        if (!plain.allows(id, word, begin, end) && previous_character(text, end) != begin) continue;
        scratch.tokens.push_back({id, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)});
        break;
      }
      begin = end;
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  int32_t unknown_;
  std::string prefix_;
  size_t longest_word_;
};

std::unique_ptr<const TokenModel> read_word_piece(const ModelSource& source) {
  return std::make_unique<WordPiece>(source);
}

constexpr Kind<std::unique_ptr<const TokenModel> (*)(const ModelSource&)> kKinds[] = {
    {"BPE", read_byte_pairs},
    {"Unigram", read_unigram},
    {"WordPiece", read_word_piece},
};

}  // namespace

Json model_type(const Json& model) {
  if (model.has("type")) return model["type"];
  if (model["vocab"].is(JsonKind::kArray)) return "Unigram";
  return model.has("max_input_chars_per_word") ? "WordPiece" : "BPE";
}

void check_model_type(const Json& type) { find_kind(kKinds, type, "the model type"); }

std::unique_ptr<const TokenModel> read_model(const Json& type, const ModelSource& source) {
  return find_kind(kKinds, type, "the model type")(source);
}

int32_t read_unknown_token(const ModelSource& source) {
  const std::string_view name = source.options["unk_token"].text();
  const int32_t id = source.vocabulary.find(name);
  if (id == kNoToken) fail(source.file.where(), "the vocabulary lacks its unk_token ", quote(name));
  return id;
}

ByteFallback::ByteFallback(const ModelSource& source) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const bool is_on = source.options["byte_fallback"].boolean(false);
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = is_on ? source.vocabulary.find(concat("<0x", kDigits[byte / 16], kDigits[byte % 16], '>')) : kNoToken;
  }
}

}  // namespace wick::data::tokenizing
