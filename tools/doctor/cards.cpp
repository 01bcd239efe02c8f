#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "collectors/amdgpu/collector.hpp"
#include "collectors/amdgpu/discovery.hpp"
#include "collectors/nvml/collector.hpp"
#include "collectors/wsl/collector.hpp"
#include "common/files.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/timeout.hpp"

namespace gpuwatt::doctor {
namespace {

std::string cap_fix(const Reason& refusal) {
  if (refusal.is(why::cap_needs_root))
    return "Nothing is wrong if the daemon runs as root: `sudo systemctl enable --now gpuwatt`.";
  if (refusal.is(why::cap_mounted_read_only))
    return "Run the daemon on the host, or start the container with `-v /sys:/sys`.";
  if (refusal.is(why::no_power_management))
    return "Remove any amdgpu.dpm=0 from the kernel's command line. A virtual function has no power management.";
  if (refusal.is(why::cap_locked_by_driver)) return "Set the cap on the host.";
  if (refusal.is(why::cap_set_in_windows)) return "Set it there. gpuwatt still records what the card does.";
  if (refusal.is(why::nvidia_caps_off)) return "Do that, and give the service CAP_SYS_ADMIN.";
  if (refusal.is(why::no_integrated_cap))
    return "Limit the processor's power instead, in the firmware setup or with a power profile.";
  return "The driver and the card's firmware decide this. A newer kernel may offer a range.";
}

std::optional<Reading> read_with_timeout(const DetectedGpu& found) {
  return ask_card([open = found.open] { return read_with_cap(*open()); });
}

std::string card_summary(const Gpu& gpu, const Reading& reading) {
  std::vector<std::string> facts{gpu.name};
  if (!gpu.architecture.empty()) facts.push_back(gpu.architecture);
  if (gpu.integrated) facts.emplace_back("integrated");
  if (const auto vram = reading.sample.memory_total_bytes()) facts.push_back(format_bytes(static_cast<double>(*vram)));
  if (reading.state == GpuState::asleep) facts.emplace_back("asleep");
  if (const auto& cap = reading.cap; cap && cap->watts) {
    const bool has_range = cap->min_watts && cap->max_watts;
    facts.push_back(fmt::format("cap {} W", *cap->watts) +
                    (has_range ? fmt::format(" ({} to {})", *cap->min_watts, *cap->max_watts) : ""));
  }
  return fmt::format("{}: {}", gpu.id, join(facts, ", "));
}

/// Returns whether the clock is known to be limited. Only the daemon knows an overdrive table's stock ceiling.
bool report_limited_clock(Diagnosis& diagnosis, const Gpu& gpu, const Reading& reading) {
  constexpr const char* kCode = "clock_limited";
  constexpr const char* kFix =
      "If gpuwatt left that, start the daemon with this card in clock_limits and without --read-only. A reboot also "
      "lifts it.";
  const ClockStatus& known = diagnosis.daemon_clocks[gpu.id];
  const ClockReading read = reading.clock && *reading.clock ? **reading.clock : ClockReading();
  if (!known.warning.empty()) {
    diagnosis.add(Level::warning, kCode, fmt::format("{}: {}", gpu.id, known.warning),
                  known.min_mhz ? "`gpuwatt clock` shows the limit." : kFix);
  } else if (known.mhz) {
    diagnosis.ok(kCode, fmt::format("{}: gpuwatt limits its core clock to {} MHz", gpu.id, *known.mhz));
  } else if (read.lever != ClockLever::overdrive && read.limit_mhz != kNoClockLimit) {
    diagnosis.add(Level::warning, kCode,
                  fmt::format("{}: its performance level is manual, which may hold its core clock to {} MHz", gpu.id,
                              read.limit_mhz),
                  kFix);
  } else {
    return false;
  }
  return true;
}

void report_clock_advice(Diagnosis& diagnosis, const Gpu& gpu, const Reading& reading) {
  const bool has_no_floor = reading.cap && reading.cap->min_watts == 0;
  if (gpu.clock.advice.empty() || has_no_floor) return;
  std::string fix = fmt::format(R"(To try it, read docs/clock-limits.md and set clock_limits = ["{}"].)", gpu.id);
  if (const ClockStatus& known = diagnosis.daemon_clocks[gpu.id]; known.settable || known.min_mhz)
    fix = "It is in clock_limits. `gpuwatt doctor --verify` tries it.";
  if (const auto& clock = reading.clock; clock && (!*clock || !(*clock)->tuning.empty()))
    fix = "As it is, gpuwatt would refuse: " + (*clock ? (*clock)->tuning : clock->error().message()) + ".";
  const bool has_ceiling = reading.clock && *reading.clock && (*reading.clock)->limit_mhz != kNoClockLimit;
  const auto ceiling = has_ceiling ? fmt::format(" than at its ceiling of {} MHz", (*reading.clock)->limit_mhz) : "";
  diagnosis.add(Level::note, "clock_limit", fmt::format("{} could draw less{}. {}", gpu.id, ceiling, gpu.clock.advice),
                fix);
}

void report_card(Diagnosis& diagnosis, const Gpu& gpu, const std::optional<Reading>& reading) {
  if (!reading || reading->state == GpuState::unresponsive || reading->state == GpuState::gone) {
    diagnosis.add(
        Level::problem, "card_unresponsive",
        fmt::format("{}: {} does not answer{}", gpu.id, gpu.name, reading ? ": " + reading->trouble.sentence() : ""),
        diagnosis.wsl ? "Run `wsl --shutdown` in Windows."
                      : "`sudo dmesg` says what happened to it. A reboot brings it back.");
    return;
  }
  diagnosis.ok("card", card_summary(gpu, *reading));
  if (!report_limited_clock(diagnosis, gpu, *reading)) report_clock_advice(diagnosis, gpu, *reading);
  if (gpu.cap_refusal.empty() || diagnosis.cappable_by_daemon.contains(gpu.id)) return;
  diagnosis.add(Level::note, "not_cappable", fmt::format("{} cannot be capped from here: {}", gpu.id, gpu.cap_refusal),
                cap_fix(gpu.cap_refusal));
}

void check_collector(Diagnosis& diagnosis, Collector& collector) {
  std::map<std::string, std::optional<Reading>> readings;
  for (const auto& found : collector.scan(Instant::now()).gpus) readings[found.gpu->id] = read_with_timeout(found);
  // Some reasons to refuse a cap are known only once the card has been read.
  const auto scan = collector.scan(Instant::now());
  for (const auto& found : scan.gpus) {
    if (!readings.contains(found.gpu->id)) continue;
    diagnosis.gpus.push_back(*found.gpu);
    diagnosis.has_amd_hardware |= found.gpu->vendor == Vendor::amd;
    report_card(diagnosis, *found.gpu, readings[found.gpu->id]);
  }
  if (collector.name() == "nvml" && !scan.note.empty()) {
    diagnosis.add(Level::warning, "nvml", "NVIDIA: " + scan.note,
                  "After a driver update, reboot. Otherwise install NVIDIA's driver with its utilities, or start a "
                  "container with `--gpus all`.");
  }
}

/// NVML is loaded into this process, so it is first tried in a copy. Returns how that failed; empty if it did not.
/// There must be no other thread yet.
std::string try_nvml(const CollectorOptions& options) {
  constexpr unsigned kTimeoutSeconds = 60;
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    ::alarm(kTimeoutSeconds);
    const auto collector = make_nvml_collector(options, false);
    for (const auto& found : collector->scan(Instant::now()).gpus) read_with_timeout(found);
    ::_exit(0);
  }
  int status = 0;
  if (pid < 0 || ::waitpid(pid, &status, 0) != pid || status == 0) return {};
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGALRM ? "hung" : fmt::format("crashed ({})", ::strsignal(WTERMSIG(status)));
}

/// The file or command line that keeps amdgpu from loading; empty if none does.
std::string what_blocks_amdgpu(const Diagnosis& diagnosis) {
  const auto command_line = content_of(diagnosis.options.proc_root + "/cmdline");
  for (const auto word : split(command_line, ' ')) {
    if (word == "nomodeset" || word == "amdgpu.modeset=0" ||
        (mentions(word, "blacklist=") && mentions(word, "amdgpu"))) {
      return fmt::format("`{}` from the kernel's command line", word);
    }
  }
  const auto folder = diagnosis.root + "/etc/modprobe.d/";
  for (const auto& name : list_folder(folder)) {
    const auto content = name.ends_with(".conf") ? content_of(folder + name) : "";
    for (const auto line : split(content, '\n')) {
      if (trim(line) == "blacklist amdgpu") return fmt::format("`blacklist amdgpu` from {}{}", folder, name);
    }
  }
  return {};
}

std::string how_to_get_driver(const Diagnosis& diagnosis, const amdgpu::PciDevice& device) {
  if (device.driver == "vfio-pci")
    return "It is set aside for a virtual machine. Run gpuwatt there, or undo the binding.";
  if (device.model.starts_with("10de:")) return "Install NVIDIA's own driver with its utilities, then reboot.";
  if (device.driver == "radeon") {
    return "For a card of 2012 to 2014, boot with `radeon.si_support=0 radeon.cik_support=0 amdgpu.si_support=1 "
           "amdgpu.cik_support=1`. Older cards cannot use amdgpu.";
  }
  if (const auto blocker = what_blocks_amdgpu(diagnosis); !blocker.empty()) {
    return fmt::format("Remove {}, then reboot.", blocker);
  }
  if (!path_exists(diagnosis.options.sysfs_root + "/module/amdgpu")) {
    return "Run `sudo modprobe amdgpu`. If there is no such module, install linux-modules-extra for this kernel; if "
           "its "
           "key is rejected, Secure Boot wants the DKMS module signed.";
  }
  return "amdgpu is loaded but did not take the card: the kernel or linux-firmware is older than it. "
         "`sudo dmesg | grep amdgpu` says which.";
}

void check_missing_cards(Diagnosis& diagnosis) {
  const auto folder = diagnosis.options.sysfs_root + "/bus/pci/devices/";
  for (const auto& address : list_folder(folder)) {
    const auto kind = content_of(folder + address + "/class");
    if (!kind.starts_with("0x03") && !kind.starts_with("0x12")) continue;  // Displays and accelerators.
    const auto device = amdgpu::parse_uevent(content_of(folder + address + "/uevent"));
    if (!device || std::ranges::count(diagnosis.gpus, device->address, &Gpu::pci_address) > 0) continue;
    const bool amd = device->model.starts_with("1002:");
    // A container is often given only some of the host's NVIDIA cards.
    if (!amd && (!device->model.starts_with("10de:") || (device->driver == "nvidia" && diagnosis.container))) continue;
    diagnosis.has_amd_hardware |= amd;
    diagnosis.add(device->driver == "vfio-pci" ? Level::note
                  : amd                        ? Level::problem
                                               : Level::warning,
                  "card_missing",
                  fmt::format("{}: an {} GPU ({}) is not in use: {}", address, amd ? "AMD" : "NVIDIA", device->model,
                              device->driver.empty() ? "it has no driver" : "its driver is " + device->driver),
                  how_to_get_driver(diagnosis, *device));
  }
}

void check_ryzen_kernel(Diagnosis& diagnosis) {
  // By device id too, since a kernel that is too old gives no gfx target: Strix Point, Strix Halo and Krackan.
  const auto ryzen_ai = std::ranges::find_if(diagnosis.gpus, [](const Gpu& gpu) {
    return gpu.architecture.starts_with("gfx115") || gpu.model == "1002:150e" || gpu.model == "1002:1586" ||
           gpu.model == "1002:1114" || gpu.model == "1002:1902";
  });
  const auto parts =
      split(std::string_view(diagnosis.kernel).substr(0, diagnosis.kernel.find_first_not_of("0123456789.")), '.');
  if (ryzen_ai == diagnosis.gpus.end() || parts.size() < 2) return;
  if (std::pair{parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)} >= std::pair{6L, 14L}) {
    return diagnosis.ok("ryzen_kernel", "The kernel is new enough for ROCm on Ryzen (6.14)");
  }
  diagnosis.add(
      Level::problem, "ryzen_kernel",
      fmt::format("ROCm on this Ryzen's GPU needs the 6.14 OEM kernel or later, and this is {}", diagnosis.kernel),
      "On Ubuntu 24.04, run `sudo apt install linux-oem-24.04c` and reboot. Elsewhere, install 6.14 or later.");
}

void check_default_card(Diagnosis& diagnosis) {
  const auto is_first = [](const Gpu& gpu) {
    return gpu.vendor == Vendor::amd && gpu.integrated && gpu.runtime_index == 0;
  };
  const auto discrete = std::ranges::find_if(
      diagnosis.gpus, [](const Gpu& gpu) { return gpu.vendor == Vendor::amd && !gpu.integrated && gpu.runtime_index; });
  if (discrete == diagnosis.gpus.end() || std::ranges::none_of(diagnosis.gpus, is_first)) return;
  diagnosis.add(Level::warning, "integrated_first", "ROCm numbers the integrated GPU 0, so programs take it by default",
                fmt::format("Set HIP_VISIBLE_DEVICES={} to use the {}.", *discrete->runtime_index, discrete->name));
}

}  // namespace

void check_cards(Diagnosis& diagnosis) {
  diagnosis.section = "Cards";
  const auto nvml_failure = try_nvml(diagnosis.options);
  check_collector(diagnosis, *(diagnosis.wsl ? make_wsl_collector(diagnosis.options, true, true)
                                             : make_amdgpu_collector(diagnosis.options)));
  if (nvml_failure.empty()) {
    check_collector(diagnosis, *make_nvml_collector(diagnosis.options, false));
  } else {
    diagnosis.add(Level::problem, "nvml", "NVIDIA: libnvidia-ml " + nvml_failure,
                  "Reinstall NVIDIA's driver, and reboot. Until then, leave nvml out of the daemon's `collectors`.");
  }
  const auto reported = diagnosis.findings.size();
  if (!diagnosis.wsl) check_missing_cards(diagnosis);
  if (diagnosis.gpus.empty() && diagnosis.findings.size() == reported) {
    diagnosis.add(Level::problem, "no_card", "No AMD or NVIDIA GPU was found",
                  diagnosis.wsl
                      ? "See Access and Runtimes below."
                      : "If one is fitted, `lspci` should list it: check its slot, its power cables and, in a "
                        "virtual machine, the passthrough. To try gpuwatt without one, run `gpuwattd --demo`.");
  }
  if (!diagnosis.wsl) check_ryzen_kernel(diagnosis);
  check_default_card(diagnosis);
}

}  // namespace gpuwatt::doctor
