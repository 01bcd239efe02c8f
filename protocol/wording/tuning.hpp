#pragma once

// Of the search for a cap.

#include "common/reason.hpp"

namespace gpuwatt::why {}  // namespace gpuwatt::why
