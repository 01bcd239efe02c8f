#pragma once

// Of cards and their drivers.

#include "common/reason.hpp"

namespace gpuwatt::why {

// Why a card cannot be read.
GPUWATT_WORDING(card_unbound, "the card has been removed, or unbound from the amdgpu driver");
GPUWATT_WORDING(card_unlisted, "the driver no longer lists it");
GPUWATT_WORDING(card_resetting, "the card is resetting, or the system is suspending");
GPUWATT_WORDING(firmware_silent, "the card's firmware does not answer");
GPUWATT_WORDING(card_asleep, "the card is asleep");
GPUWATT_WORDING(card_not_woken, "the card is asleep and could not be woken: {cause}");
GPUWATT_WORDING(library_failed, "{library:public}: {cause}");
GPUWATT_WORDING(libraries_failed, "none of its libraries answers: {failures}");
GPUWATT_WORDING(nvml_failed, "cannot {action:public}: {cause}");
GPUWATT_WORDING(nvml_needs_root, "{failure}; the driver wants root, with CAP_SYS_ADMIN");

// What a card does not give.
GPUWATT_WORDING(watts_need_package,
                "Under WSL, watts and energy need the package {package:public}, from "
                "github.com/ROCm/librocdxg/releases.");
GPUWATT_WORDING(watts_need_driver,
                "The package {package:public} reads no watts from this driver. Update it, and Adrenalin in Windows.");
GPUWATT_WORDING(windows_programs_unseen,
                "Windows' programs are not seen, nor those of other WSL distributions, though they may use the card.");
GPUWATT_WORDING(hip_lists_no_programs, "The HIP runtime does not say who uses a card: use the amdgpu collector.");
GPUWATT_WORDING(processes_unreadable,
                "Memory is held by programs that gpuwatt may not look at. It needs CAP_SYS_PTRACE, and in a container "
                "the AppArmor profile `unconfined`.");

// Why a card has no cap that can be set.
GPUWATT_WORDING(no_power_management, "the driver shows no power management for this card (it has no hwmon folder)");
GPUWATT_WORDING(no_integrated_cap, "this integrated GPU has no power cap of its own; it shares the processor's limit");
GPUWATT_WORDING(no_driver_cap, "the driver offers no power cap for this card");
GPUWATT_WORDING(no_firmware_cap, "this card's firmware reports no power limit");
GPUWATT_WORDING(no_cap_range,
                "this card has no usable range: the driver gives a minimum of {min_watts} W and a maximum of "
                "{max_watts} W");
GPUWATT_WORDING(cap_on_first_die, "this is the second die of an MI250; the first die's cap and power cover both");
GPUWATT_WORDING(cap_locked_by_driver, "the driver makes this card's cap read-only, as in a virtual machine");
GPUWATT_WORDING(cap_mounted_read_only, "{file:public} is mounted read-only, as in a container; mount it read-write");
GPUWATT_WORDING(cap_needs_root, "this user may not write {file:public}; run gpuwattd as root or as the system service");
GPUWATT_WORDING(cap_set_in_windows, "Under WSL the power limit is set on the Windows side, {how:public}.");
GPUWATT_WORDING(cap_needs_amdgpu, "The HIP runtime cannot set a power limit: use the amdgpu collector.");
GPUWATT_WORDING(nvidia_caps_off, "Caps on NVIDIA cards are off. To allow them, {step}.");
GPUWATT_WORDING(add_setting,
                "put the line {line:public} at the top of {file}, and run `sudo systemctl restart gpuwatt`",
                "put the line {line} at the top of the configuration file, and restart the daemon");
GPUWATT_WORDING(change_setting, "change the line in {file} to {line:public}, and run `sudo systemctl restart gpuwatt`",
                "change the line in the configuration file to {line}, and restart the daemon");

// Why a write failed.
GPUWATT_WORDING(writes_turned_off, "gpuwattd runs with --read-only, so it changes nothing on a card");
GPUWATT_WORDING(outside_driver_range, "{watts} W is outside this card's range, which is {range:public}");
GPUWATT_WORDING(driver_range_unknown, "the driver does not give the range of the power limit");
GPUWATT_WORDING(driver_refused_cap, "the driver refused {watts} W ({cause:public}); the kernel log may say why");
GPUWATT_WORDING(driver_refused_unknown_range,
                "the driver refused {watts} W ({cause:public}); it is likely outside the card's range, which the "
                "driver does not report");
GPUWATT_WORDING(driver_refused_clock,
                "the driver refused '{command:public}' in {file:public} ({cause:public}); the kernel log may say why");
GPUWATT_WORDING(driver_file_unwritable, "cannot write {file:public}: {cause:public}");

// Clock limits.
GPUWATT_WORDING(no_clock_lever, "its clock may not be limited");
GPUWATT_WORDING(clock_file_unusable, "its {file:public} cannot be used: {cause:public}");
GPUWATT_WORDING(clock_files_changed, "the card's clock settings have changed since they were last read");
GPUWATT_WORDING(outside_clock_range, "that is not among the clocks that gpuwatt may set on this card");
GPUWATT_WORDING(clock_advice, "Experimental: {reach}.");
GPUWATT_WORDING(clock_advice_to_allow, "Experimental: {reach}. To allow it for {gpu:card}, {step}.");
GPUWATT_WORDING(reach_fixed_ceiling, "`gpuwatt clock` can put a fixed ceiling on its core clock");
GPUWATT_WORDING(reach_any_wattage,
                "a limit on its core clock can hold a lower wattage, down to what it draws at 1200 MHz (one owner's "
                "RX 7900 XTX drew 164 to 211 W at 1800 MHz)");
GPUWATT_WORDING(reach_game_clock,
                "limiting it to its game clock takes one fixed step down{example:public}; Linux 6.12 and older keep "
                "that limit until the next boot");
GPUWATT_WORDING(reach_with_overdrive,
                "with amdgpu.ppfeaturemask=0xfff7ffff on the kernel's command line, a limit on its core clock can hold "
                "the wattage that you ask for. That overdrive bit taints the kernel, and gpuwatt never sets it");
GPUWATT_WORDING(reach_either, "{first}. Also, {second}");

}  // namespace gpuwatt::why
