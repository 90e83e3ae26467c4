#include "ui/edit/template_highlighter.h"

#include "ui/common/theme.h"

#include <QPlainTextEdit>
#include <QSyntaxHighlighter>

namespace ember::ui {
namespace {

class TemplateHighlighter final : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

protected:
    /// A line's state is the kind of the tag that it leaves open, as a place in `openers`.
    void highlightBlock(const QString& text) override {
        const QString openers = "%{#";
        const QStringList closers{"%}", "}}", "#}"};
        int kind = previousBlockState();
        for (int at = 0; at < text.size();) {
            if (kind < 0 && text[at] == '{' && at + 1 < text.size())
                kind = static_cast<int>(openers.indexOf(text[at + 1]));
            if (kind < 0) {
                ++at;
                continue;
            }
            const qsizetype closer = text.indexOf(closers[kind], at);
            const int end = static_cast<int>(closer < 0 ? text.size() : closer + 2);
            setFormat(at, end - at, kind == 0 ? colours().accent : kind == 1 ? colours().info : colours().muted);
            at = end;
            if (closer >= 0)
                kind = -1;
        }
        setCurrentBlockState(kind);
    }
};

}  // namespace

void highlightTemplate(QPlainTextEdit& editor) {
    // At once and in silence, since the editor reports new colours as a change of its text.
    const QSignalBlocker quiet(editor);
    (new TemplateHighlighter(editor.document()))->rehighlight();
}

}  // namespace ember::ui
