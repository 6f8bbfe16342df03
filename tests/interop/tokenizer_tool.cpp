// Gives Python's tests the ids that wick makes of texts and the texts that it makes of ids.
#include <cstdio>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/file.h"
#include "wick/data/tokenizer.h"
#include "wick/error.h"

namespace wick {
namespace {

constexpr const char* kUsage = R"(usage: tokenizer-tool encode TOKENIZER TEXTS add|bare
       tokenizer-tool decode TOKENIZER IDS keep|skip
Each text, in TEXTS or in the output, ends with the byte FF, which UTF-8 never has. Each list of ids is a line.
)";

void encode(const data::Tokenizer& tokenizer, std::istream& input, bool add_special_tokens) {
  for (std::string text; std::getline(input, text, '\xFF');) {
    for (const int64_t id : tokenizer.encode(text, add_special_tokens)) std::printf("%d ", static_cast<int>(id));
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

bool run(const std::vector<std::string>& words) {
  if (words.size() != 4 || (words[0] != "encode" && words[0] != "decode")) return false;
  const data::Tokenizer tokenizer = data::Tokenizer::load(words[1]);
  std::istringstream input(read_file(words[2]));
  if (words[0] == "encode") {
    encode(tokenizer, input, words[3] == "add");
  } else {
    decode(tokenizer, input, words[3] == "skip");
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
