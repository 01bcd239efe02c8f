#include "tools/doctor/capture.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "collectors/amdgpu/runtime_pm.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/version.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/timeout.hpp"

namespace gpuwatt::doctor {
namespace {

namespace fs = std::filesystem;

/// Contents by path. Only files that are named below are taken, so one that a later driver adds cannot leak.
using Files = std::map<std::string, std::string>;

/// The driver answers these from memory.
constexpr std::string_view kCachedFiles[] = {"uevent",
                                             "revision",
                                             "product_name",
                                             "mem_info_vram_used",
                                             "mem_info_vram_total",
                                             "mem_info_gtt_used",
                                             "mem_info_gtt_total",
                                             "power/runtime_status",
                                             "power/control",
                                             "power/autosuspend_delay_ms"};
/// Reading one of these may wake the card.
constexpr std::string_view kFirmwareFiles[] = {
    "gpu_busy_percent",   "mem_busy_percent",   "gpu_metrics",
    "current_link_speed", "current_link_width", "power_dpm_force_performance_level",
    "pp_dpm_sclk",        "pp_od_clk_voltage",  "gpu_od/fan_ctrl/fan_curve"};
constexpr std::string_view kHwmonPrefixes[] = {"power1_", "temp", "freq", "fan1_input", "pwm1", "in0_", "in1_"};
constexpr std::string_view kKfdProperties[] = {"simd_count", "simd_per_cu", "gfx_target_version", "domain",
                                               "location_id"};

/// A file that is not read, or that fails, is kept empty, since its presence tells the collector something.
struct CardFiles {
  Files files;  ///< Under the device's folder.
  std::vector<std::string> notes;
};

CardFiles read_card_files(const amdgpu::CardPaths& card, bool ask_firmware) {
  CardFiles read;
  const amdgpu::RuntimePm runtime_pm(card);
  const auto take = [&](const std::string& name, bool cached) {
    const std::string path = card.device_folder + "/" + name;
    if (!path_exists(path)) return;
    std::string& content = read.files[name];
    if (amdgpu::ReadOutcome outcome; !cached && ask_firmware && runtime_pm.asleep(outcome)) {
      read.notes.emplace_back("it is asleep, so its sensors were not read; capture it under load");
      ask_firmware = false;
    }
    if (!cached && !ask_firmware) return;
    if (const auto text = read_file(path)) {
      content = *text;
    } else {
      read.notes.push_back(name + text.error().message().substr(text.error().message().rfind(':')));
    }
  };
  for (const auto name : kCachedFiles) take(std::string(name), true);
  for (const auto name : kFirmwareFiles) take(std::string(name), false);
  const fs::path hwmon = amdgpu::find_hwmon_folder(card.device_folder);
  for (const auto& name : list_folder(hwmon)) {
    if (std::ranges::none_of(kHwmonPrefixes, [&](auto prefix) { return name.starts_with(prefix); })) continue;
    take("hwmon" / hwmon.filename() / name, name.ends_with("_label") || name.ends_with("_crit"));
  }
  return read;
}

void add_card(const amdgpu::CardPaths& card, const std::string& folder, Files& files, Capture& capture) {
  auto read = ask_card([card] { return read_card_files(card, true); });
  if (!read) {
    read = read_card_files(card, false);
    read->notes.emplace_back("its firmware does not answer, so its sensors were not read");
  }
  for (const auto& [name, content] : read->files) files[fmt::format("{}/device/{}", folder, name)] = content;
  for (const auto& note : read->notes) capture.notes.push_back(fmt::format("{}: {}", card.pci.address, note));
  for (const auto& name : list_folder(card.drm_folder)) {
    if (!name.starts_with("card")) continue;
    files[fmt::format("{}/{}/status", folder, name)] = content_of(fmt::format("{}/{}/status", card.drm_folder, name));
  }
  files[fmt::format("bus/pci/devices/{}/drm", card.pci.address)];
  ++capture.cards;
}

void add_kfd_nodes(const std::string& sysfs_root, Files& files) {
  const std::string nodes = "class/kfd/kfd/topology/nodes";
  for (const int number : list_numbers(fmt::format("{}/{}", sysfs_root, nodes))) {
    const auto path = fmt::format("{}/{}/properties", nodes, number);
    const auto properties = content_of(fmt::format("{}/{}", sysfs_root, path));
    for (const auto key : kKfdProperties) {
      files[path] += fmt::format("{} {}\n", key, find_value(properties, key, ' '));
    }
  }
}

Status write_plain_file(const std::string& path, std::string_view content) {
  const auto file = Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (!file || !write_all(file.get(), content)) return file_error("write", path);
  return {};
}

/// The bytes of the archive, which is put together in the empty folder `scratch`.
Result<std::string> pack(const Files& files, const fs::path& scratch) {
  const fs::path tree = scratch / "tree";
  const fs::path archive = scratch / "archive";
  for (const auto& [path, content] : files) {
    std::error_code ignored;  // The write reports it.
    fs::create_directories((tree / path).parent_path(), ignored);
    if (const auto written = write_plain_file(tree / path, content); !written) return written.error();
  }
  const std::array<const char*, 10> words{"tar", "--owner=0",  "--group=0", "--numeric-owner", "-czf", archive.c_str(),
                                          "-C",  tree.c_str(), "."};
  pid_t pid = 0;
  if (const int error_number =
          ::posix_spawnp(&pid, "tar", nullptr, nullptr, const_cast<char**>(words.data()), environ)) {
    return Error{Fault::system, "cannot run tar: " + errno_text(error_number)};
  }
  if (int status = 0; ::waitpid(pid, &status, 0) != pid || status != 0) return Error{Fault::system, "tar failed"};
  return read_file(archive);
}

}  // namespace

Result<Capture> write_capture(const std::string& sysfs_root, const std::string& archive) {
  Capture capture;
  Files files;
  for (const auto& name : list_folder(sysfs_root + "/class/drm")) {
    const auto folder = "class/drm/" + name;
    const auto card =
        amdgpu::is_card_name(name) ? amdgpu::locate_card(fmt::format("{}/{}", sysfs_root, folder)) : std::nullopt;
    if (card && card->pci.driver == "amdgpu") add_card(*card, folder, files, capture);
  }
  if (capture.cards == 0) {
    return Error{
        Fault::not_supported,
        fmt::format(
            "no card in {} has the amdgpu driver, so there is nothing to capture; send the output of `gpuwatt doctor`",
            sysfs_root)};
  }
  add_kfd_nodes(sysfs_root, files);
  // Without a version of its own the driver's is the kernel's, which a replay could not know.
  const auto kernel = content_of("/proc/sys/kernel/osrelease");
  const auto driver = content_of(sysfs_root + "/module/amdgpu/version");
  files["module/amdgpu/version"] = (driver.empty() ? kernel : driver) + "\n";
  files["capture.txt"] = fmt::format("gpuwatt {}, Linux {}\n{}\n", kVersion, kernel, join(capture.notes, "\n"));

  std::string scratch = fs::temp_directory_path() / "gpuwatt-capture-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr) return file_error("create", scratch);
  const auto bytes = pack(files, scratch);
  fs::remove_all(scratch);
  if (!bytes) return bytes.error();
  if (const auto written = write_plain_file(archive, *bytes); !written) return written.error();
  return capture;
}

}  // namespace gpuwatt::doctor
