// Collects tokens and numbers them.
#include "wick/data/vocabulary.h"

#include <set>
#include <utility>

#include "data/text/text_file.h"
#include "data/text/token_files.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/batch.h"

namespace wick::data {
namespace {

constexpr const char* kSpecialTokens[] = {"<PAD>", "<BOS>", "<EOS>", "<UNK>"};
constexpr int64_t kFirstCharacter = kUnk + 1;

using Ids = std::map<std::string, int64_t>;
// The order of UTF-8 bytes is that of the code points, whatever the locale.
using SortedTokens = std::set<std::string>;

Ids number(const std::vector<std::string>& tokens, int64_t id, const char* kind) {
  Ids ids;
  for (const std::string& token : tokens) {
    if (token.empty()) fail("Vocabulary", "a ", kind, " is empty");
    if (!ids.emplace(token, id++).second) fail("Vocabulary", "the ", kind, ' ', quote(token), " comes twice");
  }
  return ids;
}

int64_t find_id(const Ids& ids, const std::string& token) {
  const auto found = ids.find(token);
  return found == ids.end() ? kUnk : found->second;
}

void add(SortedTokens& sorted, const std::vector<std::string>& tokens) { sorted.insert(tokens.begin(), tokens.end()); }
std::vector<std::string> listed(const SortedTokens& sorted) { return {sorted.begin(), sorted.end()}; }

}  // namespace

Vocabulary::Vocabulary(std::vector<std::string> characters, std::vector<std::string> tags)
    : characters_(std::move(characters)),
      tags_(std::move(tags)),
      character_ids_(number(characters_, kFirstCharacter, "character")),
      tag_ids_(number(tags_, kFirstCharacter + std::ssize(characters_), "tag")) {}

int64_t Vocabulary::size() const { return kFirstCharacter + std::ssize(characters_) + std::ssize(tags_); }
int64_t Vocabulary::character_id(const std::string& character) const { return find_id(character_ids_, character); }
int64_t Vocabulary::tag_id(const std::string& tag) const { return find_id(tag_ids_, tag); }

std::vector<int64_t> Vocabulary::encode(const std::vector<std::string>& characters,
                                        const std::vector<std::string>& tags) const {
  std::vector<int64_t> ids;
  ids.reserve(characters.size() + tags.size() + 2);
  ids.push_back(kBos);
  for (const std::string& tag : tags) ids.push_back(tag_id(tag));
  for (const std::string& character : characters) ids.push_back(character_id(character));
  ids.push_back(kEos);
  return ids;
}

std::vector<std::string> Vocabulary::decode(const std::vector<int64_t>& ids) const {
  const int64_t first_tag = kFirstCharacter + std::ssize(characters_);
  std::vector<std::string> tokens;
  for (const int64_t id : ids) {
    if (id < 0 || id >= size()) fail("Vocabulary", "there is no id ", id, " among its ", size());
    if (id < kFirstCharacter) {
      tokens.emplace_back(kSpecialTokens[id]);
    } else {
      tokens.push_back(id < first_tag ? characters_[id - kFirstCharacter] : tags_[id - first_tag]);
    }
  }
  return tokens;
}

Vocabularies build_vocabularies(const Corpus& corpus) {
  SortedTokens characters;
  SortedTokens tags;
  for (const Example& example : corpus.examples) {
    add(characters, example.lemma);
    add(characters, example.form);
    add(tags, example.tags);
  }
  return {.source = Vocabulary(listed(characters), listed(tags)), .target = Vocabulary(listed(characters))};
}

Vocabulary build_vocabulary(const std::string& path) {
  const TextFile file = read_text(path);
  if (file.filled_count == 0 || !is_target_path(path)) return build_vocabularies(parse_sources(file)).source;
  SortedTokens tokens;
  for (Lines lines = file.lines(); const std::optional<Line> line = lines.next();) add(tokens, split_words(line->text));
  return Vocabulary(listed(tokens));
}

}  // namespace wick::data
