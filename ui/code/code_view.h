#pragma once

#include "core/codegen/source.h"

#include <QAbstractScrollArea>

#include <map>

namespace ember::ui {

using SourcePtr = std::shared_ptr<const codegen::Source>;

/// Rust, to read and to copy line by line. It looks only at the lines in view, so any length will do.
class CodeView : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit CodeView(QWidget* parent = nullptr);

    void setSource(SourcePtr source);
    /// `owner` keeps the lines' text alive.
    void setLines(std::vector<std::string_view> lines, std::shared_ptr<const void> owner);
    /// What stands in a column beside the lines. The remark of the line `fault` is an error.
    void setRemarks(std::map<std::size_t, QString> remarks, std::optional<std::size_t> fault = {});
    const std::map<std::size_t, QString>& remarks() const { return m_remarks; }
    /// Sorted.
    const std::vector<std::size_t>& highlighted() const { return m_highlighted; }
    void setHighlighted(std::vector<std::size_t> lines);
    /// Puts the cursor on a line and brings it into view.
    void goTo(std::size_t line);
    /// As far as the lines after it allow.
    void scrollTo(std::size_t firstLine);
    std::size_t firstLineInView() const;
    std::optional<std::size_t> cursorLine() const { return m_cursor; }
    /// In the viewport.
    QRect rectOf(std::size_t line) const;

signals:
    /// The user has put the cursor there.
    void lineChosen(std::size_t line);

protected:
    /// Lets the last line go up to the top, so that the lines stay in place when the view gets taller.
    void allowScrollingPastTheEnd() { m_scrollsPastTheEnd = true; }
    bool viewportEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* /*event*/) override { fitScrollBars(); }
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    std::size_t lineCount() const { return m_lines.size(); }
    int lineHeight() const;
    int gutterWidth() const;
    int remarksWidth() const;
    void paintRemark(QPainter& painter, std::size_t line, const QColor& ground) const;
    void fitScrollBars();
    void moveCursor(std::ptrdiff_t line, bool extends);
    void copySelection() const;

    std::vector<std::string_view> m_lines;
    std::shared_ptr<const void> m_owner;
    std::map<std::size_t, QString> m_remarks;
    std::optional<std::size_t> m_fault;
    int m_widestRemark = 0;
    bool m_scrollsPastTheEnd = false;
    QFont m_font;
    std::size_t m_longest = 0;
    std::vector<std::size_t> m_highlighted;
    std::optional<std::size_t> m_cursor;
    std::size_t m_anchor = 0;  ///< The other end of the selection.
};

}  // namespace ember::ui
