#pragma once

// Of the history, energy and prices.

#include "common/reason.hpp"

namespace gpuwatt::why {}  // namespace gpuwatt::why
