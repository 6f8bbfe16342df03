// Gives Python's tests the ids that wick makes of texts and the texts that it makes of ids.
#include <cstdio>
#include <sstream>
#include <string>
#include <vector>

#include "formats/gguf/file.h"
#include "formats/gguf/tokenizer.h"
#include "runtime/file.h"
#include "wick/data/tokenizer.h"
#include "wick/error.h"

namespace wick {
namespace {

constexpr const char* kUsage = R"(usage: tokenizer-tool encode TOKENIZER TEXTS add|bare|plain
       tokenizer-tool decode TOKENIZER IDS keep|skip
       tokenizer-tool tokenize|pair TOKENIZER TEXTS MAX_LENGTH|all
       tokenizer-tool convert TOKENIZER OUT VOCAB_SIZE
TOKENIZER may be a GGUF file. convert writes one, with no tensors, or else into the folder OUT.
Each text, in TEXTS or in the output, ends with the byte FF, which UTF-8 never has. Each list of ids is a line.
tokenize and pair give six numbers for each token: its id, type id, offsets, word and sequence.
)";

void encode(const data::Tokenizer& tokenizer, std::istream& input, const std::string& option) {
  for (std::string text; std::getline(input, text, '\xFF');) {
    const std::vector<int64_t> ids =
        option == "plain" ? tokenizer.encode_prompt(text, {{0, text.size()}}) : tokenizer.encode(text, option == "add");
    for (const int64_t id : ids) std::printf("%d ", static_cast<int>(id));
    std::putchar('\n');
  }
}

void tokenize(const data::Tokenizer& tokenizer, std::istream& input, bool in_pairs, const std::string& length) {
  data::TokenizeOptions options;
  if (length != "all") options.max_length = std::stoll(length);
  for (std::string first, second; std::getline(input, first, '\xFF');) {
    if (in_pairs) std::getline(input, second, '\xFF');
    const data::Encoding tokens =
        in_pairs ? tokenizer.tokenize_pair(first, second, options) : tokenizer.tokenize(first, options);
    for (size_t i = 0; i < tokens.ids.size(); ++i) {
      std::printf("%d %d %zu %zu %d %d ", static_cast<int>(tokens.ids[i]), static_cast<int>(tokens.type_ids[i]),
                  tokens.offsets[i].begin, tokens.offsets[i].end, static_cast<int>(tokens.words[i]),
                  static_cast<int>(tokens.sequences[i]));
    }
    std::putchar('\n');
  }
}

void decode(const data::Tokenizer& tokenizer, std::istream& input, bool skip_special_tokens) {
  for (std::string line; std::getline(input, line);) {
    std::vector<int64_t> ids;
    std::istringstream numbers(line);
    for (int64_t id = 0; numbers >> id;) ids.push_back(id);
    const std::string text = tokenizer.decode(ids, skip_special_tokens) + '\xFF';
    std::fwrite(text.data(), 1, text.size(), stdout);
  }
}

void convert(const data::Tokenizer& tokenizer, const std::string& out, int64_t vocab_size) {
  if (!out.ends_with(".gguf")) return tokenizer.save(out);
  gguf::Metadata metadata;
  metadata.values["general.architecture"] = gguf::Value::text("llama");
  gguf::write_tokenizer(metadata, tokenizer, {}, vocab_size);
  gguf::write(out, metadata, {}, {});
}

bool run(const std::vector<std::string>& words) {
  if (words.size() != 4) return false;
  const std::string& command = words[0];
  const data::Tokenizer tokenizer = words[1].ends_with(".gguf") ? gguf::read_tokenizer(gguf::File(words[1]).metadata)
                                                                : data::Tokenizer::load(words[1]);
  if (command == "convert") {
    convert(tokenizer, words[2], std::stoll(words[3]));
    return true;
  }
  std::istringstream input(read_file(words[2]));
  if (command == "encode") {
    encode(tokenizer, input, words[3]);
  } else if (command == "decode") {
    decode(tokenizer, input, words[3] == "skip");
  } else if (command == "tokenize" || command == "pair") {
    tokenize(tokenizer, input, command == "pair", words[3]);
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace wick

int main(int argc, char** argv) {
  try {
    if (wick::run({argv + 1, argv + argc})) return 0;
    std::fputs(wick::kUsage, stderr);
    return 2;
  } catch (const wick::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
