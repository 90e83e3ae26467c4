#include "burn_read_test.moc"
#include "core/base/mapped_file.h"
#include "core/base/text.h"
#include "core/formats/burn/optimizer.h"
#include "core/formats/burn/quant_scheme.h"
#include "core/formats/burn/quantised.h"
#include "core/formats/open.h"
#include "core/model/param_map.h"
#include "core/model/tree.h"
#include "tests/support/burn_fixtures.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <cmath>
#include <numeric>
#include <random>
