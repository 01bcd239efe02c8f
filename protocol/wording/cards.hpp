#pragma once

// Of cards and their drivers.

#include "common/reason.hpp"

namespace gpuwatt::why {}  // namespace gpuwatt::why
