#include "tools/measure/progress/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kMaxGroups = 15;
constexpr std::uint32_t kMatchLimit = 1'000'000;
constexpr std::uint32_t kEcmaScriptOptions = PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF;

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  const std::shared_ptr<pcre2_compile_context> context(pcre2_compile_context_create(nullptr),
                                                       pcre2_compile_context_free);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Regex regex;
  regex.code_.reset(
      pcre2_compile(code_units(pattern), pattern.size(), kEcmaScriptOptions, &error, &offset, context.get()),
      pcre2_code_free);
  if (regex.code_) return regex;
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return bad_input(reinterpret_cast<const char*>(message.data()));
}

Regex Regex::compile_built_in(std::string_view pattern) {
  Regex regex = *compile(pattern);
  pcre2_jit_compile(regex.code_.get(), PCRE2_JIT_COMPLETE);
  return regex;
}

std::size_t Regex::group_count() const {
  std::uint32_t count = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_CAPTURECOUNT, &count);
  return count;
}

std::vector<std::string_view> Regex::search(std::string_view text, std::size_t start) const {
  thread_local const std::shared_ptr<pcre2_match_context> context(pcre2_match_context_create(nullptr),
                                                                  pcre2_match_context_free);
  thread_local const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(kMaxGroups + 1, nullptr),
                                                             pcre2_match_data_free);
  pcre2_set_match_limit(context.get(), kMatchLimit);
  if (pcre2_match(code_.get(), code_units(text), text.size(), start, 0, match.get(), context.get()) <= 0) return {};
  std::vector<std::string_view> groups(std::min(group_count(), kMaxGroups) + 1);
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(match.get());
  for (auto& group : groups) {
    if (offsets[0] != PCRE2_UNSET) group = text.substr(offsets[0], offsets[1] - offsets[0]);
    offsets += 2;
  }
  return groups;
}

}  // namespace gpuwatt::measure
