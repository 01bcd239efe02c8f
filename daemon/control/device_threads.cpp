#include "daemon/control/device_threads.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kMinPowerPause = 10ms;
constexpr int kPausesPerPowerRead = 9;  // So that a slow driver is kept busy for about a tenth of the time.

}  // namespace

/// Touched on the card's thread alone.
struct DeviceThreads::Opened {
  std::function<std::unique_ptr<Device>()> open;
  std::shared_ptr<const Gpu> gpu;
  ReadingListener listener;
  std::unique_ptr<Device> device;

  CallResult run(const DeviceCall& call) {
    if (!device) device = open();
    CallResult result = perform(call, *device);
    const auto* reading = std::get_if<Reading>(&result.value);
    if (reading != nullptr && listener) listener(*gpu, result.finished.uptime, *reading);
    if (reading != nullptr && reading->state == GpuState::gone) device.reset();
    return result;
  }

  bool read_power(Instant now) const {
    const auto reading = device ? device->read_power(now) : std::nullopt;
    if (reading && listener) listener(*gpu, Instant::now().uptime, *reading);
    return reading.has_value();
  }
};

DeviceThreads::DeviceThreads(std::shared_ptr<Mailbox> mailbox, Deliver deliver)
    : mailbox_(std::move(mailbox)), deliver_(std::move(deliver)) {}

DeviceThreads::~DeviceThreads() {
  detach_all();
}

void DeviceThreads::attach(std::size_t card, const DetectedGpu& found) {
  detach(card);
  threads_[card] = {std::make_unique<Worker>("gpu" + std::to_string(card), found.private_descriptors),
                    std::make_shared<Opened>(Opened{found.open, found.gpu, listener_})};
}

void DeviceThreads::detach(std::size_t card) {
  auto node = threads_.extract(card);
  // Its descriptors mean something else on any other thread.
  if (node) node.mapped().worker->post([opened = node.mapped().opened] { opened->device.reset(); });
}

void DeviceThreads::detach_all() {
  while (!threads_.empty()) detach(threads_.begin()->first);
}

void DeviceThreads::read_power_until(std::size_t card, Duration uptime) {
  using std::chrono::steady_clock;
  const auto thread = threads_.find(card);
  if (thread == threads_.end()) return;
  // The pause goes by the quickest read, since a busy machine makes some of them seem slow.
  thread->second.worker->repeat(
      [opened = thread->second.opened, uptime,
       quickest = steady_clock::duration::max()]() mutable -> std::optional<steady_clock::duration> {
        const auto began = steady_clock::now();
        const Instant now = Instant::now();
        if (now.uptime > uptime || !opened->read_power(now)) return std::nullopt;
        quickest = std::min(quickest, steady_clock::now() - began);
        return std::max<steady_clock::duration>(kMinPowerPause, kPausesPerPowerRead * quickest);
      });
}

void DeviceThreads::call(std::size_t card, const DeviceCall& call) {
  const Thread& thread = threads_.at(card);
  const bool routine = call.kind == DeviceCall::Kind::sample;
  if (routine) mailbox_->expect_routine();
  // `this` is used only by the control thread, which runs the mailbox's tasks for no longer than this object lives.
  thread.worker->post([this, card, call, routine, mailbox = mailbox_, opened = thread.opened] {
    auto hand_over = [this, card, opened, result = opened->run(call)] {
      const auto current = threads_.find(card);
      if (current != threads_.end() && current->second.opened == opened) deliver_(card, result);
    };
    routine ? mailbox->post_routine(std::move(hand_over)) : mailbox->post(std::move(hand_over));
  });
}

}  // namespace gpuwatt
