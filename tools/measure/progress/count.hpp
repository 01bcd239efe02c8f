#pragma once

#include <string>
#include <string_view>

namespace gpuwatt::measure {

/// What the words around a count say that it counts.
enum class Role {
  auxiliary,  ///< Evaluating, loading, caching and the like.
  sampling,   ///< Auxiliary too, and so are the bars without a label that run inside it.
  epochs,
  unknown,
  training,
};

constexpr bool is_auxiliary(Role role) {
  return role < Role::epochs;
}

/// The Hugging Face Trainer labels none of its bars, but redraws those that are open after each line of its log.
enum class TrainerLog {
  none,
  training,    ///< Only the bar of its steps is open.
  evaluation,  ///< So is the evaluation's, at its total.
};

/// A count on one line of a job's output.
struct Count {
  double value = 0;
  double total = 0;  ///< The 500 of "12/500", or 0.
  std::string name;  ///< With the total, it tells one count from another: "iter", "eval step", or empty.
  Role role = Role::unknown;
  bool drawn = false;  ///< It is part of a bar that is redrawn in place, not of a log.
  bool shows_loss = false;
  bool unlabelled = false;  ///< No word says what it counts.
  bool requested = false;   ///< The user's own pattern found it.
  std::string pattern;      ///< A value for --progress that finds it.
  std::string_view line;
  std::string_view digits;  ///< The part of `line` that `value` was read from.
};

}  // namespace gpuwatt::measure
