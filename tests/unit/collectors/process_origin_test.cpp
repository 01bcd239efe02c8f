#include "collectors/process_origin.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

TEST(JobInCgroup, KnowsTheLayoutsOfEachManager) {
  const std::string id = "0123456789ab" + std::string(52, 'c');
  const std::string uid = "0c5e6f1a-92b4-4d1e-8a77-3f2b9c4d5e6f";
  const std::string user = "0::/user.slice/user-1000.slice/user@1000.service/";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0::/system.slice/slurmstepd.scope/job_42/step_batch/user/task_0\n", "slurm:42"},
      {"0::/system.slice/node1_slurmstepd.scope/job_42/step_0", "slurm:42"},
      {"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0", "slurm:s5K1KKYAYG5D00"},
      {"0::/system.slice/node1_slurmstepd.scope/system", ""},
      {"11:name=systemd:/system.slice/munge.service\n4:freezer:/slurm/uid_1000/job_42/step_0\n0::/\n", "slurm:42"},
      {"0::/kubepods/burstable/pod" + uid + "/" + id, "pod:" + uid},
      {"0::/../../pod" + uid + "/" + id, "pod:" + uid},
      {"0::/kubepods.slice/kubepods-pod0c5e6f1a_92b4_4d1e_8a77_3f2b9c4d5e6f.slice/crio-" + id + ".scope", "pod:" + uid},
      {"0::/system.slice/docker-" + id + ".scope", "container:0123456789ab"},
      {"3:cpu,cpuacct:/docker/" + id, "container:0123456789ab"},
      {user + "user.slice/libpod-" + id + ".scope/container", "container:0123456789ab"},
      {"0::/lxc.payload.lab/system.slice/train.service", "container:lab"},
      {"0::/lxc/101/ns/system.slice/ollama.service", "container:101"},
      {"4:memory:/lxc.payload/lab", "container:lab"},
      {"0::/system.slice/nerdctl-" + id + ".scope", "container:0123456789ab"},
      {"0::/system.slice/comfy.service/libpod-payload-" + id, "container:0123456789ab"},
      {"0::/machine.slice/machine-gpu\\x2dlab.scope/payload/system.slice/train.service", "container:gpu-lab"},
      {"0::/machine.slice/systemd-nspawn@lab.service/payload", "container:lab"},
      {user + "user.slice/apptainer-4711.scope", "container:4711"},
      {"0::/machine.slice/machine-qemu\\x2d1.scope/libvirt", "unit:machine-qemu\\x2d1.scope"},
      {"0::/system.slice/system-train.slice/train@2.service", "unit:train@2.service"},
      {user + "app.slice/run-r5f.scope", "unit:run-r5f.scope"},
      {user + "slurm/job_42", ""},
      {user + "pod" + uid, ""},
      {user + "app.slice/app-org.gnome.Terminal.slice/vte-spawn-1f.scope", ""},
      {"0::/user.slice/user-1000.slice/session-3.scope", ""},
      {"0::/system.slice/ssh.service", ""},
      {"0::/", ""},
      {"", ""}};
  for (const auto& [text, job] : cases) EXPECT_EQ(job_in_cgroup(text), job) << text;
}

}  // namespace
}  // namespace gpuwatt
