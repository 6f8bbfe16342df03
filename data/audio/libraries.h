// libsndfile and soxr. The first use opens them, so a program that reads no audio runs without them and their codecs.
#pragma once

#include <dlfcn.h>
#include <sndfile.h>
#include <soxr.h>

#include "runtime/fail.h"

namespace wick::data {

class Library {
 public:
  Library(const char* stem, int version, const char* purpose) {
#ifdef __APPLE__
    file_ = concat(stem, ".", version, ".dylib");
#else
    file_ = concat(stem, ".so.", version);
#endif
    handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) fail(purpose, "this needs ", file_, ": ", dlerror());
  }

 protected:
  template <class Function>
  Function find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail(file_, "it lacks ", name);
    return reinterpret_cast<Function>(address);
  }

 private:
  std::string file_;
  void* handle_;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define WICK_AUDIO_FUNCTION(name) decltype(&::name) name = find<decltype(&::name)>(#name)

struct Sndfile : Library {
  using Library::Library;
  WICK_AUDIO_FUNCTION(sf_open_virtual);
  WICK_AUDIO_FUNCTION(sf_readf_float);
  WICK_AUDIO_FUNCTION(sf_error);
  WICK_AUDIO_FUNCTION(sf_strerror);
  WICK_AUDIO_FUNCTION(sf_close);
};

struct Soxr : Library {
  using Library::Library;
  WICK_AUDIO_FUNCTION(soxr_create);
  WICK_AUDIO_FUNCTION(soxr_process);
  WICK_AUDIO_FUNCTION(soxr_quality_spec);
  WICK_AUDIO_FUNCTION(soxr_delete);
};

inline const Sndfile& sndfile() {
  static const Sndfile library("libsndfile", 1, "reading audio");
  return library;
}

inline const Soxr& soxr() {
  static const Soxr library("libsoxr", 0, "resampling audio");
  return library;
}

}  // namespace wick::data
