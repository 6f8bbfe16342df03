// Vocabularies, the encoded dataset and its batches.
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data.h"

namespace wick::test {
namespace {

using Ids = std::vector<int64_t>;
using Strings = std::vector<std::string>;

struct Words {
  TempDir folder;
  data::Corpus corpus = data::read_corpus(folder.write("a.tsv", "lemma\tform\ttags\nb3\tbé3\tV;3\nV\ta\tN\n"));
  data::Vocabulary source = data::build_vocabularies(corpus).source;
  data::Vocabulary target = data::build_vocabularies(corpus).target;
};

TEST_CASE_FIXTURE(Words, "ids run through the specials and sorted characters to the sorted tags") {
  CHECK(source.size() == 12);
  CHECK(source.decode({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) ==
        Strings{"<PAD>", "<BOS>", "<EOS>", "<UNK>", "3", "V", "a", "b", "é", "3", "N", "V"});
  CHECK(source.encode({"V", "3", "N"}, {"V", "3", "a"}) == Ids{1, 11, 9, 3, 5, 4, 3, 2});
  CHECK(target == data::Vocabulary(source.characters()));
  CHECK(data::Vocabulary(source.characters(), source.tags()).tag_id("N") == 10);
  CHECK_FALSE(source == target);
  check_throws([&] { source.decode({12}); }, "no id 12");
  check_throws([&] { source.decode({-1}); }, "no id -1");
  check_throws([] { data::Vocabulary({"a", "b", "a"}).size(); }, "the character \"a\" comes twice");
  check_throws([] { data::Vocabulary({"a"}, {""}).size(); }, "a tag is empty");
}

TEST_CASE("a compact list gives back what it was given") {
  const auto pair = [](int64_t i) { return data::SequencePair{Ids(i * 3, i << 20), {-i, INT64_MAX}}; };
  data::CompactList<data::SequencePair> list;
  for (int64_t i = 0; i < 100; ++i) list.push_back(pair(i));
  int64_t count = 0;
  for (const auto& [source, target] : list) {
    CHECK(source == pair(count).source);
    CHECK(target == pair(count++).target);
  }
  CHECK(count == 100);
  CHECK(std::ranges::all_of(list, [](const data::SequencePair& item) { return item.target.size() == 2; }));
  check_throws([&] { list[100]; }, "there is no item 100");
}

TEST_CASE("each token file can have a vocabulary of its own") {
  const TempDir folder;
  const data::Vocabulary source = data::build_vocabulary(folder.write("a.src", "to go <V>\nbe\n"));
  const data::Vocabulary target = data::build_vocabulary(folder.write("a.tgt", "went\n<was>\n"));
  CHECK(source == data::Vocabulary({"be", "go", "to"}, {"<V>"}));
  CHECK(target == data::Vocabulary({"<was>", "went"}));
  const data::MorphologicalDataset dataset(folder.path("a.src"), folder.path("a.tgt"), source, target, 10);
  CHECK(dataset.size() == 2);
  CHECK(dataset.get(0).source == Ids{1, 7, 6, 5, 2});
  CHECK(dataset.get(1).target == Ids{1, 4, 2});
  check_throws([&] { dataset.get(2); }, "no example 2");
}

TEST_CASE_FIXTURE(Words, "a long example is refused and never cut") {
  CHECK(data::MorphologicalDataset(corpus, source, target, 6).get(0).source == Ids{1, 11, 9, 7, 4, 2});
  check_throws([&] { data::MorphologicalDataset(corpus, source, target, 5).size(); },
               "a.tsv:2: the lemma and tags take 6 tokens, counting BOS and EOS, and the limit is 5");
  std::vector<data::Example> longer = corpus.examples;
  longer[1].form.assign(127, "a");
  corpus.examples = longer;
  check_throws([&] { data::MorphologicalDataset(corpus, source, target).size(); }, "a.tsv:3: the form takes 129");
}

TEST_CASE_FIXTURE(Words, "unknown tokens are noted") {
  CHECK(data::MorphologicalDataset(corpus, source, target).notes() ==
        Strings{corpus.path + ":1: skipped the header row"});
  const data::Corpus queries{.examples = {data::parse_query("a", "V;PL"), data::parse_query("z", "N")}};
  const data::MorphologicalDataset dataset(queries, source, target);
  CHECK(dataset.get(0).source == Ids{1, 11, 3, 6, 2});
  CHECK(dataset.get(0).target == Ids{1, 2});
  CHECK(dataset.notes() == Strings{"query \"a\": the tag \"PL\" is not in the vocabulary and was read as unknown; "
                                   "2 examples hold such tokens"});
}

TEST_CASE_FIXTURE(Words, "a padded batch is length by batch with masks") {
  const data::MorphologicalDataset dataset(corpus, source, target);
  const auto [src, src_mask, tgt, tgt_mask] =
      *data::DataLoader(dataset, data::collate_padded, {.batch_size = 2}).begin();
  CHECK(src.sizes() == Shape{6, 2});
  CHECK(src_mask.dtype() == kInt64);
  CHECK(src.to_vector<int64_t>() == Ids{1, 1, 11, 10, 9, 5, 7, 2, 4, 0, 2, 0});
  CHECK(src_mask.to_vector<int64_t>() == Ids{1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 0});
  CHECK(tgt.to_vector<int64_t>() == Ids{1, 1, 7, 6, 8, 2, 4, 0, 2, 0});
  CHECK(tgt_mask.to_vector<int64_t>() == Ids{1, 1, 1, 1, 1, 1, 1, 0, 1, 0});
  CHECK(data::collate_padded_to({dataset.get(1)}, 5).tgt.to_vector<int64_t>() == Ids{1, 6, 2, 0, 0});
  check_throws([&] { data::collate_padded_to({dataset.get(0)}, 5); }, "6 ids does not fit in 5");
}

TEST_CASE_FIXTURE(Words, "a packed batch has no padding") {
  const data::MorphologicalDataset dataset(corpus, source, target);
  const data::PackedBatch batch =
      *data::DataLoader(dataset, data::collate_packed, {.batch_size = 2, .num_workers = 2}).begin();
  CHECK(batch.source.tokens.to_vector<int64_t>() == Ids{1, 11, 9, 7, 4, 2, 1, 10, 5, 2});
  CHECK(batch.source.packing.offsets() == Ids{0, 6, 10});
  CHECK(batch.target.tokens.to_vector<int64_t>() == Ids{1, 7, 8, 4, 2, 1, 6, 2});
  CHECK(batch.target.packing.offsets() == Ids{0, 5, 8});
}

}  // namespace
}  // namespace wick::test
