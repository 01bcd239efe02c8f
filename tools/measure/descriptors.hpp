#pragma once

#include <unistd.h>

namespace gpuwatt::measure {

/// For a forked process, so that it holds no pipe of its parent's open. It does not allocate.
void close_all_but(const auto& is_kept) {
  constexpr int kMaxInheritedDescriptors = 1024;
  for (int fd = 0; fd < kMaxInheritedDescriptors; ++fd) {
    if (!is_kept(fd)) close(fd);
  }
}

}  // namespace gpuwatt::measure
