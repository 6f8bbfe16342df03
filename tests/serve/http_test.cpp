// The server's limits, its key, and how it starts and stops.
#include <malloc.h>

#include <csignal>
#include <list>
#include <mutex>

#include "tests/serve/running.h"

namespace wick::test {
namespace {

std::string good() { return x_of("[1, 1]", "[4]"); }

TEST_CASE("http: bodies come whole, in chunks or compressed, up to the limit") {
  const Running running(std::make_shared<Reciprocal>(), {.max_body_bytes = 20'000});
  const auto in_chunks = [&](const std::string& body) {
    std::string request = concat("POST ", kInfer, " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (size_t at = 0; at < body.size(); at += 64)
      request += concat("40\r\n", (body.substr(at, 64) + std::string(64, ' ')).substr(0, 64), "\r\n");
    return HttpClient(running.port).ask(request + "0\r\n\r\n");
  };
  for (const size_t padding : {15'000, 3'000'000}) {
    const std::string body = good() + std::string(padding, ' ');
    for (const Answer& answer :
         {running.post(kInfer, body, "Content-Type: application/x-www-form-urlencoded\r\n"), in_chunks(body),
          running.post(kInfer, deflated(body), "Content-Encoding: deflate\r\n")}) {
      padding < 20'000 ? check_answer(answer, 200, "[0.25]") : check_answer(answer, 413, "limit of 20000 bytes");
    }
  }
  check_answer(running.post(kInfer, good(), "Content-Encoding: gzip\r\n"), 400, "broken");
  check_answer(running.post(kInfer, good(), "Content-Type: multipart/form-data; boundary=x\r\n"), 415, "not a form");
  check_answer(running.post(kInfer, good(), "Content-Length: 1\r\n"), 400, "not one number");
  check_answer(running.post(kInfer, good(), "Range: bytes=900-,5-1000\r\nAccept-Encoding: gzip, br\r\n"), 200,
               "[0.25]");
  check_answer(running.get("/v2", concat("A: ", std::string(9000, 'a'), "\r\n")), 431, "8192");
  check_answer(running.post("/" + std::string(8000, 'a'), ""), 404, "no route");
  check_answer(running.post("/a%0Ab", ""), 404, "no route");
  check_answer(HttpClient(running.port).ask("hello\r\n\r\n"), 400, "malformed");
  check_answer(HttpClient(running.port)
                   .ask(concat("POST ", kInfer, " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 20001\r\n\r\n")),
               413, "limit");
}

TEST_CASE("http: broken chunks end the connection") {
  const Running running(std::make_shared<Reciprocal>());
  const std::string head = concat("POST ", kInfer, " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
  const std::string chunk = "80;a=b\r\n" + (good() + std::string(128, ' ')).substr(0, 128);
  const std::string next = "GET /v2 HTTP/1.1\r\n\r\n";
  for (const std::string& body : {concat(chunk.substr(0, 20), "\r\n", next), concat(chunk, "\r\nx\r\n\r\n")}) {
    HttpClient client(running.port);
    client.send(concat(head, body, std::string(200, ' '), "\r\n", next));
    check_answer(client.receive(), 400, R"({"error":)");
    CHECK(client.receive().status == 0);
  }
  // cpp-httplib takes a chunk with a broken end for the last one. What follows is not taken for a request.
  for (const char* end : {"x\r\n", "\n", "\r\n0\r\n\r\n"}) {
    HttpClient client(running.port);
    check_answer(client.ask(concat(head, chunk, end, next)), 200, "[0.25]");
    CHECK(client.receive().status == 0);
  }
  HttpClient endless(running.port);
  endless.send(head + std::string(1 << 20, '0'));
  check_answer(endless.receive(), 400, "broken");
}

TEST_CASE("http: stalled uploads keep out large requests alone") {
  const Running running(std::make_shared<Reciprocal>(), {.max_body_bytes = 100'000});
  const std::string large = good() + std::string(99'000, ' ');
  std::list<HttpClient> stalled;
  REQUIRE(eventually([&] {
    stalled.emplace_back(running.port).send(HttpClient::posting(kInfer, large).substr(0, 60'000));
    return running.post(kInfer, large).status == 503;
  }));
  for (int i = 0; i < 4; ++i)
    stalled.emplace_back(running.port).send(HttpClient::posting(kInfer, large).substr(0, 60'000));
  for (int i = 0; i < 20; ++i) check_answer(running.post(kInfer, good()), 200, "[0.25]");
}

TEST_CASE("http: a model cannot stop its own server, but any two other threads can") {
  struct Stopping : Reciprocal {
    serve::Values infer(const serve::Values& values) override {
      server.load()->stop();
      return values;
    }
    std::atomic<serve::Server*> server = nullptr;
  };
  const auto model = std::make_shared<Stopping>();
  Running running(model);
  model->server = &running.server;
  check_answer(running.post(kInfer, good()), 500, "cannot call it");
  const auto other = std::async(std::launch::async, [&] { running.server.stop(); });
  running.server.stop();
  CHECK_FALSE(HttpClient(running.port).is_connected());
}

TEST_CASE("http: a connection carries many requests, and no body is ever taken for one") {
  const Running running(std::make_shared<Reciprocal>());
  HttpClient client(running.port);
  const std::string inner = "GET /v2 HTTP/1.1\r\n\r\n";
  CHECK(client.post("/nowhere", inner).status == 404);
  check_answer(client.post(kInfer, good()), 200, "[0.25]");
  CHECK(client
            .ask(concat("POST ", kInfer, " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: ", good().size(),
                        "\r\n\r\n"))
            .status == 100);
  check_answer(client.ask(good()), 200, "[0.25]");
  CHECK(client.ask(concat("GET /health HTTP/1.1\r\nContent-Length: ", inner.size(), "\r\n\r\n", inner)).status == 200);
  CHECK(client.receive().status == 0);

  // Of a request that is sent early, cpp-httplib drops what fits in its buffer, and here the rest is another request.
  HttpClient early(running.port);
  const std::string two = "GET /health HTTP/1.1\r\n\r\n" + HttpClient::posting("/nowhere", std::string(5000, ' '));
  CHECK(early.ask(two.substr(0, 4096) + inner).head.find("Connection: close") != std::string::npos);
  CHECK(early.receive().status == 0);
}

TEST_CASE("http: slow clients time out, and too many are turned away") {
  {
    const Running running(std::make_shared<Reciprocal>(), {.timeout_seconds = 0.2});
    HttpClient idle(running.port);
    HttpClient in_head(running.port);
    HttpClient dripping(running.port);
    in_head.send("GET /v2 HT");
    dripping.send(concat("POST ", kInfer, " HTTP/1.1\r\nContent-Length: 1000\r\n\r\n"));
    for (int i = 0; i < 10; ++i) {
      dripping.send(" ");
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    CHECK(idle.receive().status == 0);
    check_answer(in_head.receive(), 408, "in time");
    check_answer(dripping.receive(), 408, "in time");
  }
  const Running running(std::make_shared<Reciprocal>(), {.max_connections = 1});
  auto first = std::make_unique<HttpClient>(running.port);
  CHECK(first->get("/health").status == 200);
  check_answer(HttpClient(running.port).receive(), 503, "1 connections");
  HttpClient uploading(running.port);
  CHECK(uploading.send(HttpClient::posting(kInfer, std::string(8 << 20, ' '))));
  check_answer(uploading.receive(), 503, "1 connections");
  first.reset();
  CHECK(eventually([&] { return HttpClient(running.port).get("/health").status != 503; }));
}

TEST_CASE("http: a key guards all but health, and the log shows a client's text as text") {
  std::mutex mutex;
  std::string log;
  const auto add_line = [&](int /*status*/, const std::string& line) {
    const std::lock_guard lock(mutex);
    log += line;
  };
  Running running(std::make_shared<Reciprocal>(), {.api_key = "secret", .on_request = add_line});
  CHECK(running.get("/v2/health/ready").status == 200);
  for (const char* header :
       {"", "Authorization: Bearer secre\r\n", "Authorization: Bearer secretsecret\r\n", "Authorization: secret\r\n"}) {
    for (const char* path : {"/metrics", "/v2", "/v1/models"}) check_answer(running.get(path, header), 401, "API key");
  }
  check_answer(running.post(kInfer, good(), "Authorization: bearer secret\r\n"), 200, "[0.25]");
  running.get("/v2/models/%1B[2J%0Aforged", "Authorization: Bearer secret\r\n");
  running.server.stop();
  CHECK(log.find("forged") != std::string::npos);
  CHECK(log.find_first_of("\n\x1b") == std::string::npos);
  check_answer(Running(std::make_shared<Reciprocal>()).post(kInfer, good(), "Origin: null\r\n"), 403, "web pages");
}

TEST_CASE("http: with no key, a foreign Host gets 403 on every route") {
  const Running running(std::make_shared<Reciprocal>());
  const auto status = [&](const std::string& host) {
    return running.get("/v2", concat("Host: ", host, "\r\n")).status;
  };
  for (const char* path :
       {"/health", "/v2/health/live", "/v2/health/ready", "/metrics", "/v1/models", "/v2", "/none"}) {
    check_answer(running.get(path, "Host: other.example\r\n"), 403, "other.example");
    check_answer(running.get(path, "Origin: http://other.example\r\n"), 403, "web pages");
  }
  check_answer(running.post(kInfer, good(), "host: other.example:8000\r\n"), 403, "other.example");
  for (const std::string host :
       {"localhost", "LocalHost.:1", "127.0.0.1:8000", "127.8.8.8", "[::1]", "[0::1]:80", "[::ffff:127.0.0.1]:80"}) {
    CHECK_MESSAGE(status(host) == 200, host);
  }
  for (const std::string host : {"localhost.other.example", "127.0.0.1.other.example", "localhost:80@other.example",
                                 "127.0.0.1%00.example", "192.0.2.1", "[2001:db8::1]:80", "[::1].example",
                                 "localhost\r\nHost: other.example", "other.example\r\nHost: localhost"}) {
    CHECK_MESSAGE(status(host) == 403, host);
  }
  check_answer(running.get("http://other.example/v2", "Host: localhost\r\n"), 403, "other.example");
  check_answer(running.get("http://localhost/v2", "Host: other.example\r\n"), 403, "other.example");
  check_answer(running.get("http://localhost:8000/v2", "Host: localhost:8000\r\n"), 200, "extensions");
  const Running keyed(std::make_shared<Reciprocal>(), {.api_key = "k"});
  CHECK(keyed.get("/v2", "Host: other.example\r\nAuthorization: Bearer k\r\n").status == 200);
}

TEST_CASE("http: an upload that has begun is not refused for later ones") {
  const Running running(std::make_shared<Reciprocal>(), {.max_body_bytes = 100'000});
  const std::string large = good() + std::string(99'000, ' ');
  const auto begin = [&](HttpClient& client) {
    const std::string request = HttpClient::posting(kInfer, large, "Expect: 100-continue\r\n");
    return client.ask(request.substr(0, request.size() - large.size())).status;
  };
  HttpClient first(running.port);
  REQUIRE(begin(first) == 100);
  std::list<HttpClient> later;
  REQUIRE(eventually([&] {
    later.emplace_back(running.port).send(HttpClient::posting(kInfer, large).substr(0, 60'000));
    return running.post(kInfer, large).status == 503;
  }));
  check_answer(first.ask(large), 200, "[0.25]");
}

TEST_CASE("http: the limits hold for each request of a connection, and for a client that does not read") {
  struct Wide : Reciprocal {
    serve::Values infer(const serve::Values& /*values*/) override { return {{"y", zeros({1, 4 << 20})}}; }
  };
  Running running(std::make_shared<Wide>(), {.timeout_seconds = 0.5});
  std::list<HttpClient> clients;
  const auto used = [&]() -> HttpClient& {
    CHECK(clients.emplace_back(running.port).get("/health").status == 200);
    return clients.back();
  };
  check_answer(used().ask("GET /v2 HTTP/1.1\r\nA: " + std::string(9000, 'a')), 431, "8192");
  HttpClient& in_head = used();
  in_head.send("GET /v2 HT");
  HttpClient& in_chunk = used();
  in_chunk.send(concat("POST ", kInfer, " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n00"));
  HttpClient& deaf = used();
  deaf.send(HttpClient::posting(kInfer, R"({"parameters": {"binary_data_output": true}, )" + good().substr(1)));
  deaf.read_through("200");
  check_answer(in_head.receive(), 408, "in time");
  check_answer(in_chunk.receive(), 408, "in time");
  running.server.stop();  // which waits for the reply that is not taken
  CHECK(deaf.read_through("never").size() < 16 << 20);
}

TEST_CASE("http: idle clients hold up nobody, and those that want no more are hung up on") {
  const Running running(std::make_shared<Reciprocal>(), {.timeout_seconds = 1000});
  std::list<HttpClient> idle;
  for (int i = 0; i < 40; ++i) idle.emplace_back(running.port).send(i % 2 == 0 ? "" : "GET /");
  for (const char* request : {"GET /v2 HTTP/1.0\r\n\r\n", "GET /v2 HTTP/1.1\r\nConnection: close\r\n\r\n"}) {
    HttpClient client(running.port);
    check_answer(client.ask(request), 200, "extensions");
    CHECK(client.receive().status == 0);
  }
  HttpClient client(running.port);
  client.send("HEAD /v2 HTTP/1.1\r\n\r\n");
  CHECK(client.read_through("\r\n\r\n").starts_with("HTTP/1.1 200"));
  check_answer(client.get("/v2"), 200, "extensions");
}

TEST_CASE("http: stopping finishes what has begun, and drops the requests of clients that left") {
  const auto model = std::make_shared<Reciprocal>();
  Running running(model);
  CHECK((std::signal(SIGPIPE, SIG_DFL) == SIG_DFL));
  check_throws([&] { serve::Server({.port = running.port}).start(); }, "already in use");
  model->held = true;
  auto first = running.post_later(kInfer, good());
  REQUIRE(eventually([&] { return model->calls == 1; }));
  {
    const HttpClient leaving(running.port);
    leaving.send(HttpClient::posting(kInfer, good()));
    REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
  }
  REQUIRE(running.reaches("nv_inference_pending_request_count", 0));
  auto second = running.post_later(kInfer, good());
  REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
  HttpClient idle(running.port);
  idle.get("/health");

  auto stopped = std::async(std::launch::async, [&] { running.server.stop(); });
  CHECK(idle.receive().status == 0);
  model->held = false;
  check_answer(first.get(), 200, "[0.25]");
  check_answer(second.get(), 200, "[0.25]");
  stopped.get();
  CHECK(model->calls == 2);
  CHECK_FALSE(HttpClient(running.port).is_connected());
}

TEST_CASE("http: ten thousand good and bad requests leave nothing behind") {
  const Running running(std::make_shared<Reciprocal>());
  const auto round = [&](int requests, uint64_t seed) {
    Generator random(seed);
    int wrong = 0;
    auto client = std::make_unique<HttpClient>(running.port);
    for (int i = 0; i < requests; ++i) {
      std::string body = i % 7 == 0 ? x_of("[1, 1]", "[13]") : good();
      const bool is_damaged = i % 2 == 1;
      if (is_damaged) body[random.next() % body.size()] = static_cast<char>(random.next());
      if (i % 50 == 0) {
        client->send(HttpClient::posting(kInfer, body).substr(0, random.next() % 100));
        client = std::make_unique<HttpClient>(running.port);
      }
      const Answer answer = client->post(kInfer, body);
      wrong += (is_damaged ? answer.status == 200 || answer.has(R"({"error":")")
                           : answer.has(i % 7 == 0 ? "unlucky" : "[0.25]"))
                   ? 0
                   : 1;
    }
    return wrong;
  };
  const auto in_four_threads = [&](int requests) {
    std::vector<std::future<int>> rounds;
    rounds.reserve(4);
    for (uint64_t seed = 0; seed < 4; ++seed)
      rounds.push_back(std::async(std::launch::async, round, requests / 4, seed));
    for (auto& one : rounds) CHECK(one.get() == 0);
  };
  const int64_t tensors = memory_stats().allocated;
  in_four_threads(1000);
  const size_t heap = mallinfo2().uordblks;  // the sanitizers have their own heap, and their own check for leaks
  in_four_threads(10'000);
  CHECK(eventually([&] { return memory_stats().allocated == tensors && mallinfo2().uordblks < heap + 100'000; }));
}

}  // namespace
}  // namespace wick::test
