#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "collectors/device.hpp"

namespace gpuwatt::wsl {

/// The processes that have /dev/dxg open. Nothing says which card they use, or how much of its memory.
///
/// They can be found only by searching all of /proc. That is done as often as its size allows, and sooner when memory
/// is taken. Between searches, one link is read for each holder.
class DxgHolders {
 public:
  explicit DxgHolders(const CollectorOptions& options)
      : proc_root_(options.proc_root), node_(options.dev_root + "/dxg") {}

  /// `used_bytes` is the cards' memory in use.
  std::vector<int> pids(Duration uptime, std::int64_t used_bytes);

 private:
  bool is_open(int pid, int descriptor) const;
  bool may_compute(int pid, int descriptor) const;
  void search(Duration uptime);

  std::string proc_root_;
  std::string node_;
  std::map<int, int> descriptors_;   ///< By pid.
  std::int64_t min_used_bytes_ = 0;  ///< Since the last search.
  Duration earliest_search_ = Duration::min();
  Duration latest_search_ = Duration::min();
};

}  // namespace gpuwatt::wsl
