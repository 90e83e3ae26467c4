#include "ui/run/value_viewer.h"

#include "core/model/flat_models.h"
#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/tensor/tensor_page.h"

#include <QBoxLayout>

namespace ember::ui {

ValueViewer::ValueViewer()
    : m_document(contentsOf(std::make_shared<Model>())), m_page(new TensorPage(m_document)),
      m_message(paragraph({}, TextStyle::Muted)) {
    m_page->preferTiles();
    m_message->setAlignment(Qt::AlignCenter);
    addAll(makeColumn(this, 0, 0), {m_page, m_message});
    showMessage({});
}

ValueViewer::~ValueViewer() {
    delete m_page;  // before the document that it follows
}

void ValueViewer::showValue(const std::string& name, Tensor tensor) {
    m_document.setContents(contentsOf(std::make_shared<Model>(modelOfOneTensor(name, std::move(tensor)))));
    m_document.select({m_document.params().entries().front().path});
    m_message->hide();
    m_page->show();
}

void ValueViewer::showMessage(const QString& message) {
    m_page->hide();
    m_message->setText(message);
    m_message->show();
}

}  // namespace ember::ui
