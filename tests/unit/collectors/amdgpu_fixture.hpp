#pragma once

#include <gtest/gtest.h>

#include <cstring>

#include "collectors/amdgpu/collector.hpp"
#include "common/files.hpp"
#include "tests/unit/collectors/driver_spy.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {

/// A gpu_metrics table in which nothing is provided until it is put.
struct MetricsTable {
  MetricsTable(int format, int content, std::size_t size) : bytes(size, '\xFF') {
    put(0, 2, size).put(2, 1, format).put(3, 1, content);
  }

  MetricsTable& put(std::size_t offset, std::size_t size, std::uint64_t value) {
    std::memcpy(&bytes.at(offset), &value, size);
    return *this;
  }

  std::string bytes;
};

/// The real collector on a tree of plain files, with a clock that moves a second at each scan or read.
class AmdgpuTest : public testing::Test {
 protected:
  static constexpr const char* kAddress = "0000:03:00.0";

  AmdgpuTest() {
    options_.sysfs_root = root_ / "sys";
    options_.proc_root = root_ / "proc";
  }

  /// Adds a card without any sensor. The calls below then act on this card.
  void add_bare_card(const std::string& pci_id, const std::string& name = "card1",
                     const std::string& address = kAddress, const std::string& driver = "amdgpu") {
    card_ = "sys/class/drm/" + name;
    set("uevent", "DRIVER=" + driver + "\nPCI_CLASS=30000\nPCI_ID=" + pci_id + "\nPCI_SLOT_NAME=" + address);
  }

  /// Adds a card with the files and figures of a loaded R9700.
  void add_card(const std::string& pci_id = "1002:7551", const std::string& name = "card1",
                const std::string& address = kAddress) {
    add_bare_card(pci_id, name, address);
    set("gpu_busy_percent", "96");
    set("mem_busy_percent", "30");
    set("mem_info_vram_used", "1073741824");
    set("mem_info_vram_total", "34208743424");
    set_hwmon("power1_average", "249000000");
    set_caps("300000000", "210000000", "300000000", "300000000");
    set_temperature(1, "edge", "55000");
    set_temperature(2, "junction", "70000");
    set_temperature(3, "mem", "58000");
    set_hwmon("freq1_input", "3208000000");
    set_hwmon("freq2_input", "1258000000");
    set_hwmon("fan1_input", "1057");
    set_hwmon("pwm1", "51");
    set_hwmon("in0_input", "1081");
  }

  /// Adds an idle card without a display, which the kernel suspends after 5 s.
  void add_idle_card() {
    add_card();
    set_load("0", "15000000");
    set("power/control", "auto");
    set("power/runtime_status", "active");
    set("power/autosuspend_delay_ms", "5000");
    set_connector("disconnected");
  }

  void add_kfd_node(int number, int gpu_id, const std::string& properties) const {
    const std::string node = "sys/class/kfd/kfd/topology/nodes/" + std::to_string(number);
    root_.write(node + "/gpu_id", std::to_string(gpu_id) + "\n");
    root_.write(node + "/properties", properties);
  }

  void set_kfd_vram(int pid, int gpu_id, std::int64_t bytes) const {
    root_.write("sys/class/kfd/kfd/proc/" + std::to_string(pid) + "/vram_" + std::to_string(gpu_id),
                std::to_string(bytes) + "\n");
  }

  std::string device_path(const std::string& name) const { return root_ / (card_ + "/device/" + name); }
  std::string hwmon_path(const std::string& name) const { return device_path("hwmon/" + hwmon_ + "/" + name); }

  void set(const std::string& name, const std::string& line) const {
    root_.write(card_ + "/device/" + name, line + "\n");
  }
  void set_hwmon(const std::string& name, const std::string& line) const { set("hwmon/" + hwmon_ + "/" + name, line); }
  void set_table(const std::string& bytes) const { root_.write(card_ + "/device/gpu_metrics", bytes); }
  void set_connector(const std::string& status) const { root_.write(card_ + "/card1-DP-1/status", status + "\n"); }

  void set_load(const std::string& percent, const std::string& microwatts) const {
    set("gpu_busy_percent", percent);
    set_hwmon("power1_average", microwatts);
  }

  void set_caps(const std::string& cap, const std::string& min, const std::string& max,
                const std::string& standard) const {
    set_hwmon("power1_cap", cap);
    set_hwmon("power1_cap_min", min);
    set_hwmon("power1_cap_max", max);
    set_hwmon("power1_cap_default", standard);
  }

  void set_temperature(int channel, const std::string& label, const std::string& input) const {
    const std::string start = "temp" + std::to_string(channel);
    set_hwmon(start + "_label", label);
    set_hwmon(start + "_input", input);
    set_hwmon(start + "_crit", "110000");
  }

  static void remove(const std::string& path) { ASSERT_GT(std::filesystem::remove_all(path), 0U) << path; }

  ScanResult scan() {
    if (!collector_) collector_ = make_amdgpu_collector(options_);
    now_ = now_ + 1s;
    return collector_->scan(now_);
  }

  Gpu gpu() { return *scan().gpus.at(0).gpu; }

  Device& device() {
    if (!device_) device_ = scan().gpus.at(0).open();
    return *device_;
  }

  Reading read(Duration after = 1s) {
    Device& card = device();
    now_ = now_ + after;
    return card.read(now_);
  }

  /// The states of the next reads, by their first letters, but "s" for asleep.
  std::string states(int reads, Duration apart = 1s) {
    std::string letters;
    for (int count = 0; count < reads; ++count) letters += "aisug"[static_cast<int>(read(apart).state)];
    return letters;
  }

  TempFolder root_;
  CollectorOptions options_;
  DriverSpy spy_;
  Instant now_ = Instant::now();
  std::string card_;
  std::string hwmon_ = "hwmon3";
  std::shared_ptr<Collector> collector_;
  std::unique_ptr<Device> device_;
};

inline bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace gpuwatt
