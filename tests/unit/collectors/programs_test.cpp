// Holders' names and launches, from trees of processes as real launchers leave them.

#include "collectors/programs.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "collectors/process_origin.hpp"
#include "collectors/wsl/holders.hpp"
#include "common/units.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {
namespace {

class ProcessTree : public testing::Test {
 protected:
  static constexpr int kForked = 0x400040;

  /// A bar stands between the words of `command`.
  void add(int pid, int parent, std::string command, const std::string& program = "python3.11", int flags = 0) const {
    std::ranges::replace(command, '|', '\0');
    write(pid, "cmdline", command + '\0');
    write(pid, "status", fmt::format("PPid:\t{}\nUid:\t0\t0\t0\t0\n", parent));
    write(pid, "stat",
          fmt::format("{} ({}) S {} 1 1 0 -1 {} 0 0 0 0 5 5 0 0 20 0 1 0 99 0\n", pid, program, parent, flags));
    link(pid, "exe", "/usr/bin/" + program);
  }
  void write(int pid, const std::string& name, const std::string& text) const {
    root_.write(fmt::format("proc/{}/{}", pid, name), text);
  }
  void link(int pid, const std::string& name, const std::string& target) const {
    const std::filesystem::path path = root_ / fmt::format("proc/{}/{}", pid, name);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::create_symlink(target, path);
  }

  std::string program(int pid) const { return describe_program(options_.proc_root, pid).program(); }
  std::string launch(int pid) const { return describe_program(options_.proc_root, pid).origin.launch; }

  TempFolder root_;
  CollectorOptions options_{.sysfs_root = root_ / "sys", .proc_root = root_ / "proc"};
};

TEST_F(ProcessTree, AProgramHasTheNameThatPeopleGiveIt) {
  const std::vector<std::pair<std::string, std::string>> names{
      {"python3|/home/ann/llm/train.py|--lr|3e-4", "train.py"},
      {"python3|/opt/ComfyUI/main.py|--listen", "ComfyUI/main.py"},
      {"python3|/home/ann/sd/src/main.py", "sd/main.py"},
      {"python3|/app/main.py", "app/main.py"},
      {"/opt/env/bin/python3|/opt/env/bin/vllm|serve|model", "vllm"},
      {"VLLM::Worker_TP0||||", "vllm"},
      {"sglang::scheduler_TP0||||", "sglang"},
      {"ray::RayTrainWorker.execute||||", "ray"},
      {"gunicorn: worker [app:api]||||", "gunicorn"},
      {"anns-experiment --token secret||||", "anns-experiment"},
      {"python3", "python3.11"}};
  int pid = 100;
  for (const auto& [command, name] : names) {
    add(++pid, 1, command);
    EXPECT_EQ(program(pid), name) << command;
  }
  add(200, 1, "/usr/bin/ollama|runner|--model|a.py", "ollama");
  EXPECT_EQ(program(200), "ollama");
}

TEST_F(ProcessTree, ARelativeScriptGoesByTheFolderThatItWasStartedIn) {
  root_.write("ComfyUI/main.py", "");
  root_.write("outputs/run-7/log", "");
  add(10, 1, "python3|main.py");
  link(10, "cwd", root_ / "ComfyUI");
  add(11, 1, "python3|./main.py");
  link(11, "cwd", root_ / "outputs/run-7");
  write(11, "environ", std::string("OLDPWD=/\0PWD=/home/ann/diffusion\0", 33));
  EXPECT_EQ(program(10), "ComfyUI/main.py");
  EXPECT_EQ(program(11), "diffusion/main.py");
}

TEST_F(ProcessTree, TheRanksAndWorkersOfOneLaunchShareIt) {
  add(10, 1, "-bash", "bash");
  add(20, 10, "python3|/env/bin/torchrun|train.py");
  add(21, 20, "python3|-u|train.py");
  add(22, 20, "python3|-u|train.py");
  add(30, 10, "python3|train.py");
  add(31, 30, "python3|-c|from multiprocessing.spawn import spawn_main|--multiprocessing-fork");
  add(40, 10, "python3|/env/bin/vllm|serve");
  add(41, 40, "VLLM::EngineCore||||");
  add(42, 41, "VLLM::Worker_TP0||||");
  add(43, 41, "VLLM::Worker_TP1||||");
  add(50, 10, "python3|train.py");
  EXPECT_EQ(launch(21), launch(22));
  EXPECT_EQ(launch(31), launch(30));
  EXPECT_EQ(program(31), "train.py");
  EXPECT_EQ(launch(42), launch(43));
  EXPECT_EQ((std::set{launch(21), launch(30), launch(42), launch(50)}).size(), 4U);
}

TEST_F(ProcessTree, AProcessThatHasLeftItsSlurmStepKeepsTheJobsNumber) {
  const std::string step = "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_extern";
  add(10, 1, "slurmstepd: [4242.extern]", "slurmstepd");
  add(20, 1, "python3|train.py");
  write(20, "cgroup", "0::" + step + "/user/task_special\n");
  EXPECT_EQ(origin_of(options_, 20).job, "slurm:s5K1KKYAYG5D00");
  root_.write("sys/fs/cgroup" + step + "/slurm/cgroup.procs", "10\n");
  EXPECT_EQ(origin_of(options_, 20).job, "slurm:4242");
}

TEST_F(ProcessTree, TheUserOfARootlessContainerIsItsOwner) {
  const std::string manager = "0::/user.slice/user-1000.slice/user@1000.service/";
  const std::string container = "libpod-" + std::string(64, 'a') + ".scope\n";
  const auto user = [&](int id, const std::string& cgroup) {
    write(20, "status", fmt::format("Uid:\t{}\t0\t0\t0\n", id));
    write(20, "cgroup", cgroup);
    return user_of(root_ / "proc/20");
  };
  EXPECT_EQ(user(100999, manager + container), 1000);
  EXPECT_EQ(user(100999, "0::/machine.slice/" + container), 100999);
  EXPECT_EQ(user(100999, manager + "app.slice/vte-spawn-1f.scope\n"), 100999);
}

TEST_F(ProcessTree, UnderWslHoldersHaveDxgOpenAndAreNeitherOursNorForks) {
  const auto open = [&](int pid, int parent, const std::string& name, int flags = 0) {
    add(pid, parent, name, name, flags);
    link(pid, "fd/0", "/dev/null");
    link(pid, "fd/7", "/dev/dxg");
  };
  open(10, 1, "gpuwattd");
  open(11, 10, "gpuwatt-amdsmi");
  open(12, 1, "gpuwatt-load");
  open(20, 1, "python3");
  open(21, 20, "pt_data_worker", kForked);
  open(22, 20, "python3");
  add(30, 1, "python3");
  open(31, 30, "python3", kForked);
  wsl::DxgHolders holders(options_);
  EXPECT_EQ(holders.pids(0s, 0), (std::vector{12, 20, 22, 31}));
  std::filesystem::remove(root_ / "proc/22/fd/7");
  EXPECT_EQ(holders.pids(10ms, 0), (std::vector{12, 20, 31}));
}

TEST_F(ProcessTree, UnderWslALargeProcIsSearchedSeldomUnlessMemoryIsTaken) {
  for (int number = 0; number < 999; ++number) link(9, fmt::format("fd/{}", number), "socket:[1]");
  wsl::DxgHolders holders(options_);
  EXPECT_TRUE(holders.pids(0s, kGibibyte).empty());
  link(20, "fd/7", "/dev/dxg");
  EXPECT_TRUE(holders.pids(1s, kGibibyte).empty());
  EXPECT_EQ(holders.pids(2s, 2 * kGibibyte).size(), 1U);
  link(30, "fd/7", "/dev/dxg");
  EXPECT_EQ(holders.pids(6s, 2 * kGibibyte).size(), 1U);
  EXPECT_EQ(holders.pids(8s, 2 * kGibibyte).size(), 2U);
}

}  // namespace
}  // namespace gpuwatt
