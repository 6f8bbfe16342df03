// From the file to the ids that training starts from, no reader takes five times the size of its file.
#include <malloc.h>

#include <fstream>

#include "runtime/fail.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/check.h"
#include "tests/support/sanitized.h"
#include "tests/support/temp_dir.h"
#include "wick/data.h"
#include "wick/data/image_dataset.h"
#include "wick/data/text_dataset.h"

namespace wick::test {
namespace {

constexpr int kRows = 50'000;

// The memory that no file backs, and so not the code that is paged in on the way.
int64_t peak_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) kibibytes += std::stoll(line.substr(6));
    if (line.starts_with("RssFile:")) kibibytes -= std::stoll(line.substr(8));
  }
  return kibibytes << 10;
}

class Files : public TempDir {
 public:
  // Each # in the row becomes its number.
  std::string add(const std::string& name, std::string_view row) {
    std::ofstream file(path(name));
    for (int number = 0; number < kRows; ++number) {
      for (const char byte : row) byte == '#' ? file << number : file << byte;
    }
    bytes_ += file.tellp();
    return path(name);
  }

  // `read` gives the number of items that it found.
  void check_memory(const std::function<int64_t()>& read, int64_t fewest = kRows) {
    if (is_sanitized()) return skip("a sanitizer takes memory of its own");
    malloc_trim(0);
    if (!(std::ofstream("/proc/self/clear_refs") << '5' << std::flush)) return skip("the peak cannot be reset here");
    const int64_t before = peak_bytes();
    CHECK(read() >= fewest);
    const double times = static_cast<double>(peak_bytes() - before) / static_cast<double>(bytes_);
    CHECK(times > 0.5);
    CHECK(times < 5);
  }

 private:
  int64_t bytes_ = 0;
};

int64_t encoded_size(const data::Corpus& corpus) {
  const auto [source, target] = data::build_vocabularies(corpus);
  return data::MorphologicalDataset(corpus, source, target).size();
}

int64_t tokenized_size(const TempDir& folder, const std::string& path) {
  const auto tokenizer = data::Tokenizer::load(folder.write("tokenizer.json", byte_tokenizer_json()));
  return std::ssize(data::tokenize_documents(data::read_documents(path), tokenizer));
}

TEST_CASE_FIXTURE(Files, "memory: rows between tabs") {
  const std::string path = add("a.tsv", "walk#\twalked#\tV;IND;PST;3;SG\n");
  check_memory([&] { return encoded_size(data::read_corpus(path)); });
}

TEST_CASE_FIXTURE(Files, "memory: short rows between commas") {
  const std::string path = add("a.csv", "go,went,\"V;1\"\r\nbe,was,V\r\n");
  check_memory([&] { return encoded_size(data::read_corpus(path)); });
}

TEST_CASE_FIXTURE(Files, "memory: queries") {
  const std::string path = add("a.tsv", "walk#\tV;IND;PST\n");
  check_memory([&] { return encoded_size(data::read_queries(path)); });
}

TEST_CASE_FIXTURE(Files, "memory: token files") {
  add("a.tgt", "w a l k e d\n");
  const std::string path = add("a.src", "w a l k <V;PST>\n");
  check_memory([&] { return encoded_size(data::read_corpus(path)); });
}

TEST_CASE_FIXTURE(Files, "memory: JSON Lines") {
  const std::string path = add("a.jsonl", "{\"text\": \"Fact # is true.\"}\n");
  check_memory([&] { return tokenized_size(*this, path); });
}

TEST_CASE_FIXTURE(Files, "memory: plain text") {
  const std::string path = add("a.txt", "It was night number # of the storm.\r\n");
  check_memory([&] { return tokenized_size(*this, path); }, kRows / 4);
}

TEST_CASE_FIXTURE(Files, "memory: class names") {
  const std::string path = add("labels.txt", "# a kind of animal or plant #\n");
  check_memory([&] { return std::ssize(data::read_labels(path)); });
}

TEST_CASE_FIXTURE(Files, "memory: class names in a table") {
  const std::string path = add("labels.csv", "#,a kind of animal or plant #\n");
  check_memory([&] { return std::ssize(data::read_labels(path)); });
}

}  // namespace
}  // namespace wick::test
