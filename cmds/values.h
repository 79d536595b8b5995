#pragma once

#include "utils/typed_values.h"  // IWYU pragma: export
