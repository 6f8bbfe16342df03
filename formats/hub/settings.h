// What the environment says about the Hub, in the variables that Python's huggingface_hub reads.
#pragma once

#include <string>

namespace wick::hub {

struct Settings {
  std::string endpoint;  // without a final slash
  std::string cache;
  std::string token;  // or empty
  bool offline = false;
  double etag_timeout = 0;      // seconds for a question about a file
  double download_timeout = 0;  // seconds that a download may stall
  std::string ca_file;          // empty for the system's
  std::string ca_folder;
};

Settings read_settings();

}  // namespace wick::hub
