#pragma once

// The one JSON codec of the daemon and the command.

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "common/clock.hpp"
#include "common/json_fields.hpp"
#include "protocol/caps.hpp"
#include "protocol/policies.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt {

/// Three decimals are finer than any sensor.
std::optional<double> rounded(std::optional<double> value, int decimals = 3);

namespace codec {

inline constexpr double kMaxExactInteger = 9e15;

// Each read() leaves its target alone, and returns false, if the JSON is of another type.
Json write(double value);
Json write(const std::string& text);
Json write(const OptionalText& text);
Json write(const Reason& reason);
Json write(WallTime time);
Json write(Duration span);
Json write(const ThrottleSet& throttles);
Json write(const CapSource& source);
Json write(const WattsSpec& watts);
Json write(const GpuSelection& gpus);
bool read(const Json& json, bool& value);
bool read(const Json& json, double& value);
bool read(const Json& json, std::string& text);
bool read(const Json& json, Reason& reason);
bool read(const Json& json, WallTime& time);
bool read(const Json& json, Duration& span);
bool read(const Json& json, ThrottleSet& throttles);
bool read(const Json& json, CapSource& source);
bool read(const Json& json, WattsSpec& watts);
bool read(const Json& json, GpuSelection& gpus);

template <typename T>
concept Optional = std::is_base_of_v<std::optional<typename T::value_type>, T>;
template <typename T>
concept List = std::is_same_v<std::vector<typename T::value_type>, T>;
template <typename T>
concept Map = std::is_same_v<std::map<std::string, typename T::mapped_type>, T>;

template <typename T>
Json write(const T& value);
template <typename T>
bool read(const Json& json, T& value);

struct Writer {
  static constexpr bool kReads = false;

  void operator()(const char* key, const auto& value) { object[key] = write(value); }
  template <typename T>
  void operator()(const char* key, const Omittable<T>& value) {
    if (value) object[key] = write(*value);
  }
  void operator()(const Sensor& sensor, const Sample& sample);
  void operator()(const ReasonKeys& keys, const Reason& reason);
  void operator()(const ReasonKeys& keys, const std::vector<Reason>& reasons);

  Json object = Json::object();
};

struct Reader {
  static constexpr bool kReads = true;

  void operator()(const char* key, auto& value) const {
    if (const auto found = object.find(key); found != object.end()) read(*found, value);
  }
  void operator()(const Sensor& sensor, Sample& sample) const;
  void operator()(const ReasonKeys& keys, Reason& reason) const;
  void operator()(const ReasonKeys& keys, std::vector<Reason>& reasons) const;

  const Json& object;
};

template <typename T>
Json write(const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, Json>) {
    return value;
  } else if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (Optional<T>) {
    return value ? write(*value) : Json();
  } else if constexpr (List<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(write(item));
    return list;
  } else {
    Writer writer;
    if constexpr (Map<T>) {
      for (const auto& [key, item] : value) writer(key.c_str(), item);
    } else {
      T::fields(value, writer);
    }
    return std::move(writer.object);
  }
}

template <typename T>
bool read_container(const Json& json, T& container) {
  if (List<T> ? !json.is_array() : !json.is_object()) return false;
  container.clear();
  for (auto item = json.begin(); item != json.end(); ++item) {
    if constexpr (List<T>) {
      read(*item, container.emplace_back());
    } else {
      read(*item, container[item.key()]);
    }
  }
  return true;
}

template <typename T>
bool read(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (std::is_base_of_v<std::string, T>) {
    return read(json, static_cast<std::string&>(value));
  } else if constexpr (std::is_integral_v<T>) {
    const double number = json.is_number() ? json.get<double>() : NAN;
    if (!(std::abs(number) < kMaxExactInteger) || !std::in_range<T>(json.get<std::int64_t>())) return false;
    value = json.get<T>();
  } else if constexpr (NamedEnum<T>) {
    const auto named = json.is_string() ? enum_named<T>(json.get_ref<const std::string&>()) : std::nullopt;
    if (!named) return false;
    value = *named;
  } else if constexpr (Optional<T>) {
    if (!read(json, value.emplace())) value.reset();
  } else if constexpr (List<T> || Map<T>) {
    return read_container(json, value);
  } else {
    if (!json.is_object()) return false;
    Reader reader{json};
    T::fields(value, reader);
  }
  return true;
}

}  // namespace codec

template <typename T>
Json encode(const T& value) {
  return codec::write(value);
}

/// What is missing, null or of another type stays as it is in `defaults`, so a peer of another version never crashes
/// its reader. Text is made printable. Requests from outside go through protocol/parse.hpp.
template <typename T>
T decode(const Json& json, T defaults = {}) {
  codec::read(json, defaults);
  return defaults;
}

}  // namespace gpuwatt
