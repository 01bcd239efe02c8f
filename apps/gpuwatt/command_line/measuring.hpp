#pragma once

// The options that load, run and sweep share.

#include "apps/gpuwatt/command_line/command.hpp"
#include "tools/measure/context.hpp"
#include "tools/measure/job/process.hpp"
#include "tools/measure/load/workloads.hpp"

namespace gpuwatt::cli {

Option sysfs_root_option();

/// The generator's options, followed by `others`.
std::vector<Option> with_generator_options(std::vector<Option> others);

/// Reads options one after another, and keeps the first error. A bad option reads as 0 or empty.
class OptionReader {
 public:
  explicit OptionReader(const Arguments& arguments) : arguments_(arguments) {}

  double seconds(std::string_view name, bool may_be_zero = false);
  /// "10%" as a ratio. A bare number is refused, since 0.5 might mean a half or half a percent.
  double percent(std::string_view name);
  measure::GeneratorOptions generator();

  void fail_if(bool failed, const std::string& message);

  template <typename T>
  std::optional<T> accept(Result<T> result) {
    if (!result && !error_) error_ = result.error();
    return result ? std::optional(*std::move(result)) : std::nullopt;
  }

  template <typename T>
  Result<T> result(T options) const {
    return error_ ? Result<T>(*error_) : std::move(options);
  }

 private:
  const Arguments& arguments_;
  std::optional<Error> error_;
};

/// A command that takes --sysfs-root can do without the daemon, unless it is given --cap.
Result<std::unique_ptr<measure::Context>> open_context(const Arguments& arguments);

/// Holds `gpu` at --cap, if that was given.
Status hold_cap(const Arguments& arguments, measure::Context& context, const GpuStatus& gpu, const std::string& holder);

}  // namespace gpuwatt::cli
