// When to repeat a request that has failed, by the schedule of Python's huggingface_hub.
#pragma once

#include <string>

#include "formats/hub/http.h"
#include "wick/models/hub.h"

namespace wick::hub {

class Retries {
 public:
  // `where` starts the notes.
  Retries(const Options& options, std::string where) : options_(options), where_(std::move(where)) {}

  // Says what went wrong, and sleeps until it is time to try again. False, at once, if it is time to give up.
  bool wait(const std::string& problem, const Response& response);
  // After an attempt that got further than those before.
  void reset() { count_ = 0; }

 private:
  const Options& options_;
  std::string where_;
  int count_ = 0;
};

}  // namespace wick::hub
