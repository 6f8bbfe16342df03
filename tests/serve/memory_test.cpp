// A request that is refused costs little more memory than its body.
#include <malloc.h>

#include <fstream>
#include <future>

#include "serve/turn.h"
#include "tests/serve/running.h"
#include "tests/support/sanitized.h"
#include "tests/support/tiny_language_model.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

constexpr size_t kBytes = 6 << 20;

int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  status >> word;
  return std::stoll(word) << 10;
}

std::string repeated(const std::string& part, size_t bytes = kBytes) {
  std::string all = part;
  while (all.size() < bytes) all += all;
  return all.substr(0, bytes / part.size() * part.size());
}

// Sends it from three clients at once.
void check_refusal(const Running& running, const std::string& path, const std::string& body,
                   const std::string& headers = "") {
  const std::string request =
      HttpClient::posting(path, headers.find("deflate") != std::string::npos ? deflated(body) : body, headers);
  INFO(path, " ", headers, body.substr(0, 100));
  malloc_trim(0);
  REQUIRE((std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good());  // which resets the peak
  const int64_t before = peak_resident_bytes();
  std::future<int> clients[3];
  for (auto& client : clients)
    client = std::async(std::launch::async, [&] { return HttpClient(running.port).ask(request).status; });
  for (auto& client : clients) CHECK(client.get() / 100 == 4);
  CHECK(peak_resident_bytes() - before < 3 * (std::ssize(body) + (2 << 20)));
}

TEST_CASE("memory: refused requests cost little more than their bodies") {
  if (is_sanitized()) return skip("a sanitizer's own memory would be counted");
  const Running language(serve::deploy(tiny_model("gpt2")));
  const std::string letters = repeated("a");
  for (const char* headers : {"", "Content-Encoding: deflate\r\n"})
    check_refusal(language, kComplete, concat(R"({"prompt": ")", letters, "\"}"), headers);
  for (const std::string& rest :
       {concat(R"("prompt": [)", repeated("1,", 2'000'000), "1]"),
        concat(R"("prompt": [)", repeated("[1],", 800'000), "[1]]"),
        concat(R"("prompt": [)", repeated(concat('"', std::string(1000, 'a'), "\",")), "\"a\"]"),
        concat(R"("prompt": [)", repeated("1"), "]"), concat(R"("prompt": "a", "stop": ")", letters, '"'),
        concat(R"("prompt": "a", "stop": [)", repeated(R"("ab",)", 4'000'000), "\"a\"]"),
        concat(R"("prompt": "a", "other": [)", repeated("[[[{}]]],", 500'000), "1]"), concat('"', letters, "\": 1"),
        concat(R"("prompt": "a")", repeated(" "), "!")}) {
    check_refusal(language, kComplete, "{" + rest + "}");
  }
  check_refusal(language, "/v1/load_lora_adapter", concat(R"({"lora_path": "a", "lora_name": ")", letters, "\"}"));

  const auto input = [](const std::string& name, const std::string& rest) {
    return concat(R"({"inputs": [{"name": ")", name, R"(", "datatype": "BYTES", )", rest, "}]}");
  };
  check_refusal(language, kInfer, input("text_input", concat(R"("shape": [1], "data": [")", letters, "\"]")));
  check_refusal(language, kInfer,
                input("text_input", concat(R"("shape": [1000000], "data": [)", repeated("\"\",", 2'999'997), "\"\"]")));
  const std::string json =
      input("text_input", concat(R"("shape": [1], "parameters": {"binary_data_size": )", kBytes + 4, "}"));
  check_refusal(language, kInfer, json + std::string("\0\0\x60\0", 4) + letters,
                concat("Inference-Header-Content-Length: ", json.size(), "\r\n"));

  const Running numbers(std::make_shared<Reciprocal>());
  check_refusal(numbers, kInfer, x_of("[1, 1]", "[" + repeated("0,") + "0]"));
  check_refusal(numbers, kInfer, x_of("[1, 4000000]", "[" + repeated("NaN,") + "0]"));
  check_refusal(numbers, kInfer, x_of("[1, 1]", "[" + repeated("[],", 2'000'000) + "0]"));
}

TEST_CASE("a model may run alone while a batch waits for it") {
  std::future<bool> other;
  serve::Turn turn;
  serve::Turn::wait_aside([&] {
    other = std::async(std::launch::async, [] { return serve::Turn().run_alone(); });
    CHECK(other.wait_for(std::chrono::seconds(8)) == std::future_status::ready);  // a Turn gives up after 10
  });
}

}  // namespace
}  // namespace wick::test
