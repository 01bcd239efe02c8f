#include "collectors/processes.hpp"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "collectors/amdgpu/fdinfo.hpp"
#include "collectors/programs.hpp"
#include "common/units.hpp"
#include "tests/unit/collectors/amdgpu_fixture.hpp"

namespace gpuwatt {
namespace {

class Processes : public AmdgpuTest {
 protected:
  Processes() {
    add_card();
    add_kfd_node(1, 11, "simd_count 128\nlocation_id 768\n");
  }

  static std::string folder_of(int pid) { return "proc/" + std::to_string(pid); }

  void add_process(int pid, const std::string& comm, const std::string& executable = "") const {
    root_.write(folder_of(pid) + "/comm", comm + "\n");
    root_.write(folder_of(pid) + "/status", "Name:\t" + comm + "\nUid:\t0\t1\t1\t1\n");
    root_.write(folder_of(pid) + "/cmdline", comm);
    if (!executable.empty()) std::filesystem::create_symlink(executable, root_ / (folder_of(pid) + "/exe"));
  }

  void add_descriptor(int pid, int number, int client, const std::string& vram) const {
    root_.write(folder_of(pid) + "/fdinfo/" + std::to_string(number),
                std::string("pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t") + kAddress + "\ndrm-client-id:\t" +
                    std::to_string(client) + "\ndrm-memory-vram:\t" + vram + "\ndrm-memory-gtt: \t2048 KiB\n");
  }

  static Process without_launch(Process process) {
    process.origin.launch.clear();
    return process;
  }

  std::vector<Process> listed() {
    auto processes = scan().gpus.at(0).processes;
    std::ranges::transform(processes, processes.begin(), without_launch);
    return processes;
  }

  Process described(int pid, Duration uptime = 1s) {
    if (!names_) names_.emplace(options_);
    names_->start_scan(uptime);
    return without_launch(names_->describe(pid));
  }

  std::optional<ProcessNames> names_;
};

using ProcessList = std::vector<Process>;

std::string command_line(std::string words) {
  std::ranges::replace(words, ' ', '\0');
  return words + '\0';
}

TEST(Script, IsWhatAnInterpreterRunsAndNoOtherArgument) {
  const std::map<std::string, std::string> scripts{{"python3 -W ignore -Xdev a/b.py c.py", "b.py"},
                                                   {"python -um torch.distributed.run x.py", "torch.distributed.run"},
                                                   {"python3.12 -c secret x.py", ""},
                                                   {"python - secret", ""},
                                                   {"python -m", ""},
                                                   {"node --token secret app.js", "app.js"},
                                                   {"llama-server x.py", ""}};
  for (const auto& [words, script] : scripts) EXPECT_EQ(script_of(command_line(words)), script) << words;
}

TEST_F(Processes, ThatHangDoNotHoldUpTheScan) {
  add_process(7, "python3");
  const std::string fifo = root_ / "proc/7/cmdline";
  remove(fifo);
  ASSERT_EQ(::mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_EQ(described(7).name, "");
  EXPECT_EQ(described(7, 11s), (Process{7, "python3", "root"}));
  EXPECT_TRUE(std::ofstream(fifo));  // Lets the reader go.
}

TEST_F(Processes, AreNamedAfterTheirProgram) {
  add_process(7, "pt_main_thread", "/usr/bin/python3.12 (deleted)");
  root_.write("proc/7/cmdline", command_line("/venv/bin/python3 -u /home/ann/train.py --password secret"));
  add_process(8, "odd\x1b[2Jname");
  root_.write("proc/8/status", "Uid:\t3999999999\t0\t0\t0\n");
  EXPECT_EQ(described(7),
            (Process{7, "python3.12", "root", {}, {}, "train.py", {"pt_main_thread", "python3"}, {}, "ann"}));
  EXPECT_EQ(described(8), (Process{8, "odd?[2Jname", "3999999999"}));
  EXPECT_EQ(described(9), (Process{9}));
  EXPECT_EQ(describe_program("/proc", ::getpid()).name, "collectors_test");
}

TEST_F(Processes, HaveTheCpuTimeSinceTheLastScan) {
  add_process(7, "python3");
  const auto cores = [&](int user_ticks, int start_ticks, Duration uptime) {
    root_.write("proc/7/stat", "7 (a) b (c) S 1 7 7 0 -1 0 0 0 0 0 " + std::to_string(user_ticks) +
                                   " 50 900 900 20 0 1 0 " + std::to_string(start_ticks) + " 0 0\n");
    return described(7, uptime).cpu_cores;
  };
  EXPECT_EQ(cores(1000, 5, 1s), std::nullopt);
  EXPECT_EQ(cores(1300, 5, 3s), 1.5);
  EXPECT_EQ(cores(1300, 5, 4s), 0);
  EXPECT_EQ(cores(2000, 6, 5s), std::nullopt) << "another process has the pid";
}

TEST_F(Processes, OfRocmAreListedWhereTheyHoldMemory) {
  add_process(100, "python");
  set_kfd_vram(100, 11, 5 * kGibibyte);
  set_kfd_vram(20, 11, kGibibyte);
  set_kfd_vram(300, 11, 0);
  set_kfd_vram(400, 99, kGibibyte);
  EXPECT_EQ(
      listed(),
      (ProcessList{{.pid = 20, .vram_bytes = kGibibyte, .computes = true},
                   {.pid = 100, .name = "python", .user = "root", .vram_bytes = 5 * kGibibyte, .computes = true}}));
  remove(root_ / "sys/class/kfd/kfd/proc/100");
  EXPECT_EQ(listed().size(), 1U);
}

TEST_F(Processes, OfRocmMayHoldAllInASecondaryContext) {
  set_kfd_vram(100, 11, 0);
  root_.write("sys/class/kfd/kfd/proc/100/context_0/vram_11", "4096\n");
  root_.write("sys/class/kfd/kfd/proc/100/context_1/vram_11", "1024\n");
  EXPECT_EQ(listed(), (ProcessList{{.pid = 100, .vram_bytes = 5120, .computes = true}}));
}

TEST_F(Processes, OfRocmArePlacedByDrmWhereTheTopologyIsRefused) {
  add_card("1002:7551", "card2", "0000:07:00.0");
  spy_.on_read = [](const std::string& name) { return name == "properties" ? EPERM : 0; };
  set_kfd_vram(100, 11, kGibibyte);
  add_descriptor(100, 3, 5, "1024 MiB");
  add_descriptor(200, 3, 6, "10 MiB");
  const auto found = scan();
  ASSERT_EQ(found.gpus.at(0).processes.size(), 2U);
  EXPECT_TRUE(found.gpus[0].processes[0].computes);
  EXPECT_FALSE(found.gpus[0].processes[1].computes);
  EXPECT_TRUE(found.gpus.at(1).processes.empty());
  EXPECT_TRUE(mentions(found.note, "device cgroup"));
}

TEST_F(Processes, ThatMayNotBeLookedAtAreReportedWhileMemoryIsUnexplained) {
  add_descriptor(50, 3, 5, "1000 MiB");
  ASSERT_EQ(::chmod((root_ / "proc/50/fdinfo").c_str(), 0), 0);
  std::thread([&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(::syscall(SYS_capset, &header, none.data()), 0);  // For this thread alone.
    EXPECT_TRUE(gpu().unseen.is(why::processes_unreadable));
    set("mem_info_vram_used", std::to_string(60 * kMebibyte));
    EXPECT_TRUE(gpu().unseen.empty());
  }).join();
  ASSERT_EQ(::chmod((root_ / "proc/50/fdinfo").c_str(), 0700), 0);
}

TEST_F(Processes, CostTwoReadsEachOnceTheyAreKnown) {
  const auto reads_with = [&](int holders) {
    for (int pid = 100; pid < 100 + holders; ++pid) {
      root_.write(folder_of(pid) + "/stat", "7 (python3) S 1 7 7 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 9 0 0\n");
      set_kfd_vram(pid, 11, kMebibyte);
    }
    int fewest = INT_MAX;  // The first scans look up names too, and others search for new holders.
    for (int count = 0; count < 10; ++count) {
      spy_.reads = 0;
      scan();
      fewest = std::min<int>(fewest, spy_.reads);
    }
    return fewest;
  };
  constexpr int kMostOtherReads = 40;
  for (const int holders : {16, 160}) {
    const int others = reads_with(holders) - 2 * holders;
    EXPECT_TRUE(others >= 0 && others <= kMostOtherReads) << others << " with " << holders;
  }
}

TEST_F(Processes, CountEachDrmClientOnce) {
  add_process(1, "systemd");
  add_descriptor(1, 40, 5, "100 MiB");
  add_process(50, "llama-server");
  add_descriptor(50, 3, 5, "100 MiB");
  add_descriptor(50, 4, 5, "100 MiB");
  add_descriptor(50, 5, 6, "1024 KiB");
  add_descriptor(51, 3, 5, "100 MiB");
  add_descriptor(60, 3, 7, "12 KiB");
  EXPECT_EQ(listed(), (ProcessList{{50, "llama-server", "root", 101 * kMebibyte}}));
  remove(root_ / "proc/50");
  remove(root_ / "proc/51");
  EXPECT_EQ(listed(), ProcessList());
}

TEST_F(Processes, SeenThroughBothRoutesAreNotCountedTwice) {
  set_kfd_vram(100, 11, kGibibyte);
  add_descriptor(100, 3, 5, "1030 MiB");
  EXPECT_EQ(listed().at(0).vram_bytes, 1030 * kMebibyte);
}

TEST_F(Processes, HaveTheEngineTimeSinceTheLastScan) {
  const auto ratio_at = [&](const std::string& gfx_ns) {
    add_descriptor(50, 3, 5, "1 MiB\ndrm-engine-gfx:\t" + gfx_ns + " ns\ndrm-engine-compute:\t" + gfx_ns + " ns");
    return listed().at(0).engine_ratio;
  };
  EXPECT_EQ(ratio_at("7000000000"), 0);
  EXPECT_DOUBLE_EQ(ratio_at("7125000000"), 0.25);
  EXPECT_EQ(ratio_at("5"), 0);  // Another client has the descriptor's number.
}

TEST_F(Processes, OnAnApuHoldGttWhichIsCountedOnce) {
  set_hwmon("in1_input", "700");
  set("mem_info_gtt_total", std::to_string(96 * kGibibyte));
  set("mem_info_gtt_used", std::to_string(30 * kGibibyte));
  set_kfd_vram(100, 11, 24 * kGibibyte);
  set_kfd_vram(101, 11, 6 * kGibibyte);
  add_descriptor(100, 3, 5, "5 MiB\ndrm-memory-gtt: \t24576 MiB");
  const auto processes = listed();
  ASSERT_EQ(processes.size(), 2U);
  EXPECT_EQ(processes[0].memory_bytes(), 24 * kGibibyte + 5 * kMebibyte);
  EXPECT_EQ(processes[1].gtt_bytes, 6 * kGibibyte);
  EXPECT_EQ(processes[1].vram_bytes, 0);
}

TEST_F(Processes, AreSearchedForOnlyWhenMemoryIsUnexplainedAndOtherwiseSeldom) {
  for (int number = 0; number < 200; ++number) root_.write("proc/9/fdinfo/" + std::to_string(number), "pos:\t0\n");
  EXPECT_EQ(listed(), ProcessList());
  add_descriptor(50, 3, 5, "1 MiB");
  set_kfd_vram(100, 11, kGibibyte);
  set("mem_info_vram_used", std::to_string(2 * kGibibyte));
  EXPECT_EQ(listed().size(), 1U);
  set("mem_info_vram_used", std::to_string(3 * kGibibyte));
  EXPECT_EQ(listed().size(), 2U);

  add_descriptor(60, 3, 6, "1 MiB");
  EXPECT_EQ(listed().size(), 2U);
  now_ = now_ + 5min;
  EXPECT_EQ(listed().size(), 3U);
}

TEST(Fdinfo, ReadsEveryUnitAndOnlyAmdgpu) {
  const std::string start = "drm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\n";
  EXPECT_EQ(amdgpu::parse_fdinfo(start + "drm-resident-vram:\t4097\ndrm-memory-vram:\t4 KiB\n")->vram_bytes, 4097);
  EXPECT_EQ(amdgpu::parse_fdinfo(start + "drm-resident-vram:\t3 MiB\n")->vram_bytes, 3 * kMebibyte);
  EXPECT_EQ(amdgpu::parse_fdinfo(start + "drm-memory-vram:\t9223372036854775807 KiB\n")->vram_bytes, 0);
  EXPECT_FALSE(amdgpu::parse_fdinfo("drm-driver:\ti915\ndrm-pdev:\t0000:00:02.0\n"));
  EXPECT_FALSE(amdgpu::parse_fdinfo("pos:\t0\nflags:\t02\n"));
}

}  // namespace
}  // namespace gpuwatt
