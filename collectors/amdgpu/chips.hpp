#pragma once

// What a PCI device id tells about a chip.

#include <cstdint>

namespace gpuwatt::amdgpu {

struct Chip {
  std::int64_t device_id = 0;

  /// Part of a processor, whose power is counted with its own.
  bool is_apu() const { return within(0x1000, 0x1FFF) || within(0x9800, 0x98FF) || device_id == 0x74A0; }

  bool is_mi200() const { return within(0x7408, 0x7410); }

  /// MI200, MI300 and MI350. On other chips the counter is absent, freezes, or wraps in an unknown unit.
  bool has_sound_energy_counter() const { return is_mi200() || within(0x74A0, 0x74BF) || within(0x75A0, 0x75BF); }

  /// Discrete cards up to Vega, whose power back end (powerplay) forgets the cap in sleep.
  bool has_powerplay() const { return within(0x6600, 0x730F); }

  /// Navi, Instinct from MI100 on, and Van Gogh, whose back end (swSMU) restores the cap on waking.
  bool has_swsmu() const { return within(0x7310, 0x75FF) || device_id == 0x163F || device_id == 0x1435; }

  // Each is the whole list of what is known, since a clock is never limited on a guess.
  bool is_rdna2() const { return within(0x73A0, 0x73EF) || device_id == 0x73FF || within(0x7420, 0x743F); }
  bool is_rdna3() const { return within(0x7440, 0x749F); }
  bool is_rdna4() const { return within(0x7550, 0x7551) || device_id == 0x7590; }
  bool is_phoenix_or_strix() const {
    const bool phoenix = device_id == 0x15BF || device_id == 0x15C8 || within(0x1900, 0x1901);
    return phoenix || device_id == 0x150E || device_id == 0x1586 || device_id == 0x1114;
  }

  /// Cards before Vega. Later ones have a PCIe switch inside, and the PCI core reports the link to that, not the
  /// slot's.
  bool sits_directly_in_slot() const {
    const bool vega = within(0x66A0, 0x66AF) || within(0x6860, 0x687F) || within(0x69A0, 0x69AF);
    return has_powerplay() && !vega;
  }

  bool operator==(const Chip&) const = default;
  bool within(std::int64_t first, std::int64_t last) const { return device_id >= first && device_id <= last; }
};

}  // namespace gpuwatt::amdgpu
