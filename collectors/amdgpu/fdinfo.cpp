#include "collectors/amdgpu/fdinfo.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "collectors/amdgpu/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt::amdgpu {
namespace {

/// Reads "4096", "12 KiB" or "3 MiB".
std::optional<std::int64_t> parse_fdinfo_bytes(std::string_view text) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 50;
  const std::int64_t unit = text.ends_with("KiB") ? kKibibyte : (text.ends_with("MiB") ? kMebibyte : 1);
  if (unit != 1) text.remove_suffix(3);
  const auto count = parse_integer(text);
  if (!count || *count < 0 || *count > kMaxBytes / unit) return std::nullopt;
  return *count * unit;
}

/// The link is far cheaper to read than the fdinfo, but takes more privilege.
bool may_be_drm(const std::string& proc_root, DrmDescriptor descriptor) {
  constexpr std::string_view kPrefix = "/dev/dri/";
  std::array<char, kPrefix.size()> start;
  const auto link = fmt::format("{}/{}/fd/{}", proc_root, descriptor.pid, descriptor.number);
  const ssize_t length = ::readlink(link.c_str(), start.data(), start.size());
  return length < 0 || std::string_view(start.data(), length) == kPrefix;
}

/// systemd opens a card on behalf of the desktop and keeps a copy of the descriptor.
bool holds_for_others(const std::string& proc_root, int pid) {
  const auto name = read_text(fmt::format("{}/{}/comm", proc_root, pid));
  return name == "systemd" || name == "systemd-logind";
}

}  // namespace

std::optional<DrmClient> parse_fdinfo(std::string_view text) {
  const auto value = [&](std::string_view key) { return find_value(text, key, ':'); };
  if (value("drm-driver") != "amdgpu" || value("drm-pdev").empty()) return std::nullopt;
  const auto resident_bytes = [&](const std::string& pool) {
    const auto bytes = parse_fdinfo_bytes(value("drm-resident-" + pool));
    return bytes ? *bytes : parse_fdinfo_bytes(value("drm-memory-" + pool)).value_or(0);
  };
  const auto engine_ns = [&](std::string_view key) {
    const auto time = value(key);
    return std::clamp<std::int64_t>(parse_integer(time.substr(0, time.find(' '))).value_or(0), 0, INT64_MAX / 2);
  };
  return DrmClient{std::string(value("drm-pdev")), std::string(value("drm-client-id")), resident_bytes("vram"),
                   resident_bytes("gtt"), engine_ns("drm-engine-gfx") + engine_ns("drm-engine-compute")};
}

std::optional<DrmClient> read_drm_client(const std::string& proc_root, DrmDescriptor descriptor) {
  return parse_fdinfo(read_text(fmt::format("{}/{}/fdinfo/{}", proc_root, descriptor.pid, descriptor.number)));
}

DrmSearch find_drm_descriptors(const std::string& proc_root) {
  DrmSearch search;
  std::set<std::string> clients;
  int processes = 0;
  int refusals = 0;
  for (const int pid : list_numbers(proc_root)) {
    errno = 0;
    const auto numbers = list_numbers(fmt::format("{}/{}/fdinfo", proc_root, pid));
    ++processes;
    if (numbers.empty() && (errno == EACCES || errno == EPERM)) ++refusals;
    search.steps += 1 + static_cast<int>(numbers.size());
    for (const int number : numbers) {
      const DrmDescriptor descriptor{pid, number};
      const auto client = may_be_drm(proc_root, descriptor) ? read_drm_client(proc_root, descriptor) : std::nullopt;
      if (!client) continue;
      if (holds_for_others(proc_root, pid)) break;
      const auto id = client->id.empty() ? fmt::format("pid {}", pid) : client->id;
      if (clients.insert(client->pci_address + " " + id).second) search.found.push_back(descriptor);
    }
  }
  // A few refuse anyone, such as one that is ending. Without the privilege, most do.
  search.refused = 10 * refusals > processes;
  return search;
}

}  // namespace gpuwatt::amdgpu
