// A case with its arrays: it runs variants, and checks them against the reference.
#pragma once

#include <string>
#include <vector>

#include "bench/case.h"

namespace wick::bench {

struct Verdict {
  double error = 0;  // the largest, as a share of the largest result
  std::string flaw;  // empty if the variant is right
};

class Trial {
 public:
  Trial(const Case& which, Device device);

  bool can_run(size_t variant) const { return call_.can_run(variant); }
  // Runs the variant once, from the values that the results had at first.
  Verdict check(size_t variant) const;
  double seconds(size_t variant, int64_t calls) const;
  double bytes() const { return arrays_.bytes(); }

 private:
  void restore() const;

  Arrays arrays_;
  Call call_;
  double magnitude_;
  std::vector<Tensor> initial_;
  std::vector<std::vector<double>> expected_;  // for each result
};

}  // namespace wick::bench
