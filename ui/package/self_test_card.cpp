#include "ui/package/self_test_card.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QPushButton>

#include <cmath>

namespace ember::ui {
namespace {

using api::CaseResult;
using Results = std::shared_ptr<const std::vector<CaseResult>>;

Snapshot modelOf(const PackageData& data, const std::string& name, const FormatInfo& format) {
    Children values;
    for (const auto& [key, datum] : data)
        values.push_back(
            {key, datum.tensor ? paramNode(*datum.tensor) : scalarNode(datum.summary() + ": " + datum.glimpse())});
    return std::make_shared<const Model>(
        Model{.origin = {.file = name, .format = format}, .tree = groupNode(NodeKind::Struct, std::move(values))});
}

QString accountOf(const CaseResult& result) {
    const bool passed = result.status == CaseResult::Status::Passed;
    QStringList parts{passed ? SelfTestCard::tr("Passed")
                             : (result.status == CaseResult::Status::Failed ? SelfTestCard::tr("Failed: %1")
                                                                            : SelfTestCard::tr("Not run: %1"))
                                   .arg(displayText(result.message))};
    if (!result.actual.empty())
        parts << toQString(formatSeconds(result.seconds));
    if (result.maxAbs)
        parts << SelfTestCard::tr("largest error %1").arg(toQString(formatNumber(*result.maxAbs)));
    return parts.join("  ·  ");
}

}  // namespace

SelfTestCard::SelfTestCard(QWidget* parent)
    : Card(tr("Self-tests"), parent), m_absolute(makeNumberField("testAbsolute", tr("Absolute tolerance"), 16,
                                                                 QString::number(api::defaultTestTolerance.absolute))),
      m_relative(makeNumberField("testRelative", tr("Relative tolerance"), 16,
                                 QString::number(api::defaultTestTolerance.relative))),
      m_results(named(new MessageList(10), "selfTests")) {
    auto* controls = new QWidget;
    QHBoxLayout* row = tightRow(space(2), controls);
    row->addWidget(makeButton(tr("Run Self-Tests"), "runTests", ButtonLook::Primary, [this] { run(); }));
    addAll(row, {Stretch{1}, plainLabel(tr("Allowed error"), TextStyle::Muted), m_absolute,
                 plainLabel("+", TextStyle::Muted), m_relative, plainLabel(tr("× |expected|"), TextStyle::Muted)});
    add(controls);
    new JobBar(m_job, this);
    add(m_results);
    for (const QLineEdit* edit : {m_absolute, m_relative}) {
        connect(edit, &QLineEdit::textChanged, this, [this] { setModel(m_model); });
        connect(edit, &QLineEdit::returnPressed, this, &SelfTestCard::run);
    }
}

SelfTestCard::~SelfTestCard() {
    discardLater(std::move(m_model));
}

void SelfTestCard::setModel(Snapshot model) {
    m_job.abandon();
    discardLater(std::exchange(m_model, std::move(model)));
    const std::vector<PackageCase>& tests = m_model->package->manifest.selfTests;
    setRemark(tests.empty() ? tr("none; a run can be kept as one") : tr("not run yet"));
    m_results->setMessages(tests.size(), [&tests](std::size_t index) {
        return Message{Banner::Tone::Info, displayText(tests[index].name), displayText(tests[index].description)};
    });
}

Result<Tolerance> SelfTestCard::tolerance() const {
    const auto valueOf = [](const QLineEdit* edit) {
        bool isNumber = false;
        const double value = edit->text().toDouble(&isNumber);
        if (!isNumber || !std::isfinite(value) || value < 0)
            fail(ErrorCode::InvalidArgument,
                 "the tolerance '" + edit->text().toStdString() + "' is not a number of zero or more");
        return value;
    };
    return attempt([&] { return Tolerance{valueOf(m_absolute), valueOf(m_relative)}; });
}

void SelfTestCard::run() {
    m_job.start(
        [model = m_model, tolerance = tolerance()](Progress& progress) {
            return std::make_shared<const std::vector<CaseResult>>(
                api::runSelfTests(model, orThrow(tolerance), progress));
        },
        [this](const Results& results) { present(results); },
        [this](const Error& error) { setRemark(displayText(error.cause)); });
}

void SelfTestCard::present(const Results& results) {
    using Status = CaseResult::Status;
    setRemark(tr("%1 of %2 passed")
                  .arg(std::ranges::count(*results, Status::Passed, &CaseResult::status))
                  .arg(results->size()));
    m_results->setMessages(results->size(), [this, results](std::size_t index) {
        const CaseResult& result = (*results)[index];
        const bool canShow = result.status == Status::Failed && !result.actual.empty();
        return Message{result.status == Status::Passed   ? Banner::Tone::Success
                       : result.status == Status::Failed ? Banner::Tone::Error
                                                         : Banner::Tone::Warning,
                       displayText(result.name), accountOf(result), canShow ? tr("Show the Difference") : QString(),
                       [this, results, index] {
                           emit comparisonRequested(
                               modelOf((*results)[index].expected, "expected", m_model->origin.format),
                               modelOf((*results)[index].actual, "actual", m_model->origin.format));
                       }};
    });
}

}  // namespace ember::ui
