// A case is one kernel on one problem: a recipe for its arguments, and the variants that can be run on them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "bench/added.h"
#include "runtime/gpu.h"
#include "runtime/op.h"
#include "wick/system.h"
#include "wick/weight_type.h"

namespace wick::bench {

// Kernels are timed on ordinary values, and checked on hard ones too: those on which a usual shortcut goes wrong.
enum class Inputs : uint8_t { kOrdinary, kHard };

// How far from the reference a right variant may be, beside the rounding to the result's dtype.
struct Bound {
  // Whether an error counts against its own element. Otherwise it counts against the largest of the result, since a
  // small element may be what is left of large terms.
  bool by_element = false;
  double least = 0;      // an element, or the largest, counts as at least this large
  double condition = 1;  // by how much these inputs magnify the rounding of float32
};

// The memory of one call. The same requests in the same order always get the same values, on any device.
class Arrays {
 public:
  Arrays(Device device, Inputs inputs) : device_(device), inputs_(inputs) {}

  // For what a recipe has to compute first.
  template <class Args>
  void run(const kernels::Kernel<Args>& kernel, const Args& args) const {
    run_kernel(kernel.name, device_, kernel, args);
  }
  // A copy on the device.
  const int64_t* copy_of(const int64_t* values, int64_t count);
  // A quantized matrix with random codes, whose values are about as large as those of random().
  const uint8_t* random_panels(Quantization format, int64_t rows, int64_t columns);
  // Uniform in [low, high), rounded toward zero for an integer dtype.
  kernels::Output random(int64_t size, DType dtype, double low = -1, double high = 1);
  // The same, or for hard inputs `harden(i, that value)` as element i.
  using Harden = std::function<double(int64_t i, double value)>;
  kernels::Output random(int64_t size, DType dtype, double low, double high, const Harden& harden);
  // The arrays that are checked. The kernel writes a result, which holds NaN until then, and it reads
  // an updated array as well.
  kernels::Output result(int64_t size, DType dtype);
  kernels::Output updated(int64_t size, DType dtype, const Harden& harden = {});

  Bound bound;  // for the recipe to set
  bool hard() const { return inputs_ == Inputs::kHard; }
  bool has_hard_form() const { return has_hard_form_; }
  Device device() const { return device_; }
  const std::vector<Tensor>& results() const { return results_; }
  double bytes() const { return bytes_; }

 private:
  Device device_;
  Inputs inputs_;
  bool has_hard_form_ = false;
  std::vector<Tensor> memory_;
  std::vector<Tensor> results_;
  std::minstd_rand engine_;
  double bytes_ = 0;
};

// In one place of 7, a value of `specials` in its turn. Operands with other `phase`s meet in all pairs of them.
Arrays::Harden sprinkled(std::vector<double> specials, int64_t phase = 0);

struct Variant {
  std::string name;  // for one of the library's: its backend, and its algorithm if it has one, as in avx512-winograd
  kernels::Backend backend;
  const char* algorithm = nullptr;
  bool added = false;  // not the library's

  bool is_reference() const { return backend == kernels::Backend::kReference && !added; }
  bool runs_on(Device device) const;
};

// A kernel's arguments, bound to it. Variants go by their place in the case's list.
struct Call {
  std::function<bool(size_t variant)> can_run;
  std::function<void(size_t variant)> run;  // on a GPU it only queues the work
  // Element i of the only result by the reference, where computing all of them would take minutes. Optional.
  std::function<double(int64_t i)> expected;
  // Undoes what runs have changed beside the results. Optional.
  std::function<void()> reset;
};

// What a call's rates are counted in.
struct Work {
  double operations = 0;    // the multiplications and additions of the plain formula, if it is made of those
  double bytes = 0;         // by default those of all its arrays
  bool beyond_fma = false;  // whether the FMAs' rate is no bound, as operations are on bytes or are skipped
};

struct Case {
  std::string kernel;
  std::string name;               // kernel/form/shape/dtype
  std::vector<Variant> variants;  // the library's, fastest first and ending with the reference, then the added ones
  Work work;
  std::function<Call(Arrays&)> prepare;
  int64_t samples = 5000;  // about how many elements come from the call's `expected`
  double magnitude = 0;    // of a typical result, where a few results might all be small by chance
  bool rivals = true;      // whether to run more than the best backend when no variant is named
  std::string total;       // the name of a figure over several cases, in which this one counts `repeats` times
  int repeats = 0;
  ArgsType args;  // without a name if the case is no single kernel, and so takes no added variants
};

// A problem in the words of the command line.
struct Choice {
  std::string form;
  std::string shape;
  std::string dtype = "float32";
  bool rivals = true;
  int repeats = 0;
};

// The same in numbers, and the cases that a family makes of it.
class Problem {
 public:
  // Fails unless the shape fits `pattern`, a Family's.
  Problem(const Choice& choice, const std::string& pattern);

  // The number after _name in the shape, if there is one.
  int64_t option(const std::string& name, int64_t otherwise, int64_t least = 1) const;
  // Refuses the shape unless it `holds`.
  void require(bool holds, const char* otherwise) const;

  // `recipe` takes Arrays and gives the kernel's arguments.
  template <class Args, class Recipe>
  Case& add(const kernels::Kernel<Args>& kernel, Work work, const Recipe& recipe,
            double (*element)(const Args&, int64_t) = nullptr) {
    std::vector<kernels::Variant<Args>> variants(kernel.variants.begin(), kernel.variants.end());
    Case& added = add(kernel.name, work);
    added.args = ArgsType::of<Args>();
    for (const auto& variant : variants) added.variants.push_back(built_in(variant.backend, variant.algorithm));
    for (const AddedVariant& other : added_variants()) {
      if (other.kernel != kernel.name) continue;
      variants.push_back(other.typed<Args>());
      added.variants.push_back({.name = other.name, .backend = other.needs, .added = true});
    }
    added.prepare = [variants, recipe, element](Arrays& arrays) {
      const Args args = recipe(arrays);
      const auto run = [=, device = arrays.device()](size_t i) {
        device.is_cuda() ? variants[i].run(cuda::GpuContext(device), args) : variants[i].run(CpuContext(), args);
      };
      Call call = {[=](size_t i) { return variants[i].takes(args); }, run};
      if (element != nullptr) call.expected = [=](int64_t i) { return element(args, i); };
      return call;
    };
    return added;
  }
  // A case that still lacks its variants and `prepare`.
  Case& add(const std::string& kernel, Work work);
  static Variant built_in(kernels::Backend backend, const char* algorithm);

  std::string form;
  std::vector<int64_t> sizes;
  DType dtype = kFloat32;
  std::optional<WeightType> weights;  // the second type of float32_by_float16. q4_0 is short for float32_by_q4_0.
  std::vector<Case> cases;

 private:
  Choice choice_;
  std::map<std::string, int64_t> options_;
};

// Kernels that take the same kind of shape.
struct Family {
  std::string pattern;             // as in MxNxK_bBATCH: the sizes, and then the options, any of which may be left out
  std::vector<std::string> forms;  // a shape from the command line takes the first, unless a form is named
  void (*add)(Problem&);
  std::vector<Choice> choices;                                           // what runs when no shape is named
  std::vector<std::string> dtypes = {"float32", "float16", "bfloat16"};  // and such a shape takes the first of these
};

Family gemm_family(Device device);
std::vector<Family> quantized_families(Device device);
std::vector<Family> sparse_gemm_families();
Family conv_family();
Family packed_conv_family();
Family attention_family();
std::vector<Family> row_families();
std::vector<Family> image_families();
std::vector<Family> streaming_families();
Family decoding_family();

}  // namespace wick::bench
