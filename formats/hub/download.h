// Brings one file from the Hub into the cache, whole or not at all.
#pragma once

#include <cstdint>
#include <string>

#include "formats/hub/cache.h"
#include "formats/hub/http.h"
#include "wick/models/hub.h"

namespace wick::hub {

// What the Hub says about a file.
struct RemoteFile {
  std::string name;  // in the repository
  std::string url;
  std::string commit;
  std::string etag;   // a plain name, and a checksum if it looks like one
  int64_t size = -1;  // if it is not known
};

// Whether `path` holds a file of the right size.
bool is_complete(const std::string& path, const RemoteFile& file);

// Makes sure that the cache has the file's blob. `where` starts the messages.
void download(const RemoteFile& file, const Cache& cache, Connection& connection, const Options& options,
              const std::string& where);

}  // namespace wick::hub
