#include "ui/panels/advice_panel.h"

#include "base/text.h"
#include "ui/adviser.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QIntValidator>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <utility>

namespace kvatlas {
namespace {

void addLines(QBoxLayout& layout, const QString& text, const char* name) {
    if (text.isEmpty())
        return;
    QLabel* label = wrappedLabel(text, name);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    layout.addWidget(label);
}

void addWrapped(QBoxLayout& layout, std::string_view text, const char* name) {
    addLines(layout, toQt(printable(text)), name);
}

/// A change that ends a fault may cost requests.
bool holdsFewer(const Advice& advice, const Suggestion& suggestion) {
    const std::optional<Load> before = loadOf(*advice.result);
    const std::optional<Load> after = loadOf(*suggestion.result);
    return advice.goal == Advice::Goal::MoreRequests && before && after && before->length == after->length &&
           after->requests < before->requests;
}

QWidget* suggestionCard(Adviser& adviser, const Advice& advice, const Suggestion& suggestion) {
    auto* card = new QFrame;
    card->setObjectName("suggestion");
    auto* layout = new QVBoxLayout(card);
    layout->setContentsMargins(10, 8, 10, 10);
    layout->setSpacing(4);
    auto* head = new QHBoxLayout;
    addWrapped(*head, suggestion.title, "suggestionTitle");
    head->setStretch(0, 1);
    QPushButton* apply = pushButton("Apply", "apply");
    apply->setAccessibleName(toQt("Apply: " + suggestion.title));
    apply->setToolTip("Edits the flags, and compares the result with the present one");
    QObject::connect(apply, &QPushButton::clicked, apply, [&adviser, edit = suggestion.edit] { adviser.apply(edit); });
    head->addWidget(apply, 0, Qt::AlignTop);
    layout->addLayout(head);
    addWrapped(*layout, gainText(advice, suggestion), holdsFewer(advice, suggestion) ? "loss" : "gain");
    for (const std::string& fault : suggestion.mends)
        addWrapped(*layout, "Ends the fault: " + fault + ".", "gain");
    // A line for each flag, as a label would break one at its hyphens.
    for (const std::string& flag : suggestion.edit.remove)
        addWrapped(*layout, "without " + flag, "edit");
    addLines(*layout, toQt(printable(addedText(suggestion.edit))).replace(" --", "\n--"), "edit");
    addWrapped(*layout, suggestion.price, "price");
    for (const std::string& caveat : suggestion.caveats)
        addWrapped(*layout, caveat, "caveat");
    return card;
}

} // namespace

AdvicePanel::AdvicePanel(Workspace& workspace)
    : m_workspace(workspace), m_adviser(Adviser::of(workspace)), m_cards(new QWidget) {
    setObjectName("advice");
    setAccessibleName("Advice");
    setFrameShape(NoFrame);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* target = new QLineEdit;
    target->setObjectName("targetRequests");
    target->setAccessibleName("Find the fewest cards for this many requests");
    target->setPlaceholderText("Fewest cards for how many requests?");
    target->setValidator(new QIntValidator(1, 999'999, target));
    target->setClearButtonEnabled(true);
    connect(target, &QLineEdit::textChanged, this, [this, target](const QString& text) {
        const Count requests = target->locale().toUInt(text);
        m_adviser.setTargetRequests(requests > 0 ? std::optional(requests) : std::nullopt);
    });
    auto* content = new QWidget;
    content->setObjectName("page");
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(12, 10, 12, 12);
    layout->addWidget(target);
    QLabel* note = wrappedLabel("", "price");
    note->hide();
    connect(&m_adviser, &Adviser::workloadNoteChanged, note, [this, note] {
        note->setText(clippedText(m_adviser.workloadNote(), 2000));
        note->setVisible(!note->text().isEmpty());
    });
    layout->addWidget(note);
    layout->addWidget(m_cards);
    layout->addStretch();
    setWidget(content);
    connect(&m_adviser, &Adviser::changed, this, &AdvicePanel::refresh);
    connect(&workspace, &Workspace::errorChanged, this, &AdvicePanel::refresh);
}

void AdvicePanel::showEvent(QShowEvent* event) {
    refresh();
    QScrollArea::showEvent(event);
}

void AdvicePanel::refresh() {
    if (!isVisible())
        return;
    // The cards are about to go, and the keyboard's focus would go with them.
    if (m_cards->isAncestorOf(window()->focusWidget()))
        setFocus();
    // Until the new advice comes, the old stays in place but cannot be applied.
    const Advice* advice = m_workspace.isStale() ? nullptr : m_adviser.adviceForWorkload();
    m_cards->setEnabled(advice != nullptr);
    if (advice == nullptr)
        return;
    auto* cards = new QWidget;
    auto* layout = new QVBoxLayout(cards);
    layout->setContentsMargins({});
    layout->setSpacing(8);
    addWrapped(*layout, outcomeOf(*advice), "outcome");
    addWrapped(*layout, advice->caveat.value_or(""), "caveat");
    addWrapped(*layout, schedulerNote(*advice).value_or(""), "caveat");
    for (const Suggestion& suggestion : advice->suggestions)
        layout->addWidget(suggestionCard(m_adviser, *advice, suggestion));
    addWrapped(*layout, copiesNote(*advice).value_or(""), "price");
    delete widget()->layout()->replaceWidget(m_cards, cards);
    m_cards->hide(); // Or a show that the layout has queued would open them as a window of their own.
    m_cards->setParent(nullptr);
    std::exchange(m_cards, cards)->deleteLater();
}

} // namespace kvatlas
