#include "burn_write_test.moc"
#include "core/base/text.h"
#include "core/formats/burn/quantised.h"
#include "core/formats/burn/spelling.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/burn_fixtures.h"

#include <random>
