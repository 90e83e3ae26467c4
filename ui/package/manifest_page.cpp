#include "ui/package/manifest_page.h"

#include "core/api/checks/package_check.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/reading.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/common/wording.h"
#include "ui/document/edit_history.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/prefill.h"
#include "ui/package/card_text.h"
#include "ui/package/example_card.h"
#include "ui/package/self_test_card.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPushButton>

namespace ember::ui {
namespace {

constexpr std::size_t examplesAtATime = 4;

/// As tall as its rows, up to a dozen; its card is hidden without any.
void fill(RowTable& table, const QStringList& headers, std::vector<Rows::Row> rows) {
    constexpr std::size_t mostInSight = 12;
    const std::size_t count = rows.size();
    table.setRows({headers, count, [rows = std::move(rows)](std::size_t row) { return rows[row]; }});
    table.setFixedHeight(table.header()->sizeHint().height() +
                         static_cast<int>(std::min(count, mostInSight)) * std::max(table.sizeHintForRow(0), space(5)) +
                         2);
    table.parentWidget()->setHidden(count == 0);
}

void showSpecs(RowTable& table, const std::vector<TensorSpec>& specs) {
    std::vector<Rows::Row> rows;
    rows.reserve(specs.size());
    for (const TensorSpec& spec : specs)
        rows.push_back({{displayText(spec.name + (spec.internalName.empty() ? "" : " (" + spec.internalName + ")")),
                         toQString(spec.dtype), displayText(spec.shapeText()), displayText(spec.description)}});
    fill(table,
         {ManifestPage::tr("Name"), ManifestPage::tr("Dtype"), ManifestPage::tr("Shape"),
          ManifestPage::tr("Description")},
         std::move(rows));
}

}  // namespace

ManifestPage::ManifestPage(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_title(new ElidedLabel({}, TextStyle::Title)),
      m_subtitle(paragraph({}, TextStyle::Muted)), m_description(new CardText),
      m_properties(named(new PropertyList, "packageProperties")),
      m_findings(named(new MessageList(6), "packageFindings")), m_inputs(new RowTable("inputs", tr("Inputs"))),
      m_outputs(new RowTable("outputs", tr("Outputs"))), m_files(new RowTable("packagedFiles", tr("Files"))),
      m_gallery(new QWidget) {
    setAccessibleName(tr("Manifest"));
    makeColumn(m_gallery, 0, 4);
    QWidget* content = scrollingContentOf(*this);
    QVBoxLayout* page = makeColumn(content, 5, 3);
    QHBoxLayout* halves = tightRow(space(3));
    addAll(page, {makeHeading(), halves});
    QVBoxLayout* left = tightColumn(space(3));
    QVBoxLayout* right = tightColumn(space(3));
    addAll(halves, {{left, 1}, {right, 1}});

    addCard(*left, tr("Description"), m_description);
    addCard(*left, tr("Inputs"), m_inputs);
    addCard(*left, tr("Outputs"), m_outputs);
    addCard(*left, tr("Package"), m_properties);
    m_findLinked = makeButton(tr("Find the Linked Files in a Folder…"), "findLinked", ButtonLook::Link, [this] {
        chooseFolder(this, tr("Choose the folder with the linked files"), m_shown->origin.file,
                     [this](const std::filesystem::path& folder) {
                         m_document.history().apply({{"link_files", {{"folder", folder.string()}}}});
                     });
    });
    addCard(*left, tr("Files"), m_files)->add(m_findLinked);
    m_findingsCard = addCard(*right, tr("Integrity"), m_findings);
    new JobBar(m_checking, this);
    right->addWidget(m_tests = new SelfTestCard(content));
    addCard(*right, tr("Examples"), m_gallery);
    for (QVBoxLayout* column : {left, right})
        column->addStretch(1);

    connect(m_tests, &SelfTestCard::comparisonRequested, this, &ManifestPage::comparisonRequested);
    connect(&document, &Document::contentsChanged, this, &ManifestPage::refresh);
}

QWidget* ManifestPage::makeHeading() {
    const auto editing = [this](const char* op) {
        return [this, op] { showEditDialog(m_document, prefilled(op, m_document), this); };
    };
    auto* heading = new QWidget;
    QHBoxLayout* row = tightRow(space(2), heading);
    QBoxLayout* titles = addAll(tightColumn(space(1)), {m_title, m_subtitle});
    addAll(row, {{titles, 1},
                 makeButton(tr("Edit the Card…"), "editCard", ButtonLook::Plain, editing("set_card")),
                 makeButton(tr("Edit the Manifest…"), "editManifest", ButtonLook::Plain, editing("set_manifest"))});
    return heading;
}

void ManifestPage::refresh() {
    const Package* package = m_document.snapshot()->package.get();
    if (!isVisible() || !package || m_shown == m_document.snapshot())
        return;
    discardLater(std::exchange(m_shown, m_document.snapshot()));
    const Manifest& manifest = package->manifest;
    m_title->setFullText(manifest.cardText("model_name").empty() ? fileNameOf(m_shown->origin.file)
                                                                 : displayText(manifest.cardText("model_name")));
    m_subtitle->setText(displayText(manifest.cardText("short_description")));
    m_description->parentWidget()->setHidden(manifest.cardText("model_description").empty());
    m_decoding.start([model = m_shown, widest = space(110)](
                         Progress& /*progress*/) { return CardText::picturesOf(*model->package, widest); },
                     [this, markdown = toQString(manifest.cardText("model_description"))](
                         const Result<CardText::Pictures>& pictures) {
                         m_description->show(markdown, pictures.value_or(CardText::Pictures()));
                     });
    showSpecs(*m_inputs, manifest.inputs);
    showSpecs(*m_outputs, manifest.outputs);
    showProperties(*package);
    showFiles(*package);
    m_tests->setModel(m_shown);
    showExamples(examplesAtATime);
    offerCheck(*package);
}

void ManifestPage::offerCheck(const Package& package) {
    std::uint64_t bytes = 0;
    for (const auto& [path, file] : package.files)
        bytes += file.content ? file.content->size() : 0;
    if (bytes <= mostReadUnasked) {
        check();
        return;
    }
    m_checking.abandon();
    m_findingsCard->setRemark(tr("not checked"));
    m_findings->setMessages({{.text = tr("Checking the hashes takes reading %1.").arg(toQString(formatBytes(bytes))),
                              .button = tr("Check"),
                              .act = [this] { check(); }}});
}

void ManifestPage::showProperties(const Package& package) {
    const Manifest& manifest = package.manifest;
    std::vector<std::string> options = transformed(
        manifest.options, [&](const Child& option) { return option.name + " = " + formatValue(*option.node); });
    const bool hasHash = !package.modelHash.empty() && !isModelEdited(*m_shown, package);
    const QString hash = toQString(package.modelHash);
    m_properties->setProperties(
        {{tr("Runner"), tr("%1, compat version %2").arg(displayText(manifest.runner)).arg(manifest.compatVersion)},
         {tr("Framework version"), displayText(manifest.frameworkVersion)},
         {tr("Options"), displayText(join(options, ", "))},
         {tr("Platforms"), manifest.platforms.empty() ? tr("any") : displayText(join(manifest.platforms, ", "))},
         {tr("Licence"), displayText(manifest.cardText("license"))},
         {tr("Repository"), displayText(manifest.cardText("repository"))},
         {tr("Homepage"), displayText(manifest.cardText("homepage"))},
         {tr("Model"), package.inner ? displayText(package.modelPath)
                                     : tr("Not shown, as %1.").arg(displayText(package.whyNoModel))},
         {tr("Model hash"),
          hasHash ? hash.left(32) + '\n' + hash.mid(32) : tr("Known once the saved package is opened."),
          hasHash ? hash : QString()}});
}

void ManifestPage::showFiles(const Package& package) {
    constexpr std::size_t mostFiles = 5000;
    std::vector<Rows::Row> rows;
    bool lacksLinked = false;
    for (const auto& [path, file] : package.files) {
        lacksLinked = lacksLinked || (!file.content && !file.urls.empty());
        const std::string source = !file.urls.empty()      ? join(file.urls, ", ")
                                   : !file.symlink.empty() ? "→ " + file.symlink
                                                           : file.hash.substr(0, 12);
        if (rows.size() < mostFiles)
            rows.push_back(
                {{displayText(path), file.content ? toQString(formatBytes(file.content->size())) : tr("not available"),
                  displayText(source)},
                 file.content ? Rows::Mark::None : Rows::Mark::Guess});
    }
    fill(*m_files, {tr("Path"), tr("Size"), tr("Hash or link")}, std::move(rows));
    m_findLinked->setVisible(lacksLinked);
}

void ManifestPage::showExamples(std::size_t count) {
    for (QWidget* old : m_gallery->findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) {
        old->hide();
        old->deleteLater();
    }
    const std::vector<PackageCase>& examples = m_shown->package->manifest.examples;
    for (const PackageCase& example :
         std::span(examples).first(std::min(count, examples.size())).subspan(count - examplesAtATime))
        m_gallery->layout()->addWidget(new ExampleCard(m_shown, example, [this] { return m_tests->tolerance(); }));
    if (examples.size() > examplesAtATime)
        m_gallery->layout()->addWidget(makeButton(
            count < examples.size() ? tr("Next Examples") : tr("First Examples"), "moreExamples", ButtonLook::Link,
            [this, next = count < examples.size() ? count : 0] { showExamples(next + examplesAtATime); }));
    m_gallery->parentWidget()->setHidden(examples.empty());
}

void ManifestPage::check() {
    m_findings->setMessages({});
    m_findingsCard->setRemark(tr("checking…"));
    m_checking.start(
        [model = m_shown](Progress& progress) { return api::checkPackage(*model, *model->package, progress); },
        [this](const Diagnostics& findings) {
            m_findingsCard->setRemark(findings.empty() ? QString() : toQString(counted(findings.size(), "finding")));
            if (findings.empty())
                m_findings->setMessages(
                    {{.tone = Banner::Tone::Success, .text = tr("Hashes, references and specs all agree.")}});
            else
                m_findings->setMessages(findings.size(), [findings](std::size_t index) {
                    const Diagnostic& each = findings[index];
                    return Message{toneOf(each.severity), displayText(each.path), displayText(each.text())};
                });
        },
        [this](const Error& error) {
            m_findingsCard->setRemark(tr("not checked"));
            const auto retry = [this] { check(); };
            m_findings->setMessages(
                {{Banner::Tone::Warning, {}, displayText(error.message()), tr("Check Again"), retry}});
        });
}

}  // namespace ember::ui
