#include "ui/generate/reply.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"

namespace ember::ui {

std::string ShownReply::text() const {
    std::string all;
    for (const Token& token : written())
        all += token.text;
    return all;
}

media::TokenIds ShownReply::ids() const {
    media::TokenIds all;
    for (const Token& token : std::span(tokens).subspan(firstDecoded))
        all.push_back(token.id);
    return all;
}

QString ShownReply::summary() const {
    const auto count = [](std::size_t size) { return toQString(counted(size, "token")); };
    QStringList parts;
    if (!tokens.empty())
        parts << QObject::tr("Prompt of %1").arg(count(firstWritten));
    if (secondsToFirst > 0)
        parts << QObject::tr("first token after %1").arg(toQString(formatSeconds(secondsToFirst)));
    if (tokensPerSecond > 0)
        parts << QObject::tr("%1 at %2 tokens/s").arg(count(written().size())).arg(tokensPerSecond, 0, 'f', 1);
    else if (!written().empty())
        parts << count(written().size());
    if (!request->start.empty())
        parts << QObject::tr("continued from your choice at token %1").arg(request->start.size());
    if (state == State::AtLength)
        parts << QObject::tr("cut at the length limit");
    else if (state == State::AtContext)
        parts << QObject::tr("the model's context is full");
    else if (state == State::Stopped)
        parts << QObject::tr("stopped");
    return capitalised(parts.join("  ·  "));
}

QString quoted(const api::Candidate& token) {
    if (token.piece.empty())
        return '#' + QString::number(token.id);
    return "“" + displayText(toQString(token.piece).replace('\n', "↵").toStdString()) + "”";
}

QStringList describe(const sketch::Ablations& ablations) {
    QStringList lines;
    for (const std::int64_t layer : ablations.droppedLayers)
        lines << QObject::tr("layer %1 dropped").arg(layer);
    for (const auto& [layer, head] : ablations.zeroedHeads)
        lines << QObject::tr("head %1 of layer %2 zeroed").arg(head).arg(layer);
    return lines;
}

sketch::Ablations withLayerToggled(sketch::Ablations ablations, std::int64_t layer) {
    if (ablations.droppedLayers.erase(layer) == 0)
        ablations.droppedLayers.insert(layer);
    return ablations;
}

sketch::Ablations withHeadToggled(sketch::Ablations ablations, std::int64_t layer, std::int64_t head) {
    if (ablations.zeroedHeads.erase({layer, head}) == 0)
        ablations.zeroedHeads.emplace(layer, head);
    return ablations;
}

}  // namespace ember::ui
