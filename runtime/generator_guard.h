// Has random ops draw from a generator other than the default one.
#pragma once

#include "wick/random.h"

namespace wick {

// Until it is destroyed, default_generator() gives `generator` on this thread.
class GeneratorGuard {
 public:
  explicit GeneratorGuard(Generator& generator);
  ~GeneratorGuard();
  GeneratorGuard(const GeneratorGuard&) = delete;
  GeneratorGuard& operator=(const GeneratorGuard&) = delete;

 private:
  Generator* previous_;
};

}  // namespace wick
