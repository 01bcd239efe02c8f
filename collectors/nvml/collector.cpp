#include "collectors/nvml/collector.hpp"

#include <map>

#include "collectors/nvml/nvml_device.hpp"
#include "collectors/nvml/nvml_sample.hpp"
#include "common/files.hpp"

namespace gpuwatt {
namespace nvml {
namespace {

/// How often to try again for the library, the driver or a new card. Scans in between make no system call.
constexpr Duration kNvmlProbeInterval = 30s;

class NvmlCollector : public Collector {
 public:
  NvmlCollector(CollectorOptions options, bool expected) : options_(std::move(options)), expected_(expected) {}

  std::string name() const override { return "nvml"; }

  ScanResult scan(Instant now) override {
    if (now.uptime >= next_probe_) {
      next_probe_ = now.uptime + kNvmlProbeInterval;
      note_ = probe();
    }
    ScanResult scan{.note = note_};
    for (const auto& entry : cards_) {
      const auto& card = entry.second;
      const std::lock_guard lock(card->mutex);
      scan.gpus.push_back({.gpu = card->gpu,
                           .open = [card, options = options_] { return open_card(card, options); },
                           .processes = card->processes});
    }
    return scan;
  }

 private:
  /// Opens the cards that are not open yet, and returns why any could not be opened.
  std::string probe() {
    if (!api_) {
      const auto api = Api::open();
      if (!api) return explain(api.error());
      api_ = *api;
    }
    unsigned count = 0;
    if (const auto status = api_->count(&count)) return to_error(*api_, status, "count NVIDIA GPUs").message();
    std::string note = count == 0 ? "the NVIDIA driver has no GPU" : "";
    for (unsigned index = 0; index < count; ++index) {
      if (cards_.contains(index)) continue;
      if (const auto card = identify_card(api_, index, options_)) {
        cards_[index] = *card;
      } else {
        note.append(note.empty() ? "" : "; ").append(card.error().message());
      }
    }
    return note;
  }

  std::string explain(const Error& error) const {
    if (error.fault != Fault::not_found) return error.message();
    if (!expected_ && !path_exists(options_.proc_root + "/driver/nvidia")) return {};
    return "libnvidia-ml.so.1 is not installed: it comes with NVIDIA's driver, in the same package as nvidia-smi";
  }

  const CollectorOptions options_;
  const bool expected_;
  std::shared_ptr<const Api> api_;
  std::map<unsigned, std::shared_ptr<NvmlGpu>> cards_;
  std::string note_;
  Duration next_probe_{};
};

}  // namespace
}  // namespace nvml

std::shared_ptr<Collector> make_nvml_collector(const CollectorOptions& options, bool expected) {
  return std::make_shared<nvml::NvmlCollector>(options, expected);
}

}  // namespace gpuwatt
