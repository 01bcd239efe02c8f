#pragma once

#include "common/units.hpp"
#include "daemon/work/card_work.hpp"

namespace gpuwatt::work {

inline Sample reading(std::optional<double> load, std::optional<double> memory, std::optional<double> watts) {
  return {.busy_percent = load, .memory_busy_percent = memory, .power_watts = watts};
}

inline const Sample kResting = reading(0, 0, 15);
inline const Sample kRestingAtFullLoad = reading(100, 0, 90);
inline const Sample kTraining = reading(98, 45, 295);

inline Process rocm_process(int pid, const std::string& script, std::int64_t gibibytes, std::optional<double> cores) {
  return {.pid = pid,
          .name = "python3",
          .user = "ann",
          .vram_bytes = gibibytes * kGibibyte,
          .script = script,
          .origin = {.launch = "launch-" + std::to_string(pid)},
          .computes = true,
          .cpu_cores = cores};
}

inline Process drm_process(int pid, const std::string& name, std::int64_t gibibytes, double engine_ratio) {
  return {
      .pid = pid, .name = name, .vram_bytes = gibibytes * kGibibyte, .engine_ratio = engine_ratio, .cpu_cores = 0.3};
}

inline double ratio_of(const Split& split, int pid) {
  double ratio = 0;
  for (const Split::Part& part : split.parts) ratio += part.holder->pid == pid ? part.ratio : 0;
  return ratio;
}

/// A card of 300 W that is sampled and then scanned each second, as the daemon does.
struct TestCard {
  void run(int seconds, const Sample& sample, const std::vector<Process>& holders) {
    for (int second = 0; second < seconds; ++second) {
      now = now + 1s;
      take(sample);
      work.take_holders(holders, sees_all, now);
    }
  }
  void take(const Sample& sample) { work.take_sample(gpu, GpuState::active, sample, limits, now); }
  double ratio(int pid) const { return ratio_of(work.split(), pid); }
  std::optional<bool> works(std::size_t holder) const { return work.holders().at(holder).working; }

  Gpu gpu{.id = "0000:03:00.0"};
  CapReading limits{.watts = 300, .default_watts = 300};
  bool sees_all = true;
  Instant now{WallTime(1000h), 1h};
  CardWork work;
};

}  // namespace gpuwatt::work
