#pragma once

// Reading a list of any length, a page at a time.

#include <functional>

#include "client/client.hpp"

namespace gpuwatt {

/// Which items of /events or /jobs are wanted.
struct ListPart {
  std::optional<std::int64_t> after;  ///< With it `limit` counts from the oldest, and without it from the newest.
  std::optional<std::int64_t> before;
  std::optional<std::int64_t> limit;
};

/// Gives the daemon's document, with the newest `limit` items that precede `before`.
using PageSource = std::function<Result<Json>(std::int64_t before, std::int64_t limit)>;

/// Hands `take` the items under `key`, oldest first. It holds one page at a time.
Status read_pages(const PageSource& source, const char* key, const ListPart& part,
                  const std::function<Status(const std::vector<Json>&)>& take);

}  // namespace gpuwatt
