// Decides where a model's file comes from: a folder, the Hub, or the cache when the Hub gives no answer.
#include "wick/models/hub.h"

#include <filesystem>

#include "formats/folder.h"
#include "formats/gguf/file.h"
#include "formats/hub/digest.h"
#include "formats/hub/download.h"
#include "formats/hub/retries.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/models/peft.h"

namespace wick::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf://";
constexpr size_t kLargestListing = 16 << 20;

// "name" or "owner/name". Two dashes would make two ids share a folder of the cache.
bool is_id(std::string_view id) {
  const size_t slash = id.find('/');
  return (slash == std::string_view::npos || is_plain_name(id.substr(0, slash))) &&
         is_plain_name(id.substr(slash + 1)) && id.find("--") == std::string_view::npos &&
         id.find("..") == std::string_view::npos;
}

// Fails unless a name at which there is no folder can only be meant for the Hub, since a path is private.
void check_is_no_path(const std::string& model, const std::string& id, bool names_file, const std::error_code& error) {
  const char* missing = names_file || gguf::has_extension(id) ? "no such file" : "no such folder";
  if (exists(model) || (error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory))
    fail(quote(model), "cannot open the model folder: ", error.message());
  if (!is_id(id) || id.ends_with(".safetensors") || id.ends_with(".json") || id.ends_with(".onnx") ||
      gguf::has_extension(id))
    fail(printable(model), missing);
  const size_t slash = id.find('/');
  if (slash == std::string::npos)
    fail(printable(model), "no such folder; an id on the Hub has an owner, as in openai-community/gpt2");
  std::error_code ignored;
  if (const std::string owner = id.substr(0, slash); exists(owner) && !fs::is_regular_file(owner, ignored))
    fail(printable(model), missing, "; for an id on the Hub, write ", kScheme, printable(model));
}

// llama.cpp and Ollama choose among a model's files as in "hf.co/owner/name:Q4_K_M".
void check_has_no_tag(const std::string& name) {
  const size_t colon = name.find(':');
  const std::string id = name.substr(0, colon).substr(name.starts_with("hf.co/") ? 6 : 0);
  if (colon == std::string::npos || id.find('/') == std::string::npos || !is_id(id)) return;
  fail(printable(name), "no such file or folder; a GGUF file on the Hub is named as ", id, "/FILE.gguf");
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator(); it.increment(error))
    names.push_back(it->path().filename());
  return names;
}

// Not the projector for images that often lies beside a model, a later part of a split one, or a hidden file.
bool is_gguf_model(const std::string& name) {
  const std::optional<gguf::Split> split = gguf::Split::of(name);
  return gguf::has_extension(name) && !name.starts_with('.') && name.find("mmproj") == std::string::npos &&
         (!split || split->number == 1);
}

// An etag is any text that the server likes, so one that cannot name a file is hashed.
std::string blob_name(std::string etag, const RemoteFile& file) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return is_plain_name(etag) ? etag : "etag-" + digest("SHA1", concat(file.commit, '/', file.name, '\n', etag));
}

}  // namespace

// The search for one file of a model that is named by its id.
class Repository::Lookup {
 public:
  Lookup(Repository& repository, const std::string& name, bool required)
      : repository_(repository),
        name_(name),
        required_(required),
        where_(repository.id_ + (repository.revision_ == "main" ? "" : '@' + repository.revision_)),
        settings_(read_settings()),
        cache_(settings_.cache, repository.id_),
        connection_(settings_) {}

  std::optional<std::string> run() {
    const std::string& revision = repository_.revision_;
    if (is_hex(revision, 40) && file_size(path_at(revision))) return use(revision);  // a commit never changes
    if (settings_.offline) return from_cache("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloads");
    // The Hub is not waited for if the cache knows the answer.
    const bool is_known = is_cached() || is_known_missing();
    if (!repository_.outage_.empty() && (is_known || (repository_.is_cache_only_ && !required_)))
      return from_cache(repository_.outage_);

    Retries retries(repository_.options_, concat(where_, ": ", printable(name_)));
    do {
      ask(revision);
      // The branch has moved since the first file, and files of two commits may not fit together.
      const std::string& pinned = repository_.commit_;
      if (!pinned.empty() && !file_.commit.empty() && file_.commit != pinned) ask(pinned);
    } while (!is_known && response_.is_worth_retrying() && retries.wait(connection_.describe(response_), response_));
    return response_.failure.empty() && response_.status < 400 ? from_hub() : after_refusal();
  }

  // The names of the model's files. If the Hub does not tell them, they are those in the cache.
  std::vector<std::string> list() {
    std::string text;
    const auto receive = [&](const Response& /*response*/, std::string_view bytes) {
      if (text.size() + bytes.size() > kLargestListing) fail(where_, "the list of its files is too long");
      text += bytes;
    };
    std::string url =
        concat(settings_.endpoint, "/api/models/", repository_.id_, "/revision/", escape_url(repository_.revision_));
    if (settings_.offline || !repository_.outage_.empty()) url.clear();
    for (int hops = 0; hops <= kMostRedirects && !url.empty(); ++hops, url = response_.redirect)
      response_ = connection_.get(url, 0, receive);
    if (response_.status != 200 || !response_.failure.empty() || !Json::is_well_formed(text))
      return cached_commit().empty() ? std::vector<std::string>() : names_in(cache_.snapshot(cached_commit()));
    std::vector<std::string> names;
    for (const Json& file : Json::parse(text, where_)["siblings"].value_or(Json::array({})).items())
      names.emplace_back(file["rfilename"].text());
    return names;
  }

 private:
  // Follows redirects until one leaves the Hub for a store, which knows nothing of commits.
  void ask(const std::string& revision) {
    file_ = {.name = name_,
             .url = concat(settings_.endpoint, '/', repository_.id_, "/resolve/", escape_url(revision), '/',
                           escape_url(name_, "/"))};
    std::string etag;
    std::string url = file_.url;
    for (int hops = 0; hops <= kMostRedirects; ++hops, url = response_.redirect) {
      response_ = connection_.head(url);
      if (is_plain_name(response_.header("x-repo-commit"))) file_.commit = response_.header("x-repo-commit");
      if (etag.empty()) etag = response_.header("x-linked-etag");
      if (file_.size < 0) file_.size = response_.number("x-linked-size");
      if (!response_.redirect.empty() && (file_.commit.empty() || connection_.is_endpoint(response_.redirect)))
        continue;

      if (file_.size < 0 && response_.status == 200) file_.size = response_.number("content-length");
      file_.etag = blob_name(etag.empty() ? response_.header("etag") : etag, file_);
      if (response_.failure.empty() && response_.status < 400 && file_.commit.empty()) {
        response_.failure =
            "the answer names no valid commit, so it is not from a Hub; check HF_ENDPOINT and any proxy";
      }
      return;
    }
    response_.failure = "too many redirects";
  }

  std::string from_hub() {
    repository_.has_answered_ = true;
    if (!is_complete(path_at(file_.commit), file_)) {
      download(file_, cache_, connection_, repository_.options_, where_);
      cache_.link(file_.etag, file_.commit, name_);
    }
    if (repository_.commit_.empty() && !is_hex(repository_.revision_, 40)) {
      cache_.remember_commit(repository_.revision_, file_.commit);
    }
    return use(file_.commit);
  }

  std::optional<std::string> after_refusal() {
    const int status = response_.failure.empty() ? response_.status : 0;
    const std::string code = response_.header("x-error-code");
    const std::string answer = concat(" (", connection_.describe(response_), ')');
    const std::string host = connection_.host();
    if (code == "RevisionNotFound")
      fail(where_, "the model has no branch, tag or commit ", quote(repository_.revision_));
    // Mirrors leave the code out.
    if (status == 404 && code != "RepoNotFound" && (code == "EntryNotFound" || !is_cached())) {
      repository_.has_answered_ = true;
      const std::string& commit = file_.commit.empty() ? repository_.commit_ : file_.commit;
      if (!commit.empty()) cache_.remember_missing(commit, name_);
      if (!required_) return {};
      if (code == "EntryNotFound" || !repository_.commit_.empty()) fail(where_, "the model has no file ", quote(name_));
    }

    std::string problem;
    if (status == 404) {
      problem = concat(host, " has no such model", code.empty() ? " with a " + printable(name_) : "", answer);
    } else if (status == 401 || status == 403) {
      problem = concat(host,
                       code == "GatedRepo" ? " serves this model only to those who have accepted its terms"
                       : status == 401     ? " has no such model, or it is private"
                                           : " refuses access to the model",
                       answer,
                       settings_.token.empty() ? "; if you have access, set HF_TOKEN"
                                               : "; check that the token is valid and has access");
    } else {
      problem = concat(host, status == 0 ? " cannot be reached" : " is not answering properly", answer);
    }
    if (is_cached()) {
      note(concat(problem, "; using the cached copy"));
    } else if (!is_known_missing()) {
      if (required_ || cached_commit().empty()) give_up(problem);
      // Without a network or access the cache is all there is. A Hub that may yet answer must not be second-guessed.
      if (repository_.has_answered_ || response_.is_busy())
        give_up(problem + "; if the model has no such file, HF_HUB_OFFLINE=1 runs it from the cache");
      repository_.is_cache_only_ = true;
    }
    repository_.outage_ = problem;
    return from_cache(problem);
  }

  std::optional<std::string> from_cache(const std::string& problem) {
    if (is_cached()) return use(cached_commit());
    if (required_ && is_known_missing()) fail(where_, "the model has no file ", quote(name_));
    if (required_ || cached_commit().empty()) give_up(problem);
    if (!is_known_missing()) note(concat("going on without ", printable(name_), ", which is not in the cache"));
    return {};
  }

  // A mistyped folder looks just like an id, so the first failure mentions both.
  [[noreturn]] void give_up(const std::string& problem) const {
    if (cached_commit().empty()) fail(where_, "there is no such folder or cached model, and ", problem);
    fail(where_, printable(name_), " is not in the cache, and ", problem);
  }

  std::string use(const std::string& commit) {
    repository_.commit_ = commit;
    repository_.folder_ = cache_.snapshot(commit);
    return path_at(commit);
  }

  void note(const std::string& text) const {
    if (repository_.options_.on_note) repository_.options_.on_note(concat(where_, ": ", text));
  }

  std::string path_at(const std::string& commit) const { return path_in(cache_.snapshot(commit), name_); }
  std::string cached_commit() const {
    return repository_.commit_.empty() ? cache_.commit_of(repository_.revision_) : repository_.commit_;
  }
  bool is_cached() const { return !cached_commit().empty() && file_size(path_at(cached_commit())); }
  bool is_known_missing() const { return !cached_commit().empty() && cache_.is_known_missing(cached_commit(), name_); }

  Repository& repository_;
  const std::string& name_;
  const bool required_;
  const std::string where_;
  const Settings settings_;
  const Cache cache_;
  Connection connection_;
  RemoteFile file_;
  Response response_;  // the last one
};

Repository::Repository(const std::string& model, Options options) : options_(std::move(options)) {
  if (model.empty() || model.find('\0') != std::string::npos) fail(quote(model), "expected a folder or a model's id");
  if (!(options_.retry_wait >= 0 && options_.retry_wait <= 60)) fail("retry_wait", "expected from 0 to 60 seconds");
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (is_directory(status)) {
    folder_ = model;
    return;
  }
  if (is_regular_file(status) && (gguf::has_extension(model) || gguf::is_gguf(model))) {
    const fs::path path = model;
    folder_ = path.has_parent_path() ? path.parent_path() : ".";
    gguf_ = path.filename();
    return;
  }
  if (exists(status)) {
    if (model.ends_with(".onnx")) fail(printable(model), "this is an ONNX file, which `wick run` and onnx::Model open");
    const std::string kind = is_regular_file(status) ? gguf::guess_kind(InputFile(model)) : "";
    fail(printable(model), "it is not a GGUF file",
         kind.empty() ? ": name the folder that holds this file, not the file" : kind);
  }
  if (model.starts_with("https://") || model.starts_with("http://")) {
    if (gguf::has_extension(model.substr(0, model.find('?'))))
      fail("model", "name a GGUF file on the Hub as OWNER/NAME/FILE.gguf, not by its web address");
    fail("model", "expected a folder or an id such as timm/resnet18.a1_in1k, not a web address");
  }
  const bool has_scheme = model.starts_with(kScheme);
  const std::string name = model.substr(has_scheme ? kScheme.size() : 0);
  check_has_no_tag(name);
  const size_t at = name.find('@');
  id_ = name.substr(0, at);
  revision_ = at == std::string::npos ? "main" : name.substr(at + 1);
  if (const size_t end = id_.find('/', id_.find('/') + 1); end != std::string::npos && gguf::has_extension(id_)) {
    gguf_ = id_.substr(end + 1);
    id_.resize(end);
  }
  if (!has_scheme) check_is_no_path(model, id_, !gguf_.empty(), error);
  if (!is_id(id_)) fail(printable(model), "expected an id such as ", kScheme, "openai-community/gpt2");
  if (!is_inner_path(revision_)) fail(id_, quote(revision_), " cannot be a branch, a tag or a commit");
}

std::string Repository::file(const std::string& name) {
  const std::optional<std::string> path = find(name, true);
  if (!path && !gguf_.empty() && !gguf::has_extension(name))
    fail(printable(gguf_), "this is a GGUF file, where a folder with ", printable(name), " is needed");
  if (!path) fail(printable(folder_), "this folder has no ", printable(name));
  return *path;
}

std::optional<std::string> Repository::optional_file(const std::string& name) { return find(name, false); }

std::optional<std::string> Repository::gguf_name() {
  if (!gguf_.empty()) return gguf_;
  // To ask the Hub for weights is to download them, so there the config decides.
  const std::vector<std::string> signs = is_local()
                                             ? std::vector<std::string>{kWeightsFile, kWeightsIndexFile, kPickleFile}
                                             : std::vector<std::string>{kConfigFile};
  if (std::ranges::any_of(signs, [&](const std::string& name) { return optional_file(name).has_value(); })) return {};
  const bool has_adapter = optional_file(kAdapterConfigFile).has_value();
  if (has_adapter && !is_local()) return {};
  const std::string no_name;
  std::vector<std::string> names = is_local() ? names_in(folder_) : Lookup(*this, no_name, false).list();
  std::erase_if(names, std::not_fn(is_gguf_model));
  // A file that is alone is the one meant, whatever it holds: it may be wanted as an adapter, or to be listed.
  if (is_local() && (has_adapter || names.size() > 1)) {
    std::vector<std::string> kept = names;
    std::erase_if(kept, [&](const std::string& name) { return gguf::content_at(path_in(folder_, name)) != "model"; });
    if (has_adapter || !kept.empty()) names = kept;
  }
  if (has_adapter && names.size() > 1) {
    const std::string base = fs::path(models::read_adapter_base(*this).name).filename();
    if (std::ranges::count(names, base) != 0) names = {base};
  }
  if (names.empty()) return {};
  std::ranges::sort(names);
  if (names.size() > 1)
    fail(printable(is_local() ? folder_ : id_), "name one of its ", names.size(),
         " GGUF files: ", join(names, ", ", quote));
  if (!has_adapter) gguf_ = names[0];  // which would hide the adapter's files
  return names[0];
}

std::optional<std::string> Repository::find(const std::string& name, bool required) {
  if (!gguf_.empty() && name != gguf_ && !gguf::has_extension(name)) return {};
  if (is_local() && !gguf_.empty() && name == gguf_) return path_in(folder_, name);  // whatever its characters
  if (!is_inner_path(name)) fail(is_local() ? printable(folder_) : id_, quote(name), " cannot be a file of a model");
  if (!is_local()) return Lookup(*this, name, required).run();
  const std::string path = path_in(folder_, name);
  std::error_code error;
  // Any other trouble is for the reader of the file to describe.
  const bool missing = fs::symlink_status(path, error).type() == fs::file_type::not_found;
  return missing || is_placeholder(path) ? std::nullopt : std::optional(path);
}

}  // namespace wick::hub
