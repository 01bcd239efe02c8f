#include "client/pages.hpp"

#include <algorithm>

namespace gpuwatt {
namespace {

constexpr std::int64_t kPageItems = 400;
/// A range such as "to an hour ago" moves, and may let a few more items into a page before it is read again.
constexpr std::int64_t kSpareItems = 40;

struct ListPage {
  std::vector<Json> items;  ///< Oldest first.
  bool more = false;
};

std::int64_t item_id(const Json& item) {
  return item.contains("id") ? decode<std::int64_t>(item["id"]) : 0;
}

Result<ListPage> read_page(const PageSource& source, const char* key, std::int64_t before, std::int64_t limit) {
  auto document = source(before, limit);
  if (!document) return document.error();
  ListPage page{.more = decode<bool>((*document)["more"])};
  for (Json& item : (*document)[key]) page.items.push_back(std::move(item));
  std::ranges::sort(page.items, {}, item_id);
  return page;
}

}  // namespace

Status read_pages(const PageSource& source, const char* key, const ListPart& part,
                  const std::function<Status(const std::vector<Json>&)>& take) {
  // The API pages backwards, so this first goes back to the oldest page, and notes where each one ends.
  std::vector<std::int64_t> ends;
  std::int64_t last = part.after.value_or(0);
  std::int64_t unseen = part.after ? INT64_MAX : part.limit.value_or(INT64_MAX);
  std::int64_t before = part.before.value_or(INT64_MAX);
  auto page = read_page(source, key, before, std::min(unseen, kPageItems));
  while (page && page->more && !page->items.empty()) {
    const std::int64_t first = item_id(page->items.front());
    unseen -= std::ssize(page->items);
    if (unseen <= 0 || first <= last || first >= before) break;
    ends.push_back(item_id(page->items.back()) + 1);
    before = first;
    page = read_page(source, key, before, std::min(unseen, kPageItems));
  }
  for (std::int64_t left = part.limit.value_or(INT64_MAX); page; ends.pop_back()) {
    auto& items = page->items;
    std::erase_if(items, [&](const Json& item) { return item_id(item) <= last; });
    items.resize(std::min(std::ssize(items), left));
    left -= std::ssize(items);
    if (!items.empty()) last = item_id(items.back());
    if (auto taken = take(items); !taken || ends.empty() || left == 0) return taken;
    page = read_page(source, key, ends.back(), kPageItems + kSpareItems);
  }
  return page.error();
}

}  // namespace gpuwatt
