// Runs wick-bench, with and without plug-ins, as a user would. No test depends on how long anything takes.
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "kernels/kernel.h"
#include "runtime/fail.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using Json = nlohmann::json;

struct Outcome {
  int status;
  std::string output;
  std::string errors;

  Json rows() const { return Json::parse(output).at("results"); }
  bool printed(const std::string& part) const { return output.find(part) != std::string::npos; }
};

Outcome run(const std::string& arguments, const std::string& variables = "") {
  const TempDir folder;
  const std::string command = concat("cd '" WICK_BIN "' && ", variables, " ./wick-bench ", arguments, " >'",
                                     folder.path("out"), "' 2>'", folder.path("errors"), "'");
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder.path("out")),
          read_file(folder.path("errors"))};
}

// Names with no slash, so they are found only because the present folder is searched.
const std::string kExample = " --load libexample-own_variant.so ";
const std::string kWrong = " --load libbench-wrong-variants.so ";

// The variant and threads of each row with this status.
std::string with_status(const Outcome& outcome, const char* status) {
  std::string all;
  for (const Json& row : outcome.rows()) {
    if (row["status"] == status) all += concat(row["variant"].get<std::string>(), "@", row["threads"].get<int>(), " ");
  }
  return all;
}

TEST_CASE("the options choose the cases, and the rates follow from the times") {
  const Outcome outcome =
      run("gemm --shape 5x7x33,2x3x4_b6 --dtype float32,bfloat16 --form dx --variant eigen "
          "--threads 1,3 --seconds 0 --json");
  REQUIRE(outcome.status == 0);
  const Json rows = outcome.rows();
  REQUIRE(rows.size() == 8);
  CHECK(rows[0]["case"] == "gemm/dx/5x7x33/float32");
  CHECK(rows[0]["operations"] == 2 * 5 * 7 * 33);
  CHECK(rows[0]["bytes"] == 4 * (5 * 33 + 33 * 7 + 5 * 7));
  CHECK(rows[7]["case"] == "gemm/dx/2x3x4_b6/bfloat16");
  CHECK(rows[7]["operations"] == 2 * 6 * 2 * 3 * 4);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Json& row = rows[i];
    const double nanoseconds = 1e9 * row["seconds"].get<double>();
    CHECK(row["threads"] == (i % 2 == 0 ? 1 : 3));
    CHECK(row["gflops"].get<double>() * nanoseconds == doctest::Approx(row["operations"].get<double>()));
    CHECK(row["gb_per_second"].get<double>() * nanoseconds == doctest::Approx(row["bytes"].get<double>()));
    CHECK(row["ceiling_share"].is_number() == (kernels::best_cpu_backend() != kernels::Backend::kEigen));
  }
}

TEST_CASE("every family takes odd shapes, in all of its forms and dtypes") {
  for (const char* arguments :
       {"gemm --shape 1x1x1,1x37x1,19x1x70,13x35x67_b3 --dtype float32,float16,bfloat16",
        "gemm --shape 1x32x96,9x96x32 --dtype '*_by_*'", "quantized_gemm --shape 1x1x256,7x37x512 --dtype '*'",
        "sparse_gemm sampled_gemm --shape 1x1x1,70x131x128_p10,65x128x70_p0 --dtype '*'",
        "dequantize --shape 1x256,37x512 --dtype '*'",
        "conv 'conv_*' --shape 1x1x1x1,2x6x9x13_to10_k3_s2_p0_d2_g2,3x5x7x4_k4,2x24x9x11 --form plain --dtype '*'",
        "packed_conv --shape 1x1x1x1,2x6x9x13_to10_k3_s2_p0_d2_g2,2x24x9x11",
        "'attention*' --shape 1x1x1x1,3x6x50x24_kv2,2x2x70x40_q9,2x2x9x40_q70 --dtype '*'",
        "rotary append_to_cache --shape 5x3x22 --dtype '*'", "'batch_norm*' '*_pool*' --shape 3x19x5x7 --dtype '*'",
        "'*_pool*' --shape 2x3x21x18_k17_s1,2x3x5x4_k0,1x1x6x7_k3_s3_p0",
        "'layer_norm*' softmax argsort 'cross_entropy*' --shape 7x37 --dtype '*'",
        "add where convert copy dropout random_fill '*sum*' max 'index_*' adam sgd --shape 7x37 --dtype '*'"}) {
    INFO(std::string(arguments));
    const Outcome outcome = run(concat(arguments, " --form '*' --check"));
    CHECK_MESSAGE(outcome.status == 0, outcome.output, outcome.errors);
  }
}

TEST_CASE("a user's variant is checked and timed, and skips what it does not take") {
  const Outcome outcome =
      run(kExample + "gemm --shape 9x21x37 --form linear,dw --variant dot_products --threads 2 --seconds 0 --json");
  REQUIRE(outcome.status == 0);
  const Json rows = outcome.rows();
  REQUIRE(rows.size() == 2);
  CHECK(rows[0]["status"] == "right");
  CHECK(rows[0]["seconds"].get<double>() > 0);
  CHECK(rows[1]["status"] == "skipped");
  CHECK(run(kExample + "gemm --shape 9x21x37 --form dw --variant dot_products --check").status == 1);
}

TEST_CASE("a plug-in chooses the kernels, and is timed beside wick's variants") {
  const Outcome outcome = run(kExample + "--shape 9x21x37 --threads 1 --seconds 0 --json");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  CHECK(outcome.printed("libexample-own_variant.so: dot_products for gemm"));
  CHECK(with_status(outcome, "right").find("eigen@1 dot_products@1") != std::string::npos);
  for (const Json& row : outcome.rows()) {
    CHECK(row["case"] == "gemm/linear/9x21x37/float32");
    CHECK(row["speed"].get<double>() > 0);
  }
}

TEST_CASE("several plug-ins load together") {
  const Outcome outcome =
      run(kExample + kWrong + "gemm --shape 9x21x37 --variant dot_products,idle --threads 1 --check --json");
  CHECK(outcome.status == 1);
  CHECK(with_status(outcome, "right") == "dot_products@1 ");
  CHECK(with_status(outcome, "wrong") == "idle@1 ");
}

TEST_CASE("a run that checks no loaded variant does not pass") {
  for (const char* arguments : {"softmax --shape 4x9", "gemm --shape 4x4x4 --form dw"}) {
    const Outcome outcome = run(concat(kExample, arguments, " --check"));
    CHECK(outcome.status == 1);
    CHECK(outcome.errors == "--load: no loaded variant ran on these cases\n");
  }
}

void check_refused(const Outcome& outcome, const std::string& message) {
  INFO(message, " is expected in: ", outcome.errors);
  CHECK(outcome.status == 2);
  CHECK(outcome.errors.find(message) != std::string::npos);
  CHECK(outcome.output.empty());
}

TEST_CASE("a file that is no plug-in for this wick is refused") {
  const std::pair<const char*, const char*> kFiles[] = {
      {"absent.so", "--load absent.so: ./absent.so: cannot open"},
      {"../CMakeCache.txt", "--load ../CMakeCache.txt: ../CMakeCache.txt: invalid ELF header"},
      {"libbench-no-entry.so", "--load libbench-no-entry.so: it has no entry point"},
      {"libbench-other-version.so", "built against wick 0.0.9, and this is wick "},
      {"libbench-other-order.so", "built against other kernel headers"},
      {"libbench-packed.so", "variant 'dot_products' of gemm: its arguments have another layout"},
  };
  for (const auto& [file, message] : kFiles) check_refused(run(concat("--list --load ", file)), message);
  CHECK(run("--load libbench-other-comment.so --shape 4x4x4 --check").status == 0);

  const TempDir folder;
  const std::string cut = folder.path("cut.so");
  std::filesystem::copy_file(WICK_BIN "/libexample-own_variant.so", cut);
  std::filesystem::resize_file(cut, 3000);
  check_refused(run("--list --load " + cut), "cut.so: it is cut short");
}

TEST_CASE("a plug-in's mistakes are named") {
  const std::pair<const char*, const char*> kMistakes[] = {
      {"unknown_kernel", "has no kernel 'softmin' to add to, only gemm, conv"},
      {"whole_model", "has no kernel 'decode' to add to"},
      {"other_arguments", "variant 'mine' of gemm: it takes another kernel's arguments"},
      {"twice", "variant 'mine' of softmax: the kernel has a variant of that name already"},
      {"built_in_name", "variant 'reference' of softmax: the kernel has a variant of that name already"},
      {"list_as_name", "a name is made of letters"},
      {"null_name", "a name is made of letters"},
      {"null_function", "its function is null"},
      {"other_device", "no loaded variant can run on cpu"},
      {"throws", "--load libbench-mistakes.so: the tables are missing"},
      {"nothing", "it adds no variant"},
  };
  for (const auto& [mistake, message] : kMistakes) {
    check_refused(run("--list --load libbench-mistakes.so", concat("MISTAKE=", mistake)), message);
  }
  check_refused(run(kExample + "--list --load libbench-other-comment.so"),
                "--load libbench-other-comment.so: variant 'dot_products' of gemm: the kernel has a variant");
}

TEST_CASE("a wrong variant is reported, gets no time, and gives status 1") {
  const auto wrong = [](const char* arguments) { return run(kWrong + arguments); };
  const Outcome all = wrong("gemm --shape 150x150x8 --threads 1,2 --seconds 0 --json");
  CHECK(all.status == 1);
  CHECK(with_status(all, "wrong") ==
        "idle@1 one_element@1 not_a_number@1 after_first_call@1 reads_result@1 "
        "idle@2 one_element@2 not_a_number@2 on_threads@2 after_first_call@2 reads_result@2 ");
  for (const Json& row : all.rows()) CHECK(row["seconds"].is_number() == (row["status"] == "right"));

  const Outcome table = wrong("gelu --shape 8x100 --check");
  CHECK(table.status == 1);
  CHECK(table.printed("WRONG: element "));
  CHECK(wrong("gemm --shape 150x150x8 --variant on_threads --threads 1 --check").status == 0);
}

TEST_CASE("the usual shortcuts are found, in every dtype that they matter in") {
  const std::pair<const char*, const char*> kPlanted[] = {
      {"softmax --shape 8x500 --dtype '*'", "unshifted"},
      {"softmax --shape 8x500 --dtype '*'", "flushed"},
      {"gemm --shape 9x9x40 --dtype bfloat16", "biased"},
      {"adam --shape 8x100", "without_eps"},
      {"sum --shape 2x30000", "one_run"},
      {"expm1 --shape 8x100", "subtracted"},
      {"tanh --shape 8x100 --dtype '*'", "quotient"},
      {"relu --shape 8x100 --dtype '*'", "drops_nan"},
      {"round --shape 8x100 --dtype '*'", "away_from_zero"},
  };
  for (const auto& [problem, variant] : kPlanted) {
    const Outcome outcome = run(concat(kWrong, problem, " --variant ", variant, " --check --json"));
    INFO(std::string(variant), ": ", outcome.output, outcome.errors);
    CHECK(outcome.status == 1);
    CHECK(with_status(outcome, "right").empty());
    CHECK_FALSE(with_status(outcome, "wrong").empty());
  }
}

TEST_CASE("Eigen and OpenBLAS give the reference's results") {
  if (kernels::best_cpu_backend() == kernels::Backend::kEigen) return skip("wick has no SIMD code for this CPU");
  const std::string cases =
      "gemm --shape 1x1x1,1x70x33,70x1x33,5x9x1,131x67x45,67x131x45 --form linear,dx,dw --threads 1,2";
  const Outcome eigen = run(cases + " --variant 'eigen-*' --check --json");
  CHECK(eigen.status == 0);
  CHECK(with_status(eigen, "skipped").empty());
  if (eigen.printed("openblas: skipped")) return skip("OpenBLAS is not installed");
  const Outcome openblas = run(cases + " --variant openblas --check --json", "env -u OPENBLAS_CORETYPE");
  CHECK(openblas.status == 0);
  CHECK(with_status(openblas, "skipped").empty());
  CHECK_FALSE(openblas.printed("WARNING"));
  if (!is_supported(kernels::Backend::kAvx2) || !openblas.printed("DYNAMIC_ARCH")) return;
  CHECK(run("gemm --shape 4x4x4 --check", "OPENBLAS_CORETYPE=Nehalem").printed("Nehalem. WARNING"));
}

TEST_CASE("the roofline has a point for each row") {
  const TempDir folder;
  const std::string path = folder.path("roofline.svg");
  const std::string options = " --variant reference --threads 1 --seconds 0 --roofline " + path;
  REQUIRE(run("gemm --shape 8x8x8,1x9x9" + options).status == 0);
  const std::string products = read_file(path);
  REQUIRE(run("relu --shape 8x8" + options).status == 0);
  const std::string others = read_file(path);
  CHECK(products.find("<title>gemm/linear/8x8x8/float32, reference, 1 thread") != std::string::npos);
  CHECK(products.find("<title>gemm/linear/1x9x9/float32") != std::string::npos);
  CHECK(others.find("<title>relu/plain/8x8/float32") != std::string::npos);
  for (const char* bad : {"nan'", "inf'"}) CHECK((products + others).find(bad) == std::string::npos);
}

TEST_CASE("bad usage names its cause, and gives status 2") {
  const std::pair<const char*, const char*> kMistakes[] = {
      {"gem", "there is no 'gem' here, only gemm, conv"},
      {"gemm --variant fast", "there is no 'fast' here"},
      {"gemm --form causal", "only linear, "},
      {"adam --dtype float16", "only float32"},
      {"gemm --case 'conv*'", "no case fits"},
      {"--shape 2x2", "name a kernel too"},
      {"gemm --shape 2x2", "expected MxNxK"},
      {"gemm --shape 2x2x2_k3", "expected MxNxK"},
      {"gemm --shape 2x0x2", "from 1 on"},
      {"gemm --shape 2x2x99999999999999999999", "from 1 on"},
      {"gemm --shape 9999999x9999999x9999999", "too large"},
      {"quantized_gemm --shape 2x2x96 --dtype q4_k", "a row of q4_k must be a multiple of 256 long"},
      {"conv --shape 1x4x8x8_s0", "_s must be at least 1"},
      {"conv --shape 1x4x8x8_g3", "the groups must divide"},
      {"conv --shape 1x4x2x2_k5_p0", "larger than the padded image"},
      {"attention --shape 1x4x8x8_kv3", "the key heads must divide"},
      {"gemm --threads 1,0", "--threads"},
      {"gemm --device tpu", "tpu"},
      {"gemm --openblas no-such-library.so", "no-such-library.so"},
  };
  for (const auto& [arguments, message] : kMistakes) {
    const Outcome outcome = run(arguments);
    CHECK_MESSAGE((outcome.status == 2 && outcome.errors.find(message) != std::string::npos), std::string(arguments),
                  ": ", outcome.errors);
  }
}

}  // namespace
}  // namespace wick::test
