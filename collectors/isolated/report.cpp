#include "collectors/isolated/report.hpp"

#include <fmt/format.h>

#include "common/text.hpp"

namespace gpuwatt::isolated {

std::optional<double> unless_zero(double count, double counts_per_unit) {
  return count >= 1 ? std::optional(count / counts_per_unit) : std::nullopt;
}

void set_vram(Sample& sample, double used_bytes, double total_bytes) {
  if (sensor_named("vram_total_bytes").set(sample, total_bytes) && used_bytes <= total_bytes) {
    sensor_named("vram_used_bytes").set(sample, used_bytes);
  }
}

std::string pci_address_or_none(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  if (bus > 0xff || device > 0x1f || function > 7 || (domain | bus | device | function) == 0) return {};
  if (bus == 0xff && device == 0x1f) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function);
}

std::string luid_or_none(std::uint32_t low, std::uint32_t high) {
  return (low | high) == 0 ? "" : fmt::format("{:08x}{:08x}", high, low);
}

std::string ascii_of(std::u16string_view text) {
  std::string ascii;
  for (const char16_t unit : text.substr(0, text.find(u'\0'))) {
    if (unit >= u' ' && unit <= u'~') ascii += static_cast<char>(unit);
  }
  return std::string(trim(ascii));
}

}  // namespace gpuwatt::isolated
