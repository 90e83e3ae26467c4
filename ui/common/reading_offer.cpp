#include "ui/common/reading_offer.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {

ReadingOffer::ReadingOffer(const QString& button, const char* name, std::function<void()> read)
    : m_text(paragraph({}, TextStyle::Muted)) {
    m_text->setObjectName("readingOffer");
    m_text->setAlignment(Qt::AlignCenter);
    QPushButton* accept = makeButton(button, name, ButtonLook::Primary, [this, read = std::move(read)] {
        hide();
        read();
    });
    QBoxLayout* column = addAll(makeColumn(this, 0, 4), {Stretch{}, m_text});
    column->addWidget(accept, 0, Qt::AlignHCenter);
    column->addStretch();
    setFocusProxy(accept);
    hide();
}

void ReadingOffer::offer(const QString& text) {
    m_text->setText(text);
    show();
}

}  // namespace ember::ui
