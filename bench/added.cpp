// Opens plug-ins, and refuses any variant that could not be called safely or told from another.
#include "bench/added.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <span>
#include <string_view>

#include "bench/bench.h"
#include "bench/selection.h"

namespace wick::bench {
namespace {

std::vector<AddedVariant> added;

// Whether --variant could name it, and the table show it as one word.
bool is_word(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

void take(const Offer& offer) {
  const std::string name = offer.name != nullptr ? offer.name : "";
  const std::string kernel = offer.kernel != nullptr ? offer.kernel : "";
  const std::string where = concat("variant '", name, "' of ", kernel);
  if (!is_word(name)) fail(where, "a name is made of letters, digits, '_', '-' and '.'");
  if (offer.run == nullptr) fail(where, "its function is null");

  const Case sample = sample_case(where, kernel);
  if (std::string_view(offer.args.name) != sample.args.name) fail(where, "it takes another kernel's arguments");
  if (offer.args.size != sample.args.size || offer.args.alignment != sample.args.alignment) {
    fail(where, "its arguments have another layout: ", offer.args.size, " bytes aligned to ", offer.args.alignment,
         ", not ", sample.args.size, " aligned to ", sample.args.alignment,
         ". Build it with unchanged headers, and no option that packs structs");
  }
  for (const Variant& other : sample.variants) {
    if (other.name == name) fail(where, "the kernel has a variant of that name already");
  }
  added.push_back({kernel, name, offer.needs, offer.run, offer.accepts});
}

// dlopen() maps a file without asking how long it is, and faults on one that a copy or a linker has left unfinished.
void* open_library(const std::string& file, const std::string& complaint) {
  static std::string_view last_words;
  last_words = complaint;
  struct sigaction leave = {};
  leave.sa_handler = [](int /*signal*/) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words.size());
    _exit(2);
  };
  struct sigaction on_bus = {};
  struct sigaction on_segv = {};
  sigaction(SIGBUS, &leave, &on_bus);
  sigaction(SIGSEGV, &leave, &on_segv);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  sigaction(SIGBUS, &on_bus, nullptr);
  sigaction(SIGSEGV, &on_segv, nullptr);
  return library;
}

const Plugin& open_plugin(const std::string& path) {
  // Without a slash, dlopen() would search the system's folders and not the present one.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* library = open_library(file, concat("--load ", path, ": it is cut short, or its static initializers fault\n"));
  if (library == nullptr) throw Error(dlerror());
  const auto* plugin = static_cast<const Plugin*>(dlsym(library, "wick_bench_plugin"));
  if (plugin == nullptr) throw Error("it has no entry point. Define one with WICK_BENCH_PLUGIN, from bench/plugin.h");
  if (std::string_view(plugin->version) != WICK_PLUGIN_VERSION) {
    throw Error(concat("it was built against wick ", plugin->version,
                       ", and this is wick " WICK_PLUGIN_VERSION ". Build it again"));
  }
  if (std::string_view(plugin->headers) != WICK_PLUGIN_HEADERS) {
    throw Error(concat("it was built against other kernel headers (", plugin->headers,
                       ", not " WICK_PLUGIN_HEADERS "), whose arguments may have another layout. Build it again"));
  }
  return *plugin;
}

}  // namespace

Variants variants() { return Variants(take); }

const std::vector<AddedVariant>& added_variants() { return added; }

std::string load_plugin(const std::string& path) {
  const std::string where = concat("--load ", path);
  const size_t before = added.size();
  try {
    open_plugin(path).add_to(variants());
  } catch (const std::exception& error) {
    fail(where, error.what());
  }
  if (added.size() == before) fail(where, "it adds no variant");
  std::string line;
  for (const AddedVariant& one : std::span(added).subspan(before)) {
    line += concat(line.empty() ? path + ": " : ", ", one.name, " for ", one.kernel);
  }
  return line;
}

}  // namespace wick::bench
