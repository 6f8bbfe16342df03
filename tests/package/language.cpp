// Trains a tiny GPT-2 on one sentence, and saves it in the folder that it is given. It calls into each optional part of
// libwick.a, so the package must have passed on their libraries.
#include <wick/data.h>
#include <wick/dist.h>
#include <wick/models/generation.h>
#include <wick/serve/models.h>
#include <wick/serve/server.h>
#include <wick/wick.h>

#include <fstream>
#include <iostream>

#include "tests/support/byte_tokenizer.h"

using namespace wick;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  std::ofstream(folder + "/tokenizer.json") << test::byte_tokenizer_json();
  const Json config = Json::parse(R"({"model_type": "gpt2", "vocab_size": 257, "n_positions": 64, "n_layer": 1,
      "n_embd": 32, "n_head": 2, "eos_token_id": 256, "attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0})");
  const models::LanguageModel model(config, {}, data::Tokenizer::load(folder + "/tokenizer.json"));
  const auto sequences = model.tokenize({.items = {{.text = "The lamp burns low while the owl calls"}}});
  optim::Adam optimizer(model.network().parameters(), {.lr = 0.01});
  for (int step = 0; step < 150; ++step) {
    optimizer.zero_grad();
    model.loss(sequences).backward();
    optimizer.step();
  }
  model.save(folder);
  const std::string text = models::generate(model, {"The lamp"}).front().text;
  std::cout << "The lamp" << text << '\n';

  const serve::Server server;  // never started
  bool refuses_text_as_image = false;
  try {
    data::decode_image(text);
  } catch (const Error&) {
    refuses_text_as_image = true;
  }
  return text == " burns low while the owl calls" && refuses_text_as_image && dist::is_gloo_available() ? 0 : 1;
}
