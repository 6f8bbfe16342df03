// Searches notes by meaning: search_notes [QUERY [MODEL]]. The default model is a download of 90 MB.
#include <wick/models/text_encoder.h>
#include <wick/wick.h>

#include <iostream>

using namespace wick;

int main(int argc, char** argv) try {
  const std::vector<std::string> notes = {
      "The plumber comes on Tuesday to look at the dripping tap.",
      "Grandma's soup: leeks, potatoes, and far too much butter.",
      "Renew the passport before the trip to Lisbon.",
      "The bicycle's rear brake squeaks in the rain.",
      "Ask the dentist about moving the appointment.",
  };
  const std::string query = argc > 1 ? argv[1] : "What could I cook for dinner?";
  const auto model = models::TextEncoder::load(argc > 2 ? argv[2] : "sentence-transformers/all-MiniLM-L6-v2");

  // An application would keep these, and embed only what is new.
  const Tensor index = model.embed(notes);
  const Tensor wanted = model.embed({query})[0];
  const Tensor cosines = matmul(index, wanted) / (norm(index, 2.0, 1) * norm(wanted));
  for (const int64_t i : argsort(cosines, 0, true).to_vector<int64_t>())
    std::cout << cosines[i].item<float>() << '\t' << notes[i] << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
