// wick-serve-bench: the throughput and latency of the server on the loopback address, with 1 and with 16 clients.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>

#include "runtime/fail.h"
#include "tests/support/http_client.h"
#include "wick/serve/models.h"
#include "wick/serve/server.h"

namespace wick::bench {
namespace {

constexpr int kTokens = 64;
constexpr int kRounds = 3;

struct Identity : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"x", {-1, 4}}}; }
  std::vector<serve::TensorSpec> outputs() const override { return inputs(); }
  int64_t max_batch_size() const override { return 64; }
  serve::Values infer(const serve::Values& values) override { return values; }
};

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

struct Load {
  const char* name;
  std::string request;
  std::string expected;  // part of every answer
  int repeats;           // for each client
  int units;             // in a request: its tokens, or 1
};

// Each client sends its next request when it has the last one's answer. Gives the units per second.
double measure(int port, const Load& load, int clients) {
  const auto client = [&] {
    test::HttpClient connection(port);
    std::vector<double> latencies;
    for (int i = 0; i < load.repeats; ++i) {
      const double start = now();
      const test::Answer answer = connection.ask(load.request);
      latencies.push_back(1000 * (now() - start));
      if (!answer.has(load.expected)) fail(load.name, "a wrong answer: ", answer.body);
    }
    return latencies;
  };
  const double start = now();
  std::vector<std::future<std::vector<double>>> running(clients);
  for (auto& one : running) one = std::async(std::launch::async, client);
  std::vector<double> all;
  for (auto& one : running) {
    for (const double latency : one.get()) all.push_back(latency);
  }
  const double rate = static_cast<double>(all.size()) * load.units / (now() - start);
  std::sort(all.begin(), all.end());
  std::printf("%-10s %2d clients  %8.1f %s/s  p50 %8.3f ms  p99 %8.3f ms\n", load.name, clients, rate,
              load.units > 1 ? "tokens" : "requests", all[all.size() / 2], all[all.size() * 99 / 100]);
  return rate;
}

void run(const std::string& model) {
  serve::Server server({.port = 0});
  server.add("identity", std::make_shared<Identity>());
  server.add("language", serve::deploy(models::LanguageModel::load(model)));
  const int port = server.start();
  const Load loads[] = {
      {"identity",
       test::HttpClient::posting(
           "/v2/models/identity/infer",
           R"({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}]})"),
       "[1.0,2.0,3.0,4.0]", 3000, 1},
      {"language",
       test::HttpClient::posting(
           "/v1/completions",
           concat(R"({"prompt": "The history of printing", "temperature": 0, "ignore_eos": true, "max_tokens": )",
                  kTokens, "}")),
       concat("\"completion_tokens\":", kTokens), 3, kTokens}};
  for (const Load& load : loads) {
    test::HttpClient(port).ask(load.request);
    for (int round = 0; round < kRounds; ++round) {
      const double alone = measure(port, load, 1);
      std::printf("%-10s 16 clients get %.2f times as much\n", load.name, measure(port, load, 16) / alone);
    }
  }
}

}  // namespace
}  // namespace wick::bench

int main(int argc, char** argv) {
  try {
    wick::bench::run(argc > 1 ? argv[1] : "openai-community/gpt2");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: wick-serve-bench [MODEL]\n", error.what());
    return 1;
  }
}
