#pragma once

#include <chrono>
#include <future>
#include <map>
#include <string>

#include "collectors/device.hpp"
#include "collectors/procfs.hpp"

namespace gpuwatt {

/// Gives a collector's holders their names, users, origins and CPU time.
///
/// A holder is looked up once and then keeps its names, so later scans read one file for it. Lookups that may hang run
/// on threads of their own, and a scan waits half a second for them in all. What has not answered is left empty, since
/// a stand-in name would split a bill; only after ten seconds does the program's file or the user's number stand in.
class ProcessNames {
 public:
  explicit ProcessNames(CollectorOptions options) : options_(std::move(options)) {}

  /// Call it before each scan. It forgets those who were not in the one before.
  void start_scan(Duration uptime);

  /// All but what the card's driver knows. A name is empty for a process that has ended or is in another PID namespace.
  const Process& describe(int pid);

 private:
  struct Holder {
    Process process;
    ProcessStat stat;
    std::optional<std::int64_t> user_id;
    std::future<Process> lookup;
    Duration first_seen{};
    Duration last_seen{};
  };
  struct User {
    std::string name;  ///< The last that was found. It outlasts a name service that is slow or down.
    std::future<std::string> lookup;
  };

  /// Waits only for a holder that is new.
  template <typename T>
  bool has_answered(const std::future<T>& lookup, const Holder& holder) const;
  void start_lookups(Holder& holder, const std::string& folder);
  void take_program(Holder& holder, const std::string& folder);
  void take_user(Holder& holder);

  CollectorOptions options_;
  std::map<int, Holder> holders_;
  std::map<std::int64_t, User> users_;
  Duration now_{};
  std::chrono::steady_clock::time_point wait_until_;
};

}  // namespace gpuwatt
