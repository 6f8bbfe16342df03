// A roll call and then the transport, for each collective. The first failure is the answer to all later ones.
#include "dist/courier.h"

#include <sys/eventfd.h>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/signals.h"

namespace wick::dist {

Courier::Courier(const GroupOptions& options, Connect connect)
    : options_(options), roll_(options), posted_(eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)) {
  if (!posted_) fail("ProcessGroup", system_error_text());
  std::promise<void> connected;
  std::future<void> outcome = connected.get_future();
  {
    // The threads of Gloo inherit this, so its writes to a rank that has gone raise no SIGPIPE.
    const SignalsBlocked blocked;
    thread_ = std::thread(&Courier::work, this, connect, std::move(connected));
  }
  try {
    outcome.get();
  } catch (...) {
    thread_.join();
    throw;
  }
}

Courier::~Courier() {
  add({std::uncaught_exceptions() > 0 ? Job::kQuit : Job::kLeave});
  thread_.join();
}

std::future<void> Courier::post(std::string call, Collective collective) {
  Job job{Job::kRun, std::move(call), std::move(collective)};
  if (options_.device.is_cuda()) job.ready = cuda::current_stream(options_.device).record_event();
  return add(std::move(job));
}

void Courier::abort(const std::string& reason) { add({Job::kAbort, reason}).wait(); }

std::future<void> Courier::add(Job job) {
  const std::lock_guard lock(mutex_);
  std::future<void> done = jobs_.emplace_back(std::move(job)).done.get_future();
  eventfd_write(posted_.get(), 1);
  return done;
}

template <class Step>
void Courier::attempt(const Step& step) {
  if (!failure_.empty()) return;
  try {
    try {
      step();
    } catch (const std::exception& error) {
      transport_.reset();  // which lets the others' calls fail too
      roll_.blame(printable(error.what()));
    }
  } catch (const GroupFailure& failure) {
    failure_ = failure.reason;
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
}

void Courier::settle(std::promise<void>& promise) const {
  failure_.empty() ? promise.set_value()
                   : promise.set_exception(std::make_exception_ptr(Error("ProcessGroup: " + failure_)));
}

void Courier::work(Connect connect, std::promise<void> connected) {
  std::optional<cuda::StreamGuard> own_stream;
  attempt([&] {
    const bool on_gpu = options_.device.is_cuda();
    roll_.agree(on_gpu ? "a start on GPUs" : "a start on CPUs");
    if (on_gpu) own_stream.emplace(cuda::stream_from_pool(options_.device));
    transport_ = connect(options_, roll_);
  });
  settle(connected);
  for (bool goes_on = failure_.empty(); goes_on;) {
    Job job = next_job();
    attempt([&] { run(job); });
    goes_on = job.type == Job::kRun || job.type == Job::kAbort;
    // A kernel that still waits for a lost rank must end before its memory is used again.
    if (!failure_.empty() && options_.device.is_cuda()) transport_.reset();
    job.collective = {};
    settle(job.done);
  }
  transport_.reset();
}

Courier::Job Courier::next_job() {
  attempt([this] { roll_.watch_until(posted_.get()); });
  eventfd_t one = 0;
  while (eventfd_read(posted_.get(), &one) != 0) continue;
  const std::lock_guard lock(mutex_);
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

void Courier::run(const Job& job) {
  if (job.type == Job::kAbort) roll_.announce(concat("rank ", options_.rank, " failed: ", printable_lines(job.text)));
  if (job.type == Job::kLeave) roll_.leave();
  if (job.type != Job::kRun) return;
  roll_.agree(job.text);
  if (job.ready) cuda::current_stream(options_.device).wait_event(*job.ready);
  if (job.collective.type == Collective::kBarrier || job.collective.output.numel() > 0) transport_->run(job.collective);
}

}  // namespace wick::dist
