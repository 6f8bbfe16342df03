// Times wick's training of the `base` TagTransformer after a warm-up, and prints one JSON object. training.py runs it.
#include <cstdio>
#include <string>
#include <vector>

#include "wick/system.h"
#include "wick/train/inflection.h"

namespace wick {
namespace {

void time_training(const std::vector<std::string>& words) {
  if (words.size() != 8) throw Error("usage: wick-train-bench DATA OUT DEVICE fp32|fp16 THREADS BATCH WARM_UP STEPS");
  set_num_threads(std::stoi(words[4]));
  const int64_t batch_size = std::stoll(words[5]);
  const int64_t warm_up = std::stoll(words[6]);
  const int64_t steps = std::stoll(words[7]);
  if (batch_size < 1 || warm_up < 1 || steps < 1) throw Error("BATCH, WARM_UP and STEPS must be at least 1");

  // With every batch full, the rate so far gives the seconds that the steps have taken.
  data::Corpus corpus = data::read_corpus(words[0]);
  std::vector<wick::data::Example> examples = corpus.examples;
  examples.resize(corpus.examples.size() / batch_size * batch_size);
  corpus.examples = examples;
  if (corpus.examples.empty()) throw Error(words[0] + " has fewer examples than one batch");
  std::vector<double> elapsed;

  // It stops a step short of its end, where it would evaluate.
  train::FitOptions options = {.out = words[1], .device = Device(words[2].c_str()), .report = false};
  options.recipe.max_steps = warm_up + steps + 1;
  options.recipe.batch_size = batch_size;
  options.recipe.precision = words[3] == "fp16" ? kFloat16 : kFloat32;
  options.on_progress = [&](const train::Progress& progress) {
    elapsed.push_back(static_cast<double>(progress.step * batch_size) / progress.examples_per_second);
  };
  options.should_stop = [&] { return std::ssize(elapsed) == warm_up + steps; };
  const train::Progress end =
      train::fit_inflection(corpus, {.examples = {corpus.examples.front()}}, options, {.preset = "base"});

  std::printf("{\"steps\": %lld, \"loss\": %g, \"examples_per_second\": %g}\n",
              static_cast<long long>(end.step - warm_up), end.loss,
              static_cast<double>(steps * batch_size) / (elapsed.back() - elapsed.at(warm_up - 1)));
}

}  // namespace
}  // namespace wick

int main(int argc, char** argv) {
  try {
    wick::time_training({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
