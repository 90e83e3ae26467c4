#include "ui/tensor/tensor_text.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/common/text.h"

namespace ember::ui {

QString elementReadout(const Tensor& tensor, std::uint64_t position) {
    const QString value = exactValue(tensor, position);
    return tensor.rank() == 0 ? value : toQString(formatIndex(indexAt(tensor.shape(), position))) + " = " + value;
}

QString exactValue(const Tensor& tensor, std::uint64_t position) {
    const auto text = attempt([&] {
        std::string read = tensor.elementText(position);
        const PartialRead partial;
        tensor.verifyUnchanged();
        return read;
    });
    return text ? toQString(*text) : "?";
}

QString whyNotDrawable(const Tensor& tensor) {
    if (!tensor.hasValues()) {
        const QString reason = tensor.encoding() ? displayText(tensor.encoding()->description) : QString();
        return reason.isEmpty() ? QObject::tr("This tensor has a shape but no values.")
                                : QObject::tr("This tensor has no values to show: %1.").arg(reason);
    }
    return tensor.elementCount() == 0 ? QObject::tr("This tensor is empty.") : QString();
}

QString typeAndShape(const Tensor& tensor) {
    return displayText(tensor.typeName()) + "  " + toQString(formatShape(tensor.shape()));
}

QString briefStatistics(const Statistics& statistics) {
    QStringList parts;
    const auto number = [](double value) { return toQString(formatNumber(value)); };
    if (statistics.finite > 0)
        parts << QObject::tr("from %1 to %2").arg(number(statistics.min), number(statistics.max))
              << QObject::tr("mean %1").arg(number(statistics.mean))
              << QObject::tr("std %1").arg(number(statistics.std));
    if (statistics.nan > 0)
        parts << toQString(formatExactCount(statistics.nan)) + " NaN";
    if (statistics.inf > 0)
        parts << toQString(formatExactCount(statistics.inf)) + " Inf";
    return parts.join(dot);
}

}  // namespace ember::ui
