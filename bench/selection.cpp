// Puts the forms, shapes and dtypes of a command line in the place of each family's own.
#include "bench/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

namespace wick::bench {
namespace {

using Words = std::vector<std::string>;

bool has(const Words& words, const std::string& word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// For messages: each word once, in order.
std::string listed(const Words& words) {
  std::string text;
  std::set<std::string> seen = {""};
  for (const std::string& word : words) {
    if (seen.insert(word).second) text += concat(text.empty() ? "" : ", ", word);
  }
  return text;
}

bool matches(const std::string& pattern, const std::string& word) {
  return fnmatch(pattern.c_str(), word.c_str(), 0) == 0;
}

bool allows(const Words& patterns, const std::string& word) {
  return patterns.empty() ||
         std::any_of(patterns.begin(), patterns.end(), [&](const std::string& one) { return matches(one, word); });
}

void check_all_match(const char* option, const Words& patterns, const Words& known) {
  for (const std::string& pattern : patterns) {
    if (std::any_of(known.begin(), known.end(), [&](const std::string& word) { return matches(pattern, word); }))
      continue;
    fail(option, "there is no '", pattern, "' here", listed(known).empty() ? "" : ", only ", listed(known));
  }
}

std::vector<Family> families(Device device) {
  std::vector<Family> all = {gemm_family(device), conv_family(), attention_family()};
  for (const auto& more :
       {quantized_families(device), sparse_gemm_families(), row_families(), image_families(), streaming_families()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  if (device.is_cpu()) all.push_back(packed_conv_family());
#if WICK_HAS_MODELS
  all.push_back(decoding_family());
#endif
  return all;
}

std::vector<Case> cases_of(const Family& family, const Choice& choice) {
  Problem problem(choice, family.pattern);
  family.add(problem);
  return std::move(problem.cases);
}

// A family's first choice has all of its kernels.
Words kernels_of(const Family& family) {
  Words kernels;
  for (const Case& which : cases_of(family, family.choices.front())) kernels.push_back(which.kernel);
  return kernels;
}

std::vector<Choice> choices_of(const Family& family, const Selection& selection) {
  std::vector<Choice> choices;
  for (const std::string& shape : selection.shapes) {
    for (const std::string& form : family.forms) {
      if (selection.forms.empty() ? form == family.forms[0] : allows(selection.forms, form))
        choices.push_back({form, shape, family.dtypes[0]});
    }
  }
  for (const Choice& choice : family.choices) {
    if (selection.shapes.empty() && allows(selection.forms, choice.form)) choices.push_back(choice);
  }
  if (selection.dtypes.empty()) return choices;

  std::vector<Choice> typed;
  for (Choice choice : choices) {
    for (const std::string& dtype : family.dtypes) {
      choice.dtype = dtype;
      if (allows(selection.dtypes, dtype)) typed.push_back(choice);
    }
  }
  return typed;
}

// The reference is slow, and is timed only if it is named or alone.
std::vector<size_t> variants_of(const Case& which, const Selection& selection) {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < which.variants.size(); ++i) {
    const Variant& variant = which.variants[i];
    if (!variant.runs_on(selection.device) || !allows(selection.variants, variant.name)) continue;
    if (selection.variants.empty() && !chosen.empty() && !variant.added) {
      const bool is_rival = variant.backend != which.variants[chosen[0]].backend;
      if (variant.is_reference() || (is_rival && !which.rivals && !selection.device.is_cuda())) continue;
    }
    chosen.push_back(i);
  }
  return chosen;
}

}  // namespace

bool Selection::has_kernel(const std::string& kernel) const { return allows(kernels, kernel); }

std::vector<Selected> select(const Selection& selection) {
  if (!selection.shapes.empty() && selection.kernels.empty()) fail("--shape", "name a kernel too");
  std::vector<Family> chosen;
  Words kernels;
  Words forms;
  Words dtypes;
  for (const Family& family : families(selection.device)) {
    const Words own = kernels_of(family);
    kernels.insert(kernels.end(), own.begin(), own.end());
    if (std::none_of(own.begin(), own.end(), [&](const std::string& one) { return selection.has_kernel(one); }))
      continue;
    chosen.push_back(family);
    forms.insert(forms.end(), family.forms.begin(), family.forms.end());
    dtypes.insert(dtypes.end(), family.dtypes.begin(), family.dtypes.end());
  }
  check_all_match("--kernel", selection.kernels, kernels);
  check_all_match("--form", selection.forms, forms);
  check_all_match("--dtype", selection.dtypes, dtypes);

  std::vector<Selected> all;
  Words names;
  Words variants;
  for (const Family& family : chosen) {
    for (const Choice& choice : choices_of(family, selection)) {
      for (const Case& which : cases_of(family, choice)) {
        if (!selection.has_kernel(which.kernel) || !allows(selection.names, which.name) || has(names, which.name))
          continue;
        names.push_back(which.name);
        for (const Variant& variant : which.variants) {
          if (variant.runs_on(selection.device)) variants.push_back(variant.name);
        }
        if (const auto places = variants_of(which, selection); !places.empty()) all.push_back({which, places});
      }
    }
  }
  if (names.empty()) fail("wick-bench", "no case fits all of the options");
  check_all_match("--variant", selection.variants, variants);
  return all;
}

Case sample_case(const std::string& where, const std::string& kernel) {
  Words known;
  for (const Family& family : families({})) {
    for (const Case& which : cases_of(family, family.choices.front())) {
      if (which.args.name == nullptr) continue;
      if (which.kernel == kernel) return which;
      known.push_back(which.kernel);
    }
  }
  fail(where, "wick-bench has no kernel '", kernel, "' to add to, only ", listed(known));
}

std::string describe_families() {
  std::string text;
  for (const Family& family : families({})) {
    text += concat("\n", listed(kernels_of(family)), "\n  --shape ", family.pattern, "\n");
    if (family.forms.size() > 1) text += concat("  --form  ", listed(family.forms), "\n");
    text += concat("  --dtype ", listed(family.dtypes), "\n");
  }
  return text;
}

}  // namespace wick::bench
