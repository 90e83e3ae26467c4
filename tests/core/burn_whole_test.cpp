#include "burn_whole_test.moc"
#include "core/analysis/load_check.h"
#include "core/base/text.h"
#include "core/formats/burn/spelling.h"
#include "core/formats/burn/tensor_data.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/burn_fixtures.h"

#include <random>
