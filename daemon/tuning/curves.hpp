#pragma once

// What has been learned of programs and of cards' sensors.

#include <span>

#include "common/tuning/search.hpp"
#include "protocol/curves.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::tuning {

/// Beyond these, the one that was measured longest ago goes.
inline constexpr std::size_t kMaxCurves = 256;
/// Under this, memory activity in whole percent is too coarse to tell a speed.
inline constexpr double kMinMemoryPercent = 8;

/// A curve without an id, of a card and with its speeds as they were measured.
Curve make_curve(const Gpu& gpu, std::string program, CurveSource source, SpeedSignal signal, WallTime time,
                 std::vector<CurvePoint> points);

std::vector<Trial> trials_of(std::span<const CurvePoint> points);

/// Whether memory activity followed the counted speed. Empty if the speed changed too little to tell.
std::optional<bool> memory_follows(std::span<const CurvePoint> points);

struct CurveSet : CurveList {
  std::int64_t last_id = 0;

  /// Null unless there is one whose signal is still trusted.
  const Curve* find(const Gpu& gpu, const std::string& program) const;
  bool trusts_memory(const Gpu& gpu) const;

  /// Replaces the program's curve. A curve of counted steps also checks the card's memory sensor, and one without a
  /// program does only that.
  void learn(Curve curve);

  GPUWATT_FIELDS_AFTER(CurveList, last_id)
};

}  // namespace gpuwatt::tuning
