#pragma once

// What a reader under the role `read` is shown. Text is private unless this file says otherwise, so a new field cannot
// leak a name. Numbers, flags, times and enums are public.

#include <string>
#include <string_view>

#include "protocol/codec.hpp"
#include "protocol/errors.hpp"
#include "protocol/events.hpp"
#include "protocol/history.hpp"
#include "protocol/jobs.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::privacy {

/// The keys of T whose text is public, once reword() has been over it.
template <typename T>
inline constexpr std::string_view kPublicText;
// clang-format off
template <> inline constexpr std::string_view kPublicText<GpuStatus> =
    "id name model pci_address uuid architecture driver_version sources";
template <> inline constexpr std::string_view kPublicText<CapResult> = "gpu";
template <> inline constexpr std::string_view kPublicText<CollectorStatus> = "name";
template <> inline constexpr std::string_view kPublicText<DaemonInfo> = "version hostname time_zone currency restart_needed";
template <> inline constexpr std::string_view kPublicText<HealthReport> = "status";
template <> inline constexpr std::string_view kPublicText<ErrorReply> = "type title code detail hint";
template <> inline constexpr std::string_view kPublicText<Event> = "gpu gpus actor";
template <> inline constexpr std::string_view kPublicText<Job> = "unit gpus";
template <> inline constexpr std::string_view kPublicText<PolicyReply> = "name";
template <> inline constexpr std::string_view kPublicText<When> = "months days from to zone";
template <> inline constexpr std::string_view kPublicText<GpuLimit> = "gpu";
template <> inline constexpr std::string_view kPublicText<EnergyReport> = "time_zone currency";
template <> inline constexpr std::string_view kPublicText<GpuEnergy> = "gpu name model";
template <> inline constexpr std::string_view kPublicText<PeriodEnergy> = "label";
template <> inline constexpr std::string_view kPublicText<EnergyGroup> = "name";
template <> inline constexpr std::string_view kPublicText<PriceList> = "currency time_zone";
template <> inline constexpr std::string_view kPublicText<TuningStatus> = "gpu";
template <> inline constexpr std::string_view kPublicText<Curve> = "model gpu gpu_name";
template <> inline constexpr std::string_view kPublicText<MemoryCheck> = "model";
// clang-format on

/// Types without fields() that are public as a whole.
template <typename T, typename... Types>
concept OneOf = (std::is_same_v<T, Types> || ...);
template <typename T>
concept PublicValue = std::is_arithmetic_v<T> || std::is_enum_v<T> ||
    OneOf<T, WallTime, Duration, ThrottleSet, WattsSpec, CapSource, GpuSelection>;

// For text that is public in part.
void reword(Event& event);
void reword(ErrorReply& error);
inline void reword(EnergyGroup& group) {
  if (group.kind == GroupKind::named) group.name.clear();
}

/// Whether an actor names no person, token or address.
bool is_public_actor(std::string_view actor);

/// A sweep is stored as it was given, so it has no type to go by. Its figures stay, with the text that they need.
void withhold_from_sweep(Json& sweep);

bool lists_key(std::string_view keys, std::string_view key);

template <typename T>
void withhold(T& value);

struct FieldFilter {
  static constexpr bool kReads = false;

  void operator()(const char* key, auto& value) const {
    if (!lists_key(public_keys, key)) withhold(value);
  }
  void operator()(const Sensor& /*sensor*/, Sample& /*sample*/) const {}
  void operator()(const ReasonKeys& keys, Reason& reason) const {
    if (reason.wording() != nullptr || !lists_key(public_keys, keys.sentence)) reason.withhold();
  }
  void operator()(const ReasonKeys& keys, std::vector<Reason>& reasons) const {
    for (Reason& reason : reasons) (*this)(keys, reason);
  }

  std::string_view public_keys;
};

/// Takes all that is private out of a value of protocol/.
template <typename T>
void withhold(T& value) {
  if constexpr (std::is_same_v<T, Omittable<std::string>>) {
    if (value) value = "(private)";  // That the key is there says something, as of a policy's condition.
  } else if constexpr (std::is_same_v<T, Json>) {
    value = Json::object();
  } else if constexpr (std::is_same_v<T, Reason>) {
    value.withhold();
  } else if constexpr (std::is_base_of_v<std::string, T> || codec::Map<T>) {
    value.clear();
  } else if constexpr (codec::Optional<T>) {
    if (value) withhold(*value);
  } else if constexpr (codec::List<T>) {
    for (auto& item : value) withhold(item);
  } else if constexpr (!PublicValue<T>) {
    if constexpr (requires { reword(value); }) reword(value);
    FieldFilter filter{kPublicText<T>};
    T::fields(value, filter);
  }
}

}  // namespace gpuwatt::privacy
