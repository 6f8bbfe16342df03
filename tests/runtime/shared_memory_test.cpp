// Tensors between processes, by each strategy.
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/descriptor.h"
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

namespace mp = multiprocessing;

// Runs `body` with its end of a socket, and then waits to be killed.
struct Child {
  explicit Child(const std::function<void(int socket)>& body) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    socket = Descriptor(ends[0]);
    const Descriptor other(ends[1]);
    process = fork();
    if (process != 0) return;
    try {
      body(other.get());
      pause();
    } catch (...) {
      // The parent finds the socket closed.
    }
    _exit(1);
  }
  ~Child() {
    kill(process, SIGKILL);
    waitpid(process, nullptr, 0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  Descriptor socket;
  pid_t process = 0;
};

TEST_CASE("shared memory: views follow their tensor, and both processes see each other's writes") {
  for (const std::string& strategy : mp::get_all_sharing_strategies()) {
    mp::set_sharing_strategy(strategy);
    const Child child([](int socket) {
      while (true) {
        const Tensor tensor = mp::receive_tensor(socket).add_(100);
        mp::send_tensor(socket, tensor);
        mp::receive_tensor(socket);
      }
    });
    const int64_t before = memory_stats().allocated;
    const Tensor whole = arange(12).view({3, 4});
    const Tensor other = ones(Shape(), kBFloat16);
    CHECK_FALSE(mp::is_shared(whole));
    for (const Tensor& view : {whole.t().narrow(0, 1, 2), other, whole.narrow(0, 3, 0)}) {
      mp::send_tensor(child.socket.get(), view);
      check_close(mp::receive_tensor(child.socket.get()), view, 0, 0);
      mp::send_tensor(child.socket.get(), view);
    }
    CHECK(mp::is_shared(whole));
    CHECK(memory_stats().allocated == before);
    check_close(whole[2], tensor({8, 109, 110, 11}), 0, 0);
    CHECK(other.item<double>() == 101);
  }
  mp::set_sharing_strategy("file_descriptor");
}

TEST_CASE("shared memory: a named tensor outlives its maker, and nothing is left once all are killed") {
  std::string name(200, '\0');
  auto maker = std::make_unique<Child>([](int socket) {
    static const Tensor tensor = arange(5);
    const std::string text = mp::shared_name(tensor);
    send(socket, text.data(), text.size(), 0);
  });
  name.resize(recv(maker->socket.get(), name.data(), name.size(), 0));
  auto user = std::make_unique<Child>([&](int socket) {
    static const Tensor tensor = mp::open_shared(name).mul_(2);
    send(socket, "!", 1, 0);
  });
  char done = 0;
  REQUIRE(recv(user->socket.get(), &done, 1, 0) == 1);
  maker.reset();
  check_close(mp::open_shared(name), arange(5) * 2, 0, 0);
  shmid_ds status{};
  const int id = std::stoi(name.substr(5));
  CHECK(shmctl(id, IPC_STAT, &status) == 0);
  user.reset();
  CHECK(shmctl(id, IPC_STAT, &status) != 0);
  check_throws([&] { mp::open_shared(name); }, "holds that tensor any more");
}

TEST_CASE("shared memory: what cannot be shared or opened says why") {
  const Tensor tensor = zeros(4);
  const std::string name = mp::shared_name(tensor);
  const std::string head = name.substr(0, name.size() - std::string("-7-0-4-1").size());
  check_close(mp::open_shared(head + "-7-1-3-1"), zeros(3));
  for (const char* tail : {"", "-", "-7-0-5-1", "-7-1-4-1", "-8-0-4-1", "-9-0", "-7-0-4", "-7-0-4--1",
                           "-7-0-2-9223372036854775807", "-7-0-4-1x"}) {
    check_throws([&] { mp::open_shared(head + tail); }, "does not describe a shared tensor");
  }
  check_throws([&] { mp::open_shared(head + "0-7-0"); }, "any more");
  check_throws([] { mp::shared_name(mp::share_memory_(ones(1))); }, "has no name");
  check_throws([] { mp::share_memory_(ones({2, 2}).to_sparse()); }, "only dense");
  check_throws([] { mp::set_sharing_strategy("pipe"); }, "only file_descriptor and file_system");
  check_throws([] { mp::send_tensor(-1, ones(1)); }, "Bad file descriptor");
  const Child gone([](int /*socket*/) { throw Error(""); });
  check_throws([&] { mp::receive_tensor(gone.socket.get()); }, "closed the socket");
}

}  // namespace
}  // namespace wick::test
