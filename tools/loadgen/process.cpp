#include "tools/loadgen/process.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "collectors/hip/locations.hpp"
#include "collectors/isolated/child_process.hpp"
#include "common/environment.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::loadgen {
namespace {

using isolated::ChildProcess;

constexpr Duration kWaitSlice = 100ms;
constexpr Duration kExitTimeout = 4s;

Result<std::unique_ptr<ChildProcess>> start_child(const RuntimeSource& source, ChildTask task) {
  task.hip = source.hip;
  std::vector<std::string> arguments{"gpuwatt", std::string(kGeneratorChildFlag), dump_json(encode(task))};
  arguments.insert(arguments.end(), source.paths.begin(), source.paths.end());
  std::vector<std::string> changes;
  // conda's HIP runtime needs a newer libstdc++ than most systems have.
  if (const auto library = source.hip ? newer_cxx_library_beside(source.paths.front()) : ""; !library.empty())
    changes.push_back(fmt::format("LD_PRELOAD={} {}", environment("LD_PRELOAD").value_or(""), library));
  return ChildProcess::start(std::move(arguments), changes);
}

/// It counts its waits and reads no clock, since a process that was stopped for a while has not hung.
Result<Json> await_message(ChildProcess& child, const Deadline& deadline) {
  for (Duration waited{}; to_seconds(waited) < deadline.seconds; waited += kWaitSlice) {
    if (deadline.cancelled()) return Error{Fault::system, "interrupted"};
    const auto message = child.receive(kWaitSlice);
    if (!message) return Error{Fault::driver, "the generator's process ended: " + message.error().message()};
    if (*message) return **message;
  }
  return Error{Fault::driver, fmt::format("the GPU or its libraries finished nothing for {}, and look hung",
                                          format_duration(from_seconds(deadline.seconds)))};
}

template <typename Message>
Result<Message> receive(ChildProcess& child, const Deadline& deadline) {
  const auto json = await_message(child, deadline);
  if (json && !json->contains("failure")) return decode<Message>(*json);
  const auto sent = json ? decode<ChildFailure>(*json) : ChildFailure();
  Error error = json ? Error{static_cast<Fault>(sent.fault), sent.failure} : json.error();
  if (const auto printed = child.printed_output(); !printed.empty())
    error.reason = error.message() + ", after printing: " + printed;
  return error;
}

}  // namespace

Result<std::vector<Installation>> find_installations(const std::vector<RuntimeSource>& sources,
                                                     const Deadline& deadline) {
  std::vector<Installation> found;
  std::set<std::filesystem::path> tried;
  Error error{Fault::not_found};
  for (const auto& source : sources) {
    std::error_code unresolved;
    const auto file = std::filesystem::canonical(source.hip ? source.paths.front() : "", unresolved);
    if (!unresolved && !tried.insert(file).second) continue;
    const auto child = start_child(source, {});
    const auto inventory = child ? receive<Inventory>(**child, deadline) : child.error();
    if (inventory) found.push_back({*inventory, source});
    if (!inventory && error.fault == Fault::not_found) error = inventory.error();
  }
  if (found.empty()) return error;
  return found;
}

Error run_generator(const RuntimeSource& source, ChildTask task, const Deadline& deadline,
                    const std::function<void(const Progress&)>& on_progress) {
  const auto child = start_child(source, std::move(task));
  if (!child) return child.error();
  auto progress = receive<Progress>(**child, deadline);
  for (; progress; progress = receive<Progress>(**child, deadline)) on_progress(*progress);
  if ((*child)->stop(kExitTimeout)) return progress.error();
  return {Fault::unavailable, progress.error().message() + "; the generator's process is stuck in the driver"};
}

}  // namespace gpuwatt::loadgen
