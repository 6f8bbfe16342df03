// Embeddings, from the texts on.
#include <memory>
#include <sstream>

#include "bench/peers/compare/work.h"
#include "wick/models/text_encoder.h"

namespace wick::compare {

Work embedding_work(const Request& request) {
  const Tensor bytes = request.inputs.at("lines");
  std::istringstream lines(std::string(static_cast<const char*>(bytes.data_ptr()), bytes.nbytes()));
  std::vector<std::string> texts;
  for (std::string line; std::getline(lines, line);) texts.push_back(line);
  const auto model = models::TextEncoder::load(request.words.at("model"));
  const auto embeddings = std::make_shared<Tensor>();
  return {[=] { return seconds([&] { *embeddings = model.embed(texts); }); },
          [embeddings] {
            return NamedTensors{{"embeddings", *embeddings}};
          }};
}

// The same with the time of loading.
Work first_embedding_work(const Request& request) {
  const auto results = std::make_shared<NamedTensors>();
  const auto run = [=] {
    return seconds([&] {
      const Work work = embedding_work(request);
      work.run();
      *results = work.results();
    });
  };
  return {run, [results] { return *results; }};
}

}  // namespace wick::compare
