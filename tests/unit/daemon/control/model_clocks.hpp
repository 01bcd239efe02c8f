#pragma once

// A card's clock files, as tests/fakes/fake_amdgpu has them. The real ClockFiles runs on top.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "collectors/amdgpu/clock_files.hpp"

namespace gpuwatt {

struct ModelClocks {
  static constexpr int kBottomMhz = 500, kGameMhz = 2200, kStockMhz = 2700;

  struct Table {
    int ceiling_mhz = kStockMhz;
    int offset_mv = 0;

    bool operator==(const Table&) const = default;
  };

  ClockLever lever = ClockLever::none;
  std::string level = "auto";
  Table staged, committed, in_force;
  bool masked = false;
  int owner_mhz = kStockMhz;  ///< The ceiling that the card would have without gpuwatt.
  bool owner_has_level = false;

  bool loses_table_at_wake = false, rejects_commands = false;
  int commits_to_ignore = 0;
  bool last_commit_ignored = false;  ///< Nothing can show that, if it was a release.
  std::optional<int> commands_until_crash;
  std::vector<std::string> commands;

  int limit_mhz() const { return std::min(in_force.ceiling_mhz, masked ? kGameMhz : kStockMhz); }
  bool as_found() const {
    const bool table = staged.ceiling_mhz == owner_mhz && committed == staged;
    const bool firmware = (in_force.ceiling_mhz == owner_mhz || last_commit_ignored) && !masked;
    return table && firmware && (level == "auto" || owner_has_level);
  }

  void reset() {
    staged = committed = in_force = {};
    owner_mhz = kStockMhz;
    masked = false;
  }
  void resume() {
    if (lever == ClockLever::integrated) reset();
    if (loses_table_at_wake && owner_mhz == kStockMhz) staged = in_force = {};
  }
  void set_level(const std::string& name) {
    if (name != "manual") masked = false;
    if (name != "manual" && lever == ClockLever::integrated) in_force = {};
    level = name;
  }
  void commit() {
    if (std::exchange(committed, staged) == staged && lever != ClockLever::integrated) return;
    last_commit_ignored = commits_to_ignore > 0;
    if (last_commit_ignored) {
      --commits_to_ignore;
    } else {
      in_force = staged;
    }
  }

  amdgpu::ClockFiles files() {
    return {lever,
            {[this](const char* file, amdgpu::ReadOutcome& /*outcome*/) { return read(file); },
             [this](const char* file, const std::string& command, amdgpu::ReadOutcome& /*outcome*/) {
               return write(file, command);
             }}};
  }

 private:
  std::optional<std::string> read(std::string_view file) const {
    if (file == "power_dpm_force_performance_level") return level;
    if (file == "pp_dpm_sclk") return fmt::format("0: {}Mhz\n1: {}Mhz", kBottomMhz, kGameMhz);
    if (file != "pp_od_clk_voltage" || lever == ClockLever::game_clock) return std::nullopt;
    return fmt::format("OD_SCLK:\n0: {0}Mhz\n1: {1}Mhz\nOD_VDDGFX_OFFSET:\n{2}mV\nOD_RANGE:\nSCLK: {0}Mhz {3}Mhz",
                       kBottomMhz, staged.ceiling_mhz, staged.offset_mv,
                       lever == ClockLever::integrated ? kStockMhz : 5000);
  }

  Status write(std::string_view file, const std::string& command) {
    if (commands_until_crash && (*commands_until_crash)-- <= 0) return Error{Fault::unavailable, "killed"};
    commands.push_back(command);
    EXPECT_EQ(staged.offset_mv, 0) << "wrote to a card with a voltage offset";
    EXPECT_FALSE(owner_has_level) << "wrote to a card whose level somebody else has set";
    if (rejects_commands) return Error{Fault::driver, "invalid argument"};
    const bool table = file == "pp_od_clk_voltage" && (lever == ClockLever::overdrive || level == "manual");
    if (table && command.starts_with("s 1 ")) {
      staged.ceiling_mhz = std::stoi(command.substr(4));
      EXPECT_LE(staged.ceiling_mhz, owner_mhz) << "raised a clock";
      EXPECT_GE(staged.ceiling_mhz, kBottomMhz);
    } else if (table && command == "c") {
      commit();
    } else if (file == "pp_dpm_sclk" && command == "0 1" && level == "manual" && lever == ClockLever::game_clock) {
      masked = true;
    } else if ((command == "manual" || command == "auto") && lever != ClockLever::overdrive) {
      set_level(command);
    } else {
      ADD_FAILURE() << "a forbidden write: " << command << " to " << file;
    }
    return {};
  }
};

}  // namespace gpuwatt
