// A case with its arrays: it runs variants, and checks them against the reference.
#pragma once

#include <string>
#include <vector>

#include "bench/case.h"

namespace wick::bench {

struct Verdict {
  double error = 0;  // the largest, as a share of what the Bound counts it against
  std::string flaw;  // empty if the variant is right
};

class Trial {
 public:
  Trial(const Case& which, Device device, Inputs inputs);

  bool can_run(size_t variant) const { return call_.can_run(variant); }
  // Runs the variant once, from the values that the results had at first.
  Verdict check(size_t variant) const;
  double seconds(size_t variant, int64_t calls) const;
  bool has_hard_form() const { return arrays_.has_hard_form(); }
  double bytes() const { return arrays_.bytes(); }

 private:
  void restore() const;

  Arrays arrays_;
  Call call_;
  Bound bound_;
  std::vector<Tensor> initial_;
  std::vector<std::vector<double>> expected_;  // for each result
};

}  // namespace wick::bench
