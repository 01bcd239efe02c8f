#include <unistd.h>

#include "collectors/amdgpu/names.hpp"
#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

using Discovery = AmdgpuTest;

TEST_F(Discovery, DescribesACardWithoutAskingItsFirmware) {
  add_card();
  set("revision", "0xc0");
  set("unique_id", "5f1a2b3c4d5e6f70");
  root_.write("proc/sys/kernel/osrelease", "6.17.0-5-generic\n");
  add_kfd_node(0, 0, "cpu_cores_count 16\nsimd_count 0\n");
  add_kfd_node(2, 11, "simd_count 4\nlocation_id 2560\ndomain 0\n");
  add_kfd_node(10, 22, "simd_count 128\nsimd_per_cu 2\ngfx_target_version 120001\nlocation_id 768\ndomain 0\n");
  const Gpu card = gpu();
  EXPECT_EQ(card.id, kAddress);
  EXPECT_EQ(card.model, "1002:7551");
  EXPECT_EQ(card.name, "AMD Radeon AI PRO R9700");
  EXPECT_EQ(card.uuid, "GPU-5f1a2b3c4d5e6f70");
  EXPECT_EQ(card.architecture, "gfx1201");
  EXPECT_EQ(card.compute_units, 64);
  EXPECT_EQ(card.runtime_index, 1);
  EXPECT_EQ(card.driver_version, "6.17.0-5-generic");
  EXPECT_EQ(card.critical_celsius[ThermalSensor::junction], 110);
  EXPECT_TRUE(card.has_sensor[ThermalSensor::memory]);
  EXPECT_FALSE(card.integrated || card.simulated);
  EXPECT_EQ(card.cap_refusal.sentence(), "");
  EXPECT_GT(spy_.reads, 0);
  EXPECT_TRUE(spy_.firmware_reads.empty());
}

TEST_F(Discovery, FollowsTheLinksOfRealSysfs) {
  add_card();
  std::filesystem::create_directories(root_ / "sys/devices/pci0000:00");
  const std::string device = root_ / "sys/devices/pci0000:00/0000:03:00.0";
  std::filesystem::rename(root_ / "sys/class/drm/card1/device", device);
  remove(root_ / "sys/class/drm/card1");
  std::filesystem::create_directories(device + "/drm/card1");
  std::filesystem::create_symlink("../../../0000:03:00.0", device + "/drm/card1/device");
  for (const std::string name : {"card1", "card1-DP-1", "renderD128"}) {
    std::filesystem::create_symlink(device + "/drm/card1", root_ / ("sys/class/drm/" + name));
  }
  EXPECT_EQ(scan().gpus.size(), 1U);
  EXPECT_EQ(read().sample.power_watts, 249);
}

TEST_F(Discovery, KeepsTheSameDescriptionWhileNothingChanges) {
  add_card();
  const DetectedGpu first = scan().gpus.at(0);
  for (int second = 0; second < 70; ++second) {
    const DetectedGpu again = scan().gpus.at(0);
    ASSERT_EQ(again.gpu, first.gpu);
    ASSERT_EQ(again.binding, first.binding);
  }
  EXPECT_TRUE(first.private_descriptors);
}

TEST_F(Discovery, KnowsACardByItsAddressWhenNumbersSwap) {
  add_card("1002:7551", "card0", kAddress);
  add_card("1002:744C", "card1", "0000:07:00.0");
  const DetectedGpu before = scan().gpus.at(0);
  EXPECT_EQ(read().state, GpuState::active);

  std::filesystem::rename(root_ / "sys/class/drm/card0", root_ / "sys/class/drm/spare");
  std::filesystem::rename(root_ / "sys/class/drm/card1", root_ / "sys/class/drm/card0");
  std::filesystem::rename(root_ / "sys/class/drm/spare", root_ / "sys/class/drm/card1");
  EXPECT_EQ(device().write_cap(250, Wake::yes).error().fault, Fault::unavailable);
  EXPECT_TRUE(spy_.writes.empty());
  EXPECT_EQ(read().state, GpuState::gone);
  const DetectedGpu after = scan().gpus.at(0);
  EXPECT_EQ(after.gpu->id, kAddress);
  EXPECT_EQ(after.gpu->model, "1002:7551");
  EXPECT_NE(after.binding, before.binding);
}

TEST_F(Discovery, FindsAHwmonFolderOfAnyNumber) {
  hwmon_ = "hwmon112";
  add_card();
  EXPECT_EQ(read().sample.temperature_celsius[ThermalSensor::edge], 55);
}

TEST_F(Discovery, FindsEightInstinctCardsAmongPartitionNodes) {
  for (int node = 1; node <= 64; ++node) {
    const std::string name = "card" + std::to_string(node);
    if (node % 8 == 1) {
      add_bare_card("1002:75A0", name, "0000:" + std::to_string(10 + node) + ":00.0");
    } else {
      root_.write("sys/class/drm/" + name + "/device/uevent", "MODALIAS=platform:amdgpu_xcp\n");
    }
  }
  const auto found = scan().gpus;
  ASSERT_EQ(found.size(), 8U);
  EXPECT_EQ(found[1].gpu->id, "0000:19:00.0");
  EXPECT_EQ(found[7].gpu->id, "0000:67:00.0");
}

TEST_F(Discovery, AddsUpACardsPartitions) {
  add_card("1002:74A1");
  add_kfd_node(1, 11, "simd_count 608\nsimd_per_cu 4\ngfx_target_version 90402\nlocation_id 768\n");
  add_kfd_node(2, 22, "simd_count 608\nsimd_per_cu 4\ngfx_target_version 90402\nlocation_id 769\n");
  EXPECT_EQ(gpu().compute_units, 304);
  EXPECT_EQ(gpu().architecture, "gfx942");
  EXPECT_EQ(gpu().runtime_index, 0);
}

TEST_F(Discovery, SkipsCardsOfOtherDrivers) {
  add_bare_card("8086:E20B", "card0", "0000:09:00.0", "xe");
  set_hwmon("power1_cap", "190000000");
  EXPECT_TRUE(scan().gpus.empty());
  EXPECT_TRUE(mentions(scan().note, "no card in"));
  add_bare_card("1002:6818", "card1", kAddress, "radeon");
  EXPECT_TRUE(scan().gpus.empty());
  EXPECT_TRUE(mentions(scan().note, "its driver is radeon"));
}

TEST_F(Discovery, NoticesFilesThatAppearLate) {
  add_bare_card("1002:7551");
  EXPECT_TRUE(mentions(gpu().cap_refusal.sentence(), "no hwmon folder"));
  EXPECT_FALSE(read().cap);
  add_card();
  EXPECT_EQ(gpu().cap_refusal.sentence(), "");
  EXPECT_EQ(read().cap->watts, 300);

  add_kfd_node(1, 11, "simd_count 4\ngfx_target_version 90010\nlocation_id 768\n");
  now_ = now_ + 1min;
  EXPECT_EQ(gpu().architecture, "gfx90a");
}

TEST_F(Discovery, NoticesRemovalAndRebinding) {
  add_card();
  const std::string binding = scan().gpus.at(0).binding;
  EXPECT_EQ(read().state, GpuState::active);
  remove(root_ / card_);
  EXPECT_EQ(read().state, GpuState::gone);
  EXPECT_TRUE(scan().gpus.empty());
  hwmon_ = "hwmon4";
  add_card();
  EXPECT_NE(scan().gpus.at(0).binding, binding);
}

// In sysfs an open folder shows no trace of its removal.
TEST_F(Discovery, OpensACardAgainOnceItsOpenFilesFail) {
  add_card();
  int probes = 0;
  int error_number = 0;
  spy_.on_read = [&](const std::string& name) {
    probes += name == "uevent" ? 1 : 0;
    return name == "mem_info_vram_used" ? std::exchange(error_number, 0) : 0;
  };
  const auto scan_probes = [&] {
    scan();
    return std::exchange(probes, 0) > 0;
  };
  for (int attempt = 0; scan_probes(); ++attempt) ASSERT_LT(attempt, 100'000);
  error_number = ENODEV;
  EXPECT_FALSE(scan_probes());
  remove(device_path("mem_info_vram_used"));
  error_number = ENODEV;
  EXPECT_TRUE(scan_probes());
}

TEST_F(Discovery, SaysWhenThisUserMayNotSetTheCap) {
  add_card();
  namespace fs = std::filesystem;
  fs::permissions(root_.path(), fs::perms(0755));
  for (const auto& entry : fs::recursive_directory_iterator(root_.path())) fs::permissions(entry, fs::perms(0755));
  fs::permissions(hwmon_path("power1_cap"), fs::perms(0444));
  constexpr uid_t kNobody = 65534;
  const bool was_root = ::geteuid() == 0;
  if (was_root && ::seteuid(kNobody) != 0) GTEST_SKIP() << "cannot become another user";
  const std::string refusal = gpu().cap_refusal.sentence();
  const auto written = device().write_cap(250, Wake::yes);
  ASSERT_TRUE(!was_root || ::seteuid(0) == 0);
  EXPECT_TRUE(mentions(refusal, "this user may not write")) << refusal;
  EXPECT_EQ(written.error().fault, Fault::not_supported);
}

TEST_F(Discovery, NamesAnUnlistedCardByItsIds) {
  add_bare_card("1002:0001");
  EXPECT_EQ(gpu().name, "AMD GPU 1002:0001");
}

TEST(ProductName, ComesFromTheMostExactSource) {
  const TempFolder folder;
  folder.write("amdgpu.ids", "# ids\n1.0.0\n731F,\tC1,\tAMD Radeon RX 5700 XT\n7550,\tC9,\tAMD Radeon RX 9070 Next\n");
  folder.write(
      "pci.ids",
      "1001  Other\n\t731f  Wrong\n1002  AMD\n\t15bf  Phoenix1\n# note\n\t731f  Navi 10 [Radeon RX 5600/5700]\n"
      "\t\t1da2 e409  Sapphire\n1003  Other\n\t0001  Wrong\n");
  const amdgpu::NameLists lists{{folder / "absent", folder / "amdgpu.ids"}, {folder / "pci.ids"}};
  EXPECT_EQ(amdgpu::product_name(0x744C, 0xC8, lists), "AMD Radeon RX 7900 XTX");
  EXPECT_EQ(amdgpu::product_name(0x7550, 0xC9, lists), "AMD Radeon RX 9070 Next");
  EXPECT_EQ(amdgpu::product_name(0x7550, std::nullopt, lists), "AMD Radeon RX 9070/9070 XT/9070 GRE");
  EXPECT_EQ(amdgpu::product_name(0x731F, 0xC1, lists), "AMD Radeon RX 5700 XT");
  EXPECT_EQ(amdgpu::product_name(0x731F, 0xEE, lists), "AMD Radeon RX 5600/5700");
  EXPECT_EQ(amdgpu::product_name(0x15BF, 0xEE, lists), "AMD Phoenix1");
  EXPECT_EQ(amdgpu::product_name(0x0001, 0, lists), "");
}

}  // namespace
}  // namespace gpuwatt
