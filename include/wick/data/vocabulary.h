// Turns the tokens of inflection data into ids, and back.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "wick/data/corpus.h"

namespace wick::data {

/// The ids of one side of a model: PAD, BOS, EOS and UNK, then the characters, then the tags. A character is any token
/// that is not a tag, and one that is spelled like a tag is still a different entry.
class Vocabulary {
 public:
  /// Only the four special ids.
  Vocabulary() = default;
  /// Numbers the tokens in the order given. Throws if one is empty or comes twice in its list.
  explicit Vocabulary(std::vector<std::string> characters, std::vector<std::string> tags = {});

  /// The number of ids, the special ones included.
  int64_t size() const;
  /// characters() and tags() are the two lists, which are all that a model needs to store.
  const std::vector<std::string>& characters() const { return characters_; }
  const std::vector<std::string>& tags() const { return tags_; }

  /// character_id() and tag_id() give UNK for a token that is not in their list.
  int64_t character_id(const std::string& character) const;
  int64_t tag_id(const std::string& tag) const;
  /// BOS, the tags, the characters and EOS.
  std::vector<int64_t> encode(const std::vector<std::string>& characters,
                              const std::vector<std::string>& tags = {}) const;
  /// The token of each id. The special ones read <PAD>, <BOS>, <EOS> and <UNK>.
  std::vector<std::string> decode(const std::vector<int64_t>& ids) const;

  /// Whether both give the same ids to the same tokens.
  friend bool operator==(const Vocabulary& a, const Vocabulary& b) {
    return a.characters_ == b.characters_ && a.tags_ == b.tags_;
  }

 private:
  std::vector<std::string> characters_;
  std::vector<std::string> tags_;
  std::map<std::string, int64_t> character_ids_;
  std::map<std::string, int64_t> tag_ids_;
};

/// The vocabularies of a model's input and output.
struct Vocabularies {
  Vocabulary source;  ///< Of lemmas and tags.
  Vocabulary target;  ///< Of forms.
};

/// Both sides get the sorted characters of all lemmas and forms, under the same ids. The source adds the sorted tags.
Vocabularies build_vocabularies(const Corpus& corpus);

/// The sorted tokens of one token file. `<...>` tokens are tags, unless its name ends in .tgt.
Vocabulary build_vocabulary(const std::string& path);

}  // namespace wick::data
