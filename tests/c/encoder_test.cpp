// Text encoders through the C API.
#include "tests/c/host.h"
#include "tests/support/encoders.h"

namespace wick::test {
namespace {

constexpr const char* kTexts[] = {"bad", "the soup", "ada"};

TEST_CASE("wick_embed gives the model's embeddings") {
  const Owned model = open(encoder_folder("embedder"));
  wick_model_info info{.size = sizeof info};
  REQUIRE_OK(wick_model_get_info(model, &info));
  CHECK((info.kind == WICK_TEXT_ENCODER && info.dimensions == 16 && info.context == 42));
  const wick_embed_options options{sizeof options, "query", 4};
  wick_tensor* embeddings = nullptr;
  REQUIRE_OK(wick_embed(model, kTexts, 3, &options, &embeddings));
  check_close(values_of(Owned(embeddings)), tiny_encoder("embedder").embed({kTexts, kTexts + 3}, {"query", 4}));
  CHECK_FAILS(wick_embed(model, nullptr, 1, nullptr, &embeddings), WICK_MISUSE, "texts");
  CHECK_FAILS(wick_embed(twin_of(tiny_inflector()), kTexts, 1, nullptr, &embeddings), WICK_MISUSE,
              "for a text encoder");
}

TEST_CASE("the C API ranks, classifies and finds entities") {
  wick_ranked ranked[3];
  REQUIRE_OK(wick_rerank(open(encoder_folder("reranker")), "soup?", kTexts, 3, ranked));
  const models::Ranked worst = tiny_encoder("reranker").rerank("soup?", {kTexts, kTexts + 3})[2];
  CHECK((ranked[2].index == worst.index && ranked[2].score == worst.score));

  const Owned classifier = open(encoder_folder("classifier"));
  wick_class classes[2];
  REQUIRE_OK(wick_classify_text(classifier, "good", 2, classes));
  const models::LabelScore second = tiny_encoder("classifier").classify({"good"})[0][1];
  CHECK((classes[1].label == second.label && classes[1].probability == second.score));
  CHECK_FAILS(wick_classify_text(classifier, "good", 4, classes), WICK_FAILED, "from 1 to the 3 classes");

  const Owned tagger = open(encoder_folder("tagger"));
  const std::string text = encoder_texts()[1];
  const std::vector<models::Entity> expected = tiny_encoder("tagger").find_entities({text})[0];
  REQUIRE(expected.size() > 1);
  wick_entity first{};
  int64_t count = 0;
  REQUIRE_OK(wick_find_entities(tagger, text.c_str(), 1, &first, &count));
  CHECK(count == std::ssize(expected));
  CHECK((first.label == expected[0].label && data::ByteRange{first.begin, first.end} == expected[0].bytes));
}

}  // namespace
}  // namespace wick::test
