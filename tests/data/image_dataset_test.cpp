// Folders per class, IDX files, their batches, and files of class names.
#include "wick/data/image_dataset.h"

#include <sys/stat.h>

#include <filesystem>

#include "runtime/join.h"
#include "tests/data/encode.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/data/loader.h"
#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using data::ImageDataset;
using data::read_image_splits;
using Names = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

class Tree : public TempDir {
 public:
  std::string add(const std::string& name, const std::string& bytes) const {
    fs::create_directories(fs::path(path(name)).parent_path());
    return write(name, bytes);
  }
  // Each is one pixel: 0 for the first, 1 for the next and so on.
  void add_images(const Names& names) const {
    for (const std::string& name : names) add(name, encode_png(1, 1, {static_cast<uint8_t>(&name - names.data())}));
  }
};

Numbers pixels_of(const ImageDataset& dataset) {
  Numbers pixels;
  for (int64_t i = 0; i < dataset.size(); ++i) pixels.push_back(dataset.get(i).image.flatten()[0].item<int64_t>());
  return pixels;
}

void check_noted(const Names& notes, const std::string& part) {
  const std::string text = join(notes, "\n");
  CHECK_MESSAGE(text.find(part) != std::string::npos, text);
}

const std::string kImages = encode_idx({3, 2, 2}, "abcdefghijkl");
const std::string kLabels = encode_idx({3}, "\2\0\2"s);

TEST_CASE("A folder per class is read in a fixed order, and all else in it is reported") {
  const Tree tree;
  tree.add_images({"Zebra/a.PNG", "cat/10.jpeg", "cat/2.JPG", "cat/deep/er/x.png", "cat/no-extension", "猫/é.png",
                   "loose.png", ".cache/x.png", "__MACOSX/cat/x.png"});
  for (const char* name : {"README.md", "cat/.DS_Store", "cat/._2.JPG", "cat/Thumbs.db", "docs/notes.txt"})
    tree.add(name, "text");
  tree.add("cat/moving.gif", "GIF89a");
  REQUIRE(mkfifo(tree.path("cat/pipe.png").c_str(), 0600) == 0);

  const ImageDataset dataset = ImageDataset::from_folder(tree.path());
  CHECK(dataset.classes() == Names{"Zebra", "cat", "猫"});
  CHECK(dataset.labels() == Numbers{0, 1, 1, 1, 1, 2});
  CHECK(pixels_of(dataset) == Numbers{0, 1, 2, 3, 4, 5});
  check_noted(dataset.notes(), R"(ignored 1 image in another format than JPEG, PNG or WebP: "cat/moving.gif")");
  check_noted(dataset.notes(), R"(ignored 1 image outside the class folders: "loose.png")");
  check_noted(dataset.notes(), R"(ignored 1 folder with no images: "docs")");
  check_noted(dataset.notes(), R"(ignored 3 other files: "README.md", "cat/pipe.png", "docs/notes.txt")");
  check_noted(dataset.notes(), "ignored 5 hidden or system files");
}

TEST_CASE("Links are followed, unless they lead back up or nowhere") {
  const Tree tree;
  tree.add_images({"data/a/0.png", "store/1.png"});
  fs::create_symlink("../store", tree.path("data/b"));
  fs::create_symlink("../../store/1.png", tree.path("data/a/1.png"));
  fs::create_symlink(".", tree.path("data/a/self"));
  fs::create_symlink("..", tree.path("data/a/up"));
  fs::create_symlink("..", tree.path("data/out"));
  const ImageDataset dataset = ImageDataset::from_folder(tree.path("data/"));
  CHECK(dataset.labels() == Numbers{0, 0, 1});
  CHECK(pixels_of(dataset) == Numbers{0, 1, 1});
  check_noted(dataset.notes(), "ignored 3 links back to a folder above");

  fs::create_symlink("gone", tree.path("data/a/broken.jpg"));
  check_throws([&] { ImageDataset::from_folder(tree.path("data")); }, "a/broken.jpg: cannot open");
}

TEST_CASE("Held-out parts get the training part's classes by name") {
  const Tree tree;
  tree.add_images({"set/Train/bee/0.png", "set/Train/cafe\u0301/1.png", "set/valid/caf\u00e9/2.png", "set/test/3.png"});
  tree.add("set/README", "text");
  const data::ImageSplits splits = read_image_splits(tree.path());
  REQUIRE((splits.train && splits.dev && !splits.test));
  CHECK(splits.dev->classes() == Names{"bee", "caf\u00e9"});
  CHECK(splits.dev->labels() == Numbers{1});
  check_noted(splits.notes, R"(inside its only folder, "set")");
  check_noted(splits.notes, R"(ignored 1 part with no class folders: "test")");
  check_noted(splits.notes, R"(ignored 1 other item: "README")");

  tree.add_images({"set/valid/wasp/0.png"});
  check_throws([&] { read_image_splits(tree.path()); }, R"(valid: unknown class "wasp": the classes are "bee", )");
  tree.add_images({"set/dev/bee/0.png"});
  check_throws([&] { read_image_splits(tree.path()); }, R"("dev" and "valid" are for the same purpose)");
}

TEST_CASE("Parts may have longer names, and one without known classes is left out") {
  const Tree tree;
  tree.add_images({"training_set/a/0.png", "training_set/b/1.png", "training_set/preview.png", "Test1/a/2.png",
                   "Test1/b/3.png", "val/unknown/4.png"});
  const data::ImageSplits splits = read_image_splits(tree.path());
  REQUIRE((splits.train && splits.test && !splits.dev));
  CHECK(splits.train->classes() == Names{"a", "b"});
  check_noted(splits.notes, R"(its only folder, "unknown", is none of the classes)");
}

TEST_CASE("Numbers that start the labels are dropped only if the names do not need them") {
  const TempDir folder;
  CHECK(data::read_labels(folder.write("list", "1. dog\n0. cat\n")) == Names{"cat", "dog"});
  CHECK(data::read_labels(folder.write("hands", "0 fingers\n1 finger\n2 fingers\n"))[2] == "2 fingers");
}

TEST_CASE("Class names are found in a table that numbers them") {
  const TempDir folder;
  const auto read = [&](const std::string& text) { return data::read_labels(folder.write("labels.csv", text)); };
  for (const char* text : {"dog,1\ncat,0\n", "name\tid\ndog\t1\ncat\t0\n", "id,name\n0.0,cat\n1.0,dog\n",
                           "My pets\n# saved today\nid;name\n0;cat\n1;dog\n", "id,status,Name\n0,new,cat\n1,,dog\n",
                           "count,animal,label\n20,dog,1\n35,cat,0\n"}) {
    CAPTURE(text);
    CHECK(read(text) == Names{"cat", "dog"});
  }
  CHECK(read("0,tench, a fish\n1,cat\n") == Names{"tench, a fish", "cat"});
  CHECK(read("\"big\" cat\nclass 0\n") == Names{"\"big\" cat", "class 0"});
  check_throws([&] { read("id,en,es\n0,cat,gato\n1,dog,perro\n"); }, "labels.csv:1: cannot tell which column");
  check_throws([&] { read("id,name,size\n0,cat,3\n1,,4\n"); }, "labels.csv:3: the name of class 1 is empty");
}

TEST_CASE("A class may be called train, and images without classes are an error") {
  const Tree tree;
  tree.add_images({"vehicles/bus/0.png", "vehicles/train/1.png", "vehicles/test car/2.png", "flat/train/cat.0.png",
                   "flat/test/1.png"});
  CHECK(read_image_splits(tree.path("vehicles")).train->classes() == Names{"bus", "test car", "train"});
  check_throws([&] { read_image_splits(tree.path("flat")); }, "train: the images are not in a folder per class");
  tree.add("gif/cat/0.gif", "GIF89a");
  check_throws([&] { read_image_splits(tree.path("gif")); }, "none of the images is a JPEG, PNG or WebP");
  tree.add("webp/cat/0.WEBP", encode_webp(1, 1, {7, 8, 9, 255}));
  CHECK(pixels_of(*read_image_splits(tree.path("webp")).train) == Numbers{7});
  tree.add("text/a.txt", "text");
  check_throws([&] { read_image_splits(tree.path("text")); }, "text: there are no images here");
  check_throws([&] { read_image_splits(tree.path("text/a.txt")); }, "a.txt: expected a folder of images");
  check_throws([&] { read_image_splits(tree.path("none")); }, "none: cannot open the folder");
}

TEST_CASE("IDX files are found under their usual names, plain or gzipped") {
  const Tree tree;
  tree.add("train-images-idx3-ubyte", kImages);
  tree.add("train-images-idx3-ubyte.gz", gzip(kImages));
  tree.add("train-labels.idx1-ubyte.gz", gzip(kLabels.substr(0, 5)) + gzip(kLabels.substr(5)) + "\0\0"s);
  const std::string test = tree.add("T10K_images.idx3-ubyte", gzip(encode_idx({1, 1, 2, 3}, "rgbRGB")));
  tree.add("t10k-labels-idx1-ubyte", encode_idx({1}, "\1"));

  const data::ImageSplits splits = read_image_splits(tree.path());
  REQUIRE((splits.train && !splits.dev && splits.test));
  CHECK(splits.notes.empty());
  CHECK(splits.train->labels() == Numbers{2, 0, 2});
  CHECK(splits.test->classes() == Names{"0", "1", "2"});
  splits.train->get(1).image.zero_();
  check_close(splits.train->get(1).image, tensor({{{'e', 'f'}, {'g', 'h'}}}));
  check_close(read_image_splits(test).train->get(0).image, tensor({{{'r', 'R'}}, {{'g', 'G'}}, {{'b', 'B'}}}));

  CHECK(splits.train->with_classes({"shirt", "shoe", "bag"}).labels() == Numbers{2, 0, 2});
  CHECK(splits.train->with_classes({"0", "1", "10", "2"}).labels() == Numbers{3, 0, 3});
  check_throws([&] { splits.train->with_classes({"a", "b"}); }, "the labels go up to 2, but there are only 2 classes");

  tree.add("emnist-digits-train-images-idx3-ubyte", kImages);
  check_throws([&] { read_image_splits(tree.path()); }, "there is no IDX file of labels beside these images");
  tree.add("emnist-digits-train-labels-idx1-ubyte", kLabels);
  check_throws([&] { read_image_splits(tree.path()); }, "or name one file of images");
}

TEST_CASE("Every inconsistency in IDX files is an error that names the file") {
  const Tree tree;
  const auto refused = [&](const std::string& images, const std::string& labels, const char* message) {
    check_throws([&] { ImageDataset::from_idx(tree.add("x", images), tree.add("y", labels)); }, message);
  };
  refused("", kLabels, "x: the file is empty");
  refused("<html>", kLabels, "x: not an IDX file");
  refused(std::string(kImages).replace(2, 1, "\x0D"), kLabels, "x: the IDX type is 13");
  refused(kImages.substr(0, 10), kLabels, "x: the file is cut short inside its header");
  refused(kImages.substr(0, 20), kLabels,
          "x: the file is cut short: the header announces 3 x 2 x 2 values, but only 4");
  refused(kImages + "!", kLabels, "x: the header announces 3 x 2 x 2 values, but more follow");
  refused(encode_idx({~0U, ~0U, ~0U}, ""), kLabels, "and the limit is");
  refused(gzip(encode_idx({60000, 250, 250}, "a")), kLabels, "but only 1 follow");
  refused(encode_idx({0, 2, 2}, ""), kLabels, "x: the file holds no images");
  refused(encode_idx({3, 0, 2}, ""), kLabels, "x: the image is 2 x 0 pixels");
  refused(kLabels, kImages, "x: images are count x height x width");
  refused(kImages, kImages, "y: labels are one list");
  refused(kImages, encode_idx({2}, "ab"), "y: there are 2 labels for the 3 images of ");
  std::string packed = gzip(kImages);
  refused(packed.substr(0, packed.size() - 1), kLabels, "x: the gzip data is damaged: the file is cut short");
  packed[packed.size() - 6] ^= 1;
  refused(packed, kLabels, "x: the gzip data is damaged: incorrect data check");
}

TEST_CASE("An example's random changes depend on the key and its index, not on its batch") {
  const Tree tree;
  const ImageDataset dataset = ImageDataset::from_idx(tree.add("x", kImages), tree.add("y", kLabels));
  const data::ImageTransform transform{.height = 6, .width = 5, .mean = {0.1, 0.2, 0.3}};
  const data::Augmentation augmentation{.padding = 2, .flip = true};

  const auto [images, labels] = dataset.batch({1, 2}, transform);
  CHECK(images.is_contiguous(MemoryFormat::ChannelsLast));
  CHECK(labels.to_vector<int64_t>() == Numbers{0, 2});
  check_close(images[1], data::preprocess(dataset.get(2).image, transform), 0, 0);

  const Tensor all = dataset.batch({0, 1, 2}, transform, augmentation, 7).images;
  check_close(dataset.batch({2}, transform, augmentation, 7).images[0], all[2], 0, 0);
  CHECK(!equal(dataset.batch({0, 1, 2}, transform, augmentation, 8).images, all));
  const Tensor twins = dataset.subset({1, 1}).batch({0, 1}, transform, augmentation, 7).images;
  CHECK(!equal(twins[0], twins[1]));
  check_throws([&] { dataset.batch({3}, transform); }, "there is no example 3 among 3");

  const auto collate = [](const std::vector<data::LabeledImage>& items) { return items.at(0).label; };
  Numbers loaded;
  for (const int64_t label : data::DataLoader(dataset, collate, {.num_workers = 2})) loaded.push_back(label);
  CHECK(loaded == dataset.labels());
}

TEST_CASE("A batch names its first damaged file, and a fingerprint follows the data") {
  const Tree tree;
  tree.add_images({"one/a/0.png", "one/a/1.png", "one/b/2.png"});
  const ImageDataset dataset = ImageDataset::from_folder(tree.path("one"));
  const ImageDataset part = dataset.subset({2, 0, 1}).subset({0, 2});
  CHECK(pixels_of(part) == Numbers{2, 1});
  check_close(part.batch({0, 1}, {.channels = 1, .height = 1, .width = 1}).images.flatten() * 255, tensor({2, 1}));
  CHECK(part.fingerprint() != dataset.fingerprint());

  fs::rename(tree.path("one"), tree.path("two"));
  CHECK(ImageDataset::from_folder(tree.path("two")).fingerprint() == dataset.fingerprint());
  tree.add("two/a/1.png", "damaged");
  tree.add("two/b/2.png", "damaged");
  const ImageDataset damaged = ImageDataset::from_folder(tree.path("two"));
  CHECK(damaged.fingerprint() != dataset.fingerprint());
  check_throws([&] { damaged.batch({0, 2, 1}, {}); }, "b/2.png: not a JPEG, PNG or WebP image");
}

TEST_CASE("Class names are read however their list was saved") {
  const Tree tree;
  const auto read = [&](const std::string& text) { return data::read_labels(tree.add("labels.txt", text)); };
  for (const char* text :
       {"tench, a fish\ncafé\n3 wheels", "\uFEFFtench, a fish \r\n\r\ncafe\u0301\r\n3\u00A0wheels\r\n\r\n",
        "sep=,\n,\"tench, a fish\",\n,café,\n,3 wheels,\n,,\n", "0 tench, a fish\n1 café\n2 3 wheels\n",
        "id\tname\n2\t3 wheels\n1\tcafé\n0\ttench, a fish\n",
        "\"0\";\"tench, a fish\"\n\"1\";\"café\"\n\"2\";\"3 wheels\"\n"}) {
    CAPTURE(text);
    CHECK(read(text) == Names{"tench, a fish", "café", "3 wheels"});
  }
  CHECK(read("0\n1\n2\n") == Names{"0", "1", "2"});
  CHECK(read("crane\ncrane\n\"12\"\" disc\"\n") == Names{"crane", "crane", "12\" disc"});
  check_throws([&] { read("\n \n"); }, "labels.txt: the file has no class names");
  check_throws([&] { read("{\"0\": \"cat\"}"); }, "labels.txt: the file looks like JSON");
  check_throws([&] { read("cat\ncaf\xE9\n"); }, "labels.txt:2: not UTF-8");
}

}  // namespace
}  // namespace wick::test
