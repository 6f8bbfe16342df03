// OpenAI's routes for speech, and the multipart forms that they take.
#include <sstream>

#include "runtime/file.h"
#include "serve/form.h"
#include "tests/serve/running.h"
#include "tests/support/speech.h"
#include "wick/serve/speech.h"

namespace wick::test {
namespace {

constexpr const char* kRoute = "/v1/audio/transcriptions";
constexpr const char* kForm = "Content-Type: multipart/form-data; boundary=edge\r\n";

std::string part(const std::string& name, const std::string& bytes, const std::string& file = "") {
  return concat("--edge\r\nContent-Disposition: form-data; name=\"", name, '"',
                file.empty() ? "" : "; filename=\"" + file + '"', "\r\n\r\n", bytes, "\r\n");
}

std::string form(const std::string& fields = "", const std::string& file = read_file(kChirps)) {
  return fields + part("file", file, "sound.flac") + "--edge--\r\n";
}

models::Transcriber small() { return models::Transcriber::load(kSpeechModel); }

TEST_CASE("a recording is answered in each of OpenAI's formats") {
  const models::Transcriber model = small();
  const models::Transcript heard = model.transcribe(data::Audio::open(kChirps), {.language = "de"});
  const Running running(serve::deploy(model));
  HttpClient client(running.port);  // one connection serves them all
  const auto ask = [&](const char* format) {
    return client
        .post(kRoute,
              form(part("model", "m") + part("language", "de") + part("response_format", format) +
                   part("temperature", "0.0")),
              kForm)
        .body;
  };
  REQUIRE(!heard.segments.empty());
  CHECK(std::string(Json::parse(ask("json"))["text"].text()) == heard.text);
  CHECK(ask("text") == heard.text + '\n');
  CHECK(ask("srt") == heard.srt());
  CHECK(ask("vtt") == heard.vtt());
  const Json verbose = Json::parse(ask("verbose_json"));
  CHECK(std::string(verbose["language"].text()) == "german");
  CHECK(verbose["duration"].real() == 5);
  CHECK(verbose["segments"].items().back()["end"].real() == heard.segments.back().end);
  CHECK(running.metric("nv_inference_request_success") == 5);

  check_answer(running.post("/v1/audio/translations", form(part("model", "whisper-1")), kForm), 200,
               Json(model.transcribe(data::Audio::open(kChirps), {.translate = true}).text).compact());
  const serve::Values outputs = serve::deploy(model)->infer(
      {{"audio", std::vector{read_file(kChirps)}}, {"language", std::vector<std::string>{"de"}}});
  CHECK(outputs.at("text").strings()[0] == heard.text);
}

TEST_CASE("a wrong request for a transcription is told why") {
  const Running running(serve::deploy(small()));
  const auto post = [&](const std::string& body) { return running.post(kRoute, body, kForm); };
  check_answer(post(form("", "no sound")), 400, "WAV, FLAC and Ogg");
  check_answer(post(form("", "")), 400, "empty");
  check_answer(post(form("", read_file(kChirps).substr(0, 9000))), 400, "cut short");
  check_answer(post(part("model", "m") + "--edge--\r\n"), 400, "no \\\"file");
  check_answer(post(form(part("model", "other"))), 404, "does not exist");
  check_answer(post(form(part("language", "xx"))), 400, "de, en, fr");
  check_answer(post(form(part("prompt", "\xFF"))), 400, "UTF-8");
  check_answer(post(form(part("response_format", "pdf"))), 400, "verbose_json");
  check_answer(post(form(part("temperature", "0.5"))), 400, "must be 0");
  check_answer(post(form(part("stream", "true"))), 400, "lacks \\\"stream");
  check_answer(post(form(part("timestamp_granularities[]", "word"))), 400, "each segment");
  check_answer(post(form().substr(0, 5000)), 400, "cut short or malformed");
  check_answer(running.post(kRoute, "{}"), 415, "multipart/form-data");
  check_answer(running.get(kRoute), 405, "POST");
  check_answer(Running(std::make_shared<Reciprocal>()).post(kRoute, form(), kForm), 404, "no speech model");
}

TEST_CASE("a form keeps its first part wherever the pieces of its body end") {
  const Running running(serve::deploy(small()));
  const std::string head = concat("POST ", kRoute, " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n", kForm, "\r\n");
  const std::string body = form(part("model", "other"), "no sound");
  const auto chunk = [](const std::string& bytes) {
    std::ostringstream text;
    text << std::hex << bytes.size() << "\r\n" << bytes << "\r\n";
    return text.str();
  };
  for (size_t cut = 1; cut <= 9; ++cut) {
    const std::string request = head + chunk(body.substr(0, cut)) + chunk(body.substr(cut)) + chunk("");
    check_answer(HttpClient(running.port).ask(request), 404, "other");
  }
}

TEST_CASE("a form may be spelled in any of the usual ways, and is refused wherever it is cut off") {
  const std::string type = "multipart/form-data; charset=utf-8; Boundary=\"a; b\"";
  const std::string body =
      "comment\r\n--a; b \r\nContent-Type: text/plain\r\ncontent-disposition: form-data; name=model\r\n\r\n"
      "\r\n--a; b\r\nContent-Disposition: form-data; filename=\"; name=x\"; name=\"file\"\r\n\r\n--a; b\r\n"
      "\r\n--a; b--";
  const std::vector<serve::FormPart> parts = serve::split_form(type, body);
  REQUIRE(parts.size() == 2);
  CHECK(concat(parts[0].name, "=", parts[0].bytes) == "model=");
  CHECK(concat(parts[1].name, "=", parts[1].bytes) == "file=--a; b\r\n");
  for (size_t size = 0; size < body.size(); ++size)
    check_throws([&] { serve::split_form(type, body.substr(0, size)); }, "cut short or malformed");
  check_throws([&] { serve::split_form("multipart/form-data", body); }, "no boundary");
  check_throws([] { serve::split_form("multipart/form-data; boundary=a", "--a\r\n\r\nx\r\n--a--"); }, "no name");
}

TEST_CASE("a form is held to the server's limits") {
  const Running running(serve::deploy(small(), {.max_seconds = 4}), {.max_body_bytes = 100000});
  check_answer(running.post(kRoute, form(), kForm), 400, "limit of 4 seconds");
  const std::string large = form("", std::string(100001, 'x'));
  check_answer(running.post(kRoute, large, kForm), 413, "over the limit");
  const std::string head = concat("POST ", kRoute, " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n", kForm, "\r\n");
  check_answer(
      HttpClient(running.port)
          .ask(head + "186a0\r\n" + large.substr(0, 100000) + "\r\n200\r\n" + std::string(512, 'x') + "\r\n0\r\n\r\n"),
      413, "over the limit");
  std::string many;
  for (int i = 0; i < 64; ++i) many += part("user", "");
  check_answer(running.post(kRoute, form(many), kForm), 400, "more than 64 parts");
  check_answer(running.post(kRoute, deflated(large), concat(kForm, "Content-Encoding: deflate\r\n")), 413,
               "over the limit");
  check_answer(running.post(kRoute, part("file", "x", std::string(9000, 'n')) + "--edge--\r\n", kForm), 400,
               "headers are over 8192 bytes");

  const Running impatient(serve::deploy(small()), {.timeout_seconds = 0.1});
  CHECK(HttpClient(impatient.port).ask(HttpClient::posting(kRoute, form(), kForm).substr(0, 900)).status == 408);
}

TEST_CASE("recordings that arrive together take turns") {
  const Running running(serve::deploy(small()));
  const auto post = [&] { return running.post(kRoute, form(), kForm); };
  std::future<Answer> others[] = {std::async(std::launch::async, post), std::async(std::launch::async, post)};
  const std::string own = post().body;
  for (std::future<Answer>& other : others) check_answer(other.get(), 200, own);
  CHECK(running.metric("nv_inference_pending_request_count") == 0);
}

// It takes the place of the small model's network, and waits in each window while it is held.
struct Held : models::SpeechNetwork {
  Held(const models::Scope& at, const models::Config& /*config*/) {
    at.ignore("*");
    bands = 16, frames = 200, stride = 2, vocab_size = 367, context = 40, depth = 1;
  }
  std::vector<Tensor> encode(const Tensor& /*features*/) override {
    ++windows;
    eventually([this] { return !held; });
    return {};
  }
  Tensor decode(const Tensor& /*tokens*/, models::Pass /*pass*/, const std::vector<Tensor>& /*encoded*/) override {
    constexpr int64_t kEnd = 256;
    return (arange(vocab_size) == kEnd).to(kFloat32).unsqueeze(0) * 20;
  }

  std::atomic<bool> held = true;
  std::atomic<int64_t> windows = 0;
};

TEST_CASE("a full queue refuses a recording, and one whose client has left is dropped") {
  constexpr const char* kPending = "nv_inference_pending_request_count";
  const auto model = models::Transcriber::load(kSpeechModel, {}, {models::Architecture::of<Held>("whisper", "")});
  auto& network = static_cast<Held&>(model.network());
  const Running running(serve::deploy(model), {.max_queue = 1});
  const std::string request = HttpClient::posting(kRoute, form(), kForm);
  {
    const HttpClient heard(running.port);
    heard.send(request);
    CHECK(eventually([&] { return network.windows == 1; }));
    {
      const HttpClient waiting(running.port);
      waiting.send(request);
      CHECK(running.reaches(kPending, 1));
      check_answer(running.post(kRoute, form(), kForm), 503, "queue is full");
    }
    CHECK(running.reaches(kPending, 0));
  }
  CHECK(running.reaches("nv_inference_request_failure", 2));
  network.held = false;
  CHECK(running.reaches("nv_inference_request_failure", 3));
  CHECK(network.windows == 1);
  check_answer(running.post(kRoute, form(), kForm), 200, "text");
  CHECK(network.windows > 2);
}

}  // namespace
}  // namespace wick::test
