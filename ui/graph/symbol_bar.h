#pragma once

#include "core/graph/value_info.h"

#include <QWidget>

class QHBoxLayout;
class QLineEdit;

namespace ember::ui {

/// Fields that give a graph's open axes a size. It is hidden while there are none.
class SymbolBar : public QWidget {
    Q_OBJECT

public:
    explicit SymbolBar(QWidget* parent = nullptr);

    void setSymbols(const std::vector<std::string>& symbols);
    const SymbolSizes& sizes() const { return m_sizes; }

signals:
    void changed();

private:
    QLineEdit* addField(QHBoxLayout& row, const std::function<std::string()>& symbol);
    QString textOf(const std::string& symbol) const;

    std::vector<std::string> m_symbols;
    SymbolSizes m_sizes;
    QWidget* m_fields = nullptr;
};

}  // namespace ember::ui
