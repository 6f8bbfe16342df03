// Finds a model's files in a folder or on the Hugging Face Hub. docs/data.md lists the variables that it heeds.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace wick::hub {

/// How far a download is. Each is reported first with no bytes and, if it succeeds, last with `done` set.
struct Progress {
  std::string file;   ///< Its name in the repository.
  int64_t bytes = 0;  ///< How many have arrived.
  int64_t total = 0;  ///< 0 if the server does not say.
  bool done = false;  ///< Whether the file is whole.
};

/// The options of a Repository. A callback may throw, which stops the download; the next one goes on from there.
struct Options {
  std::function<void(const Progress&)> on_progress{};  ///< Called while a file is downloaded.
  std::function<void(const std::string&)> on_note{};  ///< Told what the user should know, such as that the Hub is down.
  /// Seconds before a failed request is first repeated, unless the Hub names a time. Later pauses are longer.
  double retry_wait = 1;
};

/// The files of one model. Those from the Hub all come from one commit, and are kept in the cache that Python's
/// huggingface_hub uses.
class Repository {
 public:
  /// `model` is a folder or else an id, "owner/name", which may end in "@" and a branch, a tag or a commit. Where a
  /// local folder has the owner's name, it is a path. After "hf://" it is always an id. Nothing is downloaded yet.
  /// It may also be a GGUF file, which on the Hub is "owner/name/FILE.gguf".
  explicit Repository(const std::string& model, Options options = {});

  /// Whether the model is a folder rather than an id.
  bool is_local() const { return id_.empty(); }
  /// The id without its revision, or nothing for a folder.
  const std::string& id() const { return id_; }
  /// What followed the "@", or else "main". Empty for a folder.
  const std::string& revision() const { return revision_; }
  /// Those that it was opened with.
  const Options& options() const { return options_; }
  /// The local path of a file such as "config.json", which is downloaded if need be. A missing one is an error.
  std::string file(const std::string& name);
  /// The same, but empty if the model has no such file. A request that fails is still an error.
  std::optional<std::string> optional_file(const std::string& name);
  /// The name for file() of the GGUF file that is the model: the one that was named, or the only one where there are no
  /// other weights. Of several, the error lists them. A file that was named hides all but the GGUF files beside it.
  std::optional<std::string> gguf_name();
  /// The folder that holds those files. For an id it is empty until one has been asked for.
  const std::string& folder() const { return folder_; }

 private:
  class Lookup;
  std::optional<std::string> find(const std::string& name, bool required);

  Options options_;
  std::string id_;
  std::string revision_;
  std::string commit_;
  std::string folder_;
  std::string gguf_;            // the file that was named, if one was
  std::string outage_;          // why the Hub could not be reached, once that has happened
  bool has_answered_ = false;   // whether the Hub has told us of any file
  bool is_cache_only_ = false;  // whether asking again has been in vain, so that the cache must do
};

}  // namespace wick::hub
