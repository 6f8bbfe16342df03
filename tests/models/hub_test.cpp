// Downloads and the cache, against mock servers. interop/hub_test.py shares a cache with huggingface_hub.
#include "wick/models/hub.h"

#include <filesystem>
#include <future>

#include "tests/models/mock_hub.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using hub::Repository;

const std::string kCommit(40, 'a');
const std::string kNewCommit(40, 'b');
const std::string kBody = std::string(50000, 'w') + std::string(50000, 'x');
const std::string kEtag = "aa4947f4a56ade79c2f7827e8b1b65055dd35ee82c67ddbceda7aa5f28624e34";  // from Python's hashlib

// The Hub's answer for a file, or for the range of it that was asked for.
Reply serve(const Request& request, const std::string& body = kBody, const std::string& etag = kEtag,
            const std::string& commit = kCommit) {
  const std::string headers = concat("ETag: \"", etag, "\"\r\nX-Repo-Commit: ", commit, "\r\n");
  const size_t range = request.text.find("Range: bytes=");
  if (range == std::string::npos) return {200, headers, body};
  return {206, headers, body.substr(std::stoul(request.text.substr(range + 13)))};
}

MockServer::Handler always(const Reply& reply) {
  return [reply](const Request&) { return reply; };
}

// Gives `reply` to the first `times` requests that hold `part`, and the file to all others.
MockServer::Handler at_first(const Reply& reply, const std::string& part, int times = 1) {
  return [=](const Request& request) mutable { return request.has(part) && times-- > 0 ? reply : serve(request); };
}

// A Hub that has the same bytes under every name.
struct OneFileHub : MockHub {
  OneFileHub() {
    server.answer_with([](const Request& request) { return serve(request); });
  }

  std::string fetch(const std::string& model = "org/net") { return open(model).file("w.bin"); }
  std::string cached(const std::string& name) const { return home.path("hub/models--org--net/" + name); }

  std::vector<fs::path> parts() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(cached("blobs"))) {
      if (entry.path().extension() == ".incomplete") found.push_back(entry.path());
    }
    return found;
  }

  void check_fails(const std::string& message, const std::string& model = "org/net") {
    check_throws([&] { fetch(model); }, message);
    CHECK((!fs::exists(cached("blobs/" + kEtag)) && !fs::exists(cached("snapshots")) && !fs::exists(cached("refs"))));
  }
};

TEST_CASE_FIXTURE(OneFileHub, "A file is downloaded once, into the layout of the Hub's cache") {
  std::vector<hub::Progress> reports;
  Repository model("org/net", {.on_progress = [&](const hub::Progress& progress) { reports.push_back(progress); }});
  const std::string path = model.file("sub/my w.bin");
  CHECK(server.count("GET /org/net/resolve/main/sub/my%20w.bin ") == 1);
  CHECK(model.folder() == cached("snapshots/" + kCommit));
  CHECK(path == model.folder() + "/sub/my w.bin");
  CHECK(fs::read_symlink(path) == "../../../blobs/" + kEtag);
  CHECK(read_file(path) == kBody);
  CHECK(read_file(cached("refs/main")) == kCommit);
  REQUIRE(reports.size() > 2);
  CHECK((reports[0].bytes == 0 && reports[0].total == 100000 && reports.back().bytes == 100000 && reports.back().done));

  CHECK(read_file(fetch("org/net@refs/pr/1")) == kBody);
  CHECK(server.count("HEAD /org/net/resolve/refs%2Fpr%2F1/w.bin ") == 1);
  CHECK(read_file(cached("refs/refs/pr/1")) == kCommit);
  CHECK(read_file(fetch("org/net@" + kCommit)) == kBody);
  CHECK(server.count() == 3);

  fs::resize_file(cached("blobs/" + kEtag), 10);
  CHECK(read_file(fetch()) == kBody);
}

TEST_CASE_FIXTURE(OneFileHub, "The variables choose the cache in Python's order") {
  set("HOME", home.path());
  set("HF_HOME", "");
  CHECK(fetch().starts_with(home.path(".cache/huggingface/hub/models--")));
  set("XDG_CACHE_HOME", home.path("xdg"));
  CHECK(fetch().starts_with(home.path("xdg/huggingface/hub/models--")));
  set("HF_HOME", "~/hf");
  CHECK(fetch().starts_with(home.path("hf/hub/models--")));
  set("HF_HUB_CACHE", home.path("direct"));
  CHECK(fetch().starts_with(home.path("direct/models--")));
  set("HF_HUB_ETAG_TIMEOUT", "soon");
  check_throws([&] { fetch(); }, "HF_HUB_ETAG_TIMEOUT: expected a number of seconds");
}

TEST_CASE_FIXTURE(OneFileHub, "The token goes to the Hub alone, and into no message") {
  MockServer store(always({.body = kBody}));
  server.answer_with([&](const Request& request) -> Reply {
    if (!request.has("/renamed/")) return {307, "Location: /renamed/w.bin\r\n"};
    return {302, concat("Location: ", store.url(), "/blob\r\nX-Repo-Commit: ", kCommit, "\r\nX-Linked-ETag: \"", kEtag,
                        "\"\r\nX-Linked-Size: 100000\r\nETag: \"pointer\"\r\n")};
  });
  home.write("token", "hf_saved\r\n");
  CHECK(fs::read_symlink(fetch()).filename() == kEtag);
  CHECK(server.count("Authorization: Bearer hf_saved\r\n") == 4);
  CHECK((store.count() == 1 && store.count("hf_saved") == 0));

  set("HF_TOKEN", "hf_secret");
  server.answer_with(always({401, "X-Error-Message: hf_secret is wrong\r\n"}));
  check_throws([&] { fetch("org/other"); }, "(HTTP 401, *** is wrong); check that the token is valid");
  set("HF_TOKEN", "hf_secret\r\nX-More: 1");
  check_throws([&] { fetch(); }, "HF_TOKEN: a token is one word of plain ASCII, and this one is not");
}

TEST_CASE_FIXTURE(OneFileHub, "A proxy is used if the environment names one") {
  MockServer proxy([](const Request& request) { return serve(request); });
  set("no_proxy", "elsewhere.invalid");
  set("http_proxy", proxy.url());
  CHECK(read_file(fetch()) == kBody);
  CHECK((proxy.count(server.url() + "/org/net/") == 2 && server.count() == 0));
}

TEST_CASE_FIXTURE(OneFileHub, "Offline, or with the Hub down, the cache answers") {
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    set(name, "Yes");
    check_fails("org/net: there is no such folder or cached model, and HF_HUB_OFFLINE");
    set(name, "");
  }
  CHECK(server.count() == 0);
  const std::string path = fetch();
  server.answer_with(always({404, concat("X-Error-Code: EntryNotFound\r\nX-Repo-Commit: ", kCommit, "\r\n")}));
  CHECK(!open().optional_file("absent"));

  set("HF_HUB_ETAG_TIMEOUT", "0.2");
  for (const int status : {0, -1, 200, 401, 404, 429, 503}) {  // a plain 200 is a hotel's login page
    CAPTURE(status);
    server.answer_with(always({status}));
    notes.clear();
    Repository model = open();
    CHECK(model.file("w.bin") == path);
    CHECK(!model.optional_file("absent"));
    CHECK(notes.ends_with("; using the cached copy"));
    check_throws([&] { model.file("absent"); }, "org/net: the model has no file \"absent\"");
    CHECK(server.count() == 1);  // nothing is waited for that the cache can answer
    if (status >= 0) check_throws([&] { model.file("other"); }, status == 404 ? "has no file" : "is not in the cache");
    fs::remove(cached(".no_exist/" + kCommit + "/other"));
  }
  server.answer_with(always({503}));
  set("HF_HUB_OFFLINE", "1");
  CHECK((fetch() == path && server.count() == 0));
}

TEST_CASE_FIXTURE(OneFileHub, "Each refusal says what to do") {
  const auto check = [&](const Reply& reply, const char* message) {
    server.answer_with(always(reply));
    check_fails(message);
  };
  check({401, "X-Error-Code: RepoNotFound\r\n"},
        "no such model, or it is private (HTTP 401); if you have access, set HF_TOKEN");
  check({403, "X-Error-Code: GatedRepo\r\n"}, "only to those who have accepted its terms");
  check({403}, "refuses access to the model (HTTP 403)");
  check({404}, "org/net: there is no such folder or cached model, and 127.0.0.1:");
  check({404, "X-Error-Code: EntryNotFound\r\n"}, "org/net: the model has no file \"w.bin\"");
  check({404, "X-Error-Code: RevisionNotFound\r\n"}, "the model has no branch, tag or commit \"main\"");
  check({302, "Location: /again\r\n"}, "too many redirects");
  check({302, "Location: file://" + home.write("local", "text") + "\r\n"}, "refused a redirect");
  check({0}, "cannot be reached");
}

TEST_CASE_FIXTURE(OneFileHub, "What arrives short, long or changed is never used") {
  const auto check = [&](const Reply& download, const char* message, const std::string& etag = kEtag) {
    server.answer_with(
        [=](const Request& request) { return request.is_head() ? serve(request, kBody, etag) : download; });
    check_fails(message);
  };
  check({.body = std::string(kBody.size(), '?')}, "does not have the checksum");
  check({.body = kBody + "more"}, "it is longer than the 100000 bytes");
  check({.body = "short"}, "got only 5 of its 100000 bytes", "opaque");
  check({.body = kBody, .cut = 70000}, "org/net: cannot download w.bin from 127.0.0.1:");
  // The server ignores the range that the part left behind leads to.
  server.answer_with([](const Request&) { return serve({}); });
  CHECK(read_file(fetch()) == kBody);
  CHECK(server.count("Range: bytes=70000-") == 1);
}

TEST_CASE_FIXTURE(OneFileHub, "Small files are checked against git's hash") {
  const std::string git_hash = "ce013625030ba8dba906f756967f9e9ca394464a";
  server.answer_with([=](const Request& request) { return serve(request, "hullo\n", git_hash); });
  check_fails("does not have the checksum");
  server.answer_with([=](const Request& request) { return serve(request, "hello\n", git_hash); });
  CHECK(read_file(fetch()) == "hello\n");
}

TEST_CASE_FIXTURE(OneFileHub, "A download that is interrupted goes on from where it was") {
  const auto interrupt = [](const hub::Progress& progress) {
    if (progress.bytes > 0) throw Error("interrupted");
  };
  check_throws([&] { Repository("org/net", {.on_progress = interrupt}).file("w.bin"); }, "interrupted");
  CHECK(!fs::exists(cached("snapshots")));
  REQUIRE(parts().size() == 1);
  const std::string part = parts()[0];
  bool spoiled = false;
  SUBCASE("from a good part") {}
  SUBCASE("from a spoiled part") { write_file(part, "junk"), spoiled = true; }
  server.answer_with([](const Request& request) {
    Reply reply = serve(request);
    reply.cut = 60000;
    return reply;
  });
  CHECK(read_file(fetch()) == kBody);
  CHECK(server.count("GET ") - server.count("Range: ") == (spoiled ? 1 : 0));
  CHECK(parts().empty());
}

TEST_CASE_FIXTURE(OneFileHub, "A busy or broken answer to any request is waited out") {
  for (const char* method : {"HEAD ", "GET "}) {
    for (const int status : {0, 408, 429, 500, 502, 503, 504}) {
      CAPTURE(std::string(method) + concat(status));
      fs::remove_all(home.path("hub"));
      server.answer_with(at_first({status}, method, 5));
      CHECK(read_file(fetch()) == kBody);
      CHECK(server.count(method) == 6);
    }
    fs::remove_all(home.path("hub"));
    server.answer_with(at_first({503}, method, 6));
    check_fails("HTTP 503");
    server.answer_with(at_first({403}, method));
    check_fails("HTTP 403");
    CHECK(server.count(method) == 1);
  }
}

TEST_CASE_FIXTURE(OneFileHub, "The Hub may say how long to wait") {
  const auto check = [&](const std::string& header, const std::string& message) {
    for (const char* method : {"HEAD ", "GET "}) {
      server.answer_with(at_first({429, header + "\r\n"}, method));
      const auto stop = [](const std::string& note) { throw Error(note); };
      check_throws([&] { Repository("org/net", {.on_note = stop}).file("w.bin"); }, message);
    }
  };
  check("Retry-After: 7", "trying again in 7 s");
  check(R"(RateLimit: "resolvers";r=0;t=55)", "trying again in 56 s");
  check(R"(RateLimit: "resolvers";r=10;t=55)", "trying again in 1 s");
  check("Retry-After: soon", "trying again in 1 s");
  server.answer_with(at_first({429, "Retry-After: 86400\r\n"}, "HEAD "));
  check_fails("HTTP 429");

  server.answer_with(at_first({429, "Retry-After: 1\r\n"}, "HEAD "));
  const auto start = std::chrono::steady_clock::now();
  CHECK(read_file(fetch()) == kBody);
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::seconds(1));
}

TEST_CASE_FIXTURE(OneFileHub, "An optional file is absent only if the Hub says so, or the cache is all there is") {
  fetch();
  SUBCASE("one busy answer for it") {
    Repository model = open();
    model.file("w.bin");
    server.answer_with(at_first({503}, ""));
    CHECK(model.optional_file("extra"));
  }
  SUBCASE("one busy answer for a cached file before it") {
    server.answer_with(at_first({503}, ""));
    Repository model = open();
    model.file("w.bin");
    CHECK(model.optional_file("extra"));
    CHECK(read_file(model.file("more")) == kBody);
  }
  SUBCASE("a Hub that goes down") {
    for (const int status : {0, 200, 403, 503}) {
      server.answer_with([](const Request& request) { return serve(request); });
      Repository model = open();
      model.file("w.bin");
      server.answer_with(always({status}));
      check_throws([&] { model.optional_file("extra"); }, "extra is not in the cache");
    }
  }
  SUBCASE("a Hub that stays busy") {
    server.answer_with(always({503}));
    Repository model = open();
    model.file("w.bin");
    check_throws([&] { model.optional_file("extra"); }, "HF_HUB_OFFLINE=1");
  }
  SUBCASE("no network at all") {
    server.answer_with(always({0}));
    Repository model = open();
    model.file("w.bin");
    CHECK((!model.optional_file("extra") && !model.optional_file("more")));
    CHECK(notes.ends_with("going on without more, which is not in the cache"));
    CHECK(server.count("/more ") == 0);
  }
  SUBCASE("a mirror that named no commit when it said so") {
    Repository model = open();
    model.file("w.bin");
    server.answer_with(always({404}));
    CHECK(!model.optional_file("extra"));
    CHECK(fs::exists(cached(".no_exist/" + kCommit + "/extra")));
  }
}

TEST_CASE_FIXTURE(OneFileHub, "Two downloads at once both succeed where a lock holds nobody back") {
  bool second_is_interrupted = false;
  bool first_stalls = false;
  SUBCASE("the second ends first") {}
  SUBCASE("the second is interrupted") { second_is_interrupted = true; }
  SUBCASE("the second takes the first for dead, and is interrupted") { second_is_interrupted = first_stalls = true; }
  bool started = false;
  const auto run_second = [&](const hub::Progress& first) {
    if (first.bytes == 0 || std::exchange(started, true)) return;
    fs::remove_all(home.path("hub/.locks"));  // so the second gets a lock of its own
    if (first_stalls) fs::last_write_time(parts().at(0), fs::last_write_time(parts().at(0)) - std::chrono::hours(1));
    const auto interrupt = [&](const hub::Progress& second) {
      if (second.bytes > first.bytes) throw Error("interrupted");
    };
    if (second_is_interrupted) {
      check_throws([&] { Repository("org/net", {.on_progress = interrupt}).file("w.bin"); }, "interrupted");
    } else {
      CHECK(read_file(fetch()) == kBody);
    }
  };
  CHECK((read_file(Repository("org/net", {.on_progress = run_second}).file("w.bin")) == kBody));
  CHECK((started && server.count("GET ") == (first_stalls ? 3 : 2) && parts().empty()));
}

TEST_CASE_FIXTURE(OneFileHub, "Of two downloads at once, one waits for the other") {
  std::promise<void> waits;
  std::future<std::string> second;
  const auto start_second = [&](const hub::Progress&) {
    if (second.valid()) return;
    second = std::async(std::launch::async, [&] {
      return Repository("org/net", {.on_note = [&](const std::string&) { waits.set_value(); }}).file("w.bin");
    });
    CHECK(waits.get_future().wait_for(std::chrono::seconds(60)) == std::future_status::ready);
  };
  const std::string first = Repository("org/net", {.on_progress = start_second}).file("w.bin");
  CHECK((second.get() == first && read_file(first) == kBody && server.count("GET ") == 1));
}

TEST_CASE_FIXTURE(OneFileHub, "A model's files come from one commit, even if its branch moves") {
  Repository model = open();
  model.file("config.json");
  server.answer_with([](const Request& request) {
    return request.has("/main/") ? serve(request, "new", "new", kNewCommit) : serve(request, "old", "old");
  });
  CHECK(read_file(model.file("w.bin")) == "old");
  CHECK(read_file(fetch()) == "new");
  CHECK(read_file(cached("refs/main")) == kNewCommit);
}

TEST_CASE_FIXTURE(OneFileHub, "No name leads out of the cache") {
  for (const char* model : {"../x-none", "org/../x", "a/b/c", "./org-none", "/org-none", "a--b", "org/", "my model"}) {
    check_fails("no such folder", model);
  }
  for (const char* model : {"org/net@", "org/net@../../x", "org/net@/x"}) check_fails("cannot be a branch", model);
  for (const char* name : {"", "../x", "/x", "a/./b"}) check_throws([&] { open().file(name); }, "cannot be a file");
  CHECK(server.count() == 0);

  server.answer_with([](const Request& request) { return serve(request, kBody, kEtag, "../../../x"); });
  check_fails("names no valid commit");
  server.answer_with([](const Request& request) { return serve(request, kBody, "../../../x"); });
  CHECK(fs::equivalent(fs::canonical(fetch()).parent_path(), cached("blobs")));
  write_file(cached("refs/main"), "../../..");
  home.write("w.bin", "outside");
  set("HF_HUB_OFFLINE", "1");
  check_throws([&] { fetch(); }, "no such folder or cached model");
}

TEST_CASE_FIXTURE(OneFileHub, "What may be a local path is never sent to the Hub") {
  // The tests run from the top of the checkout.
  for (const char* model : {"typo", "typo@v1", "tests/typo", "tests/typo@v1", "tests/typo/", "~/typo",
                            "typo/model.safetensors", "typo/config.json"}) {
    CAPTURE(std::string(model));
    check_fails("no such folder", model);
    CHECK(server.count() == 0);
  }
  check_fails("expected an id", "hf://../typo");
  CHECK(read_file(fetch("hf://tests/net@v1")) == kBody);
  CHECK(server.count("GET /tests/net/resolve/v1/w.bin ") == 1);
  CHECK(open("hf://gpt2").id() == "gpt2");
}

TEST_CASE_FIXTURE(OneFileHub, "A folder is used as it is") {
  const std::string config = home.write("config.json", "{}");
  Repository model(home.path());
  CHECK((model.is_local() && model.folder() == home.path() && model.file("config.json") == config));
  CHECK(!model.optional_file("w.bin"));
  check_fails("this folder has no w.bin", home.path());
  check_fails("name the folder that holds this file", config);
  CHECK(server.count() == 0);
}

}  // namespace
}  // namespace wick::test
