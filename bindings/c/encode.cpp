// Runs the C API's text encoders: embeddings, relevance, classes and entities.
#include "bindings/c/model.h"

using namespace wick;
using namespace wick::c;

wick_status wick_embed(wick_model* model, const char* const* texts, int64_t count, const wick_embed_options* options,
                       wick_tensor** embeddings) {
  return call([&] {
    wick_tensor*& made = result(embeddings, "embeddings");
    const Turn turn(model);
    const wick_embed_options own = read_sized(options);
    models::EmbedOptions settings;
    if (own.prompt_name != nullptr) settings.prompt_name = own.prompt_name;
    if (own.dimensions != 0) settings.dimensions = own.dimensions;
    made = new wick_tensor{turn->encoder().embed(read_texts(texts, count, "texts"), settings).contiguous()};
  });
}

wick_status wick_rerank(wick_model* model, const char* query, const char* const* documents, int64_t count,
                        wick_ranked* ranked) {
  return call([&] {
    const Turn turn(model);
    given(query, "query");
    wick_ranked* next = count == 0 ? ranked : given(ranked, "ranked");
    for (const models::Ranked& one : turn->encoder().rerank(query, read_texts(documents, count, "documents")))
      *next++ = {one.index, one.score};
  });
}

wick_status wick_classify_text(wick_model* model, const char* text, int64_t count, wick_class* classes) {
  return call([&] {
    const Turn turn(model);
    given(classes, "classes");
    const std::vector<models::LabelScore> found = turn->encoder().classify({given(text, "text")})[0];
    if (count < 1 || count > std::ssize(found))
      fail("classify", "the count must be from 1 to the ", found.size(), " classes, not ", count);
    for (int64_t i = 0; i < count; ++i) classes[i] = {found[i].index, found[i].score, turn->keep_text(found[i].label)};
  });
}

wick_status wick_find_entities(wick_model* model, const char* text, int64_t capacity, wick_entity* entities,
                               int64_t* count) {
  return call([&] {
    const Turn turn(model);
    *given(count, "count") = 0;
    if (capacity < 0) misuse("the capacity cannot be ", capacity);
    if (capacity > 0) given(entities, "entities");
    const std::vector<models::Entity> found = turn->encoder().find_entities({given(text, "text")})[0];
    for (int64_t i = 0; i < std::min(capacity, std::ssize(found)); ++i)
      entities[i] = {found[i].bytes.begin, found[i].bytes.end, found[i].score, turn->keep_text(found[i].label)};
    *count = std::ssize(found);
  });
}
