#include "ui/metadata/metadata_page.h"

#include "core/base/text.h"
#include "core/edit/metadata_values.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/text_box.h"
#include "ui/common/theme.h"
#include "ui/document/edit_history.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/prefill.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFormLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

#include <algorithm>

namespace ember::ui {
namespace {

constexpr std::size_t mostShown = 1 << 16;

bool isEditedByItem(const NodePtr& value) {
    return value && value->isList() && lengthOf(*value) > 256;
}

std::string lineOf(const Node& value) {
    const std::string* text = textOf(&value);
    return shortened(text != nullptr ? text->substr(0, 256) : formatValue(value));
}

std::string textAt(const NodePtr& value, std::uint64_t index) {
    if (!isEditedByItem(value))
        return metadataText(*value);
    if (index >= lengthOf(*value))
        return {};
    const LongList::Cursor next = cursorOn(*value);
    for (; index > 0; --index)
        next();
    return metadataText(*next());
}

}  // namespace

MetadataPage::MetadataPage(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_banner(new Banner(this)),
      m_search(makeSearchField("keySearch", tr("Search the metadata"), tr("Search keys and values"))),
      m_table(new RowTable("keys", tr("Metadata"))), m_key(named(new QLineEdit, "key")),
      m_type(makeChoice("type", tr("Type"))), m_index(named(new QSpinBox, "index")),
      m_value(makeTextBox("value", tr("Value"))) {
    const auto addKey = [this] {
        m_table->setCurrentIndex({});
        showKey({});
        m_key->setFocus();
    };
    const auto editTemplate = [this] { showEditDialog(m_document, prefilled("set_chat_template", m_document), this); };
    QBoxLayout* top =
        addAll(new QHBoxLayout, {{m_search, 1},
                                 makeButton(tr("New Key"), "newKey", ButtonLook::Plain, addKey),
                                 makeButton(tr("Chat Template…"), "chatTemplate", ButtonLook::Plain, editTemplate)});
    addAll(makeColumn(this, 4, 3), {top, addAll(new QHBoxLayout, {{m_table, 3}, {makeEditor(), 2}})});
    setFocusProxy(m_search);

    connect(m_search, &QLineEdit::textChanged, this, &MetadataPage::listKeys);
    connect(&document, &Document::contentsChanged, this, &MetadataPage::listKeys);
    connect(m_index, &QSpinBox::valueChanged, this, &MetadataPage::showValue);
    connect(m_table->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& row) {
        if (row.isValid() && m_listed.at(row.row()).node != m_shown.node)
            showKey(m_listed.at(row.row()));
    });
    showKey({});
    listKeys();
    m_table->header()->setSectionResizeMode(1, QHeaderView::Fixed);
    m_table->header()->resizeSection(1, space(16));
}

QWidget* MetadataPage::makeEditor() {
    m_type->addItem(tr("Automatic"), QString());
    for (const std::string& type : metadataTypes())
        m_type->addItem(toQString(type), toQString(type));
    m_value->setFont(fontFor(TextStyle::Code));
    m_index->setToolTip(tr("A long list is edited an item at a time. The last place adds one."));
    const auto remove = [this] { m_document.history().apply({{"delete_metadata", {{"key", m_shown.name}}}}); };
    m_delete = makeButton(tr("Delete Key"), "deleteKey", ButtonLook::Plain, remove);

    auto* editor = new QWidget;
    m_rows = new QFormLayout;
    m_rows->addRow(tr("Key"), m_key);
    m_rows->addRow(tr("Type"), m_type);
    m_rows->addRow(tr("Item"), m_index);
    QPushButton* applyButton = makeButton(tr("Apply"), "applyKey", ButtonLook::Primary, [this] { apply(); });
    addAll(makeColumn(editor, 0, 2),
           {m_rows, {m_value, 1}, addAll(new QHBoxLayout, {m_delete, Stretch{1}, applyButton})});
    return editor;
}

void MetadataPage::listKeys() {
    const Children& metadata = m_document.snapshot()->metadata;
    const QString wanted = m_search->text().trimmed();
    m_listed.clear();
    std::ranges::copy_if(metadata, std::back_inserter(m_listed), [&](const Child& key) {
        return wanted.isEmpty() || toQString(key.name + " " + lineOf(*key.node)).contains(wanted, Qt::CaseInsensitive);
    });
    m_table->setRows({{tr("Key"), tr("Type"), tr("Value")}, m_listed.size(), [keys = m_listed](std::size_t row) {
                          const auto& [name, value] = keys[row];
                          return Rows::Row{
                              {displayText(name), toQString(metadataTypeOf(*value)), displayText(lineOf(*value))}};
                      }});
    // What is typed stays, unless the key itself has changed.
    const std::string name = m_shown.node ? m_shown.name : m_key->text().trimmed().toStdString();
    const auto now = std::ranges::find(metadata, name, &Child::name);
    if (const Child key = now != metadata.end() ? *now : Child(); key.node != m_shown.node)
        showKey(key);
    if (const auto row = std::ranges::find(m_listed, name, &Child::name); row != m_listed.end())
        m_table->setCurrentIndex(m_table->model()->index(static_cast<int>(row - m_listed.begin()), 0));
}

void MetadataPage::showKey(Child key) {
    const bool isSame = key.node && key.name == m_shown.name;
    m_shown = std::move(key);
    const NodePtr& value = m_shown.node;
    m_key->setText(displayText(m_shown.name));
    m_key->setReadOnly(value != nullptr);
    m_type->setCurrentIndex(value ? std::max(0, m_type->findData(toQString(metadataTypeOf(*value)))) : 0);
    m_delete->setEnabled(value != nullptr);
    m_rows->setRowVisible(m_index, isEditedByItem(value));
    const QSignalBlocker quiet(m_index);
    m_index->setMaximum(isEditedByItem(value) ? static_cast<int>(lengthOf(*value)) : 0);
    if (!isSame)
        m_index->setValue(0);
    showValue();
}

void MetadataPage::showValue() {
    m_reading.abandon();
    m_value->clear();
    m_value->document()->setModified(false);
    m_value->setReadOnly(m_shown.node != nullptr);
    m_value->setPlaceholderText(m_shown.node ? QString() : tr(R"(The value. Write a list like [1, 2] or ["a", "b"].)"));
    if (!m_shown.node)
        return;
    m_reading.start([value = m_shown.node, index = m_index->value()](Progress&) { return textAt(value, index); },
                    [this](const std::string& text) {
                        if (text.size() > mostShown || !isValidUtf8(text)) {
                            m_value->setPlaceholderText(tr("This value is too long to edit here, or is not text."));
                            return;
                        }
                        m_value->setPlainText(toQString(text));
                        m_value->setReadOnly(false);
                    },
                    [this](const Error& error) { m_banner->showError(error); });
}

void MetadataPage::apply() {
    const NodePtr& old = m_shown.node;
    const std::string key = old ? m_shown.name : m_key->text().trimmed().toStdString();
    const std::string type = m_type->currentData().toString().toStdString();
    const bool isRetyped = old && !type.empty() && type != metadataTypeOf(*old);
    const bool isTyped = !old || m_value->document()->isModified();
    std::vector<Edit> edits;
    if (isRetyped && (!isTyped || isEditedByItem(old)))
        edits.push_back({"retype_metadata", {{"key", key}, {"type", type}}});
    if (isTyped) {
        Edit& edit = edits.emplace_back(Edit{"set_metadata", {{"key", key}, {"value", textIn(*m_value)}}});
        if (isEditedByItem(old))
            edit.arguments["index"] = std::int64_t{m_index->value()};
        else
            edit.arguments["type"] = type;
    }
    if (!edits.empty())
        m_document.history().apply(std::move(edits));
}

}  // namespace ember::ui
