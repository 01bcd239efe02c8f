#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/result.hpp"

struct pcre2_real_code_8;

namespace gpuwatt::measure {

/// A PCRE2 pattern that matches bytes, and reads ECMAScript's syntax too. Copies are cheap, and threads may share one.
class Regex {
 public:
  static Result<Regex> compile(std::string_view pattern);
  /// For a pattern that is known to be valid. It is compiled to machine code, where PCRE2 can.
  static Regex compile_built_in(std::string_view pattern);

  std::size_t group_count() const;

  /// The first match at or after `start`, followed by its capture groups; a group that took no part is empty. There are
  /// none if nothing matches, or if the search backtracks past the match limit.
  std::vector<std::string_view> search(std::string_view text, std::size_t start = 0) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace gpuwatt::measure
