// Puts storages into shared segments, and describes tensors over them to other processes.
#include "wick/shared_memory.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/shared_segment.h"
#include "runtime/tensor_impl.h"

namespace wick::multiprocessing {
namespace {

constexpr std::string_view kPrefix = "wick";

std::atomic<bool> by_name = false;

// The deleter of a shared storage, by which it is also known.
struct Holder {
  std::shared_ptr<SharedSegment> segment;
  void operator()(void* /*data*/) const {}
};

const SharedSegment* segment_of(const Tensor& tensor) {
  const Holder* holder = tensor.impl().storage->deleter.target<Holder>();
  return holder != nullptr ? holder->segment.get() : nullptr;
}

const SharedSegment& share(const char* where, const Tensor& tensor, bool named) {
  if (!tensor.defined() || tensor.is_sparse() || !tensor.device().is_cpu())
    fail(where, "only dense tensors on the CPU can be shared");
  if (const SharedSegment* segment = segment_of(tensor)) return *segment;
  Storage& storage = *tensor.impl().storage;
  const std::shared_ptr<SharedSegment> segment = SharedSegment::make(storage.bytes, named);
  if (storage.bytes > 0) std::memcpy(segment->data(), storage.data, storage.bytes);
  Storage other(segment->data(), storage.bytes, kCPU);
  other.deleter = Holder{segment};
  std::swap(storage.data, other.data);
  std::swap(storage.from_allocator, other.from_allocator);
  std::swap(storage.pinned, other.pinned);
  std::swap(storage.deleter, other.deleter);
  return *segment;
}

// The prefix, and after a dash each: the segment's id and token, the dtype, the offset, and each size with its stride.
std::string describe(const Tensor& tensor, const SharedSegment& segment) {
  const Layout& layout = tensor.impl().layout;
  std::string text = concat(kPrefix, "-", std::max<int64_t>(segment.name().id, 0), "-", segment.name().token, "-",
                            static_cast<int>(tensor.dtype()), "-", layout.offset);
  for (size_t d = 0; d < layout.sizes.size(); ++d) text += concat("-", layout.sizes[d], "-", layout.strides[d]);
  return text;
}

Tensor rebuild(const char* where, const std::string& text, Descriptor descriptor) {
  const auto refuse = [&] { fail(where, quote(text), " does not describe a shared tensor"); };
  if (!text.starts_with(kPrefix)) refuse();
  std::vector<int64_t> numbers;
  for (const char* at = text.data() + kPrefix.size(); at != text.data() + text.size();) {
    const auto [end, error] = std::from_chars(at + 1, text.data() + text.size(), numbers.emplace_back());
    if (*at != '-' || error != std::errc() || numbers.back() < 0) refuse();
    at = end;
  }
  if (numbers.size() < 4 || numbers.size() > 4 + 2 * kMaxDims || numbers.size() % 2 != 0 ||
      numbers[2] > static_cast<int>(kFloat64))
    refuse();
  const auto dtype = static_cast<DType>(numbers[2]);
  Layout layout{.offset = numbers[3]};
  auto last = static_cast<double>(layout.offset);  // which cannot overflow
  for (size_t i = 4; i < numbers.size(); i += 2) {
    layout.sizes.push_back(numbers[i]);
    layout.strides.push_back(numbers[i + 1]);
    last += static_cast<double>(numbers[i] - 1) * static_cast<double>(numbers[i + 1]);
  }
  const auto segment =
      descriptor ? SharedSegment::open(std::move(descriptor)) : SharedSegment::open({numbers[0], numbers[1]});
  const int64_t elements = segment->bytes() / element_size(dtype);
  if (layout.sizes.numel() == 0) layout = Layout::contiguous(layout.sizes);
  if (layout.sizes.numel() > 0 && last >= static_cast<double>(elements)) refuse();
  auto storage = std::make_shared<Storage>(segment->data(), segment->bytes(), kCPU);
  storage->deleter = Holder{segment};
  return make_tensor({std::move(storage), layout, dtype});
}

// What crosses a socket: a description of a fixed size, and perhaps a descriptor with it.
struct Envelope {
  std::array<char, 512> text{};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};

  // Calls sendmsg() or recvmsg() until all has passed. The descriptor goes with the first bytes.
  template <class Call>
  void transfer(const char* where, int socket, int16_t events, size_t control_bytes, const Call& call) {
    for (size_t done = 0; done < text.size();) {
      iovec bytes{text.data() + done, text.size() - done};
      msghdr message{
          .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = done == 0 ? control_bytes : 0};
      const ssize_t count = call(message);
      if (count == 0) fail(where, "the other end has closed the socket");
      if (count < 0 && errno != EINTR && errno != EAGAIN) fail(where, system_error_text());
      if ((message.msg_flags & MSG_CTRUNC) != 0)
        fail(where, "this process has no descriptor to spare; the strategy \"file_system\" needs none");
      if (pollfd watched{socket, events, 0}; count < 0) poll(&watched, 1, -1);
      done += std::max<ssize_t>(count, 0);
    }
  }

  cmsghdr* head() { return reinterpret_cast<cmsghdr*>(control); }
};

}  // namespace

std::vector<std::string> get_all_sharing_strategies() { return {"file_descriptor", "file_system"}; }

std::string get_sharing_strategy() { return get_all_sharing_strategies()[by_name ? 1 : 0]; }

void set_sharing_strategy(const std::string& strategy) {
  const std::vector<std::string> all = get_all_sharing_strategies();
  if (strategy != all[0] && strategy != all[1])
    fail("set_sharing_strategy", "there is no ", quote(strategy), ", only ", all[0], " and ", all[1]);
  by_name = strategy == all[1];
}

const Tensor& share_memory_(const Tensor& tensor) {
  share("share_memory_", tensor, by_name);
  return tensor;
}

bool is_shared(const Tensor& tensor) { return segment_of(tensor) != nullptr; }

void send_tensor(int socket, const Tensor& tensor) {
  const SharedSegment& segment = share("send_tensor", tensor, by_name);
  const int descriptor = segment.descriptor().get();
  Envelope envelope;
  describe(tensor, segment).copy(envelope.text.data(), envelope.text.size());
  envelope.head()->cmsg_len = CMSG_LEN(sizeof descriptor);
  envelope.head()->cmsg_level = SOL_SOCKET;
  envelope.head()->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(envelope.head()), &descriptor, sizeof descriptor);
  envelope.transfer("send_tensor", socket, POLLOUT, descriptor >= 0 ? sizeof envelope.control : 0,
                    [socket](const msghdr& message) { return sendmsg(socket, &message, MSG_NOSIGNAL); });
}

Tensor receive_tensor(int socket) {
  Envelope envelope;
  Descriptor descriptor;
  envelope.transfer("receive_tensor", socket, POLLIN, CMSG_LEN(sizeof(int)), [&](msghdr& message) {
    const ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (count > 0 && message.msg_controllen >= CMSG_LEN(sizeof(int)) && envelope.head()->cmsg_type == SCM_RIGHTS) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(envelope.head()), sizeof number);
      descriptor = Descriptor(number);
    }
    return count;
  });
  envelope.text.back() = '\0';
  return rebuild("receive_tensor", envelope.text.data(), std::move(descriptor));
}

std::string shared_name(const Tensor& tensor) {
  const SharedSegment& segment = share("shared_name", tensor, true);
  if (segment.descriptor())
    fail("shared_name", "the tensor has been shared by \"file_descriptor\", and so has no name; clone() it");
  return describe(tensor, segment);
}

Tensor open_shared(const std::string& name) { return rebuild("open_shared", name, {}); }

}  // namespace wick::multiprocessing
